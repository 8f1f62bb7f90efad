/* The `tilec` command, which libtilec.so has and libtilec-runtime.so lacks. */

#ifndef TILEC_COMMAND_H
#define TILEC_COMMAND_H

#include "tilec/tilec.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Takes the arguments of `main`, and returns its status. It is meant to be all
 * that a program does: it takes over the signals of a crash, and exits on an
 * internal error. */
TILEC_API int tilecRunCommand(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif /* TILEC_COMMAND_H */
