#include "tools/tilec/CommandLine.h"

int main(int argc, char **argv) { return tilecRunCommand(argc, argv); }
