// An `Out` that tilec allocates starts as zeros, as a scratch does. That
// takes a pass over memory, so it is skipped where nothing would see the zeros.

#include "compiler/transforms/Coverage.h"
#include "compiler/transforms/Passes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_ZEROUNSTORED
#include "compiler/transforms/Passes.h.inc"

/// Gives `memory` a `tile.zero` before `next`, unless it is stored first.
static void zeroUnlessStored(Value memory, Operation *next,
                             ValueRange extents) {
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
