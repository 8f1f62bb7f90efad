#include "compiler/schedule/Registers.h"

#include "compiler/schedule/SharedBytes.h"

#include "mlir/Transforms/RegionUtils.h"
#include <numeric>

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// A longer list of sources is cheaper to hold as the value itself.
constexpr size_t kMostSources = 4;

bool isLeftOperand(Value tile) {
  return isa<RankedTensorType>(tile.getType()) &&
         llvm::any_of(tile.getUses(), [](OpOperand &use) {
           Operation *user = use.getOwner();
           return isa<tile::ReshapeOp>(user)
                      ? isLeftOperand(user->getResult(0))
                      : isa<MmaOp>(user) && use.getOperandNumber() == 0;
         });
}

/// The tiles of a sum that `dot` leaves in columns from one iteration to the
/// next.
static SmallVector<Value> findKeptSum(tile::DotOp dot,
                                      const Schedule &schedule) {
  if (schedule.getPlan(dot).getBy().getColumns() == 0)
    return {};
  SmallVector<Value> tiles{dot, dot.getAcc()};
  while (Operation *op = tiles.back().getDefiningOp()) {
    if (!isa<tile::DotOp, arith::MulFOp>(op))
      return {};
    tiles.push_back(
        isa<tile::DotOp>(op)
            ? cast<tile::DotOp>(op).getAcc()
            : op->getOperand(
                  op->getOperand(0).getDefiningOp<tile::BroadcastOp>() ? 1
                                                                       : 0));
  }
  return tiles;
}

Pressure::Pressure(Block &item, int64_t threads, const Schedule &schedule,
                   bool keepsShared)
    : schedule(schedule), threads(threads), keepsShared(keepsShared) {
  item.walk(
      [&](tile::DotOp dot) { kept.insert_range(findKeptSum(dot, schedule)); });
  findSources(item);
  Live live;
  visit(item, live);
}

int64_t Pressure::countBytes(Value tile) const {
  auto type = dyn_cast<RankedTensorType>(tile.getType());
  // Warps that share a small dot's result may each hold all of it.
  if (auto dot = tile.getDefiningOp<tile::DotOp>())
    return schedule.getPlan(dot).getLayout().getValue().count(Unit::Register) *
           tile::getElementBytes(type) * schedule.grid.getThreads().count();
  if (!type || !type.getEncoding())
    return type ? getBytes(tile) : 0;
  return getLayout(type).count(Unit::Register) * tile::getElementBytes(type) *
         threads;
}

/// Whether `op` is a load beside a pipeline, such as a residual, that
/// arithmetic takes up piece by piece as it arrives.
static bool isStreamed(Operation *op, const Schedule &schedule) {
  if (!isa<tile::LoadOp>(op) || schedule.rings.empty() || !op->hasOneUse() ||
      !isa<tile::GridOp>(op->getParentOp()))
    return false;
  Operation *user = *op->user_begin();
  return user->hasTrait<OpTrait::Elementwise>() &&
         user->getBlock() == op->getBlock() &&
         std::all_of(std::next(op->getIterator()), user->getIterator(),
                     [](Operation &between) {
                       return between.getNumRegions() == 0 &&
                              isMemoryEffectFree(&between);
                     });
}

void Pressure::findSources(Block &block) {
  auto hold = [&](Value value) {
    if (isa<RankedTensorType>(value.getType()) && !kept.contains(value))
      sources[value] = {value};
  };
  llvm::for_each(block.getArguments(), hold);
  for (Operation &op : block) {
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        findSources(inner);
    llvm::SmallSetVector<Value, kMostSources> inherited;
    for (Value operand : op.getOperands())
      inherited.insert_range(sources.lookup(operand));
    bool isHeld = op.getNumRegions() > 0 || inherited.size() > kMostSources ||
                  isa<tile::DotOp>(op) || !isMemoryEffectFree(&op) ||
                  (keepsShared && !inherited.empty() && !op.hasOneUse() &&
                   !isa<tile::BroadcastOp>(op));
    for (Value result : op.getResults()) {
      if (!isHeld && (isa<tile::ReshapeOp>(op) || !isLeftOperand(result)))
        sources[result].assign(inherited.begin(), inherited.end());
      else if (!schedule.getRing(&op) && !isStreamed(&op, schedule))
        hold(result);
    }
  }
}

void Pressure::use(Value value, Live &live) const {
  for (Value source : sources.lookup(value))
    if (live.tiles.insert(source).second)
      live.bytes += countBytes(source);
}

void Pressure::end(ValueRange made, Live &live) const {
  for (Value value : made)
    if (live.tiles.erase(value))
      live.bytes -= countBytes(value);
}

void Pressure::visit(Block &block, Live &live) {
  for (Operation &op : llvm::reverse(block)) {
    int64_t running = 0;
    if (auto dot = dyn_cast<tile::DotOp>(op)) {
      DotPlanAttr plan = schedule.getPlan(dot);
      running = (plan.getAInRegisters() ? getBytes(dot.getA()) : 0) +
                (hasShortSum(dot, plan.getBy()) ? getBytes(dot) : 0);
    }
    peak = std::max(peak, live.bytes + running);
    end(op.getResults(), live);
    // The next iteration needs again what this one takes from outside.
    if (isa<LoopLikeOpInterface>(op))
      visitUsedValuesDefinedAbove(
          op.getRegions(), [&](OpOperand *input) { use(input->get(), live); });
    if (op.getNumRegions() > 0) {
      const Live after = live;
      for (Region &region : op.getRegions()) {
        Live inside = after;
        for (Block &inner : region)
          visit(inner, inside);
        for (Value tile : inside.tiles)
          use(tile, live);
      }
    }
    for (Value operand : op.getOperands())
      use(operand, live);
    before[&op] = live.bytes;
  }
  peak = std::max(peak, live.bytes);
  end(block.getArguments(), live);
}

int64_t countTileRegisters(tile::GridOp grid, const Schedule &schedule) {
  return Pressure(*grid.getBody(), /*threads=*/1, schedule).getPeak();
}

int64_t countRegisters(tile::GridOp grid, const Schedule &schedule) {
  return kSpareRegisters +
         llvm::divideCeilSigned(countTileRegisters(grid, schedule),
                                schedule.grid.getThreads().count());
}

int64_t countLeftRegisters(tile::DotOp dot, DotPlanAttr plan) {
  Type element = getElementTypeOrSelf(dot.getA());
  std::optional<Layout> layout = plan.getBy().getLeftLayout(
      plan.getLayout().getValue(), tile::getShape(dot.getA()).back(), element);
  return plan.getAInRegisters() && layout
             ? layout->count(Unit::Register) * tile::getElementBytes(element) /
                   4
             : 0;
}

int64_t countRegistersInFlight(Block &block, const Schedule &schedule) {
  int64_t registers = kSpareRegisters;
  for (tile::DotOp dot : block.getOps<tile::DotOp>()) {
    DotPlanAttr plan = schedule.getPlan(dot);
    // A dot that continues another's sum needs no registers for it.
    int64_t sums = int64_t{!dot.getAcc().getDefiningOp<tile::DotOp>() &&
                           findKeptSum(dot, schedule).empty()} +
                   hasShortSum(dot, plan.getBy());
    registers += (sums * plan.getLayout().getValue().count(Unit::Register)) +
                 countLeftRegisters(dot, plan);
  }
  return registers;
}

} // namespace tilec
