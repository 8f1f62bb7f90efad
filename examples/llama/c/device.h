/* Where the engine runs: link either cuda.c or simulator.c. These exit if they
 * fail. */

#ifndef LLAMA_DEVICE_H
#define LLAMA_DEVICE_H

#include "tilec/tilec.h"

extern const DLDevice device;

/* Gives the one block of memory, as zeros. */
void *openDevice(size_t bytes);
/* Each waits for the steps before it. */
void writeDevice(size_t offset, const void *from, size_t bytes);
void readDevice(size_t offset, void *to, size_t bytes);
/* `step` makes the same calls each time, so it need run only once. */
void runOnDevice(void (*step)(void *stream));

/* The program's own, with the arguments of printf. */
_Noreturn void fail(const char *format, ...);

#endif
