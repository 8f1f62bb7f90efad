#include "tilec/command.h"

int main(int argc, char **argv) { return tilecRunCommand(argc, argv); }
