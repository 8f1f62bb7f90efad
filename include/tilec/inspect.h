/* What a kernel compiles to, and how fast that is. These need the kernel's
 * source, and so libtilec.so. */

#ifndef TILEC_INSPECT_H
#define TILEC_INSPECT_H

#include "tilec/tilec.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C. */

typedef enum TilecInspection {
  /* Two texts: what `tilec explain` prints, and then its page of HTML. */
  TILEC_EXPLANATION = 0,
  TILEC_PTX = 1,
  TILEC_SASS = 2,
  /* A .tilebin with that one variant, for any extents. */
  TILEC_TILEBIN = 3
} TilecInspection;

/* Compiles what a call with these arguments would run, runs nothing, and hands
 * `take` the TilecInspection `what`. Tensors may be left out, and then count as
 * row-major, aligned and separate. `gpu` names a model, such as "h200". If it
 * is null, the GPU that has the tensors counts, or else the usual one. */
TILEC_API TilecStatus
tilecInspectCall(TilecKernel *kernel, const TilecArgument *arguments,
                 size_t count, int32_t what, const char *gpu,
                 void (*take)(void *context, const char *bytes, size_t count),
                 void *context);

/* All in microseconds per call. */
typedef struct TilecTiming {
  double measured;
  /* By the cost model. */
  double predicted;
  /* What the GPU's peak rates of dots and of memory allow. */
  double floor;
} TilecTiming;

/* Takes a call on GPU tensors as tilecCallKernelWith does, but times it on
 * copies of them, and waits. The caller's own stay as they are. */
TILEC_API TilecStatus tilecTimeCall(TilecKernel *kernel,
                                    const TilecArgument *arguments,
                                    size_t count,
                                    const TilecCallOptions *options,
                                    TilecTiming *timing);

/* Such as "matmul.tile:2", or the name of a .tilebin. It lasts as `kernel`
 * does. */
TILEC_API const char *tilecGetKernelPlace(const TilecKernel *kernel);

/* The names that the language defines, in turn. Past the last is null. */
TILEC_API const char *tilecGetBuiltinName(size_t index);

/* NOLINTEND(modernize-*,performance-enum-size) */

#ifdef __cplusplus
}
#endif

#endif /* TILEC_INSPECT_H */
