// The ops in which no thread needs anything from another.

#include "compiler/targets/nvidia/Functions.h"
#include "compiler/targets/nvidia/Indices.h"
#include "compiler/targets/nvidia/Lowering.h"
#include "compiler/targets/nvidia/Thresholds.h"
#include "dialects/tilegpu/Slice.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

void Lowering::lower(arith::ConstantOp op) {
  TypedAttr value = op.getValue();
  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    value = splat.getSplatValue<TypedAttr>();
  if (value.getType().isFloat(8))
    value = getIntegerAttr(getI8Type(),
                           cast<FloatAttr>(value).getValue().bitcastToAPInt());
  set(op, Fragment(getLayout(op.getType()).count(Unit::Register),
                   arith::ConstantOp::create(*this, value)));
}

void Lowering::lower(tile::IotaOp op) {
  Layout layout = getLayout(op.getType());
  Value first =
      resize(getThreadOffset(layout, 0), op.getType().getElementTypeBitWidth());
  set(op,
      llvm::map_to_vector(layout.getRegisterOffsets(0),
                          [&](int64_t offset) { return add(first, offset); }));
}

/// The fragment of `result` in which axis `axes[i]` runs along axis `i` of
/// `source`'s fragment.
static Fragment rearrange(const Fragment &from, Value source, Value result,
                          ArrayRef<int64_t> axes) {
  Position shape = getLayout(source).getFragmentShape();
  return llvm::map_to_vector(
      listPositions(getLayout(result).getFragmentShape()),
      [&](const Position &at) {
        Position position;
        for (auto [axis, size] : llvm::zip_equal(axes, shape))
          position.push_back(at[axis] % size);
        return from[flatten(position, shape)];
      });
}

void Lowering::lower(tile::BroadcastOp op) {
  set(op, rearrange(get(op.getSource()), op.getSource(), op, op.getAxes()));
}

void Lowering::lower(tile::PermuteOp op) {
  set(op, rearrange(get(op.getSource()), op.getSource(), op,
                    invertPermutationVector(op.getOrder())));
}

void Lowering::lower(tile::ReshapeOp op) { set(op, get(op.getSource())); }

void Lowering::lower(tile::SliceOp op) {
  Fragment whole = get(op.getSource()), part;
  for (int64_t index :
       Slice::get(op.getSourceMutable())
           .pairRegisters(getLayout(op.getSource()), getLayout(op.getType())))
    part.push_back(index == Slice::kSurplus ? whole.front() : whole[index]);
  set(op, part);
}

void Lowering::lower(tile::ConcatOp op) {
  Layout layout = getLayout(op.getType());
  Fragment whole(layout.count(Unit::Register), getScalar(op.getOperand(0)));
  for (OpOperand &use : op->getOpOperands())
    for (auto [index, element] : llvm::zip_equal(
             Slice::get(use).pairRegisters(layout, getLayout(use.get())),
             get(use.get())))
      if (index != Slice::kSurplus)
        whole[index] = element;
  set(op, whole);
}

void Lowering::lower(tile::MaskOp op) {
  Layout layout = getLayout(op.getType());
  Fragment source = get(op.getSource());
  // Most tiles are full, and a branch is cheaper than many selects.
  bool branches = source.size() >= 8;
  auto keepInBranch = [&](Value limit) {
    return branches ? pin(limit) : limit;
  };
  auto mask = [&] {
    SmallVector<Fragment> inside;
    for (int64_t count : layout.getFragmentShape())
      inside.emplace_back(count, boolean(true));
    for (auto [axis, length] :
         llvm::zip_equal(op.getLengthAxes(), op.getLengths()))
      inside[axis] =
          areBelow(layout, axis, keepInBranch(resize(getScalar(length), 32)));
    Fragment masked;
    for (auto [index, element] : llvm::enumerate(source))
      masked.push_back(select(allHold(*this, inside, index), element,
                              getScalar(op.getFill())));
    return masked;
  };
  Value isShort = boolean(!branches);
  for (auto [axis, length] :
       llvm::zip_equal(op.getLengthAxes(), op.getLengths()))
    isShort =
        bitOr(isShort, slt(getScalar(length), op.getType().getDimSize(axis)));
  set(op, ifThenElse(isShort, mask, [&] { return source; }));
}

Fragment Lowering::lowerScalar(Operation &op, ValueRange operands) {
  if (auto conversion = dyn_cast<tile::ConvertOp>(op))
    return {convert(operands.front(),
                    getElementTypeOrSelf(conversion.getSource()),
                    getElementTypeOrSelf(conversion.getType()),
                    conversion.getIsUnsigned())};
  if (auto length = dyn_cast<tile::LengthOp>(op)) {
    Value distance = apply<arith::MinUIOp>(sub(operands[1], operands[0]),
                                           length.getCapacityAttr().getInt());
    return {select(slt(operands[0], operands[1]), distance, 0)};
  }
  if (isa<math::MathDialect>(op.getDialect()) ||
      isa<arith::DivFOp, arith::RemFOp>(op))
    return {emitFunction(*this, op, operands)};

  OperationState state(
      getLoc(), op.getName(), operands,
      llvm::map_to_vector(op.getResultTypes(), getRegisterType), op.getAttrs());
  if (auto flags = dyn_cast<arith::ArithFastMathInterface>(op))
    state.attributes.set(
        flags.getFastMathAttrName(),
        getAttr<arith::FastMathFlagsAttr>(
            isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op)
                ? arith::FastMathFlags::contract
                : arith::FastMathFlags::none));
  return OpBuilder::create(state)->getResults();
}

/// Adds, subtracts or multiplies 16-bit floats, two in each instruction.
static Fragment emitInPairs(ThreadBuilder &b, Operation &op, ValueRange lhs,
                            ValueRange rhs) {
  Type element = lhs.front().getType(), pair = VectorType::get(2, element);
  NamedAttribute mayFuse = b.getNamedAttr(
      "fastmath",
      b.getAttr<arith::FastMathFlagsAttr>(arith::FastMathFlags::contract));
  Fragment words;
  for (auto [x, y] : llvm::zip_equal(b.pack(lhs), b.pack(rhs))) {
    Operation *both = b.OpBuilder::create(
        b.getLoc(), op.getName().getIdentifier(),
        {b.bitcast(x, pair), b.bitcast(y, pair)}, pair, mayFuse);
    words.push_back(b.bitcast(both->getResult(0), b.getI32Type()));
  }
  return b.unpack(words, element, std::ssize(lhs));
}

void Lowering::lowerElementwise(Operation &op) {
  if (!isa<arith::ArithDialect, math::MathDialect>(op.getDialect()) &&
      !isa<tile::ConvertOp, tile::LengthOp>(op))
    llvm::report_fatal_error("no lowering for " + op.getName().getStringRef());
  auto operands = llvm::map_to_vector(op.getOperands(),
                                      [&](Value value) { return get(value); });
  if (Fragment result = emitOnIndices(*this, op, operands); !result.empty())
    return set(op.getResult(0), result);
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    if (std::optional<Fragment> answers =
            compareWithThreshold(*this, compare, operands[0], operands[1]))
      return set(compare, *answers);
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op) &&
      tile::getElementBytes(op.getResult(0).getType()) == 2 &&
      operands[0].size() % 2 == 0)
    return set(op.getResult(0),
               emitInPairs(*this, op, operands[0], operands[1]));
  SmallVector<Fragment> results(op.getNumResults());
  // Broadcast operands repeat, and then so do the results.
  DenseMap<Fragment, Fragment> known;
  for (int64_t index :
       llvm::seq(getLayout(op.getResult(0)).count(Unit::Register))) {
    Fragment scalars =
        llvm::map_to_vector(operands, [&](const Fragment &operand) {
          return operand[index % operand.size()];
        });
    Fragment &computed = known[scalars];
    if (computed.empty())
      computed = lowerScalar(op, scalars);
    for (auto [result, scalar] : llvm::zip_equal(results, computed))
      result.push_back(scalar);
  }
  for (auto [value, result] : llvm::zip_equal(op.getResults(), results))
    set(value, result);
}

} // namespace tilec::nvidia
