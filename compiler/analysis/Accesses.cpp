#include "compiler/analysis/Accesses.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {

bool isZero(Value value) {
  return matchPattern(value, m_Zero()) || matchPattern(value, m_PosZeroFloat());
}

bool mayAlias(Value first, Value second) {
  return first == second ||
         (isa<BlockArgument>(first) && isa<BlockArgument>(second) &&
          first.getParentBlock()->getParentOp()->hasAttr(
              tile::kMayOverlapAttr));
}

bool haveOneIndexing(tile::AccessOpInterface first,
                     tile::AccessOpInterface second) {
  Value memory = first.getMemory();
  return memory == second.getMemory() &&
         !(isa<BlockArgument>(memory) &&
           first->getParentOfType<func::FuncOp>()->hasAttr(
               tile::kMayOverlapAttr));
}

static bool isWrittenByPeersIn(Operation *scope, Value memory) {
  auto argument = cast<BlockArgument>(memory);
  auto kernel = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
  // A view that host code carries round a loop may be of any argument.
  if (kernel && !kernel.getArgAttr(argument.getArgNumber(), tile::kPeersAttr))
    return false;
  return scope
      ->walk([](tile::AccessOpInterface access) {
        return WalkResult(failure(access.getSystemScope()));
      })
      .wasInterrupted();
}

bool isWrittenIn(Operation *scope, Value memory) {
  auto writes = [&](Operation *user) {
    // No other way to read a tensor would do for a load from all ranks.
    auto load = dyn_cast<tile::LoadOp>(user);
    return (isa<tile::StoreOp, tile::AtomicOp, tile::WaitOp>(user) ||
            (load && load.getAllRanks())) &&
           scope->isAncestor(user);
  };
  if (!isa<BlockArgument>(memory))
    return llvm::any_of(memory.getUsers(), writes);
  return llvm::any_of(memory.getParentBlock()->getArguments(),
                      [&](Value other) {
                        return isa<tile::MemoryType>(other.getType()) &&
                               mayAlias(memory, other) &&
                               (llvm::any_of(other.getUsers(), writes) ||
                                isWrittenByPeersIn(scope, other));
                      });
}

std::optional<Contiguity> getContiguity(tile::AccessOpInterface access) {
  tile::MemoryType memory = access.getMemory().getType();
  int dim = memory.getUnitDim();
  if (dim < 0 || access.getAxes()[dim] < 0 || access.getSteps()[dim] != 1)
    return std::nullopt;
  int64_t aligned =
      memory.getAlignment() / tile::getElementBytes(memory.getElementType());
  return Contiguity{
      static_cast<unsigned>(access.getAxes()[dim]),
      std::clamp<int64_t>(aligned, 1, access.getSpanFacts().offsetDivisor)};
}

bool hasWholeRuns(tile::AccessOpInterface access, int64_t width) {
  return access.getMemory().getType().getWholeRows() ||
         access.getSpanFacts().extentDivisor >= width;
}

} // namespace tilec
