#include "compiler/analysis/Revisits.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilec {

/// At this pace no loop lasts long enough to wrap round.
constexpr int64_t kMaxPace = 1 << 20;
constexpr int kMaxDepth = 8;

/// How much `value` grows from one iteration of `loop` to the next, if that is
/// a constant.
static std::optional<int64_t> getPace(Value value, scf::ForOp loop, int depth) {
  auto getSmall = [](Value factor) -> std::optional<int64_t> {
    std::optional<int64_t> constant = getConstantIntValue(factor);
    return constant > -kMaxPace && constant < kMaxPace ? constant
                                                       : std::nullopt;
  };
  if (value == loop.getInductionVar())
    return getSmall(loop.getStep());
  if (loop.isDefinedOutsideOfLoop(value) || getConstantIntValue(value))
    return 0;
  Operation *op = value.getDefiningOp();
  if (depth == 0 ||
      !isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;
  bool scales = isa<arith::MulIOp>(op);
  std::optional<int64_t> left = getPace(op->getOperand(0), loop, depth - 1),
                         right = scales ? getSmall(op->getOperand(1))
                                        : getPace(op->getOperand(1), loop,
                                                  depth - 1);
  if (!left || !right)
    return std::nullopt;
  int64_t pace = isa<arith::AddIOp>(op) ? *left + *right : *left - *right;
  pace = scales ? *left * *right : pace;
  return std::abs(pace) < kMaxPace ? std::optional(pace) : std::nullopt;
}

/// Whether each iteration of `loop` takes `access` clear of all earlier ones.
static bool movesOn(tile::AccessOpInterface access, scf::ForOp loop) {
  return llvm::any_of(llvm::seq(access.getAxes().size()), [&](size_t dim) {
    int64_t axis = access.getAxes()[dim];
    int64_t width = axis < 0 ? 1 : tile::getShape(access.getTile())[axis];
    std::optional<int64_t> pace =
        getPace(access.getOffsets()[dim], loop, kMaxDepth);
    return pace && (axis < 0 || access.getSteps()[dim] == 1) &&
           std::abs(*pace) >= width;
  });
}

bool mayRevisit(tile::AccessOpInterface access, tile::GridOp grid) {
  for (Operation *op = access->getParentOp(); op != grid;
       op = op->getParentOp()) {
    auto loop = dyn_cast<scf::ForOp>(op);
    if (isa<LoopLikeOpInterface>(op) &&
        (!loop || access.isGather() || !movesOn(access, loop)))
      return true;
  }
  return false;
}

} // namespace tilec
