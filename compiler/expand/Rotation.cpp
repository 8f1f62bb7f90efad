#include "compiler/expand/Rotation.h"

#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ScalarSlice.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

Rotation::Rotation(Block &block) : block(block) {
  findLateOps();
  for (AwaitOp await : llvm::to_vector(block.getOps<AwaitOp>()))
    splitRing(await);
  splitEarlyOps();
  findCrossing();
}

void Rotation::findLateOps() {
  SetVector<Operation *> servants;
  for (MmaOp mma : block.getOps<MmaOp>()) {
    if (mma.getPlan().getStage() == 0)
      continue;
    lateSet.insert(mma);
    lateSet.insert_range(getDependents(mma, &block));
    auto alloc = mma.getB().getDefiningOp<AllocOp>();
    if (alloc && alloc->getBlock() == &block) {
      servants.insert(alloc);
      servants.insert_range(
          llvm::make_filter_range(alloc->getUsers(), llvm::IsaPred<WriteOp>));
    }
  }
  for (Operation &op : llvm::reverse(block))
    if ((isa<ReadOp>(op) ||
         (op.getNumRegions() == 0 && isMemoryEffectFree(&op) &&
          !isScalarArithmetic(&op))) &&
        !op.use_empty() && llvm::all_of(op.getUsers(), [&](Operation *user) {
          return servants.contains(user);
        }))
      servants.insert(&op);
  lateSet.insert_range(servants);
}

void Rotation::splitRing(AwaitOp await) {
  // A user in a branch only clears what lies past a length.
  auto readers =
      llvm::filter_to_vector(await->getUsers(), [&](Operation *user) {
        return user->getBlock() == &block;
      });
  auto late = llvm::filter_to_vector(
      readers, [&](Operation *user) { return lateSet.contains(user); });
  if (late.empty())
    return;
  bool isHeld = late.size() < readers.size();
  for (Operation *step : await.getRing().getUsers()) {
    if (step->getBlock() != &block || (isHeld && !isa<ReleaseOp>(step)))
      continue;
    lateSet.insert(step);
    for (Operation *user : step->getUsers())
      lateSet.insert(block.findAncestorOpInBlock(*user));
  }
  if (!isHeld)
    return;
  TileBuilder b(std::ranges::min(
      late, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); }));
  auto again = AwaitOp::create(b, await.getResultTypes(), await.getRing(),
                               /*again=*/true);
  await->replaceUsesWithIf(
      again, [&](OpOperand &use) { return lateSet.contains(use.getOwner()); });
  lateSet.insert(again);
}

void Rotation::splitEarlyOps() {
  SetVector<Operation *> following;
  for (OpOperand &given : block.getTerminator()->getOpOperands()) {
    if (!lateSet.contains(given.get().getDefiningOp()))
      continue;
    sums.emplace_back(given.get(), findRecurrence(given)->earlier);
    following.insert_range(getDependents(sums.back().second, &block));
  }
  for (Operation &op : llvm::reverse(block))
    if (isa<tile::ConvertOp, tile::MaskOp>(op) &&
        llvm::all_of(op.getUsers(), [&](Operation *user) {
          return lateSet.contains(user) || following.contains(user);
        }))
      following.insert(&op);

  for (Operation &op : block.without_terminator()) {
    if (lateSet.contains(&op))
      continue;
    (following.contains(&op) ? tail : middle).push_back(&op);
    if (isa<MmaOp>(op))
      head.append(std::exchange(middle, {}));
  }
}

void Rotation::findCrossing() {
  Operation *loop = getLoopRound(&block);
  // Scalar arithmetic is done again, so that the late part's folds on its own.
  for (size_t next = 0; next < lateSet.size(); ++next) {
    for (Value input : getInputs(lateSet[next])) {
      Operation *source = input.getDefiningOp();
      if (!isMadeIn(input, loop) || lateSet.contains(source))
        continue;
      if (source && source->getBlock() == &block &&
          (isScalarArithmetic(source) || isa<arith::ConstantOp>(source)))
        lateSet.insert(source);
      else
        crossing.insert(input);
    }
  }
}

Value Rotation::getAddend(Value sum) const {
  while (lateSet.contains(sum.getDefiningOp()) &&
         !sum.getDefiningOp<arith::ConstantOp>()) {
    auto mma = sum.getDefiningOp<MmaOp>();
    sum = mma ? mma.getAcc() : sum.getDefiningOp()->getOperand(0);
  }
  return sum;
}

static void clone(TileBuilder &b, ArrayRef<Operation *> ops,
                  IRMapping &mapping) {
  for (Operation *op : ops)
    b.clone(*op, mapping);
}

void Rotation::emitEarly(TileBuilder &b, IRMapping &early) const {
  clone(b, head, early);
  clone(b, middle, early);
  clone(b, tail, early);
}

void Rotation::emitBoth(TileBuilder &b, IRMapping &early,
                        IRMapping &late) const {
  clone(b, head, early);
  emitLate(b, late);
  for (auto [sum, earlier] : sums)
    early.map(earlier, late.lookup(sum));
  clone(b, middle, early);
  clone(b, tail, early);
}

void Rotation::emitLate(TileBuilder &b, IRMapping &late) const {
  for (Operation &op : block)
    if (lateSet.contains(&op) &&
        (op.getNumResults() == 0 || !late.contains(op.getResult(0))))
      b.clone(op, late);
}

} // namespace tilec
