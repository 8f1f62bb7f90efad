#include "compiler/analysis/ItemOrder.h"
#include "compiler/search/Plan.h"
#include "compiler/search/SizeItems.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// For each element of the largest tile, which may have to change its layout.
constexpr int64_t kExchangeBytes = 8;

/// Copy engines and fences reach only global memory.
static bool needsGlobalMemory(Operation *user, const Schedule &schedule) {
  return schedule.getRing(user) || acquires(user) || releases(user);
}

void planScratch(tile::GridOp grid, Schedule &schedule) {
  if (schedule.grid.getItemCtas() > 1)
    return;
  Schedule shallow = schedule;
  for (RingPlanAttr &ring : shallow.rings)
    ring = RingPlanAttr::get(grid.getContext(), ring.getBy(),
                             ring.getMinStages(), ring.getMinStages());
  int64_t spareBytes = getSharedBudget(schedule.grid) -
                       countSharedBytes(grid, shallow).total -
                       (kExchangeBytes * countLargestTile(grid));
  grid.walk([&](tile::ScratchOp scratch) {
    int64_t bytes = getFootprint(scratch).bytes;
    if (bytes == 0 || bytes > spareBytes ||
        llvm::any_of(scratch->getUsers(), [&](Operation *user) {
          return needsGlobalMemory(user, schedule);
        }))
      return;
    spareBytes -= bytes;
    schedule.setPlan(scratch, OnChipAttr::get(grid.getContext()));
  });
}

} // namespace tilec
