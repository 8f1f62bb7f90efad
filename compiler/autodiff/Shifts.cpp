#include "compiler/autodiff/Shifts.h"

#include "compiler/analysis/Sums.h"
#include "compiler/autodiff/Nest.h"
#include "dialects/diff/DiffOps.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace tilec::autodiff {

namespace {

/// What a value becomes if `t` is added to the level: `v + rate * t`, or as a
/// factor, `v * exp(rate * t)`. With a rate of 0 it is both.
struct Response {
  double rate = 0;
  bool isFactor = false;
  /// The value's axes along which those of the level run.
  SmallVector<int64_t, 2> axes;

  bool operator==(const Response &) const = default;
  Response times(double factor) const {
    return {rate * factor, isFactor, axes};
  }
};

/// Nothing if it is of neither form.
using Known = std::optional<Response>;

} // namespace

/// Of a sum of terms, or a product of factors.
static Known combine(const Response &a, const Response &b, bool isProduct) {
  if ((a.rate != 0 && a.isFactor != isProduct) ||
      (b.rate != 0 && b.isFactor != isProduct) ||
      (a.rate != 0 && b.rate != 0 && a.axes != b.axes))
    return std::nullopt;
  return Response{a.rate + b.rate, isProduct, a.rate != 0 ? a.axes : b.axes};
}

static Known changeForm(const Response &operand, bool isFactor, double factor) {
  return operand.isFactor == isFactor
             ? Known()
             : Response{operand.rate * factor, isFactor, operand.axes};
}

/// `a` and `b` are those of its first and last operand, of which one responds.
static Known respond(Operation *op, Response a, const Response &b) {
  using std::numbers::ln2;
  return TypeSwitch<Operation *, Known>(op)
      .Case([&](tile::ConvertOp convert) {
        return getElementTypeOrSelf(convert.getType()).isFloat() ? a : Known();
      })
      .Case([&](tile::BroadcastOp broadcast) {
        for (int64_t &axis : a.axes)
          axis = broadcast.getAxes()[axis];
        return a;
      })
      .Case([&](arith::AddFOp) {
        return a == b && a.isFactor ? a : combine(a, b, false);
      })
      .Case([&](arith::SubFOp) {
        return a == b && a.isFactor ? a : combine(a, b.times(-1), false);
      })
      .Case([&](arith::MulFOp product) {
        APFloat constant(0.0);
        return !a.isFactor && matchPattern(product.getRhs(),
                                           m_ConstantFloat(&constant))
                   ? a.times(constant.convertToDouble())
                   : combine(a, b, true);
      })
      .Case([&](arith::DivFOp) { return combine(a, b.times(-1), true); })
      .Case([&](math::ExpOp) { return changeForm(a, true, 1); })
      .Case([&](math::Exp2Op) { return changeForm(a, true, ln2); })
      .Case([&](math::LogOp) { return changeForm(a, false, 1); })
      .Case([&](tile::MaskOp mask) {
        return a.isFactor && matchPattern(mask.getFill(), m_AnyZeroFloat())
                   ? a
                   : Known();
      })
      .Case([&](tile::ReduceOp sum) -> Known {
        auto summed = static_cast<int64_t>(sum.getAxis());
        if (!a.isFactor || b.rate != 0 || llvm::is_contained(a.axes, summed) ||
            !isa_and_present<arith::AddFOp>(getCombiner(sum)))
          return std::nullopt;
        for (int64_t &axis : a.axes)
          axis -= axis > summed;
        return a;
      })
      .Default(std::nullopt);
}

static bool cancels(Value level) {
  DenseMap<Value, Response> responses;
  Response &own = responses[level];
  own.rate = 1;
  for (auto [axis, size] : llvm::enumerate(tile::getShape(level)))
    if (size > 1)
      own.axes.push_back(static_cast<int64_t>(axis));
  Block *block = level.getParentBlock();
  DenseSet<Operation *> pending(level.user_begin(), level.user_end());
  for (Operation &op : *block) {
    if (!pending.erase(&op))
      continue;
    Known response = respond(&op, responses.lookup(op.getOperands().front()),
                             responses.lookup(op.getOperands().back()));
    if (!response)
      return false;
    if (response->rate == 0)
      continue;
    responses[op.getResult(0)] = *response;
    pending.insert_range(op.getUsers());
  }
  return pending.empty();
}

void holdCancellingShifts(func::FuncOp kernel) {
  SetVector<Value> levels;
  kernel.walk([&](arith::SubFOp shift) {
    for (Value level = shift.getRhs();
         auto spread = level.getDefiningOp<tile::BroadcastOp>();)
      levels.insert(level = spread.getSource());
  });
  for (Value level : llvm::make_filter_range(levels, cancels)) {
    Builder b(level.getLoc(), level.getContext());
    b.setInsertionPointAfterValue(level);
    auto held = diff::HoldOp::create(b, level, /*order=*/0);
    level.replaceAllUsesExcept(held, held);
  }
}

} // namespace tilec::autodiff
