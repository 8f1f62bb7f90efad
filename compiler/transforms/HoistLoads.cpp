// A load that gives the same tile in every iteration moves to before its loop,
// with the elementwise work on it, so it does not matter where it was written.

#include "compiler/analysis/Accesses.h"
#include "compiler/transforms/LoopInvariants.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_HOISTLOADS
#include "compiler/transforms/Passes.h.inc"

/// What is hoisted from a loop stays on the chip throughout, so it may take
/// only so much. The operands of dots need no registers.
constexpr int64_t kMostOperandBytes = 64 << 10, kMostOtherBytes = 4 << 10;

static int64_t countElements(Value value) {
  return llvm::product_of(tile::getShape(value));
}

static bool isOperandOfDots(Value tile) {
  return llvm::all_of(tile.getUses(), [](OpOperand &use) {
    if (auto permute = dyn_cast<tile::PermuteOp>(use.getOwner()))
      return isOperandOfDots(permute);
    auto dot = dyn_cast<tile::DotOp>(use.getOwner());
    return dot && &use != &dot.getAccMutable();
  });
}

/// The invariant loads, and what is worked out from them element by element.
static SetVector<Operation *> findLoaded(const LoopInvariants &invariants) {
  SetVector<Operation *> loaded;
  for (Operation *op : invariants.getOps()) {
    bool follows =
        (op->hasTrait<OpTrait::Elementwise>() || isa<tile::MaskOp>(op)) &&
        llvm::any_of(op->getOperands(), [&](Value operand) {
          return loaded.contains(operand.getDefiningOp()) &&
                 countElements(operand) == countElements(op->getResult(0));
        });
    if (follows || isa<tile::LoadOp>(op))
      loaded.insert(op);
  }
  return loaded;
}

static void hoistLoads(LoopInvariants invariants) {
  SetVector<Operation *> loaded = findLoaded(invariants);
  int64_t operandRoom = kMostOperandBytes, otherRoom = kMostOtherBytes;
  for (Operation *op : loaded) {
    Value tile = op->getResult(0);
    if (llvm::all_of(tile.getUsers(),
                     [&](Operation *user) { return loaded.contains(user); }))
      continue;
    int64_t bytes = countElements(tile) * tile::getElementBytes(tile.getType());
    int64_t &room = isOperandOfDots(tile) ? operandRoom : otherRoom;
    if (bytes > room)
      continue;
    room -= bytes;
    invariants.hoist(tile);
  }
}

static void hoistLoads(tile::GridOp grid) {
  // Even a write outside the loop rules a tensor out. The loop may be empty
  // just where another item writes, or may wait until that has.
  DenseMap<Value, bool> areWritten;
  auto isSteady = [&](Operation *op) {
    auto load = dyn_cast<tile::LoadOp>(op);
    if (!load)
      return false;
    auto [entry, isNew] = areWritten.try_emplace(load.getMemory());
    if (isNew)
      entry->second = isWrittenIn(grid, load.getMemory());
    return !entry->second;
  };
  grid.walk([&](LoopLikeOpInterface loop) {
    hoistLoads(LoopInvariants(loop, isSteady));
  });
}

namespace {
struct HoistLoads : impl::HoistLoadsBase<HoistLoads> {
  void runOnOperation() override {
    for (tile::GridOp grid : listOutermostGrids(getOperation()))
      hoistLoads(grid);
  }
};
} // namespace
} // namespace tilec
