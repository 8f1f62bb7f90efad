#include "compiler/frontend/Arithmetic.h"
#include "compiler/frontend/Builtins.h"
#include "compiler/frontend/Gradients.h"
#include "dialects/diff/DiffOps.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace tilec::frontend {

using tile::Accuracy;

static bool areNumbers(ArrayRef<Operand> operands) {
  return llvm::all_of(
      operands, [](const Operand &operand) { return operand.isNumber(); });
}

/// From the flags `precise` and `fast`, which are the last two arguments.
static FailureOr<Accuracy> getAccuracy(const Call &call) {
  size_t last = call.arguments.size() - 1;
  FailureOr<bool> isPrecise = call.getFlag(last - 1, "precise"),
                  isFast = call.getFlag(last, "fast");
  if (failed(isPrecise) || failed(isFast))
    return failure();
  if (*isPrecise && *isFast)
    return call.e.error(call[last].range,
                        "'{}' cannot be both precise and fast; remove one",
                        call.name);
  if (*isFast)
    return Accuracy::Fast;
  return *isPrecise ? Accuracy::Precise : Accuracy::Default;
}

/// A function of one float.
static Object applyFunction(Call &call, double (*fold)(double),
                            Value (*create)(Emitter &, Value, Accuracy)) {
  FailureOr<Accuracy> accuracy = getAccuracy(call);
  if (failed(accuracy))
    return failure();
  if (call[0].isNumber())
    return fold(getDouble(call[0]));
  FailureOr<std::vector<Tile>> tiles = meetForArithmetic(call.e, call[0]);
  if (failed(tiles))
    return failure();
  return computeAsFloat(call.e, *tiles, [&](ArrayRef<Value> values) {
    Value x = values.front();
    return create(call.e, x,
                  getElementTypeOrSelf(x).isF64() ? Accuracy::Precise
                                                  : *accuracy);
  });
}

template <typename Op, double (*Fold)(double)>
static Object applyMath(Call &call) {
  return applyFunction(call, Fold,
                       [](Emitter &e, Value x, Accuracy accuracy) -> Value {
                         return e.create<Op>(x, getFastMath(accuracy));
                       });
}

static double foldRsqrt(double x) { return 1 / std::sqrt(x); }

/// `1 / (1 + exp(-x))`, whose divisor overflows before the result underflows.
/// Only the fast form lets it.
static Value createSigmoid(Emitter &e, Value x, Accuracy accuracy) {
  auto number = [&](double value) { return e.createFloat(value, x.getType()); };
  arith::FastMathFlags fast = getFastMath(Accuracy::Fast);
  Value one = number(1);
  if (accuracy == Accuracy::Fast) {
    Value power = e.create<math::ExpOp>(e.create<arith::NegFOp>(x), fast);
    return e.create<arith::DivFOp>(one, e.create<arith::AddFOp>(one, power),
                                   fast);
  }
  if (accuracy == Accuracy::Precise) {
    Value power = e.create<math::ExpOp>(
        e.create<arith::NegFOp>(e.create<math::AbsFOp>(x)));
    return e.create<arith::DivFOp>(
        e.select(e.compare(arith::CmpFPredicate::OLT, x, number(0)), power,
                 one),
        e.create<arith::AddFOp>(one, power));
  }
  // Scaled down, the divisor stays within reach of the fast instructions.
  Value scale = number(0x1p-32);
  Value root = e.create<math::Exp2Op>(
      e.create<arith::MulFOp>(x, number(-std::numbers::log2e / 2)), fast);
  Value divisor =
      e.create<math::FmaOp>(e.create<arith::MulFOp>(root, scale), root, scale);
  return e.create<arith::DivFOp>(scale, divisor, fast);
}

static Object applySigmoid(Call &call) {
  auto fold = [](double x) {
    return std::exp(std::min(x, 0.0)) / (1 + std::exp(-std::abs(x)));
  };
  // Its parts overflow where its derivative is 0.
  auto create = [](Emitter &e, Value x, Accuracy accuracy) {
    Value y = createSigmoid(e, x, accuracy);
    for (int64_t order = e.differentiations; order > 0; --order) {
      Value rest = e.create<arith::SubFOp>(e.createFloat(1, y.getType()), y),
            slope =
                e.create<diff::HoldOp>(e.create<arith::MulFOp>(y, rest), order);
      y = e.create<diff::DeclareOp>(y, e.create<arith::MulFOp>(x, slope),
                                    order);
    }
    return y;
  };
  return applyFunction(call, fold, create);
}

/// `floor`, `ceil` or `round`. A constant becomes an integer, as in Python.
template <typename Op, APFloat::roundingMode Mode>
static Object applyRounding(Call &call) {
  if (const auto *real = call[0].as<double>()) {
    llvm::APSInt whole(limits::kIntegerBits, /*isUnsigned=*/false);
    bool isExact = false;
    if (APFloat(*real).convertToInteger(whole, Mode, &isExact) ==
        APFloat::opInvalidOp)
      return *real;
    return Integer(whole);
  }
  if (call[0].isNumber())
    return getInteger(call[0]);
  FailureOr<std::vector<Tile>> tiles = meetForArithmetic(call.e, call[0]);
  if (failed(tiles))
    return failure();
  if (!isFloat(tiles->front().type))
    return tiles->front();
  return computeAsFloat(call.e, *tiles, [&](ArrayRef<Value> values) -> Value {
    return call.e.create<Op>(values.front());
  });
}

static Object applyAbs(Call &call) {
  Emitter &e = call.e;
  if (const auto *real = call[0].as<double>())
    return std::abs(*real);
  if (call[0].isNumber())
    return foldUnary(
        e, getInteger(call[0]).isNegative() ? Operator::Negate : Operator::Plus,
        call[0]);
  FailureOr<std::vector<Tile>> tiles = meetForArithmetic(e, call[0]);
  if (failed(tiles))
    return failure();
  Tile result = tiles->front();
  if (isFloat(result.type))
    return computeAsFloat(e, result, [&](ArrayRef<Value> values) -> Value {
      return e.create<math::AbsFOp>(values.front());
    });
  if (isSigned(result.type))
    result.value = e.create<math::AbsIOp>(result.value);
  return result;
}

static Object applyIsNan(Call &call) {
  Operand x = call[0].isNumber()
                  ? call[0]
                  : Operand(expectTile(call.e, call[0]), call[0].range);
  return applyBinary(call.e, Operator::NotEqual, x, x);
}

static Object applyWhere(Call &call) {
  Emitter &e = call.e;
  if (call[0].is<bool>() && call[1].isNumber() && call[2].isNumber()) {
    const Object &chosen = call[*call[0].as<bool>() ? 1 : 2];
    if (call[1].hasSameKind(call[2]))
      return chosen;
    return call[1].is<double>() || call[2].is<double>()
               ? Object(getDouble(chosen))
               : getInteger(chosen);
  }
  FailureOr<Tile> condition = expectMask(e, call[0]);
  FailureOr<std::vector<Tile>> sides =
      meet(e, {call[1], call[2]}, /*keepShapes=*/true);
  if (failed(condition) || failed(sides))
    return failure();
  const Tile &a = sides->front(), &b = sides->back();
  Shape shape = condition->shape;
  if (failed(meetShape(e, shape, a, call[1].range)) ||
      failed(meetShape(e, shape, b, call[2].range)))
    return failure();
  Value mask = broadcast(e, *condition, shape).value,
        ifTrue = broadcast(e, a, shape).value;
  return Tile{e.select(mask, ifTrue, broadcast(e, b, shape).value), a.type,
              shape};
}

static Object applyClamp(Call &call) {
  // All three meet first, so that the constants take the final type.
  std::vector<Operand> operands = call.arguments;
  if (!areNumbers(operands)) {
    FailureOr<std::vector<Tile>> tiles = meetForArithmetic(call.e, operands);
    if (failed(tiles))
      return failure();
    for (auto [operand, tile] : llvm::zip_equal(operands, *tiles))
      operand = {tile, operand.range};
  }
  Operand raised(
      takeExtreme(call.e, /*isMaximum=*/true, operands[0], operands[1]),
      call.e.site);
  return takeExtreme(call.e, /*isMaximum=*/false, raised, operands[2]);
}

static Object applyFma(Call &call) {
  Emitter &e = call.e;
  if (areNumbers(call.arguments)) {
    if (llvm::any_of(call.arguments, [](const Operand &operand) {
          return operand.is<double>();
        }))
      return std::fma(getDouble(call[0]), getDouble(call[1]),
                      getDouble(call[2]));
    return applyBinary(
        e, Operator::Add,
        {foldBinary(e, Operator::Multiply, call[0], call[1]), e.site}, call[2]);
  }
  FailureOr<std::vector<Tile>> tiles = meetForArithmetic(e, call.arguments);
  if (failed(tiles))
    return failure();
  Tile result = tiles->front();
  if (isFloat(result.type))
    return computeAsFloat(e, *tiles, [&](ArrayRef<Value> values) -> Value {
      return e.create<math::FmaOp>(values[0], values[1], values[2]);
    });
  result.value =
      e.add(e.multiply(result.value, (*tiles)[1].value), (*tiles)[2].value);
  return result;
}

static Object applyDiv(Call &call) {
  FailureOr<Accuracy> accuracy = getAccuracy(call);
  return succeeded(accuracy) ? divide(call.e, call[0], call[1], *accuracy)
                             : Object();
}

static Object applyMulHi(Call &call) {
  Emitter &e = call.e;
  FailureOr<std::vector<Tile>> tiles = meetForArithmetic(e, call.arguments);
  if (failed(tiles) || failed(checkInteger(e, tiles->front().type, call.name)))
    return failure();
  Tile result = tiles->front();
  Value a = result.value, b = tiles->back().value;
  result.value = isSigned(result.type)
                     ? e.create<arith::MulSIExtendedOp>(a, b).getHigh()
                     : e.create<arith::MulUIExtendedOp>(a, b).getHigh();
  return result;
}

static Object applyDerivative(Call &call) {
  Emitter &e = call.e;
  FailureOr<Tile> point = expectTile(e, call[1]);
  if (failed(point))
    return failure();
  if (!isFloat(point->type))
    return e.error(call[1].range, "'derivative' takes floats, but this is {}",
                   describe(call[1]));
  auto op = e.create<diff::DerivativeOp>(point->value.getType(), point->value);
  OpBuilder::InsertionGuard guard(e.builder);
  llvm::SaveAndRestore count(e.differentiations, e.differentiations + 1);
  llvm::SaveAndRestore order(e.declaredOrder,
                             e.declaredOrder ? e.declaredOrder + 1 : 0);
  point->value = e.builder.createBlock(&op.getBody())
                     ->addArgument(op.getType(), e.getLocation());
  Operand given(call.invoke(call[0], {Argument{{*point, call[1].range}}}),
                call[0].range);
  FailureOr<Tile> value = coerce(e, given, point->type);
  if (failed(value) || failed(fitShape(e, point->shape, *value, given.range)))
    return failure();
  e.create<diff::YieldOp>(broadcast(e, *value, point->shape).value);
  point->value = op;
  return point;
}

ArrayRef<Builtin> getElementwiseBuiltins() {
  constexpr StringRef kFunction = "x, *, precise=False, fast=False";
  static constexpr auto kBuiltins = std::to_array<Builtin>({
      {"where", "condition, x, y",
       "`x` where `condition` is true, and `y` elsewhere. The three broadcast "
       "together.",
       applyWhere},
      {"maximum", "x, y",
       "The greater of `x` and `y` at each position. NaN wins.",
       [](Call &call) { return takeExtreme(call.e, true, call[0], call[1]); }},
      {"minimum", "x, y",
       "The lesser of `x` and `y` at each position. NaN wins.",
       [](Call &call) { return takeExtreme(call.e, false, call[0], call[1]); }},
      {"clamp", "x, low, high",
       "`x`, limited to the range from `low` to `high`.", applyClamp},
      {"abs", "x", "The magnitude of each element.", applyAbs},
      {"fma", "x, y, z", "`x * y + z`, rounded once.", applyFma},
      {"div", "x, y, *, precise=False, fast=False",
       "`x / y`. `precise=True` rounds it correctly, and `fast=True` takes the "
       "GPU's own instruction.",
       applyDiv},
      {"cdiv", "x, y",
       "The quotient of two integers, rounded up. A zero divisor gives 0.",
       [](Call &call) { return divideCeil(call.e, call[0], call[1]); }},
      {"mulhi", "x, y",
       "The upper half of the double-width product of two integers.",
       applyMulHi},
      {"floor", "x", "Each element, rounded down to a whole number.",
       applyRounding<math::FloorOp, APFloat::rmTowardNegative>},
      {"ceil", "x", "Each element, rounded up to a whole number.",
       applyRounding<math::CeilOp, APFloat::rmTowardPositive>},
      {"round", "x",
       "Each element, rounded to the nearest whole number, with ties to even.",
       applyRounding<math::RoundEvenOp, APFloat::rmNearestTiesToEven>},
      {"isnan", "x", "Whether each element is NaN.", applyIsNan},
      {"exp", kFunction, "e to the power of each element.",
       applyMath<math::ExpOp, std::exp>},
      {"exp2", kFunction, "2 to the power of each element.",
       applyMath<math::Exp2Op, std::exp2>},
      {"log", kFunction, "The natural logarithm of each element.",
       applyMath<math::LogOp, std::log>},
      {"log2", kFunction, "The logarithm to base 2 of each element.",
       applyMath<math::Log2Op, std::log2>},
      {"log1p", kFunction, "`log(1 + x)`, which stays accurate for small `x`.",
       applyMath<math::Log1pOp, std::log1p>},
      {"sqrt", kFunction, "The square root of each element.",
       applyMath<math::SqrtOp, std::sqrt>},
      {"rsqrt", kFunction, "`1 / sqrt(x)`.",
       applyMath<math::RsqrtOp, foldRsqrt>},
      {"sin", kFunction, "The sine of each element, which is in radians.",
       applyMath<math::SinOp, std::sin>},
      {"cos", kFunction, "The cosine of each element, which is in radians.",
       applyMath<math::CosOp, std::cos>},
      {"tanh", kFunction, "The hyperbolic tangent of each element.",
       applyMath<math::TanhOp, std::tanh>},
      {"erf", kFunction, "The error function of each element.",
       applyMath<math::ErfOp, std::erf>},
      {"sigmoid", kFunction, "`1 / (1 + exp(-x))`.", applySigmoid},
      {"detach", "x", "`x`, which gradients take for a constant.",
       [](Call &call) { return hold(call.e, call[0], call.e.declaredOrder); }},
      {"derivative", "f, x",
       "The derivative at `x` of `f`, a function of each element.",
       applyDerivative},
      {"dot", "a, b, *, precision=None, a_scale=None, b_scale=None",
       "`a @ b`, for vectors, matrices and one leading batch axis. Narrow "
       "floats add up in `f32`, and narrow integers in `i32`. `precision` may "
       "be \"full\", \"tf32\" for `f32`, or \"fast\" for 8-bit floats. A scale "
       "multiplies each block of its operand along K.",
       [](Call &call) {
         return call.find(3) || call.find(4)
                    ? multiplyScaled(call.e, {call[0], call[1]},
                                     {call.find(3), call.find(4)}, call.find(2))
                    : multiplyMatrices(call.e, call[0], call[1], call.find(2));
       }},
  });
  return kBuiltins;
}

} // namespace tilec::frontend
