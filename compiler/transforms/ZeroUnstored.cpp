// An `Out` that tilec allocates starts as zeros, as a scratch does. That
// takes a pass over memory, so it is skipped where nothing would see the zeros.

#include "compiler/transforms/Coverage.h"
#include "compiler/transforms/Passes.h"
#include "runtime/kernel/Extents.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_ZEROUNSTORED
#include "compiler/transforms/Passes.h.inc"

/// Whether one loop over all of `list` stores each member before anything reads
/// it, whatever its extents.
static bool areMembersStoredFirst(Value list) {
  auto taken = llvm::filter_to_vector(list.getUsers(), [](Operation *user) {
    return !isa<tile::MemberOp>(user) || !user->getResult(0).use_empty();
  });
  auto member =
      taken.size() == 1 ? dyn_cast<tile::MemberOp>(taken.front()) : nullptr;
  scf::ForOp loop =
      member ? scf::getForInductionVarOwner(member.getIndex()) : nullptr;
  if (!loop || member.getIndex() != loop.getInductionVar() ||
      loop->getBlock() != list.getParentBlock() ||
      member->getParentOp() != loop ||
      !matchPattern(loop.getLowerBound(), m_Zero()) ||
      !matchPattern(loop.getStep(), m_One()) ||
      loop.getUpperBound() != tile::findArgument(loop, kLength))
    return false;
  TileBuilder b(member->getNextNode());
  return matchPattern(buildIsStoredFirst(b, member.getMemory()), m_One());
}

/// Gives `memory` a `tile.zero` before `next`, unless it is stored first.
static void zeroUnlessStored(Value memory, Operation *next,
                             ValueRange extents) {
  if (areMembersStoredFirst(memory))
    return;
  TileBuilder b(memory.getLoc(), next);
  Value isStored = buildIsStoredFirst(b, memory);
  b.setInsertionPointToStart(
      scf::IfOp::create(b, b.bitXor(isStored, 1)).thenBlock());
  tile::ZeroOp::create(b, memory, extents);
}

namespace {
struct ZeroUnstored : impl::ZeroUnstoredBase<ZeroUnstored> {
  void runOnOperation() override {
    SmallVector<tile::ScratchOp> scratches;
    getOperation()->walk([&](tile::ScratchOp scratch) {
      if (scratch.getZeroed())
        scratches.push_back(scratch);
    });
    for (tile::ScratchOp scratch : scratches) {
      if (scratch->getParentOfType<tile::GridOp>()) {
        TileBuilder b(scratch->getNextNode());
        scratch.setZeroed(
            !matchPattern(buildIsStoredFirst(b, scratch), m_One()));
        continue;
      }
      scratch.setZeroed(false);
      zeroUnlessStored(scratch, scratch->getNextNode(), scratch.getExtents());
    }
    getOperation()->walk([](func::FuncOp kernel) {
      for (BlockArgument argument : llvm::reverse(kernel.getArguments()))
        if (kernel.removeArgAttr(
                argument.getArgNumber(),
                StringAttr::get(kernel.getContext(), tile::kOutAttr)))
          zeroUnlessStored(argument, &kernel.front().front(), {});
    });
  }
};
} // namespace
} // namespace tilec
