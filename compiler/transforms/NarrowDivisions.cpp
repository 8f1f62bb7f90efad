// A GPU divides 32-bit numbers several times as fast as 64-bit ones, and
// unsigned ones faster than it rounds signed ones.

#include "compiler/analysis/IndexAnalysis.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_NARROWDIVISIONS
#include "compiler/transforms/Passes.h.inc"

static void narrow(Operation *op) {
  TileBuilder b(op);
  Value number = b.resize(op->getOperand(0), 32),
        divisor = b.resize(op->getOperand(1), 32);
  Value result = isa<arith::RemSIOp, arith::RemUIOp>(op)
                     ? b.urem(number, divisor)
                     : b.udiv(number, divisor);
  if (isa<arith::CeilDivSIOp>(op))
    result = b.add(result, b.resize(b.ne(b.mul(result, divisor), number), 32));
  op->getResult(0).replaceAllUsesWith(b.resize(result, 64));
  op->erase();
}

static bool isWideDivision(Operation *op) {
  return isa<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::DivUIOp,
             arith::RemSIOp, arith::RemUIOp>(op) &&
         getElementTypeOrSelf(op->getResult(0)).isInteger(64);
}

static void findDivisions(tile::GridOp grid, const IndexAnalysis &analysis,
                          SmallVectorImpl<Operation *> &divisions) {
  // Scalars that the host can work out: it also finds their reciprocals.
  DenseSet<Operation *> shared;
  auto isShared = [&](Value value) {
    return shared.contains(value.getDefiningOp()) ||
           !grid.getRegion().isAncestor(value.getParentRegion());
  };
  grid.walk([&](Operation *op) {
    if (isa<arith::ArithDialect>(op->getDialect()) &&
        op->getResult(0).getType().isInteger() &&
        llvm::all_of(op->getOperands(), isShared))
      shared.insert(op);
    if (!isWideDivision(op))
      return;
    Value by = op->getOperand(1);
    IndexFacts number = analysis.get(op->getOperand(0)),
               divisor = analysis.get(by);
    bool isCheap = (by.getType().isInteger() && isShared(by)) ||
                   llvm::isPowerOf2_64(divisor.getConstant().value_or(0));
    if (!isCheap && number.range.umax().isIntN(32) &&
        divisor.range.umax().isIntN(32))
      divisions.push_back(op);
  });
}

namespace {
struct NarrowDivisions : impl::NarrowDivisionsBase<NarrowDivisions> {
  void runOnOperation() override {
    const auto &analysis = getAnalysis<IndexAnalysis>();
    SmallVector<Operation *> divisions;
    getOperation()->walk<WalkOrder::PreOrder>([&](tile::GridOp grid) {
      findDivisions(grid, analysis, divisions);
      return WalkResult::skip();
    });
    llvm::for_each(divisions, narrow);
    if (divisions.empty())
      markAllAnalysesPreserved();
  }
};
} // namespace
} // namespace tilec
