#include "compiler/tuning/Resources.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/schedule/Plan.h"
#include "compiler/schedule/Registers.h"
#include "compiler/schedule/Tma.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::tuning {

static int64_t getBytes(Value tile) {
  return llvm::product_of(tile::getShape(tile)) *
         tile::getElementBytes(tile.getType());
}

static bool isReadyInRing(Value operand, int64_t depthAxis, DotEngine engine) {
  if (auto permute = operand.getDefiningOp<tile::PermuteOp>())
    return isReadyInRing(permute.getSource(), 1 - depthAxis, engine);
  auto reshape = operand.getDefiningOp<tile::ReshapeOp>();
  auto load =
      (reshape ? reshape.getSource() : operand).getDefiningOp<tile::LoadOp>();
  if (!load || !load->hasAttr(kStagingAttr) ||
      getDeliveredTile(load) != operand)
    return false;
  // Tensor cores can transpose only 16-bit elements.
  std::optional<Contiguity> contiguity = getContiguity(load);
  return engine == DotEngine::Fma ||
         tile::getElementBytes(operand.getType()) == 2 ||
         (contiguity && !reshape ? contiguity->axis : 1) == depthAxis;
}

SmallVector<Value, 2> listWrittenOperands(tile::DotOp dot) {
  auto plan = dot->getAttrOfType<DotPlanAttr>(kDotPlanAttr);
  SmallVector<Value, 2> operands;
  if (!plan.getAInRegisters() &&
      !isReadyInRing(dot.getA(), 1, plan.getEngine()))
    operands.push_back(dot.getA());
  if (!isReadyInRing(dot.getB(), 0, plan.getEngine()))
    operands.push_back(dot.getB());
  return operands;
}

namespace {

/// Finds the most bytes of tiles that are alive at one time.
///
/// Only loads, dots, reductions and what loops carry take registers of their
/// own. Anything else is worked out an element at a time where it is needed,
/// so it just keeps its sources alive.
class Liveness {
public:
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
      // The next turn needs again what this one took from outside.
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
      else if (!op->hasAttr(kStagingAttr))
        hold(result);
    }
  }

  void holdWhileRunning(tile::DotOp dot) {
    auto plan = dot->getAttrOfType<DotPlanAttr>(kDotPlanAttr);
    if (plan.getAInRegisters())
      lives.push_back({getBytes(dot.getA()), time, time});
    if (hasShortSum(dot))
      lives.push_back({getBytes(dot), time, time});
  }

  int64_t time = 0;
  SmallVector<Life> lives;
  DenseMap<Value, SmallVector<size_t>> sources;
};

} // namespace

bool hasShortSum(tile::DotOp dot) {
  return sumsInParts(dot) && !isZero(dot.getAcc());
}

int64_t estimateRegisters(tile::GridOp grid, ScheduleAttr schedule) {
  int64_t bytesInOne = 4 * kWarpLanes * schedule.getWarps();
  return kSpareRegisters +
         llvm::divideCeil(Liveness().findPeak(*grid.getBody()), bytesInOne);
}

SharedMemory estimateSharedMemory(tile::GridOp grid, ScheduleAttr schedule) {

  SharedMemory result;
  int64_t operandBytes = 0;
  DenseMap<int64_t, Block *> firstUsers;
  grid.walk([&](Operation *op) {
    if (auto staging = op->getAttrOfType<StagingAttr>(kStagingAttr)) {
      // Loops that share a ring fill its stages alike.
      if (firstUsers.try_emplace(staging.getRing(), op->getBlock())
              .first->second != op->getBlock())
        return;
      SharedMemory::Ring &ring = result.rings[staging.getRing()];
      ring = {ring.stageBytes + getBytes(op->getResult(0)),
              staging.getMinStages(), staging.getStages()};
    } else if (auto slots = op->getAttrOfType<IntegerAttr>(kStoreSlotsAttr)) {
      // All stores share the slots.
      result.bytes = slots.getInt() * schedule.getWarps() * kStoreSlotBytes;
    } else if (auto dot = dyn_cast<tile::DotOp>(op)) {
      int64_t bytes = 0;
      for (Value operand : listWrittenOperands(dot))
        bytes += getBytes(operand);
      operandBytes = std::max(operandBytes, bytes);
    }
  });
  result.bytes += operandBytes;

  for (const auto &[number, ring] : result.rings)
    result.bytes += ring.stages * ring.stageBytes;
  int64_t capacity = findTarget(schedule.getTarget())->sharedBytes;
  for (bool grew = true; std::exchange(grew, false);) {
    for (auto &[number, ring] : result.rings) {
      if (ring.stages < ring.mostStages &&
          result.bytes + ring.stageBytes <= capacity) {
        ++ring.stages;
        result.bytes += ring.stageBytes;
        grew = true;
      }
    }
  }
  return result;
}

} // namespace tilec::tuning
