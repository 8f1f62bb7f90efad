// A launch starts while the one before it is ending, and waits for it before it
// touches memory. DRAM would idle meanwhile. But asking L2 for a tile is
// harmless even if it is yet to be written, so an idle warp of the producer
// first asks for one iteration's tiles. More than that gains nothing.

#include "compiler/analysis/ScalarSlice.h"
#include "compiler/targets/nvidia/PtxEmitter.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

/// About as many CTAs as a GPU runs at once.
constexpr int64_t kWaveCtas = 1024;

/// Runs the first iteration of each loop, as far as that needs no memory, with
/// prefetches in place of loads.
void PtxEmitter::rehearse(Block &block, LowerOp lowerOp) {
  auto areKnown = [&](ValueRange values) {
    return llvm::all_of(values,
                        [&](Value value) { return b.isLowered(value); });
  };
  for (Operation &op : block) {
    if (auto load = dyn_cast<BulkLoadOp>(op)) {
      if (areKnown(load.getOffsets()))
        prefetchBoxes(load);
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      if (!areKnown({loop.getLowerBound(), loop.getUpperBound()}))
        continue;
      Value first = b.getScalar(loop.getLowerBound());
      b.set(loop.getInductionVar(), {first});
      b.ifThen(b.slt(first, b.getScalar(loop.getUpperBound())),
               [&] { rehearse(*loop.getBody(), lowerOp); });
    } else if (!areKnown(op.getOperands())) {
      continue;
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      b.ifThen(b.getScalar(branch.getCondition()),
               [&] { rehearse(*branch.thenBlock(), lowerOp); });
    } else if (op.getNumResults() > 0 && isScalarArithmetic(&op)) {
      lowerOp(op);
    }
  }
}

void PtxEmitter::prefetchFirstTiles(LowerOp lowerOp) {
  for (RolesOp roles : b.program.getOps<RolesOp>())
    b.ifThen(b.eq(b.warp, b.warps + 1),
             [&] { rehearse(roles.getProducer().front(), lowerOp); });
  b.setLoc(b.program.getLoc());
}

void PtxEmitter::awaitPreviousLaunch() {
  ptx(b, "griddepcontrol.wait;");
  // Letting the next one start costs a CTA over a nanosecond of the GPU's one
  // launch queue, so those before the last wave do it only by ending.
  Value cta = getCtaIndex();
  Value left = b.sub(getCtaCount(), cta);
  ptx(b, "griddepcontrol.launch_dependents;", {}, {},
      b.plan.getPersistent() ? Value() : b.slt(left, kWaveCtas + 1));
}

} // namespace tilec::nvidia
