/* Continues a prompt with an exported engine, and prints each new token:
 *
 *   decode FOLDER COUNT TOKEN...
 */

#include "device.h"
#include "engine.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kPathBytes = 4096, kPieceBytes = 1 << 24 };

static TilecKernel **kernels;

void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("error: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(1);
}

static void check(TilecStatus status) {
  if (status == TILEC_OK)
    return;
  fprintf(stderr, "%s\n", tilecGetError());
  exit(1);
}

static void *allocate(size_t count, size_t bytes) {
  void *memory = calloc(count, bytes);
  if (!memory)
    fail("there is no memory left");
  return memory;
}

static int32_t readNumber(const char *word, const char *what, int32_t most) {
  char *end;
  long number = strtol(word, &end, 10);
  if (end == word || *end || number < 0 || number > most)
    fail("%s must be from 0 to %d, not '%s'", what, most, word);
  return (int32_t)number;
}

static void loadKernels(const char *folder) {
  kernels = allocate(engine.kernelCount, sizeof *kernels);
  for (size_t i = 0; i < engine.kernelCount; ++i) {
    char path[kPathBytes];
    snprintf(path, sizeof path, "%s/%zu.tilebin", folder, i);
    check(tilecLoadKernel(path, NULL, &kernels[i]));
  }
}

static void loadWeights(const char *folder) {
  char path[kPathBytes], *piece = allocate(kPieceBytes, 1);
  snprintf(path, sizeof path, "%s/weights.bin", folder);
  FILE *file = fopen(path, "rb");
  if (!file)
    fail("cannot read '%s': %s", path, strerror(errno));
  size_t done = 0, bytes;
  while ((bytes = fread(piece, 1, kPieceBytes, file)) > 0 &&
         bytes <= engine.weightBytes - done) {
    writeDevice(done, piece, bytes);
    done += bytes;
  }
  if (bytes > 0 || done != engine.weightBytes)
    fail("'%s' lacks the %zu bytes of this program's engine; export it again",
         path, engine.weightBytes);
  fclose(file);
  free(piece);
}

static void step(void *stream) {
  for (size_t i = 0; i < engine.callCount; ++i) {
    const Call *call = &engine.calls[i];
    check(tilecCallKernel(kernels[call->kernel], call->arguments,
                          call->argumentCount, stream));
  }
}

static int isStop(int32_t token) {
  const int32_t *stop = engine.stops;
  while (*stop >= 0 && *stop != token)
    ++stop;
  return *stop >= 0;
}

static size_t locateToken(int32_t position) {
  return engine.tokens + (size_t)position * sizeof(int32_t);
}

int main(int wordCount, char **words) {
  if (wordCount < 4)
    fail("give the engine's folder, how many tokens to add, and the prompt's");
  int32_t known = wordCount - 3, length = 1;
  if (known > engine.capacity)
    fail("the engine holds only %d tokens", engine.capacity);
  int32_t end = known + readNumber(words[2], "the count of tokens to add",
                                   engine.capacity - known);
  int32_t *prompt = allocate((size_t)known, sizeof *prompt);
  for (int32_t i = 0; i < known; ++i)
    prompt[i] = readNumber(words[3 + i], "a token", engine.vocabulary - 1);

  loadKernels(words[1]);
  void *block = openDevice(engine.bytes);
  for (size_t i = 0; i < engine.tensorCount; ++i) {
    engine.tensors[i].data = block;
    engine.tensors[i].device = device;
  }
  loadWeights(words[1]);

  writeDevice(engine.length, &length, sizeof length);
  for (; length < end; ++length) {
    /* The prompt goes through the same step, in place of what that chose. */
    if (length <= known)
      writeDevice(locateToken(length - 1), &prompt[length - 1], sizeof *prompt);
    runOnDevice(step);
    if (length < known)
      continue;
    int32_t token;
    readDevice(locateToken(length), &token, sizeof token);
    if (isStop(token))
      break;
    printf("%d\n", token);
    fflush(stdout);
  }
  free(prompt);
  return 0;
}
