#include "compiler/analysis/Dependences.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec {

SetVector<Operation *> getDependents(Value value, Block *block) {
  SetVector<Operation *> dependents;
  auto addUsers = [&](auto users) {
    for (Operation *user : users)
      if (Operation *own = block->findAncestorOpInBlock(*user);
          own && !own->hasTrait<OpTrait::IsTerminator>())
        dependents.insert(own);
  };
  addUsers(value.getUsers());
  size_t next = 0;
  while (next < dependents.size())
    addUsers(dependents[next++]->getUsers());
  return dependents;
}

SetVector<Value> getInputs(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

bool isControl(Operation *op) {
  return isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp,
             scf::ConditionOp>(op);
}

Value getCarrier(OpOperand &use) {
  Operation *op = use.getOwner(), *parent = op->getParentOp();
  unsigned index = use.getOperandNumber();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return loop.getTiedLoopResult(&use);
  if (isa<scf::ConditionOp>(op))
    return parent->getResult(index - 1);
  if (auto loop = dyn_cast<scf::WhileOp>(isa<scf::YieldOp>(op) ? parent : op))
    return loop.getBeforeArguments()[index];
  return parent->getResult(index);
}

SmallVector<Value, 2> getCarriers(OpOperand &use) {
  SmallVector<Value, 2> tied{getCarrier(use)};
  if (auto result = dyn_cast<OpResult>(tied.front())) {
    if (auto loop = dyn_cast<scf::ForOp>(result.getOwner()))
      tied.push_back(loop.getTiedLoopRegionIterArg(result));
    else if (auto loop = dyn_cast<scf::WhileOp>(result.getOwner()))
      tied.push_back(loop.getAfterArguments()[result.getResultNumber()]);
  }
  return tied;
}

Operation *getLoopRound(Block *block) {
  while (isa<scf::IfOp>(block->getParentOp()))
    block = block->getParentOp()->getBlock();
  auto loop = dyn_cast<scf::WhileOp>(block->getParentOp());
  return isa<scf::ForOp>(block->getParentOp()) ||
                 (loop && block == loop.getAfterBody())
             ? block->getParentOp()
             : nullptr;
}

std::optional<Recurrence> findRecurrence(OpOperand &given) {
  Block *block = given.getOwner()->getBlock();
  Operation *loop = getLoopRound(block);
  if (!loop)
    return std::nullopt;
  // What the other side of each branch gives in its place.
  SmallVector<OpOperand *> bypasses;
  OpOperand *use = &given;
  while (auto branch = dyn_cast<scf::IfOp>(use->getOwner()->getParentOp())) {
    Value result = branch.getResult(use->getOperandNumber());
    scf::YieldOp other = use->getOwner() == branch.thenYield()
                             ? branch.elseYield()
                             : branch.thenYield();
    bypasses.push_back(&other->getOpOperand(use->getOperandNumber()));
    if (!result.hasOneUse() || !isa<scf::YieldOp>(*result.user_begin()) ||
        result.user_begin()->getBlock() != branch->getBlock())
      return std::nullopt;
    use = &*result.use_begin();
  }

  Recurrence found;
  unsigned slot = use->getOperandNumber();
  if (auto counted = dyn_cast<scf::ForOp>(loop)) {
    found = {counted.getRegionIterArg(slot), counted.getResult(slot)};
  } else {
    auto open = cast<scf::WhileOp>(loop);
    Value tested = open.getBeforeArguments()[slot];
    if (!tested.hasOneUse() || *tested.user_begin() != open.getConditionOp() ||
        tested.use_begin()->getOperandNumber() == 0)
      return std::nullopt;
    slot = tested.use_begin()->getOperandNumber() - 1;
    found = {open.getAfterArguments()[slot], open.getResult(slot)};
  }
  bool isPassedBy = llvm::all_of(bypasses, [&](OpOperand *bypass) {
    return bypass->get() == found.earlier;
  });
  bool isPrivate = llvm::all_of(found.earlier.getUses(), [&](OpOperand &read) {
    Operation *reader = block->findAncestorOpInBlock(*read.getOwner());
    return reader ? reader != block->getTerminator()
                  : llvm::is_contained(bypasses, &read);
  });
  return isPassedBy && isPrivate ? std::optional(found) : std::nullopt;
}

} // namespace tilec
