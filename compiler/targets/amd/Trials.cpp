// No AMD GPU has run tilec's code. These kernels stand in for that on the
// user's machine, so each form of an instruction that the compiler can emit
// should be in one. There is no other code to fall back to.

#include "compiler/target/TrialKernels.h"
#include "compiler/targets/amd/Gpu.h"

namespace tilec::amd {

using namespace trials;

constexpr const char *kLanes = R"(
@kernel
def lanes(x: Tensor[f32, M, N], y: Out[f32, M, N], ranked: Out[f32, M, 64], total: Out[f32, N], N: const):
    for m in grid(tiles(M, 16)):
        v = x[m, :]
        y[m, :] = cumsum(exp(v - max(v, axis=1)[:, None]), axis=1) + sqrt(abs(v)) / (1 + log(2 + v * v))
        ranked[m, :] = sort(x[m, span(0, 64)], axis=1)
        atomic_add(total[:], sum(v, axis=0))
)";

static Trial multiplyAs(const char *type, bool isTurned,
                        const char *depth = "BK=64") {
  return multiply(type, "",
                  {std::string("A=") + type, std::string("B=") + type, "BM=128",
                   "BN=128", depth, isTurned ? "turn_b=True" : "turn_a=True"});
}

std::optional<Probation> Gpu::getProbation() const {
  std::vector<Trial> all{
      {"lanes", kLanes, {"M=100", "N=1000"}},
      multiply("bf16", "", {"A=bf16", "B=bf16", "BM=128", "BN=256", "BK=64"}),
      multiplyAs("f16", false),
      multiplyAs("f32", true, "BK=32"),
      multiplyAs("f8e4m3", true, "BK=128"),
      multiplyAs("f8e5m2", false),
      chain("f16"),
      attend("attention", "BM=128")};
  if (isGfx950())
    all.insert(all.end(), {scale("mxfp8"), scale("mxfp4")});
  else
    all.insert(all.end(), {multiplyAs("f8e4m3fnuz", true),
                           multiplyAs("f8e5m2fnuz", false)});
  return Probation{all, ""};
}

} // namespace tilec::amd
