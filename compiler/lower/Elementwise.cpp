// The ops in which no thread needs anything from another.

#include "compiler/lower/Conversions.h"
#include "compiler/lower/Exponentials.h"
#include "compiler/lower/Functions.h"
#include "compiler/lower/Indices.h"
#include "compiler/lower/Lowering.h"
#include "compiler/lower/Pairs.h"
#include "compiler/lower/Thresholds.h"
#include "dialects/tile/Accuracy.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

void Lowering::lower(arith::ConstantOp op) {
  TypedAttr value = op.getValue();
  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    value = splat.getSplatValue<TypedAttr>();
  if (value.getType().isFloat(8))
    value = b.getIntegerAttr(
        b.getI8Type(), cast<FloatAttr>(value).getValue().bitcastToAPInt());
  b.set(op, Fragment(getLayout(op.getType()).count(Unit::Register),
                     arith::ConstantOp::create(b, value)));
}

void Lowering::lower(tile::IotaOp op) {
  Layout layout = getLayout(op.getType());
  Value first = b.resize(b.getThreadOffset(layout, 0),
                         op.getType().getElementTypeBitWidth());
  b.set(op,
        llvm::map_to_vector(layout.getRegisterOffsets(0), [&](int64_t offset) {
          return b.add(first, offset);
        }));
}

void Lowering::lower(tile::TableOp op) {
  Layout layout = getLayout(op.getType());
  Type element = getRegisterType(op.getType());
  int64_t size = tile::getElementBytes(element);
  std::string bytes(layout.getExtent(0) * size, 0);
  for (auto [position, bits] : llvm::enumerate(op.getBits()))
    llvm::StoreIntToMemory(bits.zext(8 * size),
                           reinterpret_cast<uint8_t *>(&bytes[position * size]),
                           size);
  Value table = LLVM::PtrToIntOp::create(
      b, b.getI64Type(),
      LLVM::AddressOfOp::create(
          b, b.createData("table", bytes, size, /*space=*/1)));
  Value own =
      b.add(table, b.mul(b.resize(b.getThreadOffset(layout, 0), 64), size));
  b.set(op,
        llvm::map_to_vector(layout.getRegisterOffsets(0), [&](int64_t offset) {
          return gpu.load({own, offset * size}, element, 1, nullptr).front();
        }));
}

void Lowering::lower(tile::MaskOp op) {
  Layout layout = getLayout(op.getType());
  Fragment source = b.get(op.getSource());
  // Most tiles are full, and a branch is cheaper than many selects. But it
  // makes a whole copy at once, for which the largest leave no room.
  bool branches = source.size() >= 8 && source.size() <= 96;
  auto keepInBranch = [&](Value limit) {
    return branches ? gpu.pin(limit) : limit;
  };
  auto mask = [&] {
    SmallVector<Fragment> inside;
    for (int64_t count : layout.getFragmentShape())
      inside.emplace_back(count, b.boolean(true));
    for (auto [axis, length] :
         llvm::zip_equal(op.getLengthAxes(), op.getLengths()))
      inside[axis] = b.areBelow(
          layout, axis, keepInBranch(b.resize(b.getScalar(length), 32)));
    Fragment masked;
    for (auto [index, element] : llvm::enumerate(source))
      masked.push_back(b.select(b.allHold(inside, index), element,
                                b.getScalar(op.getFill())));
    return masked;
  };
  Value isShort = b.boolean(!branches);
  for (auto [axis, length] :
       llvm::zip_equal(op.getLengthAxes(), op.getLengths()))
    isShort = b.bitOr(
        isShort, b.slt(b.getScalar(length), op.getType().getDimSize(axis)));
  b.set(op, b.ifThenElse(isShort, mask, [&] { return source; }));
}

Fragment Lowering::lowerScalar(Operation &op, ValueRange operands) {
  if (auto conversion = dyn_cast<tile::ConvertOp>(op))
    return {convert(gpu, operands.front(),
                    getElementTypeOrSelf(conversion.getSource()),
                    getElementTypeOrSelf(conversion.getType()),
                    conversion.getIsUnsigned())};
  if (auto own = dyn_cast<tile::PtxOp>(op))
    return {gpu.inlineText(own.getText(), getRegisterType(own.getType()),
                           operands)};
  if (auto length = dyn_cast<tile::LengthOp>(op)) {
    Value distance = b.apply<arith::MinUIOp>(b.sub(operands[1], operands[0]),
                                             length.getCapacityAttr().getInt());
    return {b.select(b.slt(operands[0], operands[1]), distance, 0)};
  }
  if (isa<math::MathDialect>(op.getDialect()) ||
      isa<arith::DivFOp, arith::RemFOp>(op))
    return {emitFunction(gpu, op, operands)};

  OperationState state(
      b.getLoc(), op.getName(), operands,
      llvm::map_to_vector(op.getResultTypes(), getRegisterType), op.getAttrs());
  if (auto flags = dyn_cast<arith::ArithFastMathInterface>(op))
    state.attributes.set(
        flags.getFastMathAttrName(),
        b.getAttr<arith::FastMathFlagsAttr>(
            isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op)
                ? arith::FastMathFlags::contract
                : arith::FastMathFlags::none));
  return b.OpBuilder::create(state)->getResults();
}

/// The name of an op that does for two elements what `op` does. Empty if there
/// is none.
static StringRef findPairedForm(Emitter &gpu, Operation &op,
                                ArrayRef<Fragment> operands) {
  Type element = getElementTypeOrSelf(op.getResult(0));
  if (operands.empty() || operands[0].size() % 2 != 0)
    return "";
  if (element.isFloat(16) && isa<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                                 arith::MaximumFOp, arith::MinimumFOp>(op))
    return op.getName().getStringRef();
  // Neighbours that broadcasts have made equal are worked out once.
  if (!element.isF32() || !gpu.computesPairs() ||
      llvm::all_of(operands, [](const Fragment &operand) {
        return operand.size() < 2 || operand[0] == operand[1];
      }))
    return "";
  if (isa<math::FmaOp>(op))
    return LLVM::FMAOp::getOperationName();
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op)
             ? op.getName().getStringRef()
             : "";
}

void Lowering::lowerElementwise(Operation &op) {
  if (!isa<arith::ArithDialect, math::MathDialect>(op.getDialect()) &&
      !isa<tile::ConvertOp, tile::LengthOp, tile::PtxOp>(op))
    llvm::report_fatal_error("no lowering for " + op.getName().getStringRef());
  auto operands = llvm::map_to_vector(
      op.getOperands(), [&](Value value) { return b.get(value); });
  if (Fragment result = emitOnIndices(gpu, op, operands); !result.empty())
    return b.set(op.getResult(0), result);
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    if (std::optional<Fragment> answers =
            compareWithThreshold(b, compare, operands[0], operands[1]))
      return b.set(compare, *answers);
  if (StringRef name = findPairedForm(gpu, op, operands); !name.empty())
    return b.set(op.getResult(0), computeInPairs(b, name, operands));
  SmallVector<Fragment> results(op.getNumResults());
  // Broadcast operands repeat, and then so do the results.
  DenseMap<Fragment, Fragment> known;
  if (int64_t period = b.plan.getPolynomialPeriod();
      period > 0 && gpu.computesPairs() && tile::isLooseExponential(&op))
    for (int64_t end = 2 * period; end <= std::ssize(operands[0]);
         end += 2 * period) {
      ArrayRef<Value> pair = ArrayRef(operands[0]).slice(end - 2, 2);
      for (auto [x, power] :
           llvm::zip_equal(pair, exponentiatePair(gpu, op, pair)))
        known[{x}] = {power};
    }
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
    b.set(value, result);
}

void Lowering::lower(tile::ConvertOp op) {
  Fragment source = b.get(op.getSource());
  Type from = getElementTypeOrSelf(op.getSource()),
       to = getElementTypeOrSelf(op.getType());
  if (from.isInteger() && from.getIntOrFloatBitWidth() < 32 && to.isFloat(16))
    for (Value &element : source)
      element = convert(gpu, element, from, b.getF32Type(), op.getIsUnsigned());
  Fragment result = convertInPairs(gpu, source, from, to);
  if (result.empty())
    return lowerElementwise(*op);
  b.set(op, result);
}

} // namespace tilec::lower
