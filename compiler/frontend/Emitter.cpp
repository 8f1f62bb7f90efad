#include "compiler/frontend/Emitter.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilec::frontend {

Location Emitter::getLocation() {
  if (!location || site != locatedSite) {
    auto [file, at] = site.file->getOrigin(site.begin);
    location =
        FileLineColLoc::get(builder.getContext(), file, at.line, at.column);
    locatedSite = site;
  }
  return location;
}

Type Emitter::getType(ElementType type, const Shape &shape) {
  Type element = getIRType(builder.getContext(), type);
  return shape.empty() ? element
                       : RankedTensorType::get(getCapacities(shape), element);
}

Value Emitter::createConstant(TypedAttr element, Type type) {
  if (auto tile = dyn_cast<ShapedType>(type))
    return create<arith::ConstantOp>(DenseElementsAttr::get(tile, element));
  Value &scalar = scalars[element];
  if (!scalar)
    scalar = createAtEntry<arith::ConstantOp>(element);
  return scalar;
}

Value Emitter::createInteger(int64_t value, Type type) {
  Type element = getElementTypeOrSelf(type);
  APInt bits(element.getIntOrFloatBitWidth(), value, /*isSigned=*/true,
             /*implicitTrunc=*/true);
  return createConstant(IntegerAttr::get(element, bits), type);
}

Value Emitter::createFloat(double value, Type type) {
  return createConstant(FloatAttr::get(getElementTypeOrSelf(type), value),
                        type);
}

Value Emitter::createZero(Type type) {
  return createConstant(builder.getZeroAttr(getElementTypeOrSelf(type)), type);
}

std::optional<int64_t> matchInteger(Value value) {
  APInt bits;
  if (!matchPattern(value, m_ConstantInt(&bits)))
    return std::nullopt;
  return bits.getSExtValue();
}

/// `fold` on two constant positions, in wrapping arithmetic; null otherwise.
template <typename Fold>
static Value foldPositions(Emitter &e, Value a, Value b, Fold fold) {
  std::optional<int64_t> x = matchInteger(a), y = matchInteger(b);
  if (!x || !y)
    return nullptr;
  uint64_t bits = fold(static_cast<uint64_t>(*x), static_cast<uint64_t>(*y));
  return e.createInteger(static_cast<int64_t>(bits), a.getType());
}

Value Emitter::add(Value a, Value b) {
  if (matchInteger(a) == 0)
    return b;
  if (matchInteger(b) == 0)
    return a;
  Value folded = foldPositions(*this, a, b, std::plus<>());
  return folded ? folded : create<arith::AddIOp>(a, b);
}

Value Emitter::subtract(Value a, Value b) {
  if (matchInteger(b) == 0)
    return a;
  if (a == b)
    return createZero(a.getType());
  Value folded = foldPositions(*this, a, b, std::minus<>());
  return folded ? folded : create<arith::SubIOp>(a, b);
}

Value Emitter::multiply(Value a, Value b) {
  if (matchInteger(b) == 1)
    return a;
  Value folded = foldPositions(*this, a, b, std::multiplies<>());
  return folded ? folded : create<arith::MulIOp>(a, b);
}

Value Emitter::compare(arith::CmpIPredicate predicate, Value a, Value b) {
  return create<arith::CmpIOp>(predicate, a, b);
}

Value Emitter::compare(arith::CmpFPredicate predicate, Value a, Value b) {
  return create<arith::CmpFOp>(predicate, a, b);
}

Value Emitter::select(Value condition, Value a, Value b) {
  return create<arith::SelectOp>(condition, a, b);
}

Report &Emitter::report(Report report) {
  // An error that recurs is dropped, but not before its text has been made.
  constexpr int64_t kStepsPerError = 200;
  steps += kStepsPerError;
  // The innermost calls say the most, and the outermost is the author's own.
  constexpr size_t kInnermost = 3;
  for (auto [level, call] : llvm::enumerate(llvm::reverse(calls)))
    if ((level < kInnermost || level + 1 == calls.size()) &&
        call != report.range)
      report.calls.push_back({call, "in the call here"});
  return reporter.add(std::move(report));
}

void Emitter::charge(int64_t cost) {
  steps += cost;
  if (steps <= limits::kSteps || halted)
    return;
  if (reporter.size() == 0)
    error(site,
          "with its calls inlined and its loops unrolled, this kernel takes "
          "over {} steps to build; write 'range' for some 'static_range', or "
          "nest fewer calls and loops",
          limits::kSteps);
  halt();
}

void Emitter::notifyOperationInserted(Operation *op,
                                      OpBuilder::InsertPoint previous) {
  ++opCount;
  // An op takes several times the time and memory of an evaluation.
  constexpr int64_t kStepsPerOp = 3;
  charge(kStepsPerOp + op->getNumOperands() / 4);
}

} // namespace tilec::frontend
