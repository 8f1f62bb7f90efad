#include "compiler/targets/nvidia/Gpu.h"

#include "compiler/target/FittedRates.h"

namespace tilec::nvidia {

/// Where nothing is faster than `mma.sync`, it reaches the data sheet's rate.
constexpr Rates kRatesBeforeHopper = [] {
  Rates rates = kFittedRates;
  rates.warpWideShare = 1;
  return rates;
}();

/// No timing bears these out. A warp with whole rows needs no shuffles, and
/// never stops to issue an MMA, so dots make it no lonelier.
constexpr Rates kRatesWithIssuers = [] {
  Rates rates = kFittedRates;
  rates.loneGroup = rates.loneWarp;
  return rates;
}();

/// Their links are NVLink, or PCIe where there is none, and one network adapter
/// for each GPU.
// clang-format off
constexpr std::array<Machine, 6> kMachines{{
    {"h100",    "sm_90a", 132, 1.83, 3.35, 50,  {1979, 989, 495, 67, 67, 34},     450, 50, kFittedRates},
    {"h200",    "sm_90a", 132, 1.83, 4.8,  50,  {1979, 989, 495, 67, 67, 34},     450, 50, kFittedRates},
    {"a100",    "sm_80",  108, 1.41, 2.04, 40,  {624, 312, 156, 19.5, 19.5, 9.7}, 300, 25, kRatesBeforeHopper},
    {"rtx4090", "sm_89",  128, 2.52, 1.01, 72,  {330, 165, 83, 1.3, 83, 1.3},     32,  25, kRatesBeforeHopper},
    {"b200",    "sm_100f", 148, 1.86, 8,    126, {4500, 2250, 1100, 37, 75, 37},   900, 50, kRatesWithIssuers},
    {"rtx5090", "sm_120", 170, 2.41, 1.79, 96,  {419, 210, 105, 1.6, 105, 1.6},   64,  25, kRatesBeforeHopper},
}};
// clang-format on

llvm::ArrayRef<Machine> listMachines() { return kMachines; }

const Machine &Gpu::getTypicalMachine() const {
  // The targets that have no machine of their own are GeForces.
  for (llvm::StringRef target : {getName(), llvm::StringRef("sm_89")})
    for (const Machine &machine : kMachines)
      if (target == llvm::StringRef(machine.target))
        return machine;
  llvm_unreachable("there is a GeForce");
}

} // namespace tilec::nvidia
