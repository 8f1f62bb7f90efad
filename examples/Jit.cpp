// Compiles a kernel and calls it. CPU tensors run on the interpreter; give the
// same call {kDLCUDA, 0} tensors and a stream, and it runs on the GPU.
#include "tilec/Kernel.h"

#include <cstdio>
#include <vector>

static DLTensor view(std::vector<float> &data, int64_t *shape) {
  return {data.data(), {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, nullptr, 0};
}

int main() try {
  tilec::Kernel axpy = tilec::Kernel::compile(R"(
@kernel
def axpy(a: f32, x: Tensor[f32, N], y: InOut[f32, N], BLOCK: const = 1024):
    for n in grid(tiles(N, BLOCK)):
        y[n] += a * x[n]
)");
  std::vector<float> x{1, 2, 3}, y{10, 20, 30};
  int64_t length = 3;
  axpy({2.0, view(x, &length), view(y, &length), {"BLOCK", 256}});
  std::printf("%g %g %g\n", y[0], y[1], y[2]);
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
