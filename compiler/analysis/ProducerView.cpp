#include "compiler/analysis/ProducerView.h"

#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/Revisits.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/ScalarSlice.h"

using namespace mlir;

namespace tilec {

static bool isWriteOrWait(Operation *op) {
  return isa<tile::StoreOp, tile::AtomicOp, tile::WaitOp>(op);
}

ProducerView::ProducerView(tile::GridOp grid)
    : grid(grid), communicates(anyWithin(grid, [](Operation *op) {
        return acquires(op) || releases(op);
      })) {
  if (!communicates)
    return;
  grid.walk([&](tile::AccessOpInterface access) {
    if (isWriteOrWait(access))
      effects.push_back(access);
  });
  grid.walk([&](tile::WaitOp wait) {
    ScalarSlice slice(grid);
    slice.add(wait);
    if (tile::getShape(wait.getTile()).empty() && slice.canRunAhead())
      waits.insert(wait);
  });
  // A wait that stays behind holds back those that follow it.
  for (auto *held = waits.begin(); held != waits.end();) {
    if (seesWrites(cast<tile::AccessOpInterface>(*held))) {
      ++held;
    } else {
      waits.erase(held);
      held = waits.begin();
    }
  }
}

bool ProducerView::seesWrites(tile::AccessOpInterface read) const {
  if (!communicates || read.getAllRanks() ||
      read.getMemory().getParentRegion()->getParentOfType<tile::GridOp>())
    return false;
  return llvm::none_of(effects, [&](tile::AccessOpInterface effect) {
    if (!mayPrecede(effect, read))
      return false;
    if (acquires(effect))
      return !waits.contains(effect);
    // A flag only grows by a signal, so polling it early does no harm.
    return mayAlias(effect.getMemory(), read.getMemory()) &&
           !areApart(effect, read) &&
           !(isa<tile::WaitOp>(read) && releases(effect) &&
             cast<tile::AtomicOp>(effect).getKind() == tile::AtomicKind::Add);
  });
}

bool ProducerView::isUpdatedInPlace(tile::AccessOpInterface read) const {
  if (communicates || read.getAllRanks() || tile::isPeers(read.getMemory()) ||
      isMadeIn(read.getMemory(), grid) || mayRevisit(read, grid))
    return false;
  return !anyWithin(grid, [&](Operation *op) {
    auto write = dyn_cast<tile::AccessOpInterface>(op);
    return isWriteOrWait(op) && mayAlias(write.getMemory(), read.getMemory()) &&
           (!isa<tile::StoreOp>(op) || !haveSamePlace(read, write) ||
            op->getBlock() != read->getBlock() || op->isBeforeInBlock(read));
  });
}

Operation *ProducerView::findBoundary(Operation *load) const {
  Operation *op = communicates ? load->getPrevNode() : nullptr;
  while (op && !anyWithin(op, isWriteOrWait))
    op = op->getPrevNode();
  return op;
}

} // namespace tilec
