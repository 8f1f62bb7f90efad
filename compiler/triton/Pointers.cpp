#include "compiler/triton/Pointers.h"

#include "compiler/triton/Ttir.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::triton {

/// No memory has this many bytes.
constexpr int64_t kOriginGap = int64_t{1} << 44;

static bool changesSize(Operation *cast) {
  Type from = getPointee(cast->getOperand(0).getType()),
       to = getPointee(cast->getResult(0).getType());
  return from && to && from.isIntOrFloat() && to.isIntOrFloat() &&
         tile::getElementBytes(from) != tile::getElementBytes(to);
}

Pointers::Pointers(func::FuncOp kernel)
    : written(kernel.getNumArguments()), mingled(kernel.getNumArguments()) {
  for (BlockArgument argument : kernel.getArguments())
    if (isPointer(argument))
      roots.try_emplace(argument, kernel.getNumArguments())
          .first->second.set(argument.getArgNumber());
  for (bool hasChanged = true; std::exchange(hasChanged, false);)
    kernel.walk<WalkOrder::PreOrder>(
        [&](Operation *op) { hasChanged |= propagate(op); });

  for (const llvm::SmallBitVector &each : llvm::make_second_range(roots))
    if (each.count() > 1)
      mingled |= each;
  kernel.walk([&](Operation *op) {
    if (op->getNumOperands() == 0)
      return;
    if (isNamed(op, "tt.store") || isNamed(op, "tt.atomic_rmw") ||
        isNamed(op, "tt.atomic_cas"))
      written |= roots.lookup(op->getOperand(0));
    hasResizingCast |= isNamed(op, "tt.bitcast") && changesSize(op);
  });
}

bool Pointers::flow(ValueRange from, ValueRange to) {
  bool hasChanged = false;
  for (auto [source, target] : llvm::zip(from, to)) {
    llvm::SmallBitVector more = roots.lookup(source);
    if (more.none() || !isPointer(target))
      continue;
    llvm::SmallBitVector &known = roots[target];
    hasChanged |= more.test(known);
    known |= more;
  }
  return hasChanged;
}

bool Pointers::propagate(Operation *op) {
  // Pairs of what an op passes on, and what receives that.
  SmallVector<std::pair<ValueRange, ValueRange>> edges;
  ValueRange operands = op->getOperands();
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    edges = {{loop.getInitArgs(), loop.getRegionIterArgs()},
             {loop.getYieldedValues(), loop.getRegionIterArgs()},
             {loop.getRegionIterArgs(), loop.getResults()}};
  } else if (auto repeat = dyn_cast<scf::WhileOp>(op)) {
    edges = {{operands, repeat.getBeforeArguments()},
             {repeat.getYieldOp().getOperands(), repeat.getBeforeArguments()},
             {repeat.getConditionOp().getArgs(), repeat.getAfterArguments()},
             {repeat.getAfterArguments(), repeat.getResults()}};
  } else if (isa<scf::YieldOp>(op) && isa<scf::IfOp>(op->getParentOp())) {
    edges = {{operands, op->getParentOp()->getResults()}};
  } else if (op->getNumRegions() == 0) {
    for (unsigned from : llvm::seq(op->getNumOperands()))
      for (unsigned to : llvm::seq(op->getNumResults()))
        edges.emplace_back(operands.slice(from, 1),
                           op->getResults().slice(to, 1));
  }
  return llvm::count_if(edges, [&](const auto &edge) {
           return flow(edge.first, edge.second);
         }) > 0;
}

SmallVector<unsigned> Pointers::getRoots(Value pointer) const {
  llvm::SmallBitVector found = roots.lookup(pointer);
  return SmallVector<unsigned>(found.set_bits());
}

int64_t Pointers::getOrigin(unsigned root) const {
  return mingled[root] ? root * kOriginGap : 0;
}

} // namespace tilec::triton
