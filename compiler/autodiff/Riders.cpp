#include "compiler/autodiff/Riders.h"

#include "compiler/autodiff/Overlap.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec::autodiff {

/// What each iteration adds to `sum`, or null if that is no plain sum.
static Value buildTerm(Builder &b, OpResult sum) {
  auto loop = cast<scf::ForOp>(sum.getOwner());
  BlockArgument carried = loop.getRegionIterArg(sum.getResultNumber());
  Value next = loop.getTiedLoopYieldedValue(carried)->get();
  Operation *op = next.getDefiningOp();
  if (!matchPattern(loop.getTiedLoopInit(carried)->get(), m_AnyZeroFloat()) ||
      !carried.hasOneUse() || *carried.user_begin() != op || !next.hasOneUse())
    return nullptr;
  if (isa<arith::AddFOp>(op))
    return op->getOperand(op->getOperand(0) == carried ? 1 : 0);
  auto dot = dyn_cast<tile::DotOp>(op);
  if (!dot || dot.getAcc() != carried)
    return nullptr;
  return tile::DotOp::create(b, dot.getA(), dot.getB(), b.zero(dot.getType()),
                             dot.getPrecision());
}

/// Whether the result of a sum is the sum of the results of its terms.
static bool isLinear(OpOperand &use) {
  auto mask = dyn_cast<tile::MaskOp>(use.getOwner());
  return isa<arith::MulFOp, arith::NegFOp, tile::PermuteOp, tile::ReshapeOp>(
             use.getOwner()) ||
         (mask && matchPattern(mask.getFill(), m_AnyZeroFloat()));
}

LogicalResult Riders::sink(OpResult sum) {
  auto loop = cast<scf::ForOp>(sum.getOwner());
  SmallVector<Operation *> chain;
  SmallVector<Value> others;
  for (Value value = sum; chain.empty() || !isPlainAdd(chain.back());
       value = chain.back()->getResult(0)) {
    if (!value.hasOneUse())
      return failure();
    OpOperand &use = *value.use_begin();
    Operation *op = chain.emplace_back(use.getOwner());
    if (op->getBlock() != loop->getBlock() ||
        !(isLinear(use) || isPlainAdd(op)))
      return failure();
    llvm::copy_if(op->getOperands(), std::back_inserter(others),
                  [&](Value operand) { return operand != value; });
  }
  Builder b(loop.getBody()->getTerminator());
  Value term = buildTerm(b, sum);
  if (!term || failed(hoistArithmetic(others, loop)))
    return failure();
  IRMapping mapping;
  mapping.map(sum, term);
  for (Operation *op : chain)
    b.clone(*op, mapping);
  ofSums.emplace_back(chain.back());
  ofTerms.emplace_back(mapping.lookup(chain.back()));
  return success();
}

LogicalResult Riders::find(scf::ForOp loop, ArrayRef<tile::AtomicOp> leaving) {
  WalkResult effects = loop.getBody()->walk([&](Operation *op) -> WalkResult {
    if (op->getNumRegions() > 0 || isMemoryEffectFree(op) ||
        isa<tile::LoadOp>(op) || llvm::is_contained(leaving, op))
      return success();
    if (!isPlainAdd(op) || op->getBlock() != loop.getBody())
      return failure();
    adds.emplace_back(op);
    return success();
  });
  if (effects.wasInterrupted())
    return failure();
  for (OpResult sum : loop.getResults())
    if (failed(sink(sum)))
      return failure();
  adds.append(ofTerms);
  return success();
}

void Riders::accept() {
  for (tile::AtomicOp add : ofSums)
    add.erase();
}

void Riders::reject() {
  for (tile::AtomicOp add : ofTerms)
    add.erase();
}

} // namespace tilec::autodiff
