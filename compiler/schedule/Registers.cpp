#include "compiler/schedule/Registers.h"

#include "compiler/schedule/SharedBytes.h"

#include <numeric>

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

namespace {

/// Finds the most bytes of tiles that are alive at one time.
class Liveness {
public:
  explicit Liveness(const Schedule &schedule) : schedule(schedule) {}

  int64_t findPeak(Block &item) {
    visit(item);
    std::vector<int64_t> changes(time + 2);
    for (const Life &life : lives) {
      changes[life.first] += life.bytes;
      changes[std::max(life.last, life.first + 1)] -= life.bytes;
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    return std::ranges::max(changes);
  }

private:
  struct Life {
    int64_t bytes, first, last;
  };
  /// A longer list of sources is cheaper to hold as the value itself.
  static constexpr size_t kMostSources = 4;

  void hold(Value value) {
    if (!isa<RankedTensorType>(value.getType()))
      return;
    sources[value] = {lives.size()};
    lives.push_back({getBytes(value), time, time});
  }

  void use(Value value) {
    for (size_t life : sources.lookup(value))
      lives[life].last = time;
  }

  void visit(Block &block) {
    for (Value argument : block.getArguments())
      hold(argument);
    for (Operation &op : block)
      visit(&op);
  }

  void visit(Operation *op) {
    int64_t start = ++time;
    for (Value operand : op->getOperands())
      use(operand);
    if (isa<scf::ForOp, scf::WhileOp, scf::IfOp, tile::GridOp>(op)) {
      size_t older = lives.size();
      for (Region &region : op->getRegions())
        for (Block &block : region)
          visit(block);
      // The next iteration needs again what this one took from outside.
      for (Life &life : MutableArrayRef(lives).take_front(older))
        if (life.last > start && !isa<scf::IfOp>(op))
          life.last = time;
    }
    if (auto dot = dyn_cast<tile::DotOp>(op))
      holdWhileRunning(dot);

    SmallVector<size_t> inherited;
    for (Value operand : op->getOperands())
      for (size_t life : sources.lookup(operand))
        if (!llvm::is_contained(inherited, life))
          inherited.push_back(life);
    bool isHeld = op->getNumRegions() > 0 || inherited.size() > kMostSources ||
                  isa<tile::DotOp, tile::AccessOpInterface>(op);
    for (Value result : op->getResults()) {
      if (!isHeld)
        sources[result] = inherited;
      else if (!schedule.getRing(op))
        hold(result);
    }
  }

  void holdWhileRunning(tile::DotOp dot) {
    DotPlanAttr plan = schedule.getPlan(dot);
    if (plan.getAInRegisters())
      lives.push_back({getBytes(dot.getA()), time, time});
    if (hasShortSum(dot, plan.getBy()))
      lives.push_back({getBytes(dot), time, time});
  }

  const Schedule &schedule;
  int64_t time = 0;
  SmallVector<Life> lives;
  DenseMap<Value, SmallVector<size_t>> sources;
};

} // namespace

int64_t countTileRegisters(tile::GridOp grid, const Schedule &schedule) {
  return llvm::divideCeilSigned(Liveness(schedule).findPeak(*grid.getBody()),
                                4);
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
    int64_t sums = int64_t{!dot.getAcc().getDefiningOp<tile::DotOp>()} +
                   hasShortSum(dot, plan.getBy());
    registers += (sums * plan.getLayout().getValue().count(Unit::Register)) +
                 countLeftRegisters(dot, plan);
  }
  return registers;
}

} // namespace tilec
