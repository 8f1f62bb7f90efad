#ifndef TILEC_COMPILER_COST_DEMAND_H
#define TILEC_COMPILER_COST_DEMAND_H

#include "compiler/cost/Values.h"
#include "compiler/target/Target.h"

#include <cmath>

namespace tilec::cost {

/// What one iteration of a stretch asks of the machine, in microseconds.
struct Demand {
  /// How often it runs in the usual item, the first and the last.
  double iterations = 0, firstIterations = 0, lastIterations = 0;
  double tensor = 0, alu = 0, sfu = 0, shared = 0, pauses = 0;
  /// The part of `alu` that is dots.
  double exactDots = 0;
  /// Of an SM's share of the power, and of L2.
  double power = 0, l2 = 0;
  /// Of the bulk copies' port for loads: on average, and what an item at the
  /// tensors' edges adds to that.
  double port = 0, edgePort = 0;
  /// For which their own accesses occupy the producer's threads and those who
  /// compute, and for which bulk stores hold up the latter.
  double loading = 0, accessing = 0, storing = 0;
  /// The bytes of those stores.
  double storedBytes = 0;
  /// The bytes of a stage of its rings, and how many stages can be in flight.
  double stageBytes = 0, depth = INFINITY;
  /// For which dots run beside the other arithmetic.
  double overlap = 0;
  /// What a group of warps loses in starting a dot and in waiting for its end.
  double drain = 0;
  /// The share of a trip to memory for which the warps that compute wait.
  double trips = 0;
  bool defers = false;
};

Demand getDemand(const Stretch &stretch, const GridCosts &grid,
                 const Costs &costs, const Values &values, const Limits &limits,
                 const Machine &machine);

/// The share of a tile that lies inside its tensor, on average.
double getFill(const std::vector<Cover> &covers, const Values &values);

bool hasDots(const GridCosts &grid);

} // namespace tilec::cost

#endif // TILEC_COMPILER_COST_DEMAND_H
