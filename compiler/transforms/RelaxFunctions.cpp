// The fast form of a function differs from its default one in a known way: it
// flushes subnormals, or for `tanh` keeps 11 bits. Where no operand can meet
// that, or no user can tell, the fast form serves.

#include "compiler/transforms/Passes.h"
#include "dialects/tile/Accuracy.h"
#include "dialects/tile/TileOps.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

#include <numbers>

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_RELAXFUNCTIONS
#include "compiler/transforms/Passes.h.inc"

/// Bounds the time spent on one question.
constexpr int kMaxDepth = 8;
/// The exponents of the least normal `f32`, and of the least of all.
constexpr int kLeastNormal = -126, kLeastSubnormal = -149;

static bool onlyMovesElements(Operation *op) {
  return isa<tile::BroadcastOp, tile::PermuteOp, tile::ReshapeOp, tile::SliceOp,
             arith::NegFOp>(op);
}

static std::optional<double> matchReal(Value value) {
  APFloat constant(0.0);
  if (!matchPattern(value, m_ConstantFloat(&constant)) || !constant.isNormal())
    return std::nullopt;
  return constant.convertToDouble();
}

namespace {
/// A value is 0, infinite or NaN, or its size is from 2^least to 2^most.
struct Exponents {
  int least = kLeastSubnormal, most = 128;
};
} // namespace

static Exponents findExponents(Value value, int depth = kMaxDepth) {
  if (std::optional<double> constant = matchReal(value))
    return {std::ilogb(*constant), std::ilogb(*constant) + 1};
  Operation *op = value.getDefiningOp();
  if (!op || depth == 0)
    return {};
  auto of = [&](unsigned i) {
    return findExponents(op->getOperand(i), depth - 1);
  };
  if (onlyMovesElements(op) || isa<math::AbsFOp>(op))
    return of(0);
  return TypeSwitch<Operation *, Exponents>(op)
      .Case([](tile::ConvertOp conversion) -> Exponents {
        Type from = getElementTypeOrSelf(conversion.getSource());
        if (from.isInteger())
          return {0, 64};
        return from.isF16() || from.isFloat(8) ? Exponents{-24, 16}
                                               : Exponents{};
      })
      .Case([&](arith::MulFOp) -> Exponents {
        Exponents a = of(0), b = of(1);
        return {a.least + b.least, a.most + b.most};
      })
      .Case<arith::AddFOp, arith::SubFOp>([&](auto) -> Exponents {
        // Terms that nearly cancel leave a last place, of an exact product if
        // one is fused in. A constant term says how large that is.
        constexpr int kPlaces = 50;
        Exponents a = of(0), b = of(1);
        int least = std::min(a.least, b.least);
        for (Value term : op->getOperands())
          if (std::optional<double> constant = matchReal(term))
            least = std::ilogb(*constant);
        return {least - kPlaces, std::max(a.most, b.most) + 1};
      })
      .Case([&](math::SqrtOp) -> Exponents {
        return {(kLeastSubnormal / 2) - 1, 64};
      })
      .Default(Exponents{});
}

/// Whether every use of `value` is one that `absorbs` its error.
static bool isAbsorbed(Value value, function_ref<bool(Operation *)> absorbs,
                       function_ref<bool(Operation *)> passesOn,
                       int depth = kMaxDepth) {
  return depth > 0 && llvm::all_of(value.getUsers(), [&](Operation *user) {
           return absorbs(user) ||
                  (passesOn(user) && isAbsorbed(user->getResult(0), absorbs,
                                                passesOn, depth - 1));
         });
}

/// The type that `op` converts to, or else `f32`.
static Type getConvertedType(Operation *op) {
  return isa<tile::ConvertOp>(op) ? getElementTypeOrSelf(op->getResult(0))
                                  : Float32Type::get(op->getContext());
}

/// Whether a subnormal `value` would act as 0 does.
static bool mayFlush(Value value) {
  auto absorbs = [](Operation *user) {
    Type to = getConvertedType(user);
    return to.isF16() || to.isFloat(8) ||
           (isa<arith::AddFOp, arith::SubFOp>(user) &&
            llvm::any_of(user->getOperands(), [](Value term) {
              return std::abs(matchReal(term).value_or(0)) > 0x1p-100;
            }));
  };
  return isAbsorbed(value, absorbs, onlyMovesElements);
}

/// Whether `value` ends up in floats of at most 11 bits, and nothing on the way
/// magnifies its relative error.
static bool needsFewBits(Value value) {
  auto absorbs = [](Operation *user) {
    Type to = getConvertedType(user);
    return to.isFloat(16) || to.isFloat(8);
  };
  return isAbsorbed(value, absorbs, [](Operation *user) {
    return onlyMovesElements(user) ||
           (isa<arith::MulFOp>(user) &&
            user->getOperand(0) != user->getOperand(1));
  });
}

/// Whether `value` only ends up in narrow floats and in long sums, whose own
/// rounding hides a few more units in its last place.
static bool needsNoLastBits(Value value) {
  constexpr int64_t kLongSum = 16;
  auto absorbs = [](Operation *user) {
    Type to = getConvertedType(user);
    auto reduce = dyn_cast<tile::ReduceOp>(user);
    return to.isFloat(16) || (to.isFloat(8) && !isa<Float8E8M0FNUType>(to)) ||
           (reduce && isa<arith::AddFOp>(reduce.getBody()->front()) &&
            tile::getShape(user->getOperand(0))[reduce.getAxis()] >= kLongSum);
  };
  return isAbsorbed(value, absorbs, [](Operation *user) {
    return onlyMovesElements(user) ||
           isa<arith::DivFOp, arith::MulFOp, tile::MaskOp>(user);
  });
}

/// An exponential is the square of that of half its operand, which is never so
/// small as to be flushed. That takes fewer instructions than to test the
/// range.
static void squareHalf(Operation *exponential) {
  ImplicitLocOpBuilder b(exponential->getLoc(), exponential);
  auto scale = [&](Value x, double factor) -> Value {
    TypedAttr attr = b.getF32FloatAttr(static_cast<float>(factor));
    if (auto tile = dyn_cast<ShapedType>(x.getType()))
      attr = DenseElementsAttr::get(tile, attr);
    return arith::MulFOp::create(b, x, arith::ConstantOp::create(b, attr));
  };
  Value x = exponential->getOperand(0), half;
  auto difference = x.getDefiningOp<arith::SubFOp>();
  if (isa<math::ExpOp>(exponential))
    half = scale(x, std::numbers::log2e / 2);
  else if (difference) // Halving is exact, and then fuses with the subtraction.
    half = arith::AddFOp::create(b, scale(difference.getLhs(), 0.5),
                                 scale(difference.getRhs(), -0.5));
  else
    half = scale(x, 0.5);
  Value root =
      math::Exp2Op::create(b, half, tile::getFastMath(tile::Accuracy::Fast));
  exponential->replaceAllUsesWith(arith::MulFOp::create(b, root, root));
  exponential->erase();
}

static bool isFastEnough(Operation *op) {
  if (isa<math::ExpOp, math::Exp2Op>(op))
    return mayFlush(op->getResult(0));
  if (isa<math::TanhOp>(op))
    return needsFewBits(op->getResult(0));
  Exponents last = findExponents(op->getOperands().back());
  if (isa<arith::DivFOp>(op))
    return last.least >= kLeastNormal && last.most <= -kLeastNormal;
  return isa<math::SqrtOp, math::RsqrtOp>(op) && last.least >= kLeastNormal;
}

namespace {
struct RelaxFunctions : impl::RelaxFunctionsBase<RelaxFunctions> {
  void runOnOperation() override {
    auto fast = arith::FastMathFlagsAttr::get(
        &getContext(), tile::getFastMath(tile::Accuracy::Fast));
    getOperation()->walk([&](arith::ArithFastMathInterface op) {
      if (tile::getAccuracy(op) != tile::Accuracy::Default ||
          !getElementTypeOrSelf(op->getResult(0)).isF32())
        return;
      if (isFastEnough(op))
        op->setAttr(op.getFastMathAttrName(), fast);
      else if (isa<math::ExpOp, math::Exp2Op>(op) &&
               needsNoLastBits(op->getResult(0)))
        squareHalf(op);
    });
  }
};
} // namespace
} // namespace tilec
