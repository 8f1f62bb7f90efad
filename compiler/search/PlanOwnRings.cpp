// Where no warp can be a producer, those that compute start each copy some
// iterations before they need it.

#include "compiler/analysis/ItemOrder.h"
#include "compiler/schedule/Registers.h"
#include "compiler/schedule/RunAhead.h"
#include "compiler/search/Plan.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// One is read, one lands, and one starts, so that no wait is for the newest.
constexpr int64_t kFullDepth = 3;
/// For the buffers that only layouts will show.
constexpr int64_t kUnforeseenBytes = 8192;
/// Two for each matrix unit.
constexpr int64_t kStaggeredWarps = 8;

void keepOwnRings(SmallVector<RingCandidate> &rings, tile::GridOp grid,
                  const Target &target, int64_t warps) {
  llvm::erase_if(rings, [&](const RingCandidate &ring) {
    return warps == 0 || !ring.kind.isAsynchronous() || ring.minStages < 2 ||
           !llvm::all_of(
               ring.loads,
               [&](const RingLoad &own) {
                 return canFillOwnRing(own.load, grid) &&
                        target.dividesCopy(own.buffer, warps);
               });
  });
  // If not all can have the full depth, some may.
  int64_t bytes = kUnforeseenBytes;
  for (const RingCandidate &ring : rings)
    bytes += ring.getBytes(kFullDepth);
  if (bytes > target.getLimits().sharedBytes && rings.size() == 1 &&
      rings.front().loads.size() == 2 &&
      rings.front().loads.front().load->getBlock() ==
          rings.front().loads.back().load->getBlock()) {
    rings.push_back(RingCandidate(rings.front()));
    rings.back().loads = {rings.front().loads.pop_back_val()};
  }
  for (RingCandidate &ring : rings)
    ring.minStages = 2;
}

void settleOwnRings(tile::GridOp grid, Schedule &schedule, bool isDepthGiven) {
  if (isDepthGiven)
    return;
  auto setDepth = [&](RingPlanAttr &ring, int64_t stages) {
    ring = RingPlanAttr::get(grid.getContext(), ring.getBy(), stages, stages);
  };
  // Dots alone need no buffer but those that the count knows.
  bool onlyMultiplies = !anyWithin(
      grid, llvm::IsaPred<tile::ConcatOp, tile::GatherOp, tile::ReduceOp,
                          tile::ReshapeOp, tile::ScanOp, tile::SliceOp>);
  for (RingPlanAttr &ring : schedule.rings)
    setDepth(ring, 2);
  for (RingPlanAttr &ring : schedule.rings) {
    setDepth(ring, kFullDepth);
    if (countSharedBytes(grid, schedule).total +
            (onlyMultiplies ? 0 : kUnforeseenBytes) >
        getSharedBudget(schedule.grid))
      setDepth(ring, 2);
  }
}

bool gainsByStagger(tile::GridOp grid, const Schedule &schedule) {
  if (schedule.grid.getWarps() != kStaggeredWarps || schedule.rings.empty() ||
      llvm::any_of(schedule.rings, [](RingPlanAttr ring) {
        return ring.getMinStages() < kFullDepth;
      }))
    return false;
  bool gains = false, fits = true;
  grid.walk([&](scf::ForOp loop) {
    auto dots = llvm::to_vector(loop.getOps<tile::DotOp>());
    if (dots.size() != 1 ||
        !listWrittenOperands(dots.front(), schedule).empty() ||
        schedule.getPlan(dots.front()).getAInRegisters())
      return;
    tile::DotOp dot = dots.front();
    DotPlanAttr plan = schedule.getPlan(dot);
    // A warp holds all that it needs of both operands at once.
    Layout layout = plan.getLayout().getValue();
    int64_t bytes = (getBytes(dot.getA()) / layout.count(0, Unit::Warp)) +
                    (getBytes(dot.getB()) / layout.count(1, Unit::Warp));
    gains = true;
    fits &= plan.getBy().usesMatrixUnit() &&
            countRegisters(grid, schedule) + kSpareRegisters +
                    (bytes / 4 / schedule.grid.getThreads().lanes) <=
                schedule.grid.getRoles().getConsumerRegisters();
  });
  return gains && fits;
}

} // namespace tilec
