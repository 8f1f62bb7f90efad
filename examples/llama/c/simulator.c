/* tilec runs a .tilebin on its simulator if the tensors are in host memory. */

#include "device.h"

#include <stdlib.h>
#include <string.h>

const DLDevice device = {kDLCPU, 0};
static char *block;

void *openDevice(size_t bytes) {
  block = calloc(bytes, 1);
  if (!block)
    fail("there is no memory for %zu bytes", bytes);
  return block;
}

void writeDevice(size_t offset, const void *from, size_t bytes) {
  memcpy(block + offset, from, bytes);
}

void readDevice(size_t offset, void *to, size_t bytes) {
  memcpy(to, block + offset, bytes);
}

void runOnDevice(void (*step)(void *stream)) { step(NULL); }
