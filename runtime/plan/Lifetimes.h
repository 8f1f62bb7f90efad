#ifndef TILEC_RUNTIME_PLAN_LIFETIMES_H
#define TILEC_RUNTIME_PLAN_LIFETIMES_H

#include "runtime/plan/LaunchPlan.h"

namespace tilec::plan {

/// For each `Scratch` step, the registers that may hold the address of an
/// earlier scratch tensor that is still needed. When it is taken, the memory
/// that none of them points to can be given back. Other steps get empty lists.
std::vector<std::vector<Register>> findKeptScratch(const LaunchPlan &plan);

} // namespace tilec::plan

#endif // TILEC_RUNTIME_PLAN_LIFETIMES_H
