#include "compiler/triton/raise/Symbols.h"

#include "compiler/triton/Values.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilec::triton {

/// Larger divisors than 2 to this power count as that.
constexpr int kMostZeros = 24;

Symbols::Symbols(tile::GridOp grid, ArrayRef<int64_t> whole, Split split)
    : proof(grid), grid(grid), shape(whole), split(split) {
  if (split.axis >= 0) {
    shape[split.axis] /= split.run;
    shape.insert(shape.begin() + split.axis + 1, split.run);
  }
  for (auto [axis, size] : llvm::enumerate(shape))
    symbols.push_back(
        {.kind = Symbol::Kind::Coordinate,
         .axes = only(axis),
         .range = {proof.get(0.0), proof.get(static_cast<double>(size - 1))}});
}

SmallVector<int64_t> Symbols::getShape(Axes axes) const {
  SmallVector<int64_t> sizes;
  for (auto [axis, size] : llvm::enumerate(shape))
    if (axes & only(axis))
      sizes.push_back(size);
  return sizes;
}

Axes Symbols::getAxes(const Frame &frame) const {
  Axes axes = 0;
  for (int64_t axis : frame)
    axes |= getAxes(getPosition(axis));
  return axes;
}

bool Symbols::isHost(Value value) const {
  return value.getParentBlock() == grid->getBlock() &&
         tile::getShape(value).empty();
}

Polynomial Symbols::getCoordinate(int64_t axis) const {
  return shape[axis] > 1 ? Polynomial(1, {static_cast<unsigned>(axis)}) : 0;
}

Polynomial Symbols::getPosition(int64_t axis) const {
  if (axis < 0)
    return 0;
  if (axis == split.axis)
    return (getCoordinate(axis) * split.run) + getCoordinate(axis + 1);
  return getCoordinate(axis + (split.axis >= 0 && axis > split.axis));
}

Polynomial Symbols::add(Symbol symbol) {
  auto identify = [](const Symbol &s) {
    return std::tie(s.kind, s.value, s.frame, s.left, s.right, s.width);
  };
  unsigned number = 0;
  while (number < symbols.size() &&
         identify(symbols[number]) != identify(symbol))
    ++number;
  if (number < symbols.size())
    return {1, {number}};
  if (Interval &range = symbol.range; range.low != range.high)
    range.high =
        range.high.roundDown(proof.get(static_cast<double>(symbol.divisor)));
  symbols.push_back(std::move(symbol));
  return {1, {number}};
}

Polynomial Symbols::getOpaque(Value value, const Frame &frame, Interval range,
                              int64_t divisor) {
  return add({.kind = Symbol::Kind::Opaque,
              .value = value,
              .frame = frame,
              .axes = getAxes(frame),
              .isHost = isHost(value),
              .divisor = std::min<int64_t>(divisor, 1 << kMostZeros),
              .range = range});
}

Polynomial Symbols::adopt(Value value, int64_t divisor) {
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant.getSExtValue();
  // This changes nothing, but shows the divisor to later passes.
  value = proof.b.bitAnd(value, -divisor);
  Bound exact = proof.get(value);
  return getOpaque(value, {}, {exact, exact}, divisor);
}

Polynomial Symbols::assumeMultiple(const Polynomial &value, int64_t divisor) {
  Value whole = emitOnHost(value);
  proof.assume(proof.b.eq(proof.b.bitAnd(whole, divisor - 1), 0));
  return adopt(whole, divisor);
}

Polynomial Symbols::derive(Symbol::Kind kind, const Polynomial &left,
                           const Polynomial &right, unsigned width,
                           int64_t divisor, Interval range) {
  Symbol symbol{.kind = kind,
                .left = left,
                .right = right,
                .width = width,
                .axes = getAxes(left) | getAxes(right),
                .divisor = divisor,
                .range = range};
  return isHost(left) && isHost(right) ? adopt(emit(proof.b, symbol), divisor)
                                       : add(std::move(symbol));
}

Polynomial Symbols::getQuotient(const Polynomial &dividend,
                                const Polynomial &divisor, unsigned width) {
  if (std::optional<Polynomial> exact = dividend.divide(divisor))
    return *exact;
  Interval above = bound(dividend), below = bound(divisor);
  int64_t known = getDivisor(dividend);
  bool isShift = divisor == getDivisor(divisor);
  return derive(Symbol::Kind::Quotient, dividend, divisor, width,
                isShift ? std::max<int64_t>(known / getDivisor(divisor), 1) : 1,
                {above.low.max(proof.get(0.0)).floorDivide(below.high),
                 above.high.floorDivide(below.low.max(proof.get(1.0))),
                 std::max(above.slack, below.slack)});
}

Polynomial Symbols::getRemainder(const Polynomial &dividend,
                                 const Polynomial &divisor, unsigned width) {
  if (dividend.divide(divisor))
    return 0;
  Interval below = bound(divisor);
  return derive(
      Symbol::Kind::Remainder, dividend, divisor, width,
      std::min(getDivisor(dividend), getDivisor(divisor)),
      {proof.get(0.0), bound(dividend).high.min(below.high - 1), below.slack});
}

Polynomial Symbols::getExactQuotient(const Polynomial &dividend,
                                     int64_t divisor) {
  Interval range = bound(dividend);
  Bound below = proof.get(static_cast<double>(divisor));
  return derive(Symbol::Kind::Shifted, dividend, llvm::Log2_64(divisor), 64,
                getDivisor(dividend) / divisor,
                {range.low.floorDivide(below), range.high.floorDivide(below),
                 range.slack});
}

Polynomial Symbols::getWrapped(const Polynomial &value, unsigned width) {
  double limit = std::ldexp(1, static_cast<int>(width) - 1);
  return derive(Symbol::Kind::Wrapped, value, 0, width, getDivisor(value),
                {proof.get(-limit), proof.get(limit - 1),
                 width > 32 ? Interval::Slack::Wide : Interval::Slack::Narrow});
}

Axes Symbols::getAxes(const Polynomial &value) const {
  Axes axes = 0;
  for (const Monomial &monomial : llvm::make_first_range(value.getTerms()))
    for (unsigned number : monomial)
      axes |= symbols[number].axes;
  return axes;
}

Polynomial Symbols::selectVarying(const Polynomial &value, Axes axes) const {
  return value.select(
      [&](unsigned number) { return (symbols[number].axes & axes) != 0; });
}

Polynomial Symbols::selectDevice(const Polynomial &value) const {
  return value.select([&](unsigned number) { return !symbols[number].isHost; });
}

bool Symbols::changesIn(Operation *loop, const Polynomial &value) const {
  auto changes = [&](unsigned number) {
    const Symbol &symbol = symbols[number];
    if (Value whole = symbol.value)
      return loop->isAncestor(whole.getParentBlock()->getParentOp());
    return changesIn(loop, symbol.left) || changesIn(loop, symbol.right);
  };
  return !value.select(changes).isZero();
}

int64_t Symbols::getDivisor(const Polynomial &value) const {
  int least = kMostZeros;
  for (const auto &[monomial, coefficient] : value.getTerms()) {
    int zeros = llvm::countr_zero<uint64_t>(coefficient);
    for (unsigned number : monomial)
      zeros += llvm::countr_zero<uint64_t>(symbols[number].divisor);
    least = std::min(least, zeros);
  }
  return int64_t{1} << least;
}

std::optional<Polynomial> Symbols::findLowPart(const Polynomial &value,
                                               int64_t run) const {
  Polynomial low;
  int64_t most = 0;
  for (const auto &[monomial, coefficient] : value.getTerms()) {
    if (getDivisor({coefficient, monomial}) >= run)
      continue;
    bool isCoordinate = monomial.size() == 1 && monomial[0] < shape.size();
    if (!monomial.empty() && !isCoordinate)
      return std::nullopt;
    int64_t step = coefficient & (run - 1);
    low += Polynomial(step, monomial);
    most += step * (isCoordinate ? shape[monomial[0]] - 1 : 1);
  }
  return most < run ? std::optional(low) : std::nullopt;
}

SmallVector<Symbols::Term> Symbols::collect(const Polynomial &value) const {
  std::map<Monomial, Polynomial> factors;
  for (const auto &[monomial, coefficient] : value.getTerms()) {
    Monomial known, unknown;
    for (unsigned number : monomial)
      (symbols[number].isHost ? known : unknown).push_back(number);
    if (!unknown.empty())
      factors[unknown] += Polynomial(coefficient, known);
  }
  SmallVector<Term> terms;
  for (const auto &[variable, factor] : factors)
    terms.push_back({factor, {1, variable}});
  return terms;
}

Bound Symbols::evaluate(const Polynomial &value) {
  Bound sum = proof.get(0.0);
  for (const auto &[monomial, coefficient] : value.getTerms()) {
    Bound term = proof.get(static_cast<double>(coefficient));
    for (unsigned number : monomial)
      term = term * symbols[number].range.low;
    // Terms that had been rounded might cancel.
    if (value.getTerms().size() > 1)
      proof.assume(term * term <= Proof::kExact * Proof::kExact);
    sum = sum + term;
  }
  return sum;
}

Interval Symbols::bound(const Polynomial &value) {
  Polynomial known = value - selectDevice(value);
  Bound base = evaluate(known);
  std::optional<Interval> sum;
  if (!known.isZero())
    sum = {base, base};
  for (const auto &[factor, variable] : collect(value)) {
    Bound scale = evaluate(factor);
    Interval term{scale, scale};
    for (unsigned number : variable.getTerms().begin()->first)
      term = term * symbols[number].range;
    sum = sum ? *sum + term : term;
  }
  return sum.value_or(Interval{base, base});
}

Value Symbols::spread(TileBuilder &b, Value tile, Axes from, Axes to) const {
  SmallVector<int64_t> places;
  for (int64_t axis : llvm::seq(std::ssize(shape)))
    if (from & only(axis))
      places.push_back(llvm::popcount(to & (only(axis) - 1)));
  return broadcast(b, tile, getShape(to), places);
}

Value Symbols::arrange(TileBuilder &b, Value tile, const Frame &frame,
                       Axes axes) const {
  auto order = llvm::to_vector(llvm::seq(std::ssize(frame)));
  if (!llvm::is_sorted(llvm::filter_to_vector(
          frame, [](int64_t axis) { return axis >= 0; }))) {
    std::ranges::sort(order, {}, [&](int64_t own) { return frame[own]; });
    tile = tile::PermuteOp::create(b, tile, order);
  }
  Axes own = getAxes(frame);
  return spread(b, reshape(b, tile, getShape(own)), own, axes);
}

Value Symbols::emit(TileBuilder &b, const Symbol &symbol) {
  Type type = tile::getTileType(getShape(symbol.axes), b.getI64Type());
  auto emitNarrow = [&](const Polynomial &value) {
    return b.resize(emit(b, value, symbol.axes), symbol.width);
  };
  Value value;
  switch (symbol.kind) {
  case Symbol::Kind::Coordinate:
    return tile::IotaOp::create(b, type);
  case Symbol::Kind::Opaque:
    value = arrange(b, symbol.value, symbol.frame, symbol.axes);
    break;
  case Symbol::Kind::Quotient:
  case Symbol::Kind::Remainder: {
    Value dividend = emitNarrow(symbol.left),
          divisor = emitNarrow(symbol.right);
    value = symbol.kind == Symbol::Kind::Quotient ? b.udiv(dividend, divisor)
                                                  : b.urem(dividend, divisor);
    return b.resize(value, 64);
  }
  case Symbol::Kind::Shifted:
    value = emitNarrow(symbol.left);
    return b.apply<arith::ShRSIOp>(value, emitNarrow(symbol.right));
  case Symbol::Kind::Wrapped:
    value = emitNarrow(symbol.left);
  }
  return value.getType() == type ? value
                                 : b.createOrFold<arith::ExtSIOp>(type, value);
}

Value Symbols::multiply(TileBuilder &b, const Monomial &monomial, Axes axes) {
  Value product =
      b.constant(tile::getTileType(getShape(axes), b.getI64Type()), 1);
  for (unsigned number : monomial)
    product =
        b.mul(spread(b, emit(b, symbols[number]), symbols[number].axes, axes),
              product);
  return product;
}

Value Symbols::emitOnHost(const Polynomial &value) {
  TileBuilder &b = proof.b;
  Value sum = b.i64(0);
  for (const auto &[monomial, coefficient] : value.getTerms())
    sum = b.add(b.mul(multiply(b, monomial, 0), coefficient), sum);
  return sum;
}

Value Symbols::emit(TileBuilder &b, const Polynomial &value, Axes axes) {
  Value scalars = emitOnHost(value - selectDevice(value)), tiles;
  Axes all = getAxes(value);
  for (const auto &[factor, variable] : collect(value)) {
    Axes own = getAxes(variable);
    Value term = multiply(b, variable.getTerms().begin()->first, own);
    term = b.mul(term, spread(b, emitOnHost(factor), 0, own));
    Value &sum = own ? tiles : scalars;
    term = own ? spread(b, term, own, all) : term;
    sum = sum ? b.add(term, sum) : term;
  }
  Value sum = tiles ? b.add(tiles, spread(b, scalars, 0, all)) : scalars;
  return spread(b, sum, all, axes);
}

} // namespace tilec::triton
