#include "compiler/target/TrialKernels.h"

namespace tilec::trials {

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

Trial scale(const std::string &format) {
  return {
      format, kScaled, {"format=" + format, "M=256", "N=256", "K=512", "G=32"}};
}

Trial multiply(const char *name, const char *schedule,
               std::vector<std::string> bindings) {
  bindings.insert(bindings.end(), {"M=528", "N=528", "K=528"});
  return {name, kProduct, bindings, schedule};
}

Trial attend(const char *name, const char *rows) {
  return {name,
          "from std.attention import attention",
          {"T=bf16", "B=1", "H=2", "G=1", "S=400", "L=400", "D=128", "E=128",
           "causal=True", "BN=128", rows}};
}

Trial chain(const std::string &type) {
  return {"chain", kChain, {"T=" + type, "M=256", "N=384"}};
}

} // namespace tilec::trials
