#include "compiler/autodiff/Activity.h"

using namespace mlir;

namespace tilec::autodiff {

bool isDerived(OpOperand &operand) {
  if (auto declare = dyn_cast<diff::DeclareOp>(operand.getOwner()))
    return (operand.getOperandNumber() == 1) == (declare.getOrder() == 1);
  auto hold = dyn_cast<diff::HoldOp>(operand.getOwner());
  return !hold || hold.getOrder() > 1;
}

static Value getOwner(Value value) {
  return isa<tile::MemoryType>(value.getType()) ? tile::getStorage(value)
                                                : value;
}

static Type getElement(Value value) {
  auto memory = dyn_cast<tile::MemoryType>(value.getType());
  return memory ? memory.getElementType() : getElementTypeOrSelf(value);
}

Activity::Activity(Block &body, ArrayRef<Value> inputs)
    : varied(inputs.begin(), inputs.end()) {
  for (size_t known = 0; std::exchange(known, varied.size()) < varied.size();)
    body.walk([&](Operation *op) { visit(op); });
}

bool Activity::varies(Value value) const {
  return varied.contains(getOwner(value));
}

bool Activity::isActive(Value value) const {
  return getElement(value).isFloat() && varies(value);
}

void Activity::extendTo(const IRMapping &mapping) {
  for (auto [original, clone] : mapping.getValueMap())
    if (varied.contains(original))
      varied.insert(clone);
}

void Activity::follow(Value from, Value to) {
  if (from && varies(from) && !getElement(to).isInteger(1))
    varied.insert(getOwner(to));
}

void Activity::follow(ValueRange from, ValueRange to) {
  for (auto [source, target] : llvm::zip(from, to))
    follow(source, target);
}

void Activity::visit(Operation *op) {
  if (auto load = dyn_cast<tile::LoadOp>(op)) {
    follow(load.getMemory(), load.getTile());
    follow(load.getOther(), load.getTile());
  } else if (auto write = dyn_cast<tile::AccessOpInterface>(op)) {
    follow(write.getTile(), write.getMemory());
    for (Value old : op->getResults())
      follow(write.getMemory(), old);
  } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
    follow(loop.getInitArgs(), loop.getRegionIterArgs());
    follow(loop.getYieldedValues(), loop.getRegionIterArgs());
    follow(loop.getRegionIterArgs(), loop.getResults());
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    follow(loop.getInits(), loop.getBeforeArguments());
    follow(loop.getYieldedValues(), loop.getBeforeArguments());
    follow(loop.getConditionOp().getArgs(), loop.getAfterArguments());
    follow(loop.getAfterArguments(), loop.getResults());
  } else if (isa<scf::YieldOp>(op) && isa<scf::IfOp>(op->getParentOp())) {
    follow(op->getOperands(), op->getParentOp()->getResults());
  } else if (isa<tile::SortOp>(op)) {
    follow(op->getOperands(), op->getResults());
  } else if (isa<tile::ReduceOp, tile::ScanOp>(op)) {
    Block &combiner = op->getRegion(0).front();
    ValueRange sources = op->getOperands().take_front(op->getNumResults()),
               yielded = combiner.getTerminator()->getOperands();
    for (ValueRange side :
         {combiner.getArguments().take_front(sources.size()),
          combiner.getArguments().take_back(sources.size())}) {
      follow(sources, side);
      follow(yielded, side);
      follow(side, op->getResults());
    }
  } else if (isa<diff::DeclareOp, diff::HoldOp>(op)) {
    for (OpOperand &operand : op->getOpOperands())
      if (isDerived(operand))
        follow(operand.get(), op->getResult(0));
  } else if (isa<tile::GatherOp>(op)) {
    follow(op->getOperand(0), op->getResult(0));
  } else if (!isa<math::FloorOp, math::CeilOp, math::RoundEvenOp, tile::ViewOp,
                  tile::AddressOp, tile::LengthOp>(op)) {
    for (Value operand : op->getOperands())
      for (Value result : op->getResults())
        if (isa<arith::BitcastOp>(op) ||
            getElement(operand).isFloat() == getElement(result).isFloat())
          follow(operand, result);
  }
}

} // namespace tilec::autodiff
