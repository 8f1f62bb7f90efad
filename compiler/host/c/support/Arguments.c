/* The checks of a call's arguments, and the facts that pick its variant. */

#include <stdarg.h>
#include <stdio.h>

#define TC_TRY(action)                                                         \
  do {                                                                         \
    const char *tcError = (action);                                            \
    if (tcError)                                                               \
      return tcError;                                                          \
  } while (0)

static __attribute__((format(printf, 1, 2))) const char *
tcFail(const char *format, ...) {
  static __thread char message[4096];
  char text[sizeof message];
  va_list values;
  va_start(values, format);
  vsnprintf(text, sizeof text, format, values);
  va_end(values);
  return strcpy(message, text);
}

/* One parameter's value. */
typedef struct TcValue {
  const char *name;
  int isBound;
  /* A number, or the address of a tensor. */
  uint64_t bits;
  /* Of an extent: the tensor that implied it, and along which dimension. */
  const struct TcValue *source;
  int sourceDim;

  int isTensor, isWritable, isEmpty, rank;
  int64_t elementBytes, shape[8], strides[8];
  uint64_t begin, end;
  int unitDim, alignment, wholeRows, mappable;
} TcValue;

/* Returns the bytes of a row-major tensor, or -1 if they overflow. */
TC_LOCAL int64_t tcMakeRowMajor(TcValue *tensor, int64_t alignment) {
  int64_t bytes = tensor->elementBytes;
  for (int dim = tensor->rank - 1; dim >= 0; --dim) {
    int64_t extent = tensor->shape[dim];
    tensor->strides[dim] = bytes / tensor->elementBytes;
    if (__builtin_mul_overflow(bytes, extent > 1 ? extent : 1, &bytes) ||
        __builtin_add_overflow(bytes, alignment - 1, &bytes))
      return -1;
    bytes &= -alignment;
  }
  return tensor->isEmpty ? 0 : bytes;
}

TC_LOCAL int tcFindFootprint(TcValue *tensor) {
  int64_t begin = 0, end = tensor->isEmpty ? 0 : tensor->elementBytes, reach;
  for (int dim = 0; dim < tensor->rank && !tensor->isEmpty; ++dim) {
    int64_t *side = tensor->strides[dim] < 0 ? &begin : &end;
    if (__builtin_mul_overflow(tensor->shape[dim] - 1, tensor->strides[dim],
                               &reach) ||
        __builtin_mul_overflow(reach, tensor->elementBytes, &reach) ||
        __builtin_add_overflow(*side, reach, side))
      return 0;
  }
  tensor->begin = tensor->bits + (uint64_t)begin;
  tensor->end = tensor->bits + (uint64_t)end;
  return !__builtin_sub_overflow(end, begin, &reach);
}

/* Strides that no element depends on become those of a dense tensor. */
TC_LOCAL void tcDeriveFacts(TcValue *tensor) {
  int64_t *strides = tensor->strides, *shape = tensor->shape;
  int unit = tensor->rank - 1;
  while (unit >= 0 && strides[unit] != 1)
    --unit;
  for (int dim = tensor->rank - 1; dim >= 0 && unit < 0; --dim)
    if (shape[dim] == 1 || tensor->isEmpty)
      unit = dim;
  tensor->unitDim = unit;
  tensor->alignment = (int)tensor->elementBytes;
  if (unit < 0)
    return;

  uint64_t offsets = tensor->bits | 16, size = (uint64_t)tensor->elementBytes;
  int fits = tensor->rank <= 5;
  for (int dim = tensor->rank - 1; dim >= 0; --dim) {
    fits &= shape[dim] < 1 << 30;
    if (dim == unit) {
      strides[dim] = 1;
      continue;
    }
    if (strides[dim] <= 1 && (shape[dim] == 1 || tensor->isEmpty) &&
        (dim + 1 == tensor->rank ||
         __builtin_mul_overflow(strides[dim + 1], shape[dim + 1],
                                &strides[dim]) ||
         strides[dim] < 1))
      strides[dim] = 16;
    offsets |= (uint64_t)strides[dim] * size;
    fits &= strides[dim] > 0 &&
            strides[dim] < ((int64_t)1 << 40) / tensor->elementBytes;
  }
  tensor->alignment = (int)(offsets & -offsets);
  tensor->wholeRows = tensor->rank > 1 &&
                      (uint64_t)shape[unit] * size % (offsets & -offsets) == 0;
  tensor->mappable = fits && tensor->alignment == 16;
}

/* `tensor` has its name, rank, size of element and whether it is writable. */
TC_LOCAL const char *tcBindTensor(TcValue *tensor, const void *data,
                                  const int64_t *shape,
                                  const int64_t *strides) {
  const char *name = tensor->name;
  tensor->isBound = tensor->isTensor = 1;
  tensor->bits = (uintptr_t)data;
  for (int dim = 0; dim < tensor->rank; ++dim) {
    if (shape[dim] < 0)
      return tcFail("error: '%s' has a negative extent", name);
    tensor->shape[dim] = shape[dim];
    tensor->strides[dim] = strides ? strides[dim] : 0;
    tensor->isEmpty |= shape[dim] == 0;
  }
  if (!strides && tcMakeRowMajor(tensor, 1) < 0)
    return tcFail("error: '%s' has over 2^63 bytes", name);
  for (int dim = 0; dim < tensor->rank; ++dim)
    if (tensor->isWritable && !tensor->isEmpty && shape[dim] > 1 &&
        tensor->strides[dim] == 0)
      return tcFail("error: '%s' is written, but has stride 0 along dimension "
                    "%d, so its %lld positions there are one element; pass a "
                    "copy",
                    name, dim, (long long)shape[dim]);
  if (!tcFindFootprint(tensor))
    return tcFail(
        "error: the extents and strides of '%s' reach past 2^63 bytes", name);
  if (!data && !tensor->isEmpty)
    return tcFail("error: '%s' has elements, but its address is null", name);
  if (tensor->bits % (uint64_t)tensor->elementBytes != 0)
    return tcFail("error: the address of '%s' is not a multiple of %d, the "
                  "size of its elements; pass a copy",
                  name, (int)tensor->elementBytes);
  tcDeriveFacts(tensor);
  return NULL;
}

TC_LOCAL const char *tcBindExtent(TcValue *extent, int64_t value) {
  if (value < 0)
    return tcFail("error: '%s' must be a whole number that is not negative, "
                  "but is %lld",
                  extent->name, (long long)value);
  extent->isBound = 1;
  extent->bits = (uint64_t)value;
  return NULL;
}

/* For a float that comes as a double, and overflows from `threshold` on. */
TC_LOCAL const char *tcCheckRange(const TcValue *scalar, TcType type,
                                  const char *typeName, double threshold,
                                  double value) {
  if (__builtin_isinf(value) ? type == tc_f8e4m3
                             : __builtin_fabs(value) >= threshold)
    return tcFail("error: '%s' has the type %s, which cannot hold %g",
                  scalar->name, typeName, value);
  return NULL;
}

TC_LOCAL const char *tcInferExtent(TcValue *extent, const TcValue *tensor,
                                   int dim) {
  if (!extent->isBound) {
    extent->source = tensor;
    extent->sourceDim = dim;
    return tcBindExtent(extent, tensor->shape[dim]);
  }
  if ((int64_t)extent->bits == tensor->shape[dim])
    return NULL;
  const char *error =
      tcFail("error: dimension %d of '%s' has %lld elements, but %s is %lld",
             dim, tensor->name, (long long)tensor->shape[dim], extent->name,
             (long long)extent->bits);
  return !extent->source ? error
                         : tcFail("%s, as in dimension %d of '%s'", error,
                                  extent->sourceDim, extent->source->name);
}

/* `why` is empty, or like "cdiv(K, 2) = ". */
TC_LOCAL const char *tcExpectExtent(const TcValue *tensor, int dim,
                                    uint64_t wanted, const char *why) {
  if ((int64_t)wanted == tensor->shape[dim])
    return NULL;
  return tcFail(
      "error: dimension %d of '%s' has %lld elements, but must have %s%lld",
      dim, tensor->name, (long long)tensor->shape[dim], why, (long long)wanted);
}

TC_LOCAL int tcOverlapsItself(const TcValue *tensor) {
  for (int dim = 0; dim < tensor->rank && !tensor->isEmpty; ++dim) {
    if (tensor->shape[dim] == 1)
      continue;
    int64_t step = __builtin_llabs(tensor->strides[dim]), reach = 0;
    for (int other = 0; other < tensor->rank; ++other)
      if (other != dim && tensor->shape[other] > 1 &&
          __builtin_llabs(tensor->strides[other]) <= step)
        reach += __builtin_llabs(tensor->strides[other]) *
                 (tensor->shape[other] - 1);
    if (step <= reach)
      return 1;
  }
  return 0;
}

TC_LOCAL int tcOverlap(const TcValue *values, int count) {
  for (const TcValue *a = values; a != values + count; ++a) {
    if (!a->isTensor || !a->isWritable || a->isEmpty)
      continue;
    if (tcOverlapsItself(a))
      return 1;
    for (const TcValue *b = values; b != values + count; ++b)
      if (b != a && b->isTensor && !b->isEmpty && a->begin < b->end &&
          b->begin < a->end)
        return 1;
  }
  return 0;
}

/* Whether `tensor` is there, and has these facts or better ones. */
TC_LOCAL int tcFits(const TcValue *tensor, int unitDim, int alignment,
                    int wholeRows, int mappable) {
  return tensor->isBound && (unitDim < 0 || tensor->unitDim == unitDim) &&
         tensor->alignment >= alignment && tensor->wholeRows >= wholeRows &&
         tensor->mappable >= mappable;
}

/* A tensor's registers hold its address, then its strides. */
TC_LOCAL void tcSetTensor(uint64_t *registers, const TcValue *tensor) {
  registers[0] = tensor->bits;
  memcpy(registers + 1, tensor->strides,
         sizeof(int64_t) * (size_t)tensor->rank);
}
