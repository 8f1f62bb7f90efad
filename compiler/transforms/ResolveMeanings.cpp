#include "compiler/analysis/Scales.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec {

#define GEN_PASS_DEF_RESOLVEMEANINGS
#include "compiler/transforms/Passes.h.inc"

namespace {
struct ResolveMeanings : impl::ResolveMeaningsBase<ResolveMeanings> {
  using Base::Base;
  void runOnOperation() override {
    if (!scalesBlocks)
      expandScaled(getOperation());
    getOperation()->walk([&](tile::PtxOp op) {
      if (runsPtx)
        return op.getMeaningMutable().clear();
      op.replaceAllUsesWith(op.getMeaning());
      op.erase();
    });
  }
};
} // namespace

} // namespace tilec
