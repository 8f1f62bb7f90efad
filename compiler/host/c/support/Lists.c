/* Parameters that are lists of tensors. */

#include <stdlib.h>

enum { tcMostMembers = 1 << 20, tcMemberNameBytes = 64 };

/* `length` is the extent that all the kernel's lists share. */
TC_LOCAL const char *tcBindList(TcValue *list, TcValue *length,
                                const void *tensors, int64_t count) {
  if (count < 0 || count > tcMostMembers)
    return tcFail("error: '%s' has the length %lld, which is not from 0 to %d",
                  list->name, (long long)count, (int)tcMostMembers);
  if (!tensors && count > 0)
    return tcFail("error: '%s' is a null pointer", list->name);
  if (length->isBound && length->bits != (uint64_t)count)
    return tcFail("error: '%s' has the length %lld, but '%s' has %lld; a "
                  "kernel's lists have one length",
                  list->name, (long long)count, length->source->name,
                  (long long)length->bits);
  length->source = length->isBound ? length->source : list;
  list->isList = list->isBound = length->isBound = 1;
  list->bits = length->bits = (uint64_t)count;
  return NULL;
}

TC_LOCAL void tcFreeValues(TcValue **values) { free(*values); }

/* Makes `values` of the `count` parameters and of their members, which are not
 * yet bound, and counts them all. */
TC_LOCAL const char *tcAddMembers(const TcValue *parameters, TcValue **values,
                                  int *count) {
  size_t written = (size_t)*count, total = written;
  for (size_t i = 0; i < written; ++i)
    total += parameters[i].isList ? parameters[i].bits : 0;
  *values = malloc(total * (sizeof(TcValue) + tcMemberNameBytes));
  if (!*values)
    return tcFail("error: there is not enough memory for the lists");
  memcpy(*values, parameters, written * sizeof(TcValue));
  TcValue *next = *values + written;
  char *name = (char *)(*values + total);
  for (size_t i = 0; i < written; ++i) {
    (*values)[i].members = next;
    for (int m = 0; parameters[i].isList && m < (int)parameters[i].bits; ++m) {
      snprintf(name, tcMemberNameBytes, "%.50s[%d]", parameters[i].name, m);
      *next = parameters[i];
      next++->name = name;
      name += tcMemberNameBytes;
    }
  }
  *count = (int)total;
  return NULL;
}

TC_LOCAL int tcAllFit(const TcValue *list, int unitDim, int alignment,
                      int wholeRows, int mappable) {
  for (uint64_t m = 0; m < list->bits; ++m)
    if (!tcFits(&list->members[m], unitDim, alignment, wholeRows, mappable))
      return 0;
  return list->isBound;
}

TC_LOCAL int tcCompareBegins(const void *a, const void *b) {
  uint64_t x = (*(const TcValue *const *)a)->begin,
           y = (*(const TcValue *const *)b)->begin;
  return (x > y) - (x < y);
}

/* As tcOverlap, for more tensors than can be compared in pairs. */
TC_LOCAL int tcManyOverlap(const TcValue *values, int count) {
  const TcValue **sorted = malloc((size_t)count * sizeof *sorted);
  if (!sorted)
    return 1;
  size_t found = 0;
  for (const TcValue *value = values; value != values + count; ++value)
    if (value->isTensor && !value->isEmpty)
      sorted[found++] = value;
  qsort(sorted, found, sizeof *sorted, tcCompareBegins);
  uint64_t anyEnd = 0, writtenEnd = 0;
  int overlaps = 0;
  for (size_t i = 0; i < found && !overlaps; ++i) {
    const TcValue *tensor = sorted[i];
    overlaps = tensor->isWritable
                   ? tensor->begin < anyEnd ||
                         tcMayOverlapItself(tcShapeOf(tensor), tensor->strides)
                   : tensor->begin < writtenEnd;
    anyEnd = tensor->end > anyEnd ? tensor->end : anyEnd;
    writtenEnd = tensor->isWritable ? tensor->end : writtenEnd;
  }
  free(sorted);
  return overlaps;
}

/* A member's registers are a tensor's, and then its extents. */
TC_LOCAL void tcGetMember(uint64_t *registers, const TcValue *list,
                          uint64_t index) {
  size_t bytes = sizeof(int64_t) * (size_t)list->rank;
  if (index >= list->bits) {
    memset(registers, 0, sizeof *registers + 2 * bytes);
    return;
  }
  tcSetTensor(registers, &list->members[index]);
  memcpy(registers + 1 + list->rank, list->members[index].shape, bytes);
}
