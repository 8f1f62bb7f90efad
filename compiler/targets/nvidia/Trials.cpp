// No Ada or Blackwell GPU has run tilec's code for it. These kernels stand in
// for that on the user's machine, so each form of an instruction that the
// compiler can emit there should be in one.

#include "compiler/targets/nvidia/Gpu.h"

namespace tilec::nvidia {

constexpr const char *kProduct = R"(
@kernel
def product(a: Tensor[A, M, K], b: Tensor[B, K, N], at: Tensor[A, K, M], bt: Tensor[B, N, K], c: Out[f32, M, N],
            BM: const, BN: const, BK: const, turn_a: const = False, turn_b: const = False):
    for m, n in grid(tiles(M, BM), tiles(N, BN)):
        acc = zeros([m, n], f32)
        for k in tiles(K, BK):
            acc += dot(at[k, m].T if turn_a else a[m, k], bt[n, k].T if turn_b else b[k, n],
                       precision="tf32" if A == f32 else "full")
        c[m, n] = acc
)";

constexpr const char *kChain = R"(
@kernel
def chain(a: Tensor[T, M, 128], b: Tensor[T, N, 128], c: Tensor[T, 64, N], y: Out[f32, M, 64]):
    for m in grid(tiles(M, 128)):
        acc = full([m, 64], 1, f32)
        for n in tiles(N, 128):
            signs = where(a[m, :].to(f32) < 0, -1, 1).to(T) @ where(b[n, :].to(f32) < 0, -1, 1).to(T).T
            acc += (signs / 8).to(T) @ c[:, n].T
        y[m, :] = acc
)";

constexpr const char *kScaled = R"(
@kernel
def scaled(a: Tensor[f32, M, K], b: Tensor[f32, N, K], s: Tensor[f32, M, G], t: Tensor[f32, N, G], c: Out[f32, M, N],
           format: const):
    code = f8e4m3 if format == "mxfp8" else f4e2m1
    scale, block = (f8e4m3, 16) if format == "nvfp4" else (f8e8m0, 32)
    for m, n in grid(tiles(M, 128), tiles(N, 256)):
        acc = zeros([m, n], f32)
        for i in range(cdiv(K, 256)):
            k, g = span(256 * i, 256), span(256 // block * i, 256 // block)
            acc += dot(a[m, k].to(code), b[n, k].to(code).T,
                       a_scale=(abs(s[m, g]) + 0.5).to(scale), b_scale=(abs(t[n, g]) + 0.5).to(scale).T)
        c[m, n] = acc
)";

static Trial scale(const std::string &format) {
  return {
      format, kScaled, {"format=" + format, "M=256", "N=256", "K=512", "G=32"}};
}

static Trial multiply(const char *name, const char *schedule,
                      std::vector<std::string> bindings) {
  bindings.insert(bindings.end(), {"M=528", "N=528", "K=528"});
  return {name, kProduct, bindings, schedule};
}

static Trial steal(const char *name, const char *schedule, const char *rows) {
  Trial trial =
      multiply(name, schedule,
               {"A=bf16", "B=bf16", rows, "BN=16", "BK=64", "turn_b=True"});
  trial.fillsGpu = true;
  return trial;
}

static Trial attend(const char *name, const char *rows) {
  return {name,
          "from std.attention import attention",
          {"T=bf16", "B=1", "H=2", "G=1", "S=400", "L=400", "D=128", "E=128",
           "causal=True", "BN=128", rows}};
}

std::optional<Probation> Gpu::getProbation() const {
  std::vector<Trial> trials{multiply("e4m3", "",
                                     {"A=f8e4m3", "B=f8e4m3", "BM=128",
                                      "BN=128", "BK=128", "turn_b=True"}),
                            multiply("e5m2", "",
                                     {"A=f8e5m2", "B=f8e4m3", "BM=128", "BN=64",
                                      "BK=64", "turn_b=True"})};
  if (capability == 89)
    return Probation{trials, "sm_86"};
  if (capability < 100)
    return std::nullopt;
  trials.insert(trials.end(),
                {multiply("alone", "cluster=1",
                          {"A=f16", "B=f16", "BM=128", "BN=64", "BK=32",
                           "turn_a=True", "turn_b=True"}),
                 multiply("narrow", "cluster=1",
                          {"A=bf16", "B=bf16", "BM=64", "BN=48", "BK=16"}),
                 {"chain", kChain, {"T=f8e4m3", "M=256", "N=384"}},
                 scale("mxfp8"),
                 scale("mxfp4"),
                 scale("nvfp4")});
  if (!hasTensorMemory())
    return Probation{trials, "sm_86"};
  trials.insert(
      trials.end(),
      {multiply("pair", "cluster=2",
                {"A=bf16", "B=bf16", "BM=128", "BN=256", "BK=64"}),
       multiply("multicast", "cluster=2",
                {"A=bf16", "B=bf16", "BM=64", "BN=128", "BK=64"}),
       multiply("tf32", "",
                {"A=f32", "B=f32", "BM=128", "BN=128", "BK=32", "turn_b=True"}),
       attend("ahead", "BM=128"), attend("issuers", "BM=256"),
       steal("stolen", "cluster=1", "BM=64"),
       steal("pairs", "cluster=2", "BM=128")});
  return Probation{trials, "sm_80"};
}

} // namespace tilec::nvidia
