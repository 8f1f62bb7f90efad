#include "compiler/autodiff/Partials.h"

#include "compiler/autodiff/Activity.h"
#include "dialects/tile/Accuracy.h"
#include "dialects/tile/UserError.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace tilec::autodiff {

using enum arith::CmpFPredicate;

void emitRefusal(Location place, const Twine &reason) {
  tile::emitUserError(place, "this cannot be differentiated: " + reason);
}

Type getOperandType(tile::DotOp dot) {
  Type element = getElementTypeOrSelf(dot.getA());
  // Nothing has scaled a derivative to fit in 8 bits.
  return element.isFloat(8) ? BFloat16Type::get(dot.getContext()) : element;
}

Value multiplyAs(Builder &b, tile::DotOp dot, Value left, Value right) {
  Type element = getOperandType(dot);
  auto shape = llvm::to_vector(tile::getShape(left));
  shape.back() = tile::getShape(right).back();
  return tile::DotOp::create(
      b, b.convert(left, element), b.convert(right, element),
      b.zero(tile::getTileType(shape, getWideType(element))),
      dot.getPrecision() == tile::Precision::TF32 ? tile::Precision::TF32
                                                  : tile::Precision::Full);
}

/// A constant that is not near the ends of any float's range.
static std::optional<double> getModerate(Value factor) {
  APFloat constant(0.0);
  if (!matchPattern(factor, m_ConstantFloat(&constant)))
    return std::nullopt;
  double number = constant.convertToDouble();
  return std::abs(std::log2(std::abs(number))) <= 16 ? std::optional(number)
                                                     : std::nullopt;
}

/// `derivative * factor`. The constants of a chain of these gather at its end.
static Value scale(Builder &b, Value derivative, Value factor) {
  auto product = derivative.getDefiningOp<arith::MulFOp>();
  std::optional<double> earlier = product && product->use_empty()
                                      ? getModerate(product.getRhs())
                                      : std::nullopt;
  if (!earlier)
    return b.fmul(derivative, factor);
  if (std::optional<double> own = getModerate(factor))
    return b.fmul(product.getLhs(), *earlier * *own);
  return b.fmul(b.fmul(product.getLhs(), factor), product.getRhs());
}

Value multiplyByPartial(Builder &b, OpOperand &operand, Value factor) {
  Operation *op = operand.getOwner();
  unsigned index = operand.getOperandNumber();
  Value g = factor;
  auto real = [&](double value) { return b.real(g.getType(), value); };
  auto get = [&](unsigned number) { return b.widen(op->getOperand(number)); };
  auto result = [&] { return b.widen(op->getResult(0)); };
  auto call = [&]<typename Op>(auto... operands) -> Value {
    return Op::create(b, operands..., getFastMath(tile::getAccuracy(op)));
  };
  // Of two that are equal, each has half the say.
  auto choose = [&](arith::CmpFPredicate loses) {
    Value own = get(index), other = get(1 - index);
    return b.where(b.fcompare(loses, own, other), nullptr,
                   b.where(b.fcompare(OEQ, own, other), b.fmul(g, 0.5), g));
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case<arith::AddFOp, tile::ConvertOp, diff::DeclareOp, diff::HoldOp>(
          [&](auto) { return g; })
      .Case([&](arith::SubFOp) { return index == 0 ? g : b.fneg(g); })
      .Case([&](arith::NegFOp) { return b.fneg(g); })
      .Case<arith::MulFOp, math::FmaOp>(
          [&](auto) { return index == 2 ? g : scale(b, g, get(1 - index)); })
      .Case([&](arith::DivFOp) {
        Value quotient = b.fdiv(g, get(1));
        return index == 0 ? quotient : b.fneg(b.fmul(quotient, result()));
      })
      .Case([&](arith::RemFOp) {
        return index == 0
                   ? g
                   : b.fmul(g,
                            math::RoundEvenOp::create(
                                b, b.fdiv(b.fsub(result(), get(0)), get(1))));
      })
      .Case([&](arith::MaximumFOp) { return choose(OLT); })
      .Case([&](arith::MinimumFOp) { return choose(OGT); })
      .Case([&](arith::SelectOp select) {
        return index == 1 ? b.where(select.getCondition(), g)
                          : b.where(select.getCondition(), nullptr, g);
      })
      .Case([&](math::AbsFOp) {
        return b.where(b.fcompare(OLT, get(0), real(0)), b.fneg(g),
                       b.where(b.fcompare(UNE, get(0), real(0)), g));
      })
      .Case([&](math::ExpOp) { return scale(b, g, result()); })
      .Case([&](math::Exp2Op) {
        return scale(b, scale(b, g, result()), real(std::numbers::ln2));
      })
      .Case([&](math::LogOp) { return b.fdiv(g, get(0)); })
      .Case([&](math::Log2Op) {
        return b.fdiv(g, b.fmul(get(0), std::numbers::ln2));
      })
      .Case([&](math::Log1pOp) { return b.fdiv(g, b.fadd(get(0), real(1))); })
      .Case([&](math::SqrtOp) { return b.fdiv(g, b.fmul(result(), 2)); })
      .Case([&](math::RsqrtOp) {
        Value y = result();
        return b.fmul(b.fmul(b.fmul(g, y), b.fmul(y, -0.5)), y);
      })
      .Case([&](math::SinOp) {
        return b.fmul(g, call.operator()<math::CosOp>(get(0)));
      })
      .Case([&](math::CosOp) {
        return b.fneg(b.fmul(g, call.operator()<math::SinOp>(get(0))));
      })
      .Case([&](math::TanhOp) {
        return scale(b, g, b.fsub(real(1), b.fmul(result(), result())));
      })
      .Case([&](math::ErfOp) {
        Value bell =
            call.operator()<math::ExpOp>(b.fneg(b.fmul(get(0), get(0))));
        return b.fmul(g, b.fmul(bell, 2 * std::numbers::inv_sqrtpi));
      })
      .Case([&](math::PowFOp) {
        Value x = get(0), power = get(1);
        if (index == 1)
          return b.where(
              b.fcompare(UNE, x, real(0)),
              b.fmul(g, b.fmul(result(), call.operator()<math::LogOp>(x))));
        Value lower = call.operator()<math::PowFOp>(x, b.fsub(power, real(1)));
        return b.where(b.fcompare(UNE, power, real(0)),
                       b.fmul(g, b.fmul(power, lower)));
      })
      .Default([&](Operation *) {
        return diff::MissingOp::create(b, g.getType(), kBitsReason);
      });
}

} // namespace tilec::autodiff
