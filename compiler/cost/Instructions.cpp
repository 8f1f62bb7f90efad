#include "compiler/cost/Instructions.h"

#include "compiler/analysis/Dependences.h"
#include "dialects/tile/Accuracy.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::cost {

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

/// For one element. Nothing unless `op` is elementwise.
static Instructions countPerElement(Operation *op) {
  if (!op->hasTrait<OpTrait::Elementwise>() || isRenaming(op))
    return {};
  Type element = getElementTypeOrSelf(op->getResult(0));
  double words = element.getIntOrFloatBitWidth() == 64 ? 2 : 1;
  // From the arithmetic of a function's fast and default forms.
  auto function = [&](double fast, double usual, double sfu) {
    tile::Accuracy accuracy = tile::getAccuracy(op);
    if (accuracy == tile::Accuracy::Precise || words == 2)
      return Instructions{20 * words * words, sfu};
    return Instructions{accuracy == tile::Accuracy::Fast ? fast : usual, sfu};
  };
  return TypeSwitch<Operation *, Instructions>(op)
      .Case<math::Exp2Op, math::SqrtOp, math::RsqrtOp>(
          [&](auto) { return function(1, 4, 1); })
      .Case([&](math::ExpOp) { return function(2, 3, 1); })
      .Case([&](math::TanhOp) { return function(1, 15, 1); })
      .Case([&](math::Log2Op) { return function(1, 22, 1); })
      .Case<math::LogOp, math::SinOp, math::CosOp>(
          [&](auto) { return function(2, 22, 1); })
      .Case<math::ErfOp, math::Log1pOp, math::PowFOp>(
          [&](auto) { return function(16, 16, 1); })
      .Case([&](arith::DivFOp divide) {
        // One reciprocal serves all the elements that share a divisor.
        return divide.getRhs().getDefiningOp<tile::BroadcastOp>()
                   ? function(1, 2, 0)
                   : function(2, 8, 1);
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

Instructions countInstructions(Operation *op) {
  Instructions all;
  auto add = [&](Instructions each, Value tile, double passes = 1) {
    double times =
        passes * static_cast<double>(llvm::product_of(tile::getShape(tile)));
    all += {times * each.alu, times * each.sfu};
  };
  if (isa<tile::ReduceOp, tile::ScanOp>(op))
    for (Operation &step : op->getRegion(0).front())
      add(countPerElement(&step), op->getOperand(0),
          isa<tile::ScanOp>(op) ? 2 : 1);
  else if (isa<tile::GatherOp>(op))
    add({2}, op->getResult(0));
  else if (op->getNumResults() > 0)
    add(countPerElement(op), op->getResult(0));
  return all;
}

DenseSet<Operation *> findItemInvariants(tile::GridOp grid) {
  DenseSet<Operation *> invariants;
  for (Operation &op : *grid.getBody())
    if (op.getNumRegions() == 0 && !isa<tile::DotOp, tile::GatherOp>(op) &&
        isMemoryEffectFree(&op) &&
        llvm::all_of(op.getOperands(), [&](Value operand) {
          return !isMadeIn(operand, grid) ||
                 invariants.contains(operand.getDefiningOp());
        }))
      invariants.insert(&op);
  return invariants;
}

} // namespace tilec::cost
