// A short loop body waits for memory in every turn, since a thread has nothing
// else to ask for. So several turns run as one, with all their loads first.

#include "compiler/analysis/Accesses.h"
#include "compiler/schedule/Passes.h"
#include "compiler/schedule/ScalarSlice.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_LOADAHEAD
#include "compiler/schedule/Passes.h.inc"

constexpr int64_t kMaxTurns = 8, kMaxRegisters = 32;
/// Longer bodies have enough to do, and would be slow to compile.
constexpr size_t kMaxOps = 32;

/// The loads of `loop` that can come first, each after its arithmetic.
static SetVector<Operation *> findEarlyOps(scf::ForOp loop, ProgramOp program) {
  SetVector<Operation *> early;
  for (tile::LoadOp load : loop.getOps<tile::LoadOp>()) {
    auto arithmetic = findArithmetic(load->getOperands(), [&](Value value) {
      return value == loop.getInductionVar() ||
             loop.isDefinedOutsideOfLoop(value);
    });
    if (!arithmetic || isWrittenIn(program, load.getMemory()))
      continue;
    early.insert_range(*arithmetic);
    early.insert(load);
  }
  return early;
}

static int64_t chooseTurns(ArrayRef<Operation *> early, ProgramOp program) {
  int64_t registers = 0;
  for (Operation *op : early)
    if (auto load = dyn_cast<tile::LoadOp>(op))
      registers += llvm::divideCeilSigned(
          llvm::product_of(tile::getShape(load.getTile())) *
              tile::getElementBytes(load.getType()),
          4 * kWarpLanes * program.getSchedule().getWarps());
  return registers == 0 ? 1 : std::min(kMaxTurns, kMaxRegisters / registers);
}

static void loadAhead(scf::ForOp loop) {
  auto program = loop->getParentOfType<ProgramOp>();
  std::optional<int64_t> step = getConstantIntValue(loop.getStep());
  Block::OpListType &body = loop.getBody()->getOperations();
  if (!program || loop->hasAttr(kItemLoopAttr) || !step ||
      !llvm::isUInt<32>(*step) || program.getSchedule().getProducerWarps() ||
      body.size() > kMaxOps || llvm::any_of(body, [](Operation &op) {
        return op.getNumRegions() > 0 || isa<MmaOp>(op);
      }))
    return;
  SetVector<Operation *> early = findEarlyOps(loop, program);
  int64_t turns = chooseTurns(early.getArrayRef(), program);
  if (turns < 2)
    return;

  // The loop itself stays, for the turns that are left over.
  TileBuilder b(loop);
  int64_t stride = turns * *step;
  Value first = loop.getLowerBound(),
        length = b.sub(b.smax(loop.getUpperBound(), first), first);
  Value middle = b.add(first, b.mul(b.udiv(length, stride), stride));
  auto wide =
      scf::ForOp::create(b, first, middle, b.constant(first.getType(), stride),
                         loop.getInitArgs(), [](auto &&...) {});
  loop.setLowerBound(middle);
  loop.getInitArgsMutable().assign(wide.getResults());

  b.setInsertionPointToStart(wide.getBody());
  SmallVector<IRMapping> copies(turns);
  for (auto [turn, copy] : llvm::enumerate(copies)) {
    copy.map(loop.getInductionVar(),
             b.add(wide.getInductionVar(), static_cast<int64_t>(turn) * *step));
    for (Operation *op : early)
      b.clone(*op, copy);
  }
  SmallVector<Value> carried(wide.getRegionIterArgs());
  for (IRMapping &copy : copies) {
    copy.map(loop.getRegionIterArgs(), carried);
    for (Operation &op : loop.getBody()->without_terminator())
      if (!early.contains(&op))
        b.clone(op, copy);
    carried = llvm::map_to_vector(loop.getYieldedValues(), [&](Value value) {
      return copy.lookupOrDefault(value);
    });
  }
  scf::YieldOp::create(b, carried);
}

namespace {
struct LoadAhead : impl::LoadAheadBase<LoadAhead> {
  void runOnOperation() override { getOperation()->walk(loadAhead); }
};
} // namespace
} // namespace tilec
