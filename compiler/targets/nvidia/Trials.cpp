// No Ada or Blackwell GPU has run tilec's code for it. These kernels stand in
// for that on the user's machine, so each form of an instruction that the
// compiler can emit there should be in one.

#include "compiler/target/TrialKernels.h"
#include "compiler/targets/nvidia/Gpu.h"

namespace tilec::nvidia {

using namespace trials;

static Trial steal(const char *name, const char *schedule, const char *rows) {
  Trial trial =
      multiply(name, schedule,
               {"A=bf16", "B=bf16", rows, "BN=16", "BK=64", "turn_b=True"});
  trial.fillsGpu = true;
  return trial;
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
                 chain("f8e4m3"), scale("mxfp8"), scale("mxfp4"),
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
