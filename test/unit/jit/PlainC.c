/* The C interface, from C. */

#include "tilec/ranks.h"
#include "tilec/tilec.h"

#include <string.h>

/* Returns the value that a kernel stores, or -1. */
int32_t storeFromC(int64_t value) {
  const char *text = "@kernel\n"
                     "def put(y: Out[i32, 1], v: i32):\n"
                     "    for i in grid(1):\n"
                     "        y[i] = v\n";
  int32_t result = -1;
  int64_t one = 1;
  DLTensor y = {&result, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &one, NULL, 0};
  TilecArgument arguments[] = {{NULL, TILEC_TENSOR, {.tensor = &y}},
                               {"v", TILEC_INTEGER, {.integer = value}}};
  TilecKernel *kernel = NULL;
  if (tilecCreateKernel("put.tile", text, strlen(text), NULL, &kernel) ==
      TILEC_OK)
    tilecCallKernel(kernel, arguments, 2, NULL);
  tilecDestroyKernel(kernel);
  return result;
}

/* Returns the pitch of a lone rank's buffer of one byte, or 0. */
size_t allocateFromC(void) {
  TilecRanksOptions options = {.size = sizeof options, .device = {kDLCPU, 0}, .world = 1};
  TilecRanks *ranks = NULL;
  TilecRankHandle handle;
  void *data = NULL;
  size_t pitch = 0;
  if (tilecCreateRanks(&options, &ranks, &handle) == TILEC_OK &&
      tilecConnectRanks(ranks, &handle, 1) == TILEC_OK)
    tilecAllocatePeers(ranks, 1, &data, &pitch);
  tilecDestroyRanks(ranks);
  return pitch;
}
