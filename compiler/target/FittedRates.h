#ifndef TILEC_COMPILER_TARGET_FITTEDRATES_H
#define TILEC_COMPILER_TARGET_FITTEDRATES_H

#include "compiler/target/Rates.h"

namespace tilec {

/// Fitted by bench/rates to timings on an H100 and an H200, and scaled by the
/// data sheet for the others. docs/tuning.md says how well they fit.
inline constexpr Rates kFittedRates{
    .lineBytes = 128,
    .sectorBytes = 32,
    .launch = 1.65,
    .clusterLaunch = 0.8,
    .firstStage = 4.83,
    .lastStore = 20,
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
    .drain = 350,
    .pingPongShare = 0.48,
    .pause = 0.06,
    .meeting = 1.25,
    .pauseInstructions = 5.79,
    .accessInstructions = 2,
    .dramShare = 0.926,
    .request = 1.01,
    .secondLine = 1.43,
    .splitSector = 1.24,
    .bulkStore = 1.33,
    .atomic = 3.71,
    .spill = 3.73,
    .crowding = 0.663,
    .sharingPays = 0.5,
    .multicastShare = 0.62,
    .misalignedShare = 0.19,
    .latency = 0.66,
    .busyLatency = 0.092,
    .clusterLatency = 0.025,
    .latencyPerMegabyte = 4.21,
    .heldAmongDots = 0.563,
    .heldIfDeferred = 0.297,
    .row = 0.423,
    .rowsSecondLine = 0.48,
    .pairedRow = 0.53,
    .zeroRow = 1.11,
    .multicastZeroRow = 1.36,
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

} // namespace tilec

#endif // TILEC_COMPILER_TARGET_FITTEDRATES_H
