// A launch starts while the one before it is ending, and waits for it before it
// touches memory. DRAM would idle meanwhile. But asking L2 for a tile is
// harmless even if it is yet to be written, so an idle warp of the producer
// first asks for one iteration's tiles. More than that gains nothing.

#include "compiler/analysis/ScalarSlice.h"
#include "compiler/targets/nvidia/Lowering.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

/// About as many CTAs as a GPU runs at once.
constexpr int64_t kWaveCtas = 1024;

/// Runs the first iteration of each loop, as far as that needs no memory, with
/// prefetches in place of loads.
void Lowering::rehearse(Block &block) {
  auto areKnown = [&](ValueRange values) {
    return llvm::all_of(values,
                        [&](Value value) { return fragments.contains(value); });
  };
  for (Operation &op : block) {
    if (auto load = dyn_cast<BulkLoadOp>(op)) {
      if (areKnown(load.getOffsets()))
        prefetch(load);
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      if (!areKnown({loop.getLowerBound(), loop.getUpperBound()}))
        continue;
      Value first = getScalar(loop.getLowerBound());
      set(loop.getInductionVar(), {first});
      ifThen(slt(first, getScalar(loop.getUpperBound())),
             [&] { rehearse(*loop.getBody()); });
    } else if (!areKnown(op.getOperands())) {
      continue;
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      ifThen(getScalar(branch.getCondition()),
             [&] { rehearse(*branch.thenBlock()); });
    } else if (op.getNumResults() > 0 && isScalarArithmetic(&op)) {
      lowerOp(op);
    }
  }
}

void Lowering::prefetchFirstTiles() {
  for (RolesOp roles : program.getOps<RolesOp>())
    ifThen(eq(warp, warps + 1), [&] { rehearse(roles.getProducer().front()); });
  setLoc(program.getLoc());
}

void Lowering::awaitPreviousLaunch() {
  ptx("griddepcontrol.wait;");
  // Letting the next one start costs a CTA over a nanosecond of the GPU's one
  // launch queue, so those before the last wave do it only by ending.
  Value cta = NVVM::BlockIdXOp::create(*this, getI32Type());
  Value left = sub(NVVM::GridDimXOp::create(*this, getI32Type()), cta);
  ptx("griddepcontrol.launch_dependents;", {}, {},
      schedule.getPersistent() ? Value() : slt(left, kWaveCtas + 1));
}

} // namespace tilec::nvidia
