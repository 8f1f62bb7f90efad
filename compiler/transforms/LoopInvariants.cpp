#include "compiler/transforms/LoopInvariants.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;

namespace tilec {

LoopInvariants::LoopInvariants(LoopLikeOpInterface loop,
                               function_ref<bool(Operation *)> isSteady)
    : loop(loop) {
  for (Region *region : loop.getLoopRegions())
    for (Operation &op : region->front().without_terminator())
      if (op.getNumRegions() == 0 &&
          llvm::all_of(op.getOperands(),
                       [&](Value operand) { return contains(operand); }) &&
          (isMemoryEffectFree(&op) || (isSteady && isSteady(&op))))
        ops.insert(&op);
}

bool LoopInvariants::contains(Value value) {
  return loop.isDefinedOutsideOfLoop(value) ||
         ops.contains(value.getDefiningOp());
}

void LoopInvariants::hoist(Value value) {
  SmallVector<Value> waiting{value};
  while (!waiting.empty()) {
    if (loop.isDefinedOutsideOfLoop(waiting.back())) {
      waiting.pop_back();
      continue;
    }
    Operation *op = waiting.back().getDefiningOp();
    auto inside = llvm::find_if(op->getOperands(), [&](Value operand) {
      return !loop.isDefinedOutsideOfLoop(operand);
    });
    if (inside == op->operand_end())
      loop.moveOutOfLoop(op);
    else
      waiting.push_back(*inside);
  }
}

} // namespace tilec
