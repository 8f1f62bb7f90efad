#include "compiler/frontend/Arithmetic.h"

#include "compiler/frontend/Division.h"
#include "compiler/frontend/Untyped.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace tilec::frontend {

static std::optional<ElementType> getElementType(const Object &object) {
  if (const auto *tile = object.as<Tile>())
    return tile->type;
  if (const auto *view = object.as<View>())
    return view->type;
  return std::nullopt;
}

FailureOr<std::vector<Tile>> meetForArithmetic(Emitter &e,
                                               ArrayRef<Operand> operands) {
  for (const Operand &operand : operands)
    if (std::optional<ElementType> type = getElementType(operand);
        type && isFloat8(*type))
      return e.error(operand.range,
                     "'{}' is {}, which has no arithmetic; widen it first, as "
                     "with '.to(f32)'",
                     operand.range, getName(*type));
  FailureOr<std::vector<Tile>> tiles = meet(e, operands);
  if (succeeded(tiles) && tiles->front().type == ElementType::Bool)
    return e.error(
        e.site, "bool has no arithmetic; use '&', '|', '^' and '~', or convert "
                "with '.to(i32)'");
  return tiles;
}

LogicalResult checkInteger(Emitter &e, ElementType type, StringRef operation) {
  if (!isFloat(type))
    return success();
  return e.error(
      e.site,
      "'{}' works on integers, but its operands are {}; convert them with "
      "'.to' or '.bitcast'",
      operation, getName(type));
}

Tile computeAsFloat(Emitter &e, ArrayRef<Tile> tiles,
                    function_ref<Value(ArrayRef<Value>)> compute) {
  ElementType type =
      isFloat(tiles.front().type) ? tiles.front().type : e.defaultFloat;
  ElementType wide = type == ElementType::F64 ? type : ElementType::F32;
  auto values = llvm::map_to_vector(
      tiles, [&](const Tile &tile) { return convert(e, tile, wide).value; });
  return convert(e, {compute(values), wide, tiles.front().shape}, type);
}

Object divide(Emitter &e, const Operand &a, const Operand &b,
              tile::Accuracy accuracy) {
  if (a.isNumber() && b.isNumber())
    return foldBinary(e, Operator::Divide, a, b);
  FailureOr<std::vector<Tile>> tiles = meetForArithmetic(e, {a, b});
  if (failed(tiles))
    return failure();
  return computeAsFloat(e, *tiles, [&](ArrayRef<Value> values) -> Value {
    return e.create<arith::DivFOp>(values[0], values[1], getFastMath(accuracy));
  });
}

Object divideCeil(Emitter &e, const Operand &a, const Operand &b) {
  if (a.is<bool, Integer>() && b.is<bool, Integer>()) {
    Operand negated(foldUnary(e, Operator::Negate, a), a.range);
    Operand floor(applyBinary(e, Operator::FloorDivide, negated, b), e.site);
    return applyUnary(e, Operator::Negate, floor);
  }
  FailureOr<std::vector<Tile>> tiles = meetForArithmetic(e, {a, b});
  if (failed(tiles) || failed(checkInteger(e, tiles->front().type, "cdiv")))
    return failure();
  Tile result = tiles->front();
  result.value = createDivision(e, Division::Ceiling, isSigned(result.type),
                                result.value, tiles->back().value);
  return result;
}

Value createExtreme(Emitter &e, bool isMaximum, ElementType type, Value a,
                    Value b) {
  if (isFloat(type))
    return isMaximum ? Value(e.create<arith::MaximumFOp>(a, b))
                     : e.create<arith::MinimumFOp>(a, b);
  if (isSigned(type))
    return isMaximum ? Value(e.create<arith::MaxSIOp>(a, b))
                     : e.create<arith::MinSIOp>(a, b);
  if (isUnsigned(type))
    return isMaximum ? Value(e.create<arith::MaxUIOp>(a, b))
                     : e.create<arith::MinUIOp>(a, b);
  return isMaximum ? Value(e.create<arith::OrIOp>(a, b))
                   : e.create<arith::AndIOp>(a, b);
}

Object takeExtreme(Emitter &e, bool isMaximum, const Operand &a,
                   const Operand &b) {
  if (a.isNumber() && b.isNumber()) {
    if (a.is<double>() || b.is<double>()) {
      APFloat x(getDouble(a)), y(getDouble(b));
      return (isMaximum ? llvm::maximum(x, y) : llvm::minimum(x, y))
          .convertToDouble();
    }
    const Object &winner =
        getInteger(a).sgt(getInteger(b)) == isMaximum ? a : b;
    return a.hasSameKind(b) ? winner : getInteger(winner);
  }
  bool hasBools = llvm::all_of(ArrayRef{&a, &b}, [](const Operand *operand) {
    return operand->is<bool>() || getElementType(*operand) == ElementType::Bool;
  });
  FailureOr<std::vector<Tile>> tiles =
      hasBools ? meet(e, {a, b}) : meetForArithmetic(e, {a, b});
  if (failed(tiles))
    return failure();
  Tile result = tiles->front();
  result.value = createExtreme(e, isMaximum, result.type, result.value,
                               tiles->back().value);
  return result;
}

Value createComparison(Emitter &e, Operator op, ElementType type, Value a,
                       Value b) {
  using enum CmpIPredicate;
  using enum CmpFPredicate;
  // In the order of `Operator`.
  static constexpr std::array kSigned{eq, ne, slt, sle, sgt, sge},
      kUnsigned{eq, ne, ult, ule, ugt, uge};
  static constexpr std::array kFloat{OEQ, UNE, OLT, OLE, OGT, OGE};
  size_t which = static_cast<size_t>(op) - static_cast<size_t>(Operator::Equal);
  if (isFloat(type))
    return e.compare(kFloat[which], a, b);
  return e.compare((isSigned(type) ? kSigned : kUnsigned)[which], a, b);
}

static bool isCompileTime(const Object &object) {
  if (const auto *tuple = object.as<Tuple>())
    return llvm::all_of(tuple->get(), isCompileTime);
  return !object.is<Tile, Span, View, Range, List>();
}

static bool areEqual(Emitter &e, const Object &a, const Object &b) {
  e.charge(1);
  if (a.isNumber() && b.isNumber())
    return *foldBinary(e, Operator::Equal, {a, e.site}, {b, e.site}).as<bool>();
  if (a.is<Tuple>() && b.is<Tuple>())
    return llvm::all_of_zip(
        a.as<Tuple>()->get(), b.as<Tuple>()->get(),
        [&](const Object &x, const Object &y) { return areEqual(e, x, y); });
  return haveSameType(a, b);
}

static Object compare(Emitter &e, Operator op, const Operand &a,
                      const Operand &b) {
  if (op == Operator::Is || op == Operator::IsNot) {
    if (!a.is<None, ElementType>() && !b.is<None, ElementType>())
      return e.error(e.site,
                     "'{}' is for None and for types; compare values with '{}'",
                     getSpelling(op), op == Operator::Is ? "==" : "!=");
    return haveSameType(a, b) == (op == Operator::Is);
  }
  if (op == Operator::In || op == Operator::NotIn) {
    if (!b.is<Tuple>() || !isCompileTime(a) || !isCompileTime(b))
      return e.error(
          e.site,
          "'{}' seeks a constant in a tuple of constants; for run-time "
          "values write 'x == a or x == b'",
          getSpelling(op));
    auto matches = [&](const Object &member) { return areEqual(e, a, member); };
    return llvm::any_of(b.as<Tuple>()->get(), matches) == (op == Operator::In);
  }
  if (op <= Operator::NotEqual && ((isCompileTime(a) && isCompileTime(b)) ||
                                   a.is<None>() || b.is<None>())) {
    // `T == "f16"` would be false for every T.
    if ((a.is<ElementType>() && b.is<String>()) ||
        (a.is<String>() && b.is<ElementType>()))
      return e.error(
          e.site,
          "a type never equals a string; write the type without quotes");
    return areEqual(e, a, b) == (op == Operator::Equal);
  }
  if (a.isNumber() && b.isNumber())
    return foldBinary(e, op, a, b);
  FailureOr<std::vector<Tile>> tiles = meet(e, {a, b});
  if (failed(tiles))
    return failure();
  for (Tile &tile : *tiles)
    if (isFloat8(tile.type))
      tile = convert(e, tile, ElementType::F32);
  const Tile &x = tiles->front(), &y = tiles->back();
  return Tile{createComparison(e, op, x.type, x.value, y.value),
              ElementType::Bool, x.shape};
}

/// `n + d`, `d + n`, `n - d`, `n * c` or `c * n`.
static Object moveSpan(Emitter &e, Operator op, const Operand &a,
                       const Operand &b) {
  const Operand &moved = a.is<Span>() ? a : b, &amount = a.is<Span>() ? b : a;
  Span span = *moved.as<Span>();
  const auto *tile = amount.as<Tile>();
  bool isMove = op == Operator::Add || op == Operator::Multiply ||
                (op == Operator::Subtract && a.is<Span>());
  if (!isMove || amount.is<Span, double>() || (tile && !tile->shape.empty()))
    return e
        .error(
            e.site,
            "a span can only be moved by a scalar or scaled by a constant; to "
            "compute with its positions, write '{}.index'",
            moved.range)
        .append(moved.range, ".index");
  if (op != Operator::Multiply) {
    FailureOr<Value> offset = expectIndex(e, amount, "a span's shift");
    if (failed(offset))
      return failure();
    span.start = op == Operator::Add ? e.add(span.start, *offset)
                                     : e.subtract(span.start, *offset);
    return span;
  }
  const auto *scale = amount.as<Integer>();
  if (!scale || !scale->isStrictlyPositive() || !scale->isSignedIntN(64) ||
      llvm::MulOverflow(span.step, scale->getSExtValue(), span.step))
    return e.error(amount.range,
                   "a span's scale must be a positive constant of 63 bits; for "
                   "any other write '{}.index * {}'",
                   moved.range, amount.range);
  span.start = e.multiply(span.start, e.createIndex(scale->getSExtValue()));
  return span;
}

/// Multiplies by squaring, so that small powers are exact and quick.
static Value raise(Emitter &e, Value base, const Integer &exponent,
                   bool isReal) {
  auto multiply = [&](Value a, Value b) -> Value {
    return isReal ? Value(e.create<arith::MulFOp>(a, b))
                  : e.create<arith::MulIOp>(a, b);
  };
  if (exponent.isZero())
    return isReal ? e.createFloat(1, base.getType())
                  : e.createInteger(1, base.getType());
  Value result = base;
  for (unsigned bit = exponent.getActiveBits() - 1; bit-- > 0;) {
    result = multiply(result, result);
    if (exponent[bit])
      result = multiply(result, base);
  }
  return result;
}

static Object power(Emitter &e, const Operand &a, const Operand &b) {
  bool isCounted = b.is<bool, Integer>() && !getInteger(b).isNegative();
  // An exponent is a count, so it need not fit the type of the base.
  Operand exponent = b;
  if (b.is<bool, Integer>())
    exponent = {isCounted ? makeInteger(1) : getDouble(b), b.range};
  FailureOr<std::vector<Tile>> tiles = meetForArithmetic(e, {a, exponent});
  if (failed(tiles))
    return failure();
  Tile result = tiles->front();
  if (!isFloat(result.type)) {
    if (!isCounted)
      return e.error(
          b.range,
          "an integer's exponent must be a constant; write '1 << n' for a "
          "power of two, or convert the base with '.to(f32)'");
    result.value = raise(e, result.value, getInteger(b), /*isReal=*/false);
    return result;
  }
  return computeAsFloat(e, *tiles, [&](ArrayRef<Value> values) -> Value {
    constexpr double kLargestProduct = 4;
    if (!b.isNumber())
      return e.create<math::PowFOp>(values[0], values[1]);
    double value = getDouble(b);
    if (value == 0.5)
      return e.create<math::SqrtOp>(values[0]);
    if (value >= 0 && value <= kLargestProduct && value == std::floor(value))
      return raise(e, values[0], Integer(8, static_cast<uint64_t>(value)),
                   /*isReal=*/true);
    return e.create<math::PowFOp>(values[0],
                                  e.createFloat(value, values[0].getType()));
  });
}

/// The count is unsigned, and one of the width or more shifts everything out.
static Value shift(Emitter &e, bool isLeft, ElementType type, Value value,
                   Value count) {
  Type irType = value.getType();
  int64_t last = getBits(type) - 1;
  bool keepsSign = !isLeft && isSigned(type);
  auto apply = [&](Value by) -> Value {
    if (isLeft)
      return e.create<arith::ShLIOp>(value, by);
    return keepsSign ? Value(e.create<arith::ShRSIOp>(value, by))
                     : e.create<arith::ShRUIOp>(value, by);
  };
  if (std::optional<int64_t> known = matchInteger(count);
      known && *known >= 0 && *known <= last)
    return apply(count);
  Value most = e.createInteger(last, irType);
  Value shifted = apply(e.create<arith::MinUIOp>(count, most));
  if (keepsSign)
    return shifted;
  return e.select(e.compare(CmpIPredicate::ugt, count, most),
                  e.createZero(irType), shifted);
}

static Value applyToValues(Emitter &e, Operator op, ElementType type, Value a,
                           Value b) {
  bool isReal = isFloat(type);
  switch (op) {
  case Operator::Add:
    return isReal ? Value(e.create<arith::AddFOp>(a, b))
                  : e.create<arith::AddIOp>(a, b);
  case Operator::Subtract:
    return isReal ? Value(e.create<arith::SubFOp>(a, b))
                  : e.create<arith::SubIOp>(a, b);
  case Operator::Multiply:
    return isReal ? Value(e.create<arith::MulFOp>(a, b))
                  : e.create<arith::MulIOp>(a, b);
  case Operator::FloorDivide:
    return createDivision(e, Division::Floor, isSigned(type), a, b);
  case Operator::Modulo:
    return createDivision(e, Division::Remainder, isSigned(type), a, b);
  case Operator::BitAnd:
    return e.create<arith::AndIOp>(a, b);
  case Operator::BitOr:
    return e.create<arith::OrIOp>(a, b);
  case Operator::BitXor:
    return e.create<arith::XOrIOp>(a, b);
  default:
    return shift(e, op == Operator::ShiftLeft, type, a, b);
  }
}

static Object computeBinary(Emitter &e, Operator op, const Operand &a,
                            const Operand &b) {
  if (a.isUnknown() || b.isUnknown())
    return failure();
  if (op >= Operator::Equal)
    return compare(e, op, a, b);
  if (op == Operator::MatMul)
    return multiplyMatrices(e, a, b);
  if (a.isNumber() && b.isNumber())
    return foldBinary(e, op, a, b);
  if (op == Operator::Add && a.is<Tuple>() && b.is<Tuple>()) {
    std::vector<Object> members = a.as<Tuple>()->get();
    llvm::append_range(members, b.as<Tuple>()->get());
    return makeTuple(e, std::move(members));
  }
  if (a.is<Span>() || b.is<Span>())
    return moveSpan(e, op, a, b);
  if (op == Operator::Divide)
    return divide(e, a, b, tile::Accuracy::Default);
  if (op == Operator::Power)
    return power(e, a, b);

  FailureOr<std::vector<Tile>> tiles =
      op >= Operator::BitAnd ? meet(e, {a, b}) : meetForArithmetic(e, {a, b});
  if (failed(tiles))
    return failure();
  Tile result = tiles->front();
  if (op >= Operator::ShiftLeft &&
      failed(checkInteger(e, result.type, getSpelling(op))))
    return failure();
  if (isFloat(result.type) &&
      (op == Operator::FloorDivide || op == Operator::Modulo))
    return computeAsFloat(e, *tiles, [&](ArrayRef<Value> values) {
      return createFloatDivision(e, op == Operator::Modulo, values[0],
                                 values[1]);
    });
  result.value =
      applyToValues(e, op, result.type, result.value, tiles->back().value);
  return result;
}

Object applyBinary(Emitter &e, Operator op, const Operand &a,
                   const Operand &b) {
  return computeWithTwin(e, {a, b}, [&](ArrayRef<Operand> operands) {
    return computeBinary(e, op, operands[0], operands[1]);
  });
}

static Object computeUnary(Emitter &e, Operator op, const Operand &a) {
  if (a.isNumber())
    return foldUnary(e, op, a);
  FailureOr<std::vector<Tile>> tiles =
      op == Operator::Invert ? meet(e, a) : meetForArithmetic(e, a);
  if (failed(tiles))
    return failure();
  Tile result = tiles->front();
  Type type = result.value.getType();
  if (op == Operator::Invert) {
    if (failed(checkInteger(e, result.type, "~")))
      return failure();
    result.value =
        e.create<arith::XOrIOp>(result.value, e.createInteger(-1, type));
  } else if (op == Operator::Negate) {
    result.value = isFloat(result.type)
                       ? e.create<arith::NegFOp>(result.value)
                       : e.subtract(e.createZero(type), result.value);
  }
  return result;
}

Object applyUnary(Emitter &e, Operator op, const Operand &a) {
  return computeWithTwin(e, a, [&](ArrayRef<Operand> operands) {
    return computeUnary(e, op, operands[0]);
  });
}

Object getTruth(Emitter &e, const Operand &operand) {
  if (operand.isNumber())
    return getDouble(operand) != 0;
  if (const auto *text = operand.as<String>())
    return !(*text)->empty();
  if (const auto *tuple = operand.as<Tuple>())
    return !tuple->get().empty();
  if (operand.is<None, ElementType, Function, const Builtin *>())
    return !operand.is<None>();
  if (const auto *view = operand.as<View>(); view && !view->free.empty())
    return e
        .error(operand.range,
               "a tensor is neither true nor false; to see if it was "
               "passed, write '{} is not None'",
               operand.range)
        .append(operand.range, " is not None");
  FailureOr<Tile> tile = expectTile(e, operand);
  if (failed(tile))
    return failure();
  if (!tile->shape.empty())
    return e
        .error(operand.range, "a condition must be a scalar, but '{}' is {}",
               operand.range, describe(*tile))
        .note({}, "reduce it with 'any' or 'all'; or work on each element, "
                  "with 'where', "
                  "'&', '|' and '~'");
  return convert(e, *tile, ElementType::Bool);
}

} // namespace tilec::frontend
