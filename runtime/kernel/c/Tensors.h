/* What follows from a tensor's extents and strides. */

#ifndef TILEC_RUNTIME_KERNEL_C_TENSORS_H
#define TILEC_RUNTIME_KERNEL_C_TENSORS_H

#include "runtime/kernel/c/Numbers.h"

/* NOLINTBEGIN(modernize-*): this is C. */

/* The widest access, which TMA needs, and the most dimensions that TMA takes.
 */
enum { tcFullAlignment = 16, tcMostMapRank = 5 };

/* A tensor, but for its strides, which count elements. */
typedef struct {
  const int64_t *extents;
  int rank;
  /* A power of two. */
  int elementBytes;
} TcShape;

typedef struct {
  int unitDim, alignment, wholeRows, mappable;
} TcFacts;

TC_LOCAL int tcIsEmpty(TcShape shape) {
  for (int dim = 0; dim < shape.rank; ++dim)
    if (shape.extents[dim] == 0)
      return 1;
  return 0;
}

/* Pads rows to `alignment` bytes. Returns all the bytes, or -1 if they
 * overflow. */
TC_LOCAL int64_t tcMakeRowMajor(TcShape shape, int64_t *strides,
                                int64_t alignment) {
  int64_t bytes = shape.elementBytes;
  for (int dim = shape.rank - 1; dim >= 0; --dim) {
    int64_t extent = shape.extents[dim];
    strides[dim] = bytes >> __builtin_ctz((unsigned)shape.elementBytes);
    if (__builtin_mul_overflow(bytes, extent > 1 ? extent : 1, &bytes) ||
        __builtin_add_overflow(bytes, alignment - 1, &bytes))
      return -1;
    bytes &= -alignment;
  }
  return tcIsEmpty(shape) ? 0 : bytes;
}

/* Finds the offsets of the lowest byte and of the end. Returns 0 if they
 * overflow. */
TC_LOCAL int tcFindFootprint(TcShape shape, const int64_t *strides,
                             int64_t *begin, int64_t *end) {
  int64_t reach;
  *begin = *end = 0;
  if (tcIsEmpty(shape))
    return 1;
  *end = shape.elementBytes;
  for (int dim = 0; dim < shape.rank; ++dim) {
    int64_t *side = strides[dim] < 0 ? begin : end;
    if (__builtin_mul_overflow(shape.extents[dim] - 1, strides[dim], &reach) ||
        __builtin_mul_overflow(reach, (int64_t)shape.elementBytes, &reach) ||
        __builtin_add_overflow(*side, reach, side))
      return 0;
  }
  return !__builtin_sub_overflow(*end, *begin, &reach);
}

TC_LOCAL int tcMayOverlapItself(TcShape shape, const int64_t *strides) {
  if (tcIsEmpty(shape))
    return 0;
  /* Each step must clear all that the smaller steps can reach. */
  for (int dim = 0; dim < shape.rank; ++dim) {
    if (shape.extents[dim] == 1)
      continue;
    int64_t step = __builtin_llabs(strides[dim]), reach = 0;
    for (int other = 0; other < shape.rank; ++other)
      if (other != dim && shape.extents[other] > 1 &&
          __builtin_llabs(strides[other]) <= step)
        reach += __builtin_llabs(strides[other]) * (shape.extents[other] - 1);
    if (step <= reach)
      return 1;
  }
  return 0;
}

/* Whether no element depends on the stride of `dim`. */
TC_LOCAL int tcIsIdle(TcShape shape, int dim) {
  return shape.extents[dim] == 1 || tcIsEmpty(shape);
}

/* Makes one dimension of the first `count`, which may be none, and moves the
 * others up to it. Returns 0 unless each of them steps over the next. */
TC_LOCAL int tcMergeLeading(int rank, int count, int64_t *extents,
                            int64_t *strides) {
  TcShape shape = {extents, rank, 1};
  int64_t total = 1, stride = 0, reach;
  for (int dim = count - 1; dim >= 0; --dim) {
    if (!tcIsIdle(shape, dim)) {
      if (total == 1)
        stride = strides[dim];
      if (__builtin_mul_overflow(stride, total, &reach) ||
          strides[dim] != reach)
        return 0;
    }
    if (__builtin_mul_overflow(total, extents[dim], &total))
      return 0;
  }
  size_t bytes = sizeof(int64_t) * (size_t)(rank - count);
  __builtin_memmove(extents + 1, extents + count, bytes);
  __builtin_memmove(strides + 1, strides + count, bytes);
  extents[0] = total;
  strides[0] = stride;
  return 1;
}

TC_LOCAL int tcFindUnitDim(TcShape shape, const int64_t *strides) {
  for (int dim = shape.rank - 1; dim >= 0; --dim)
    if (strides[dim] == 1)
      return dim;
  for (int dim = shape.rank - 1; dim >= 0; --dim)
    if (tcIsIdle(shape, dim))
      return dim;
  return -1;
}

/* The stride that `dim` has if it steps over the dimension after it. */
TC_LOCAL int64_t tcDenseStride(TcShape shape, const int64_t *strides, int dim) {
  int64_t stride = 0;
  if (dim + 1 == shape.rank ||
      __builtin_mul_overflow(strides[dim + 1], shape.extents[dim + 1],
                             &stride) ||
      stride < 1)
    return tcFullAlignment;
  return stride;
}

/* Idle strides become those of a dense tensor. */
TC_LOCAL TcFacts tcDeriveFacts(TcShape shape, int64_t *strides,
                               uint64_t address) {
  TcFacts facts = {tcFindUnitDim(shape, strides), shape.elementBytes, 0, 0};
  /* Elements are then reached one by one, so more would only multiply variants.
   */
  if (facts.unitDim < 0)
    return facts;

  uint64_t offsets = address | tcFullAlignment,
           size = (uint64_t)shape.elementBytes;
  int fits = shape.rank <= tcMostMapRank;
  for (int dim = shape.rank - 1; dim >= 0; --dim) {
    fits &= shape.extents[dim] < 1 << 30;
    if (dim == facts.unitDim) {
      strides[dim] = 1;
      continue;
    }
    if (strides[dim] <= 1 && tcIsIdle(shape, dim))
      strides[dim] = tcDenseStride(shape, strides, dim);
    offsets |= (uint64_t)strides[dim] * size;
    fits &= strides[dim] > 0 &&
            strides[dim] < (int64_t)1 << (40 - __builtin_ctzll(size));
  }
  uint64_t alignment = offsets & -offsets;
  facts.alignment = (int)alignment;
  facts.wholeRows =
      shape.rank > 1 &&
      ((uint64_t)shape.extents[facts.unitDim] * size & (alignment - 1)) == 0;
  facts.mappable = fits && alignment == tcFullAlignment;
  return facts;
}

/* NOLINTEND(modernize-*) */

#endif /* TILEC_RUNTIME_KERNEL_C_TENSORS_H */
