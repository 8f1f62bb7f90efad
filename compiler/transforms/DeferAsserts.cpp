// Failing takes a call, and one call anywhere may make an assembler serialise
// all of a function's MMAs. So in a grid with dots a failed assert only sets a
// flag, and a grid of one item reports it straight after. No access can leave
// its tensor, so the item does no harm by going on, provided that it ends.

#include "compiler/analysis/Accesses.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_DEFERASSERTS
#include "compiler/transforms/Passes.h.inc"

/// Whether what `grid` reads can decide how long it runs.
static bool mayRunOn(tile::GridOp grid) {
  SetVector<Value> bounds;
  WalkResult blocking = grid.walk([&](Operation *op) {
    if (isa<scf::ForOp, tile::GridOp>(op))
      bounds.insert_range(isa<scf::ForOp>(op) ? op->getOperands().take_front(3)
                                              : op->getOperands());
    return WalkResult(failure(isa<scf::WhileOp, tile::WaitOp>(op)));
  });
  for (size_t next = 0; next < bounds.size(); ++next) {
    Value bound = bounds[next];
    Operation *op = bound.getDefiningOp();
    scf::ForOp loop = scf::getForInductionVarOwner(bound);
    if (!grid->isAncestor(bound.getParentBlock()->getParentOp()) ||
        (loop && bound == loop.getInductionVar()) ||
        (!op && isa<tile::GridOp>(bound.getParentBlock()->getParentOp())))
      continue;
    if (!op || op->getNumRegions() > 0 || !isMemoryEffectFree(op))
      return true;
    bounds.insert_range(op->getOperands());
  }
  return blocking.wasInterrupted();
}

static void defer(tile::GridOp grid, ArrayRef<tile::AssertOp> asserts) {
  TileBuilder b(grid);
  Value count = b.i64(std::ssize(asserts)), one = b.i64(1);
  Value flags = tile::ScratchOp::create(
      b, b.getType<tile::MemoryType>(1, b.getI32Type(), 0, 16, false, false),
      count, /*zeroed=*/true);
  b.setInsertionPointAfter(grid);
  b.setInsertionPointToStart(tile::GridOp::create(b, one).getBody());

  constexpr std::array<int64_t, 1> kAxes{-1}, kSteps{1};
  for (auto [number, constCheck] : llvm::enumerate(asserts)) {
    tile::AssertOp check = constCheck;
    TileBuilder item(check);
    tile::AtomicOp::create(
        item, tile::AtomicKind::Or, tile::MemoryOrder::Relaxed, item.i32(1),
        flags, item.i64(number), count, kAxes, kSteps, ValueRange(),
        ArrayRef<int64_t>(), item.bitXor(check.getCondition(), 1), Value());
    b.setLoc(check.getLoc());
    Value flag = tile::LoadOp::create(b, b.getI32Type(), flags, b.i64(number),
                                      count, kAxes, kSteps, ValueRange(),
                                      ArrayRef<int64_t>(), Value(), Value());
    tile::AssertOp::create(b, b.eq(flag, 0), check.getMessage());
    check.erase();
  }
}

namespace {
struct DeferAsserts : impl::DeferAssertsBase<DeferAsserts> {
  void runOnOperation() override {
    for (tile::GridOp grid : listOutermostGrids(getOperation())) {
      SmallVector<tile::AssertOp> asserts;
      bool hasDots = false;
      grid.walk([&](tile::DotOp) { hasDots = true; });
      grid.walk([&](tile::AssertOp check) { asserts.push_back(check); });
      if (hasDots && !asserts.empty() && !mayRunOn(grid))
        defer(grid, asserts);
    }
  }
};
} // namespace
} // namespace tilec
