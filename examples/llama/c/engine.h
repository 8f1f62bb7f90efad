/* One decoding step of one sequence. export.py writes its engine.c. */

#ifndef LLAMA_ENGINE_H
#define LLAMA_ENGINE_H

#include "tilec/tilec.h"

typedef struct Call {
  /* Its code is in the file of this number. */
  size_t kernel;
  const TilecArgument *arguments;
  size_t argumentCount;
} Call;

typedef struct Engine {
  const Call *calls;
  size_t callCount, kernelCount;
  /* All lie in one block of memory, each at its `byte_offset`. */
  DLTensor *tensors;
  size_t tensorCount;
  /* The block starts with weights.bin, and the rest starts as zeros. */
  size_t weightBytes, bytes;
  /* The offsets of the sequence's tokens and of its length, all int32_t. A step
   * appends a token. */
  size_t tokens, length;
  int32_t capacity, vocabulary;
  /* The tokens that end an answer, and then -1. */
  const int32_t *stops;
} Engine;

extern const Engine engine;

#endif
