#include "compiler/transforms/IndexBuilder.h"

#include "dialects/tile/TileBuilder.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/Utils/InferIntRangeCommon.h"

using namespace mlir;

namespace tilec {

/// How deep a truncation may lie under sums and products.
constexpr int kMaxTerms = 6;

/// Builds `op` on other operands, with results of the type `element`.
static Value rebuild(TileBuilder &b, Operation *op, ValueRange operands,
                     Type element) {
  Operation *copy =
      b.OpBuilder::create(op->getLoc(), op->getName().getIdentifier(), operands,
                          element, op->getAttrDictionary().getValue());
  SmallVector<Value> folded;
  if (failed(b.tryFold(copy, folded)) || folded.empty())
    return copy->getResult(0);
  copy->erase();
  return folded.front();
}

Value IndexBuilder::getFirst(Value value, int depth) {
  if (!getElementTypeOrSelf(value).isInteger())
    return nullptr;
  if (!isa<RankedTensorType>(value.getType()))
    return value;
  if (auto known = firsts.find(value); known != firsts.end())
    return known->second;
  auto result = dyn_cast<OpResult>(value);
  Value first = result && depth > 0 ? buildFirst(result, depth - 1) : nullptr;
  return firsts[value] = first;
}

Value IndexBuilder::buildFirst(OpResult tile, int depth) {
  Operation *op = tile.getOwner();
  TileBuilder b(op);
  Type element = getElementTypeOrSelf(tile);
  if (std::optional<int64_t> constant = analysis.get(tile).getConstant())
    return b.constant(element, *constant);
  if (isa<tile::IotaOp>(op))
    return b.zero(element);
  if (isa<tile::BroadcastOp, tile::PermuteOp, tile::ReshapeOp>(op))
    return getFirst(op->getOperand(0), depth);
  if (auto slice = dyn_cast<tile::SliceOp>(op)) {
    Step step = analysis.get(slice.getSource()).steps[slice.getAxis()];
    Value first = step ? getFirst(slice.getSource(), depth) : nullptr;
    if (!step || !first)
      return nullptr;
    return b.add(first, static_cast<int64_t>(slice.getStart() * *step));
  }
  if (!op->hasTrait<OpTrait::Elementwise>() || op->getNumResults() != 1)
    return nullptr;

  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(getFirst(operand, depth)))
      return nullptr;
  if (isa<arith::ExtSIOp, arith::ExtUIOp>(op) && element.isInteger(64))
    return extend(operands.front(), isa<arith::ExtSIOp>(op));
  return rebuild(b, op, operands, element);
}

/// The range that `scalar` would have if it were worked out in 64 bits. The two
/// agree in the bits that it has.
static std::optional<ConstantIntRanges>
getUntruncatedRange(const IndexAnalysis &analysis, Value scalar, int depth) {
  if (APInt constant; matchPattern(scalar, m_ConstantInt(&constant)))
    return ConstantIntRanges::constant(constant.sext(64));
  Operation *op = scalar.getDefiningOp();
  if (isa_and_present<arith::TruncIOp>(op) &&
      op->getOperand(0).getType().isInteger(64))
    return analysis.get(op->getOperand(0)).range;
  if (depth == 0 ||
      !isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;
  auto left = getUntruncatedRange(analysis, op->getOperand(0), depth - 1),
       right = getUntruncatedRange(analysis, op->getOperand(1), depth - 1);
  if (!left || !right)
    return std::nullopt;
  if (isa<arith::MulIOp>(op))
    return intrange::inferMul({*left, *right});
  return isa<arith::AddIOp>(op) ? intrange::inferAdd({*left, *right})
                                : intrange::inferSub({*left, *right});
}

static Value buildUntruncated(TileBuilder &b, Value scalar) {
  if (APInt constant; matchPattern(scalar, m_ConstantInt(&constant)))
    return b.i64(constant.getSExtValue());
  Operation *op = scalar.getDefiningOp();
  if (isa<arith::TruncIOp>(op))
    return op->getOperand(0);
  return rebuild(b, op,
                 {buildUntruncated(b, op->getOperand(0)),
                  buildUntruncated(b, op->getOperand(1))},
                 b.getI64Type());
}

static TileBuilder buildAfter(Value value) {
  TileBuilder b(value.getLoc(), value.getContext());
  b.setInsertionPointAfterValue(value);
  return b;
}

Value IndexBuilder::undoTruncation(Value scalar, bool isSigned) {
  unsigned width = scalar.getType().getIntOrFloatBitWidth();
  std::optional<ConstantIntRanges> range =
      getUntruncatedRange(analysis, scalar, kMaxTerms);
  if (!range || !(isSigned ? range->smin().isSignedIntN(width) &&
                                 range->smax().isSignedIntN(width)
                           : range->umax().isIntN(width)))
    return nullptr;
  TileBuilder b = buildAfter(scalar);
  return buildUntruncated(b, scalar);
}

Value IndexBuilder::extend(Value scalar, bool isSigned) {
  if (scalar.getType().isInteger(64))
    return scalar;
  Value &wide = extensions[{scalar, isSigned}];
  if (!wide)
    wide = undoTruncation(scalar, isSigned);
  if (wide)
    return wide;
  TileBuilder b = buildAfter(scalar);
  return wide = isSigned
                    ? b.createOrFold<arith::ExtSIOp>(b.getI64Type(), scalar)
                    : b.resize(scalar, 64);
}

} // namespace tilec
