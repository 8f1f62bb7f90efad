/* The C interface of libtilec.so. Every function may be called from any thread.
 * Kernel.h wraps it for C++. */

#ifndef TILEC_TILEC_H
#define TILEC_TILEC_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C. */

#define TILEC_API __attribute__((visibility("default")))

typedef enum TilecStatus {
  TILEC_OK = 0,
  /* A fault in the program, the arguments or the machine. */
  TILEC_ERROR = 1,
  /* A fault in tilec. */
  TILEC_INTERNAL_ERROR = 70
} TilecStatus;

/* Why this thread's latest failed call failed. Valid until its next failure. */
TILEC_API const char *tilecGetError(void);

/* A parsed kernel, and the variants that have been compiled from it. */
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
  /* Check the asserts of device code. */
  int32_t debug;
  /* Print remarks, compile times and register counts on standard error. */
  int32_t verbose;
} TilecOptions;

/* Both parse a program, and leave the CUDA driver alone. `options` may be null.
 * Messages call the text `name`, and its imports are sought beside that. */
TILEC_API TilecStatus tilecCreateKernel(const char *name, const char *text,
                                        size_t textBytes,
                                        const TilecOptions *options,
                                        TilecKernel **kernel);
TILEC_API TilecStatus tilecLoadKernel(const char *path,
                                      const TilecOptions *options,
                                      TilecKernel **kernel);

/* No call of `kernel` may be running, and no CUDA graph may replay one later.
 */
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
  TILEC_TYPE = 7
} TilecArgumentKind;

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
  } value;
} TilecArgument;

/* Checks the arguments, compiles a variant unless one fits them, and runs it.
 *
 * On CUDA tensors the work goes in `stream`, a CUstream or cudaStream_t of
 * their GPU, and the call does not wait for it. On CPU tensors the interpreter
 * runs the kernel to its end. */
TILEC_API TilecStatus tilecCallKernel(TilecKernel *kernel,
                                      const TilecArgument *arguments,
                                      size_t count, void *stream);

/* How many variants have been compiled so far. */
TILEC_API size_t tilecCountVariants(const TilecKernel *kernel);

/* NOLINTEND(modernize-*,performance-enum-size) */

#ifdef __cplusplus
}
#endif

#endif /* TILEC_TILEC_H */
