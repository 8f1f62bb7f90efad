#include "compiler/schedule/InFlight.h"

#include "compiler/analysis/ItemOrder.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

bool isAsynchronous(Operation *op) {
  auto mma = dyn_cast_if_present<MmaOp>(op);
  return mma && mma.getPlan().getBy().isAsynchronous();
}

bool isFence(Operation *op) {
  return op->hasTrait<OpTrait::IsTerminator>() ||
         anyWithin(op, [&](Operation *inner) {
           return isa<LoopLikeOpInterface, MmaAsyncOp>(inner) ||
                  (inner != op &&
                   (isAsynchronous(inner) || isa<AwaitOp, ReleaseOp>(inner)));
         });
}

bool overwritesOperands(Operation *op, MmaOp mma) {
  return overwrites(op, ValueRange(mma->getOperands().take_front(2)));
}

/// Checks that `operand` can outlive its iteration, and notes what that takes.
static LogicalResult holdOperand(Value operand, scf::ForOp loop,
                                 CarriedMmas &found) {
  if (!isa<BufferType>(operand.getType()))
    return failure();
  if (loop.isDefinedOutsideOfLoop(operand))
    return success();
  auto await = operand.getDefiningOp<AwaitOp>();
  if (!await || getRing(await).getStages() < 2)
    return failure();
  for (ReleaseOp release : loop.getOps<ReleaseOp>())
    if (release.getRing() == await.getRing())
      found.releases.insert(release);
  return success();
}

std::optional<CarriedMmas> findCarriedMmas(scf::ForOp loop) {
  CarriedMmas found;
  for (auto [index, carried] : llvm::enumerate(loop.getRegionIterArgs())) {
    SmallVector<MmaOp> chain;
    Value sum = carried;
    while (sum.hasOneUse()) {
      auto mma = dyn_cast<MmaOp>(*sum.user_begin());
      if (!mma || !mma.getPlan().getInFlight() || mma->getParentOp() != loop ||
          failed(holdOperand(mma.getA(), loop, found)) ||
          failed(holdOperand(mma.getB(), loop, found)))
        break;
      chain.push_back(mma);
      sum = mma;
    }
    if (!chain.empty() && sum.hasOneUse() &&
        loop.getYieldedValues()[index] == sum) {
      found.groups += std::ssize(chain);
      found.chains[index] = chain;
    }
  }
  // Any other MMA's wait would cover these too.
  int64_t all = 0;
  loop.walk(
      [&](Operation *op) { all += isa<MmaAsyncOp>(op) || isAsynchronous(op); });
  if (found.groups == 0 || found.groups != all)
    return std::nullopt;
  return found;
}

} // namespace tilec
