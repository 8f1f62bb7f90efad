#include "compiler/schedule/SharedBytes.h"

#include "compiler/analysis/Views.h"
#include "compiler/schedule/Pairs.h"
#include "compiler/target/Boxes.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

tile::LoadOp findLoad(Value operand) {
  Value whole = findView(operand).whole;
  auto reshape = whole.getDefiningOp<tile::ReshapeOp>();
  auto load =
      (reshape ? reshape.getSource() : whole).getDefiningOp<tile::LoadOp>();
  return load && getDeliveredTile(load) == whole ? load : nullptr;
}

bool canRead(MmaKind kind, OpOperand &operand, unsigned inner) {
  View view = findView(operand.get());
  unsigned last = tile::getShape(view.whole).size() - 1;
  bool isLeft = operand.getOperandNumber() == 0;
  return inner == (isLeft == view.isTransposed ? last - 1 : last) ||
         (inner + 1 >= last &&
          kind.canTranspose(getElementTypeOrSelf(view.whole)));
}

tile::LoadOp findReadyLoad(OpOperand &operand, const Schedule &schedule) {
  tile::LoadOp load = findLoad(operand.get());
  MmaKind kind =
      schedule.getPlan(cast<tile::DotOp>(operand.getOwner())).getBy();
  return load && schedule.getRing(load) &&
                 canRead(kind, operand, getDeliveryBuffer(load).getInner())
             ? load
             : nullptr;
}

SmallVector<Value, 2> listWrittenOperands(tile::DotOp dot,
                                          const Schedule &schedule) {
  SmallVector<Value, 2> operands;
  if (!schedule.getPlan(dot).getAInRegisters() &&
      !findReadyLoad(dot.getAMutable(), schedule))
    operands.push_back(dot.getA());
  if (!findReadyLoad(dot.getBMutable(), schedule))
    operands.push_back(dot.getB());
  return operands;
}

int64_t getSharedBudget(GridPlanAttr plan) {
  const Limits &limits = getTarget(plan).getLimits();
  return ((limits.sharedBytes + limits.reservedBytes) /
          plan.getRoles().getResident()) -
         limits.reservedBytes;
}

int64_t getLeastLoneBytes(GridPlanAttr plan) {
  const Limits &limits = getTarget(plan).getLimits();
  return (limits.sharedBytes + limits.reservedBytes) / 2;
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

ArrayRef<tile::LoadOp> takeTrip(ArrayRef<tile::LoadOp> &loads) {
  Operation *last = nullptr;
  ArrayRef<tile::LoadOp> trip = loads.take_while([&](tile::LoadOp load) {
    Block *block = load->getBlock();
    if (last && (last->getBlock() != block || last->isBeforeInBlock(load)))
      return false;
    for (Operation *user : getUsersPastViews(getDeliveredTile(load))) {
      user = block->findAncestorOpInBlock(*user);
      last = !last || last->isBeforeInBlock(user) ? user : last;
    }
    return true;
  });
  loads = loads.drop_front(trip.size());
  return trip;
}

SmallVector<RingSize> sizeRings(tile::GridOp grid, const Schedule &schedule) {
  SmallVector<SmallVector<tile::LoadOp>> loads(schedule.rings.size());
  grid.walk([&](tile::LoadOp load) {
    if (auto plan = schedule.getPlan<LoadPlanAttr>(load))
      loads[plan.getRing()].push_back(load);
  });
  SmallVector<RingSize> sizes;
  for (auto [ring, all] : llvm::zip_equal(schedule.rings, loads)) {
    // All trips through a ring fill its stages alike.
    ArrayRef<tile::LoadOp> rest = all;
    auto types = llvm::to_vector_of<Type>(
        llvm::map_range(takeTrip(rest), [&](tile::LoadOp load) {
          return getStageBuffer(load, schedule);
        }));
    sizes.emplace_back(RingType::get(grid.getContext(), types),
                       ring.getMinStages(), ring.getMaxStages(),
                       /*hasBarriers=*/schedule.grid.getProducerWarps() > 0);
  }
  return sizes;
}

SharedBytes countSharedBytes(tile::GridOp grid, const Schedule &schedule) {
  // All stores share their slots, and dots the bytes of their operands.
  int64_t slotBytes = 0, operandBytes = 0, scratchBytes = 0;
  grid.walk([&](Operation *op) {
    if (auto store = schedule.getPlan<StorePlanAttr>(op))
      slotBytes = store.getSlots() * schedule.grid.getWarps() * kStoreSlotBytes;
    else if (schedule.getPlan<OnChipAttr>(op))
      scratchBytes += getFootprint(op).bytes;
    else if (auto dot = dyn_cast<tile::DotOp>(op))
      operandBytes = std::max(
          operandBytes, llvm::sum_of(llvm::map_range(
                            listWrittenOperands(dot, schedule), getBytes)));
  });
  SharedBytes result{0, sizeRings(grid, schedule)};
  auto countAll = [&] {
    return slotBytes + operandBytes + scratchBytes +
           llvm::sum_of(
               llvm::map_range(result.rings, std::mem_fn(&RingSize::getBytes)));
  };
  deepenRings(result.rings, getSharedBudget(schedule.grid) - countAll());
  result.total = countAll();
  return result;
}

} // namespace tilec
