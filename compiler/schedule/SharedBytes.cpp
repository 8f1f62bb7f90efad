#include "compiler/schedule/SharedBytes.h"

#include "compiler/target/Boxes.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

tile::LoadOp findReadyLoad(Value operand, int64_t depthAxis, MmaKind kind,
                           const Schedule &schedule) {
  if (auto permute = operand.getDefiningOp<tile::PermuteOp>())
    return findReadyLoad(permute.getSource(), 1 - depthAxis, kind, schedule);
  auto reshape = operand.getDefiningOp<tile::ReshapeOp>();
  auto load =
      (reshape ? reshape.getSource() : operand).getDefiningOp<tile::LoadOp>();
  bool isReady = load && schedule.getRing(load) &&
                 getDeliveredTile(load) == operand &&
                 (kind.canTranspose(getElementTypeOrSelf(operand)) ||
                  getNaturalInnerAxis(operand) == depthAxis);
  return isReady ? load : nullptr;
}

SmallVector<Value, 2> listWrittenOperands(tile::DotOp dot,
                                          const Schedule &schedule) {
  DotPlanAttr plan = schedule.getPlan(dot);
  SmallVector<Value, 2> operands;
  if (!plan.getAInRegisters() &&
      !findReadyLoad(dot.getA(), 1, plan.getBy(), schedule))
    operands.push_back(dot.getA());
  if (!findReadyLoad(dot.getB(), 0, plan.getBy(), schedule))
    operands.push_back(dot.getB());
  return operands;
}

void deepenRings(MutableArrayRef<RingSize> rings, int64_t spareBytes) {
  auto order = llvm::to_vector(llvm::make_pointer_range(rings));
  std::ranges::stable_sort(order, std::greater(), &RingSize::maxStages);
  // A second stage for a bias must not cost the main loop one of its own.
  auto isMinor = [&](const RingSize *ring) {
    return ring->maxStages < order.front()->maxStages &&
           8 * ring->stageBytes <= order.front()->stageBytes;
  };
  for (bool minor : {false, true}) {
    for (bool grew = true; std::exchange(grew, false);) {
      for (RingSize *ring : order) {
        int64_t more = ring->getBytes() / ring->stages;
        if (isMinor(ring) != minor || ring->stages >= ring->maxStages ||
            more > spareBytes)
          continue;
        ++ring->stages;
        spareBytes -= more;
        grew = true;
      }
    }
  }
}

SmallVector<RingSize> sizeRings(tile::GridOp grid, const Schedule &schedule) {
  SmallVector<SmallVector<Type>> buffers(schedule.rings.size());
  SmallVector<Block *> firstUsers(schedule.rings.size());
  grid.walk([&](tile::LoadOp load) {
    auto plan = schedule.getPlan<LoadPlanAttr>(load);
    if (!plan)
      return;
    // Loops that share a ring fill its stages alike.
    Block *&first = firstUsers[plan.getRing()];
    first = first ? first : load->getBlock();
    if (first == load->getBlock())
      buffers[plan.getRing()].push_back(getDeliveryBuffer(load));
  });
  SmallVector<RingSize> sizes;
  for (auto [ring, types] : llvm::zip_equal(schedule.rings, buffers))
    sizes.emplace_back(RingType::get(grid.getContext(), types),
                       ring.getMinStages(), ring.getMaxStages());
  return sizes;
}

SharedBytes countSharedBytes(tile::GridOp grid, const Schedule &schedule) {
  // All stores share their slots, and dots the bytes of their operands.
  int64_t slotBytes = 0, operandBytes = 0;
  grid.walk([&](Operation *op) {
    if (auto store = schedule.getPlan<StorePlanAttr>(op))
      slotBytes = store.getSlots() * schedule.grid.getWarps() * kStoreSlotBytes;
    else if (auto dot = dyn_cast<tile::DotOp>(op))
      operandBytes = std::max(
          operandBytes, llvm::sum_of(llvm::map_range(
                            listWrittenOperands(dot, schedule), getBytes)));
  });
  SharedBytes result{0, sizeRings(grid, schedule)};
  auto countAll = [&] {
    return slotBytes + operandBytes +
           llvm::sum_of(
               llvm::map_range(result.rings, std::mem_fn(&RingSize::getBytes)));
  };
  deepenRings(result.rings,
              schedule.getTarget().getLimits().sharedBytes - countAll());
  result.total = countAll();
  return result;
}

} // namespace tilec
