#include "compiler/analysis/Accesses.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {

bool isZero(Value value) {
  return matchPattern(value, m_Zero()) || matchPattern(value, m_PosZeroFloat());
}

SmallVector<tile::GridOp> listOutermostGrids(Operation *root) {
  SmallVector<tile::GridOp> grids;
  root->walk<WalkOrder::PreOrder>([&](tile::GridOp grid) {
    grids.push_back(grid);
    return WalkResult::skip();
  });
  return grids;
}

std::pair<Value, uint64_t> splitConstant(Value index) {
  uint64_t sum = 0;
  while (isa_and_present<arith::AddIOp, arith::SubIOp>(index.getDefiningOp())) {
    Operation *op = index.getDefiningOp();
    std::optional<uint64_t> term = getConstantIntValue(op->getOperand(1));
    if (!term)
      break;
    sum += isa<arith::AddIOp>(op) ? *term : -*term;
    index = op->getOperand(0);
  }
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return {nullptr, sum + *constant};
  return {index, sum};
}

bool mayAlias(Value first, Value second) {
  first = tile::getStorage(first);
  second = tile::getStorage(second);
  return first == second ||
         (isa<BlockArgument>(first) && isa<BlockArgument>(second) &&
          first.getParentBlock()->getParentOp()->hasAttr(
              tile::kMayOverlapAttr));
}

bool haveOneIndexing(tile::AccessOpInterface first,
                     tile::AccessOpInterface second) {
  Value memory = first.getMemory();
  auto view = memory.getDefiningOp<tile::ViewOp>();
  return memory == second.getMemory() && !(view && view.getOverlaps()) &&
         !(isa<BlockArgument>(tile::getStorage(memory)) &&
           first->getParentOfType<func::FuncOp>()->hasAttr(
               tile::kMayOverlapAttr));
}

bool haveSamePlace(tile::AccessOpInterface first,
                   tile::AccessOpInterface second) {
  return haveOneIndexing(first, second) && !first.isGather() &&
         llvm::equal(first.getOffsets(), second.getOffsets()) &&
         first.getAxes() == second.getAxes() &&
         first.getSteps() == second.getSteps() &&
         tile::getShape(first.getTile()) == tile::getShape(second.getTile());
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
  auto isWritten = [&](Value storage) {
    return llvm::any_of(tile::listViews(storage), [&](Value view) {
      return llvm::any_of(view.getUsers(), writes);
    });
  };
  memory = tile::getStorage(memory);
  if (!isa<BlockArgument>(memory))
    return isWritten(memory);
  return llvm::any_of(
      memory.getParentBlock()->getArguments(), [&](Value other) {
        return isa<tile::MemoryType>(other.getType()) &&
               mayAlias(memory, other) &&
               (isWritten(other) || isWrittenByPeersIn(scope, other));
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

bool movesWholeRows(tile::AccessOpInterface access) {
  std::optional<Contiguity> contiguity = getContiguity(access);
  return contiguity && llvm::all_of(access.getOffsets(), [&](Value offset) {
           auto broadcast = offset.getDefiningOp<tile::BroadcastOp>();
           if (!broadcast)
             return offset.getType().isInteger();
           return llvm::all_of(
               llvm::zip_equal(broadcast.getAxes(),
                               tile::getShape(broadcast.getSource())),
               [&](const auto &axis) {
                 return std::get<0>(axis) != contiguity->axis ||
                        std::get<1>(axis) == 1;
               });
         });
}

bool hasWholeRuns(tile::AccessOpInterface access, int64_t width) {
  return access.getMemory().getType().getWholeRows() ||
         access.getSpanFacts().extentDivisor >= width;
}

} // namespace tilec
