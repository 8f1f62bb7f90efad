#include "compiler/analysis/ScalarSlice.h"

#include "compiler/analysis/Accesses.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec {

bool isScalarArithmetic(Operation *op) {
  auto isScalar = std::mem_fn(&Type::isIntOrFloat);
  return op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
         llvm::all_of(op->getOperandTypes(), isScalar) &&
         llvm::all_of(op->getResultTypes(), isScalar);
}

static bool collectArithmetic(ValueRange values,
                              function_ref<bool(Value)> isGiven, int depth,
                              SetVector<Operation *> &ops) {
  return llvm::all_of(values, [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (isGiven(value) || ops.contains(op))
      return true;
    return op && depth > 0 && isScalarArithmetic(op) &&
           collectArithmetic(op->getOperands(), isGiven, depth - 1, ops) &&
           ops.insert(op);
  });
}

std::optional<SetVector<Operation *>>
findArithmetic(ValueRange values, function_ref<bool(Value)> isGiven,
               int depth) {
  SetVector<Operation *> ops;
  if (!collectArithmetic(values, isGiven, depth, ops))
    return std::nullopt;
  return ops;
}

std::optional<SetVector<Operation *>> findArithmeticToHoist(Operation *op,
                                                            Operation *place) {
  return findArithmetic(op->getOperands(), [&](Value value) {
    Operation *source = value.getDefiningOp();
    return !source || source->getBlock() != place->getBlock() ||
           source->isBeforeInBlock(place);
  });
}

std::optional<SetVector<Operation *>> findAddressing(Operation *load,
                                                     scf::ForOp loop) {
  bool moves = false;
  auto ops = findArithmetic(
      load->getOperands(),
      [&](Value value) {
        moves |= value == loop.getInductionVar();
        return value == loop.getInductionVar() ||
               loop.isDefinedOutsideOfLoop(value);
      },
      /*depth=*/64);
  return moves ? ops : std::nullopt;
}

SetVector<Operation *> findEarlyLoads(scf::ForOp loop, Operation *scope) {
  SetVector<Operation *> early;
  for (tile::LoadOp load : loop.getOps<tile::LoadOp>()) {
    auto arithmetic = findArithmetic(load->getOperands(), [&](Value value) {
      return value == loop.getInductionVar() ||
             loop.isDefinedOutsideOfLoop(value);
    });
    if (!arithmetic || isWrittenIn(scope, load.getMemory()))
      continue;
    early.insert_range(*arithmetic);
    early.insert(load);
  }
  return early;
}

void ScalarSlice::add(Operation *root) {
  visit(root);
  add(ValueRange());
}

void ScalarSlice::add(ValueRange roots) {
  llvm::append_range(worklist, roots);
  while (!worklist.empty())
    visit(worklist.pop_back_val());
}

void ScalarSlice::visit(Operation *op) {
  for (; op != scope && ops.insert(op).second; op = op->getParentOp()) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      worklist.append(
          {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    else if (auto loop = dyn_cast<scf::WhileOp>(op))
      worklist.push_back(loop.getConditionOp().getCondition());
    else
      llvm::append_range(worklist, op->getOperands());
  }
}

void ScalarSlice::visit(Value value) {
  auto result = dyn_cast<OpResult>(value);
  Operation *owner =
      result ? result.getOwner() : value.getParentBlock()->getParentOp();
  if (!scope->isAncestor(owner) || !values.insert(value).second)
    return;
  visit(owner);

  // A value of a loop or branch needs only what flows into that one value.
  unsigned index = result ? result.getResultNumber()
                          : cast<BlockArgument>(value).getArgNumber();
  TypeSwitch<Operation *>(owner)
      .Case([&](scf::ForOp loop) {
        if (value == loop.getInductionVar())
          return;
        index -= result ? 0 : 1;
        worklist.append(
            {loop.getInitArgs()[index], loop.getYieldedValues()[index]});
      })
      .Case([&](scf::IfOp branch) {
        worklist.append({branch.thenYield().getOperand(index),
                         branch.elseYield().getOperand(index)});
      })
      .Case([&](scf::WhileOp loop) {
        if (value.getParentBlock() == loop.getBeforeBody())
          worklist.append(
              {loop.getInits()[index], loop.getYieldOp().getOperand(index)});
        else
          worklist.push_back(loop.getConditionOp().getArgs()[index]);
      });
}

bool ScalarSlice::canRunAhead() const {
  return llvm::all_of(
             values,
             [](Value value) { return value.getType().isIntOrFloat(); }) &&
         canRunAheadWithIndices();
}

bool ScalarSlice::canRunAheadWithIndices() const {
  return llvm::all_of(values, [&](Value value) {
    Operation *op = value.getDefiningOp();
    bool isPerElement =
        op && isa<RankedTensorType>(value.getType()) &&
        (op->hasTrait<OpTrait::Elementwise>() ||
         isa<arith::ConstantOp, tile::BroadcastOp, tile::IotaOp, tile::LoadOp>(
             op));
    // A scalar that comes of a tile needs all the warps that hold it.
    if (!isPerElement && (!value.getType().isIntOrFloat() ||
                          (op && !isa<LoopLikeOpInterface>(op) &&
                           llvm::any_of(op->getOperandTypes(),
                                        llvm::IsaPred<RankedTensorType>))))
      return false;
    auto access = value.getDefiningOp<tile::AccessOpInterface>();
    return !access || !isWrittenIn(scope, access.getMemory());
  });
}

bool ScalarSlice::canFollow(Operation *op, Operation *scope) {
  ScalarSlice slice(scope);
  slice.add(op->getParentOp());
  return slice.canRunAhead();
}

static void poison(Value value) {
  if (value.use_empty())
    return;
  OpBuilder b(value.getContext());
  b.setInsertionPointAfterValue(value);
  value.replaceAllUsesWith(
      ub::PoisonOp::create(b, value.getLoc(), value.getType()));
}

void eraseLeavingPoison(Operation *op) {
  llvm::for_each(op->getResults(), poison);
  op->erase();
}

void ScalarSlice::dropRest(Region &region) const {
  SmallVector<Operation *> idle;
  SmallVector<Value> tiles;
  auto isIdleTile = [&](Value value) {
    return isa<RankedTensorType>(value.getType()) && !contains(value);
  };
  region.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!contains(op) && !op->hasTrait<OpTrait::IsTerminator>()) {
      idle.push_back(op);
      return WalkResult::skip();
    }
    // Nested loops and branches would keep each other's tiles alive.
    for (Region &inner : op->getRegions())
      if (!inner.empty())
        llvm::copy_if(inner.getArguments(), std::back_inserter(tiles),
                      isIdleTile);
    if (op->getNumRegions() > 0)
      llvm::copy_if(op->getResults(), std::back_inserter(tiles), isIdleTile);
    return WalkResult::advance();
  });
  llvm::for_each(tiles, poison);
  llvm::for_each(llvm::reverse(idle), eraseLeavingPoison);
}

} // namespace tilec
