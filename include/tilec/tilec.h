/* The C interface of libtilec.so, which has the compiler, and of
 * libtilec-runtime.so, which takes only .tilebin files. Every function may be
 * called from any thread. Kernel.h wraps it for C++. */

#ifndef TILEC_TILEC_H
#define TILEC_TILEC_H

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#else
#include "tilec/dlpack/dlpack.h"
#endif
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C. */

#define TILEC_API __attribute__((visibility("default")))

typedef enum TilecStatus {
  TILEC_OK = 0,
  /* A fault in a file or the machine, or one that the kernel met as it ran. */
  TILEC_ERROR = 1,
  /* An argument is missing, unknown, or of the wrong kind or element type. */
  TILEC_TYPE_ERROR = 2,
  /* An argument or option has the wrong shape, strides, device or value. */
  TILEC_VALUE_ERROR = 3,
  /* A fault in the kernel's source. */
  TILEC_COMPILE_ERROR = 4,
  /* The caller's `isInterrupted` stopped it. */
  TILEC_INTERRUPTED = 5,
  /* A fault in tilec. */
  TILEC_INTERNAL_ERROR = 70
} TilecStatus;

/* Why this thread's latest failed call failed. Valid until its next failure. */
TILEC_API const char *tilecGetError(void);

/* A kernel, and the variants of it that have been compiled or loaded. */
typedef struct TilecKernel TilecKernel;

/* Zero all of it and set `size`; a null or zero member means the default. */
typedef struct TilecOptions {
  /* sizeof(TilecOptions), so that later versions can add members. */
  size_t size;
  /* Which kernel, if the source has several. */
  const char *kernel;
  /* Such as "sm_80". By default, the best for the GPU that has the tensors. */
  const char *target;
  /* Overrides for every grid, such as "stages=3,warps=4". */
  const char *schedule;
  /* Folders to import from, separated by colons. */
  const char *includePath;
  /* Make code that cuda-gdb and compute-sanitizer can follow. */
  int32_t debug;
  /* Print remarks, compile times and register counts on standard error. */
  int32_t verbose;
  /* Run CPU tensors on the simulator, in place of the interpreter. */
  int32_t simulate;
} TilecOptions;

/* These take source or a .tilebin, and leave the GPU's driver alone. `options`
 * may be null. Messages call the text `name`, and its imports are sought beside
 * that. */
TILEC_API TilecStatus tilecCreateKernel(const char *name, const char *text,
                                        size_t textBytes,
                                        const TilecOptions *options,
                                        TilecKernel **kernel);
TILEC_API TilecStatus tilecLoadKernel(const char *path,
                                      const TilecOptions *options,
                                      TilecKernel **kernel);

/* Hands each kernel of the text to `take`, in order, or else none of them. */
TILEC_API TilecStatus tilecCreateKernels(
    const char *name, const char *text, size_t textBytes,
    const TilecOptions *options,
    void (*take)(void *context, TilecKernel *kernel), void *context);

/* No call of it may be running, and no CUDA graph may replay one later. */
TILEC_API void tilecDestroyKernel(TilecKernel *kernel);

typedef enum TilecArgumentKind {
  /* An optional tensor that is left out. */
  TILEC_NONE = 0,
  TILEC_TENSOR = 1,
  /* In `integer`, as 0 or not. */
  TILEC_BOOL = 2,
  TILEC_INTEGER = 3,
  TILEC_UNSIGNED = 4,
  TILEC_REAL = 5,
  TILEC_STRING = 6,
  TILEC_TYPE = 7,
  TILEC_TENSOR_LIST = 8
} TilecArgumentKind;

typedef struct TilecTensorList {
  const DLTensor *tensors;
  size_t count;
} TilecTensorList;

typedef struct TilecArgument {
  /* Null for an argument that is passed by position. Those come first. */
  const char *name;
  /* A TilecArgumentKind, which says what `value` holds. */
  int32_t kind;
  union {
    const DLTensor *tensor;
    int64_t integer;
    uint64_t unsignedInteger;
    double real;
    const char *string;
    DLDataType type;
    const TilecTensorList *list;
  } value;
} TilecArgument;

typedef enum TilecParameterKind {
  TILEC_PARAMETER_TENSOR = 0,
  TILEC_PARAMETER_OUT = 1,
  TILEC_PARAMETER_IN_OUT = 2,
  TILEC_PARAMETER_SCALAR = 3,
  TILEC_PARAMETER_CONST = 4,
  /* These two are named only in annotations. They come last, and go by name. */
  TILEC_PARAMETER_TYPE = 5,
  TILEC_PARAMETER_EXTENT = 6
} TilecParameterKind;

/* Later versions may add members. */
typedef struct TilecParameter {
  const char *name;
  /* A TilecParameterKind. */
  int32_t kind;
  /* A tensor that may be None. */
  int32_t optional;
  /* Of a tensor or scalar: "bf16", say, or the name of a parameter. */
  const char *type;
  /* Of a tensor, as in source: "M", or "cdiv(K, 2) + 1". The first may be
   * "...", which is also an extent: the product of any leading ones. */
  const char *const *shape;
  size_t rank;
  /* The default value if there is one, or all the candidates of a `tune`. */
  const TilecArgument *defaults;
  size_t defaultCount;
  /* It takes a list of such tensors. */
  int32_t isList;
} TilecParameter;

/* What these give lasts as long as `kernel`. Past the last parameter is null.
 */
TILEC_API const char *tilecGetKernelName(const TilecKernel *kernel);
TILEC_API const TilecParameter *tilecGetParameter(const TilecKernel *kernel,
                                                  size_t index);

/* The caller's own integers, such as the symbols of a tracer. A function that
 * gives null fails the evaluation. Set `size`, as for TilecOptions. */
typedef struct TilecSymbols {
  size_t size;
  /* Goes to every function here. */
  void *context;
  void *(*make)(void *context, int64_t value);
  /* The value of a parameter. */
  void *(*lookUp)(void *context, const char *name);
  int32_t (*isZero)(void *context, void *value);
  /* `operation` is "+", "-", "*", "//", "%", "cdiv", "minimum" or "maximum".
   * "//" and "%" are as in Python, "cdiv" rounds up, and no divisor is zero. */
  void *(*apply)(void *context, const char *operation, void *a, void *b);
} TilecSymbols;

/* Works out the extent that a tensor parameter must have along `dim`. */
TILEC_API TilecStatus tilecEvaluateExtent(const TilecKernel *kernel,
                                          size_t parameter, size_t dim,
                                          const TilecSymbols *symbols,
                                          void **extent);

/* Checks the arguments, compiles a variant unless one fits them, and runs it.
 *
 * On CUDA tensors the work goes in `stream`, a CUstream or cudaStream_t of
 * their GPU, and the call does not wait for it. A default stream is that of the
 * thread's current context. Other GPUs take their own driver's streams. On
 * CPU tensors the interpreter runs the kernel to its end. */
TILEC_API TilecStatus tilecCallKernel(TilecKernel *kernel,
                                      const TilecArgument *arguments,
                                      size_t count, void *stream);

/* One rank's place among those of a node. tilec/ranks.h makes one. */
typedef struct TilecRanks TilecRanks;

/* Zero all of it and set `size`, as for TilecOptions. */
typedef struct TilecCallOptions {
  size_t size;
  /* Read only after the last `allocate`, which may therefore set it. */
  void *stream;
  /* Makes each `Out` that is left out and not optional, once the arguments have
   * passed their checks. `wanted` has its type and shape, and the other
   * tensors' device, or else the CPU. The result is read at once, and may have
   * any strides; null fails the call. A list asks for each member in turn. */
  const DLTensor *(*allocate)(void *context, size_t parameter,
                              const DLTensor *wanted);
  /* Goes to every function here. All are called on the calling thread. */
  void *context;
  /* Measure the `tune` candidates, unless a winner is known for such shapes. */
  int32_t tune;
  /* Makes this one rank's part of a call that all of these ranks make. */
  TilecRanks *ranks;
  /* Both or neither. They give and take back all the GPU memory that the call
   * needs besides its tensors, aligned to 256 bytes. All of it is released
   * before the call returns, while work in `stream` may still use it, so only
   * later work in that stream may have it next. Null fails the call, unless the
   * memory was only for measuring candidates. */
  void *(*allocateScratch)(void *context, size_t bytes, int32_t device,
                           void *stream);
  void (*releaseScratch)(void *context, void *memory);
  /* Asked every 50 ms or so while the call compiles, runs on the CPU, loops in
   * host code or waits for other ranks. Nonzero ends the call with
   * TILEC_INTERRUPTED, and leaves its results unfinished. */
  int32_t (*isInterrupted)(void *context);
  /* Hears, once for each variant and before it runs, of a spill or anything
   * else that makes it far slower than it should be. */
  void (*warn)(void *context, const char *message);
  /* Asked when the arguments' shapes are new. If it gives nonzero, a variant
   * that the call lacks is compiled in the background, provided that another
   * is loaded which can run the call meanwhile. See tilecStopBackground. */
  int32_t (*mayStandIn)(void *context);
  /* The call checks its arguments and allocates its outputs, but runs nothing.
   * Its variant is compiled in the background. See tilecStopBackground. */
  int32_t rehearse;
} TilecCallOptions;

TILEC_API TilecStatus tilecCallKernelWith(TilecKernel *kernel,
                                          const TilecArgument *arguments,
                                          size_t count,
                                          const TilecCallOptions *options);

/* The kernel that `how` makes of another: "vjp", "jvp" or "vmap". Each is the
 * caller's to destroy, in any order. */
TILEC_API TilecStatus tilecDeriveKernel(const TilecKernel *kernel,
                                        const char *how, TilecKernel **derived);

/* Ends the compilations that run in the background. A program that has let a
 * variant stand in, or has rehearsed a call, must call this before it exits. */
TILEC_API void tilecStopBackground(void);

/* Waits for the work in `stream`, and reports its faults. It is for callers
 * that have no other way to the driver. On the CPU it does nothing. */
TILEC_API TilecStatus tilecSynchronize(DLDevice device, void *stream);

/* DLPack's name for the default stream of this type of GPU, or -1 if it is no
 * GPU that tilec runs on. */
TILEC_API int64_t tilecGetDefaultStream(DLDeviceType type);

/* How many variants calls have compiled or loaded so far. */
TILEC_API size_t tilecCountVariants(const TilecKernel *kernel);

/* NOLINTEND(modernize-*,performance-enum-size) */

#ifdef __cplusplus
}
#endif

#endif /* TILEC_TILEC_H */
