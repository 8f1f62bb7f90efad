#include "compiler/tuning/Instructions.h"

#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::tuning {

static bool isFast(Operation *op) {
  auto flags = dyn_cast<arith::ArithFastMathInterface>(op);
  return flags && bitEnumContainsAll(flags.getFastMathFlagsAttr().getValue(),
                                     arith::FastMathFlags::afn);
}

/// Whether `op` only names registers anew, as a 64-bit integer is a pair.
static bool isRenaming(Operation *op) {
  auto isPair = [](Value value) {
    return getElementTypeOrSelf(value).isInteger(64);
  };
  llvm::APInt shift;
  if (isa<arith::ShRUIOp>(op))
    return matchPattern(op->getOperand(1), m_ConstantInt(&shift)) &&
           shift == 32;
  return isa<arith::BitcastOp>(op) ||
         (isa<arith::TruncIOp>(op) && isPair(op->getOperand(0))) ||
         (isa<arith::ExtUIOp>(op) && isPair(op->getResult(0)));
}

Instructions countInstructions(Operation *op) {
  if (!op->hasTrait<OpTrait::Elementwise>() || isRenaming(op))
    return {};
  Type element = getElementTypeOrSelf(op->getResult(0));
  double words = element.getIntOrFloatBitWidth() == 64 ? 2 : 1;
  auto function = [&](double alu, double sfu) {
    return isFast(op) ? Instructions{alu, sfu}
                      : Instructions{20 * words * words, sfu};
  };
  return TypeSwitch<Operation *, Instructions>(op)
      .Case<math::Exp2Op, math::Log2Op, math::SqrtOp, math::RsqrtOp,
            math::TanhOp>([&](auto) { return function(1, 1); })
      .Case<math::ExpOp, math::LogOp, math::SinOp, math::CosOp>(
          [&](auto) { return function(2, 1); })
      .Case<math::ErfOp, math::Log1pOp, math::PowFOp>(
          [&](auto) { return function(16, 1); })
      .Case([&](arith::DivFOp divide) {
        // One reciprocal serves all the elements that share a divisor.
        return divide.getRhs().getDefiningOp<tile::BroadcastOp>()
                   ? function(1, 0)
                   : function(2, 1);
      })
      .Case<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
            arith::FloorDivSIOp, arith::CeilDivSIOp>([&](auto) {
        return Instructions{matchPattern(op->getOperand(1), m_Constant())
                                ? 3 * words
                                : 20 * words};
      })
      .Case([&](arith::MulFOp) {
        bool fuses = op->hasOneUse() &&
                     isa<arith::AddFOp, arith::SubFOp>(*op->user_begin());
        return Instructions{fuses ? 0 : words};
      })
      .Case<arith::AndIOp, arith::OrIOp, arith::XOrIOp>([&](auto) {
        // One instruction does any logic on three operands.
        bool fuses =
            op->hasOneUse() &&
            isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(*op->user_begin());
        return Instructions{fuses ? 0 : words};
      })
      .Default(Instructions{words});
}

} // namespace tilec::tuning
