#include "compiler/targets/nvidia/Gpu.h"

namespace tilec::nvidia {

/// Fitted by bench/rates to timings on an H200, and scaled by the data sheet
/// for the others. docs/tuning.md says how well they fit.
constexpr Rates kRates{
    .lineBytes = 128,
    .sectorBytes = 32,
    .launch = 1.65,
    .clusterLaunch = 0.95,
    .firstStage = 4.93,
    .earlyStart = 0.2,
    .doubling = 0.066,
    .largeClusterShare = 0.91,
    .boost = 1.08,
    .sustained = 1.04,
    .sharedPower = 0.0976,
    .l2Power = 0.164,
    .warpWideShare = 0.55,
    .aluRate = 92,
    .sfuRate = 17.8,
    .sharedRate = 157,
    .loneWarp = 1.6,
    .loneGroup = 3.28,
    .dotLatency = 64,
    .pingPongShare = 0.48,
    .pause = 0.06,
    .meeting = 1.25,
    .pauseInstructions = 5.79,
    .accessInstructions = 2,
    .dramShare = 0.926,
    .request = 1.01,
    .secondLine = 1.3,
    .splitSector = 1.24,
    .bulkStore = 1.33,
    .atomic = 3.71,
    .spill = 3.73,
    .crowding = 0.663,
    .sharingPays = 0.5,
    .multicastShare = 0.44,
    .misalignedShare = 0.19,
    .latency = 0.66,
    .busyLatency = 0.092,
    .clusterLatency = 0.027,
    .latencyPerMegabyte = 4.21,
    .heldAmongDots = 0.563,
    .heldIfDeferred = 0.297,
    .row = 0.423,
    .rowsSecondLine = 0.436,
    .pairedRow = 0.455,
    .zeroRow = 1.03,
    .multicastZeroRow = 1.57,
    .firstShared = 0.5,
    .surelyShared = 0.56,
    .edgePartner = 0.2,
    .edgeRepeat = 0.15,
    .storedRow = 0.25,
    .storedLine = 1.98,
    .storedSecondLine = 1.19,
    .sharedStore = 0.4,
    .asyncAccess = 0.12,
    .producerAccess = 0.17,
    .scatteredAccess = 0.2,
    .relaidAccess = 0.16,
    .coalescedAccess = 0.025,
    .vectorDoubt = 0.102,
    .guessDoubt = 0.25,
};

/// Where nothing is faster than `mma.sync`, it reaches the data sheet's rate.
constexpr Rates kRatesBeforeHopper = [] {
  Rates rates = kRates;
  rates.warpWideShare = 1;
  return rates;
}();

/// No timing bears these out. A warp with whole rows needs no shuffles, and
/// never stops to issue an MMA, so dots make it no lonelier.
constexpr Rates kRatesWithIssuers = [] {
  Rates rates = kRates;
  rates.loneGroup = rates.loneWarp;
  return rates;
}();

/// Their links are NVLink, or PCIe where there is none, and one network adapter
/// for each GPU.
// clang-format off
constexpr std::array<Machine, 6> kMachines{{
    {"h100",    "sm_90a", 132, 1.83, 3.35, 50,  {1979, 989, 495, 67, 67, 34},     450, 50, kRates},
    {"h200",    "sm_90a", 132, 1.83, 4.8,  50,  {1979, 989, 495, 67, 67, 34},     450, 50, kRates},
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
