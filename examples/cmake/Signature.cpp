// Prints how to call the kernel in a .tilebin.
#include "tilec/Kernel.h"

#include <cstdio>

int main(int argc, char **argv) try {
  tilec::Kernel kernel = tilec::Kernel::load(argc > 1 ? argv[1] : "");
  std::printf("%s takes", tilecGetKernelName(kernel.get()));
  for (size_t i = 0; const auto *parameter = tilecGetParameter(kernel.get(), i);
       ++i)
    std::printf(" %s", parameter->name);
  std::printf("\n");
} catch (const tilec::Error &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
