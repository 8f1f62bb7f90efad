/* What TMA is told of a tensor: innermost dimension first, with strides in
 * bytes. */

#ifndef TILEC_RUNTIME_KERNEL_C_TENSORMAPS_H
#define TILEC_RUNTIME_KERNEL_C_TENSORMAPS_H

#include "runtime/kernel/c/Tensors.h"

/* NOLINTBEGIN(modernize-*): this is C. */

enum { tcMapRowBytes = 16 };

typedef enum { tcUnsigned, tcSigned, tcFloat, tcBFloat } TcMapKind;

/* No map can be empty. If this one is, it becomes one row, which the caller
 * must point at zeros of its own: loads see nothing else, and what is stored
 * there is never read. Returns whether it was. */
TC_LOCAL int tcReplaceEmptyMap(uint32_t rank, uint32_t elementBytes,
                               uint64_t *extents, uint64_t *strides) {
  int isEmpty = 0;
  for (uint32_t dim = 0; dim < rank; ++dim)
    isEmpty |= (int64_t)extents[dim] < 1;
  for (uint32_t dim = 0; isEmpty && dim < rank; ++dim) {
    extents[dim] = dim == 0 ? tcMapRowBytes / elementBytes : 1;
    strides[dim] = tcMapRowBytes;
  }
  return isEmpty;
}

/* A CUtensorMapDataType. Types that it lacks move as unsigned bits. */
TC_LOCAL int tcMapDataType(TcMapKind kind, uint32_t elementBytes) {
  enum { u8, u16, u32, i32, u64, i64, f16, f32, f64, bf16 };
  switch (elementBytes) {
  case 1:
    return u8;
  case 2:
    return kind == tcFloat ? f16 : kind == tcBFloat ? bf16 : u16;
  case 4:
    return kind == tcFloat ? f32 : kind == tcSigned ? i32 : u32;
  default:
    return kind == tcFloat ? f64 : kind == tcSigned ? i64 : u64;
  }
}

/* The driver's cuTensorMapEncodeTiled. */
typedef int TcEncodeTiled(void *, int, uint32_t, uint64_t, const uint64_t *,
                          const uint64_t *, const uint32_t *, const uint32_t *,
                          int, int, int, int);

/* Returns the driver's result. */
TC_LOCAL int tcEncodeMap(TcEncodeTiled *encode, void *encoded, TcMapKind kind,
                         uint32_t elementBytes, uint32_t rank, uint64_t address,
                         const uint64_t *extents, const uint64_t *strides,
                         const uint32_t *box, uint32_t swizzleBytes) {
  static const uint32_t everyElement[tcMostMapRank] = {1, 1, 1, 1, 1};
  enum { noInterleave = 0, promote128Bytes = 2, fillZeros = 0 };
  /* 32, 64 and 128 bytes are 1, 2 and 3. */
  int swizzle = swizzleBytes ? __builtin_ctz(swizzleBytes) - 4 : 0;
  return encode(encoded, tcMapDataType(kind, elementBytes), rank, address,
                extents, strides + 1, box, everyElement, noInterleave, swizzle,
                promote128Bytes, fillZeros);
}

/* NOLINTEND(modernize-*) */

#endif /* TILEC_RUNTIME_KERNEL_C_TENSORMAPS_H */
