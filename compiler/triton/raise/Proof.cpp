#include "compiler/triton/raise/Proof.h"

using namespace mlir;

namespace tilec::triton {

std::optional<double> Bound::getConstant() const {
  APFloat constant(0.0);
  if (matchPattern(value, m_ConstantFloat(&constant)))
    return constant.convertToDouble();
  return std::nullopt;
}

Value Bound::toInteger() const {
  return b->createOrFold<arith::FPToSIOp>(b->getI64Type(), value);
}

Bound Bound::make(double constant) const {
  return {*b, arith::ConstantOp::create(*b, b->getF64FloatAttr(constant))};
}

Bound Bound::operator+(Bound other) const {
  if (getConstant() == 0 || other.getConstant() == 0)
    return getConstant() == 0 ? other : *this;
  return apply<arith::AddFOp>(other);
}

Bound Bound::operator-(Bound other) const {
  return other.getConstant() == 0 ? *this : apply<arith::SubFOp>(other);
}

Bound Bound::operator*(Bound other) const {
  if (getConstant() == 0 || other.getConstant() == 0)
    return make(0);
  return apply<arith::MulFOp>(other);
}

Bound Bound::floorDivide(Bound divisor) const {
  if (getConstant() == 0 || divisor.getConstant() == 1)
    return *this;
  return {*b,
          b->createOrFold<math::FloorOp>(apply<arith::DivFOp>(divisor).value)};
}

Bound Bound::min(Bound other) const { return apply<arith::MinimumFOp>(other); }
Bound Bound::max(Bound other) const { return apply<arith::MaximumFOp>(other); }

Bound Bound::where(Value condition, Bound otherwise) const {
  return {*b, b->select(condition, value, otherwise.value)};
}

Value Bound::operator<=(Bound other) const {
  return b->createOrFold<arith::CmpFOp>(arith::CmpFPredicate::OLE, value,
                                        other.value);
}

Interval Interval::operator+(const Interval &other) const {
  // Large terms are rounded, so they must not cancel: an end that is too large
  // to be exact gives way toward the other.
  auto lower = [](Bound end) { return end.min(end.make(Proof::kExact * 2)); };
  auto raise = [](Bound end) { return end.max(end.make(Proof::kExact * -2)); };
  return {lower(low) + lower(other.low), raise(high) + raise(other.high),
          std::max(slack, other.slack)};
}

Interval Interval::operator*(const Interval &other) const {
  Slack both = std::max(slack, other.slack);
  if (low.getConstant() >= 0 && other.low.getConstant() >= 0)
    return {low * other.low, high * other.high, both};
  if (low == high && other.low == other.high) {
    Bound product = low * other.low;
    return {product, product, both};
  }
  Bound a = low * other.low, b = low * other.high;
  if (low == high)
    return {a.min(b), a.max(b), both};
  Bound c = high * other.low, d = high * other.high;
  return {a.min(b).min(c.min(d)), a.max(b).max(c.max(d)), both};
}

Bound Proof::get(double constant) { return Bound(b, nullptr).make(constant); }

Bound Proof::get(Value value) {
  return {b, b.createOrFold<arith::SIToFPOp>(b.getF64Type(), value)};
}

void Proof::assume(Value fact) { verdict = b.bitAnd(verdict, fact); }

bool Proof::isHopeless() const { return matchPattern(verdict, m_Zero()); }

} // namespace tilec::triton
