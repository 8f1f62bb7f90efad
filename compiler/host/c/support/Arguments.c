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

  int isTensor, isWritable, isEmpty, rank, elementBytes;
  /* The extent `...` keeps here the shape that it stands for. */
  int64_t shape[8], strides[8];
  /* What to add to a dimension after `...`, to number it as the caller does. */
  int dimShift;
  uint64_t begin, end;
  TcFacts facts;

  /* Of a list, whose `bits` count them. It is no tensor itself. */
  struct TcValue *members;
  int isList;
} TcValue;

TC_LOCAL TcShape tcShapeOf(const TcValue *tensor) {
  TcShape shape = {tensor->shape, tensor->rank, tensor->elementBytes};
  return shape;
}

/* `tensor` has its name, rank, size of element and whether it is writable. */
TC_LOCAL const char *tcBindTensor(TcValue *tensor, const void *data,
                                  const int64_t *shape,
                                  const int64_t *strides) {
  const char *name = tensor->name;
  int64_t begin, end;
  tensor->isBound = tensor->isTensor = 1;
  tensor->bits = (uintptr_t)data;
  for (int dim = 0; dim < tensor->rank; ++dim) {
    if (shape[dim] < 0)
      return tcFail("error: '%s' has a negative extent", name);
    tensor->shape[dim] = shape[dim];
    tensor->strides[dim] = strides ? strides[dim] : 0;
    tensor->isEmpty |= shape[dim] == 0;
  }
  if (!strides && tcMakeRowMajor(tcShapeOf(tensor), tensor->strides, 1) < 0)
    return tcFail("error: '%s' has over 2^63 bytes", name);
  for (int dim = 0; dim < tensor->rank; ++dim)
    if (tensor->isWritable && !tensor->isEmpty && shape[dim] > 1 &&
        tensor->strides[dim] == 0)
      return tcFail("error: '%s' is written, but has stride 0 along dimension "
                    "%d, so its %lld positions there are one element; pass a "
                    "copy",
                    name, dim, (long long)shape[dim]);
  if (!tcFindFootprint(tcShapeOf(tensor), tensor->strides, &begin, &end))
    return tcFail(
        "error: the extents and strides of '%s' reach past 2^63 bytes", name);
  if (!data && !tensor->isEmpty)
    return tcFail("error: '%s' has elements, but its address is null", name);
  if (tensor->bits % (uint64_t)tensor->elementBytes != 0)
    return tcFail("error: the address of '%s' is not a multiple of %d, the "
                  "size of its elements; pass a copy",
                  name, tensor->elementBytes);
  tensor->begin = tensor->bits + (uint64_t)begin;
  tensor->end = tensor->bits + (uint64_t)end;
  tensor->facts =
      tcDeriveFacts(tcShapeOf(tensor), tensor->strides, tensor->bits);
  return NULL;
}

enum { tcListBytes = 8 * 22 + 1 };

/* Writes up to 8 numbers into `text`, and returns it. */
TC_LOCAL const char *tcList(char *text, const int64_t *numbers, int count) {
  char *end = text;
  *end = 0;
  for (int i = 0; i < count; ++i)
    end += sprintf(end, i ? ", %lld" : "%lld", (long long)numbers[i]);
  return text;
}

/* As tcBindTensor, for one whose first dimension is the extent `leading`. */
TC_LOCAL const char *tcBindLeading(TcValue *tensor, TcValue *leading,
                                   const void *data, int rank,
                                   const int64_t *shape,
                                   const int64_t *strides) {
  const char *name = tensor->name;
  int merged = tensor->rank, count = rank + 1 - merged;
  if (count < 0)
    return tcFail("error: '%s' must have rank %d or more, but has rank %d",
                  name, merged - 1, rank);
  if (rank > 8)
    return tcFail("error: '%s' has rank %d, and the limit is 8", name, rank);
  if (rank > 0 && !shape)
    return tcFail("error: '%s' has a null shape", name);
  tensor->rank = rank;
  TC_TRY(tcBindTensor(tensor, data, shape, strides));
  size_t bytes = sizeof(int64_t) * (size_t)count;
  if (!leading->source) {
    leading->source = tensor;
    leading->rank = count;
    memcpy(leading->shape, tensor->shape, bytes);
  }
  char own[tcListBytes], other[tcListBytes];
  if (leading->rank != count || memcmp(leading->shape, tensor->shape, bytes))
    return tcFail("error: the '...' of '%s' is [%s], but that of '%s' is [%s]",
                  name, tcList(own, tensor->shape, count),
                  leading->source->name,
                  tcList(other, leading->shape, leading->rank));
  if (!tcMergeLeading(rank, count, tensor->shape, tensor->strides))
    return tcFail("error: the '...' of '%s' is [%s], with the strides [%s], "
                  "which do not merge into one; pass a contiguous copy",
                  name, tcList(own, tensor->shape, count),
                  tcList(other, tensor->strides, count));
  tensor->rank = merged;
  tensor->dimShift = count - 1;
  tensor->facts =
      tcDeriveFacts(tcShapeOf(tensor), tensor->strides, tensor->bits);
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

TC_LOCAL const char *tcCheckInteger(const TcValue *scalar, TcType type,
                                    const char *typeName, int64_t value) {
  if ((int64_t)tcExtend(type, tcWrap(type, (uint64_t)value)) == value)
    return NULL;
  return tcFail("error: '%s' has the type %s, which cannot hold %lld",
                scalar->name, typeName, (long long)value);
}

TC_LOCAL const char *tcCheckReal(const TcValue *scalar, TcType type,
                                 const char *typeName, double value) {
  if (tcCanHold(type, value))
    return NULL;
  return tcFail("error: '%s' has the type %s, which cannot hold %g",
                scalar->name, typeName, value);
}

TC_LOCAL const char *tcInferExtent(TcValue *extent, const TcValue *tensor,
                                   int dim) {
  if (!extent->isBound) {
    extent->source = tensor;
    extent->sourceDim = dim + tensor->dimShift;
    return tcBindExtent(extent, tensor->shape[dim]);
  }
  if ((int64_t)extent->bits == tensor->shape[dim])
    return NULL;
  const char *error =
      tcFail("error: dimension %d of '%s' has %lld elements, but %s is %lld",
             dim + tensor->dimShift, tensor->name, (long long)tensor->shape[dim], extent->name,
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
      dim + tensor->dimShift, tensor->name, (long long)tensor->shape[dim], why, (long long)wanted);
}

TC_LOCAL int tcOverlap(const TcValue *values, int count) {
  for (const TcValue *a = values; a != values + count; ++a) {
    if (!a->isTensor || !a->isWritable || a->isEmpty)
      continue;
    if (tcMayOverlapItself(tcShapeOf(a), a->strides))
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
  TcFacts facts = tensor->facts;
  return tensor->isBound && (unitDim < 0 || facts.unitDim == unitDim) &&
         facts.alignment >= alignment && facts.wholeRows >= wholeRows &&
         facts.mappable >= mappable;
}

/* A tensor's registers hold its address, then its strides. */
TC_LOCAL void tcSetTensor(uint64_t *registers, const TcValue *tensor) {
  registers[0] = tensor->bits;
  memcpy(registers + 1, tensor->strides,
         sizeof(int64_t) * (size_t)tensor->rank);
}
