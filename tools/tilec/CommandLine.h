#ifndef TILEC_TOOLS_TILEC_COMMANDLINE_H
#define TILEC_TOOLS_TILEC_COMMANDLINE_H

/// All of the `tilec` command. It lives in libtilec.so, so that there is one
/// copy of the compiler, but is no part of the library's interface.
extern "C" __attribute__((visibility("default"))) int
tilecRunCommand(int argc, char **argv);

#endif // TILEC_TOOLS_TILEC_COMMANDLINE_H
