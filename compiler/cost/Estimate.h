#ifndef TILEC_COMPILER_COST_ESTIMATE_H
#define TILEC_COMPILER_COST_ESTIMATE_H

#include "compiler/cost/Values.h"
#include "compiler/target/Machine.h"
#include "compiler/target/Target.h"

namespace tilec::cost {

/// The parts of a GPU that a kernel can keep busy.
enum class Resource : uint8_t { Tensor, Alu, Sfu, Shared, L2, Dram };
inline constexpr size_t kResources = 6;

/// One iteration of a stretch. All times here are in microseconds.
struct Iteration {
  /// Its share of the time that loads, dots and other arithmetic take.
  double load = 0, tensor = 0, vector = 0;
  double time = 0;
};

/// These figures are for one launch.
struct GridEstimate {
  double launches = 0, items = 0;
  /// The CTAs that an SM holds at once, and how often the items fill all SMs.
  double resident = 0, waves = 0;
  double flops = 0, l2Bytes = 0, dramBytes = 0;
  /// How long each resource works, on the busiest SM.
  std::array<double, kResources> busy{};
  /// The stretch that takes most of an item's time, and how often it runs.
  Iteration iteration;
  double iterations = 0, itemTime = 0;
  double time = 0;
  /// How far `time` may well be off, against other candidates'.
  double doubt = 0;
};

struct Estimate {
  /// The host code's `assert`s hold.
  bool isValid = true;
  double time = 0, doubt = 0;
  /// The dots' useful work, and the arguments' bytes that must move.
  double flops = 0, bytes = 0;
  /// What those take at the data sheet's rates: the two sides of the roofline.
  double computeFloor = 0, memoryFloor = 0;
  std::vector<GridEstimate> grids;
};

struct Occupancy {
  int64_t ctas;
  /// Such as `registers`.
  std::string_view limit;
};

/// How many CTAs an SM holds at once.
Occupancy getOccupancy(const Target &target, int64_t warps, int64_t registers,
                       int64_t sharedBytes);

/// Predicts the call that has these `values`, on `processors` of `machine`'s
/// SMs, with nothing in L2.
Estimate estimate(const Costs &costs, const Values &values,
                  const Target &target, const Machine &machine,
                  uint32_t processors);
inline Estimate estimate(const Costs &costs, const Call &call,
                         const Target &target, const Machine &machine,
                         uint32_t processors) {
  return estimate(costs, Values(costs.terms, call, processors), target, machine,
                  processors);
}

} // namespace tilec::cost

#endif // TILEC_COMPILER_COST_ESTIMATE_H
