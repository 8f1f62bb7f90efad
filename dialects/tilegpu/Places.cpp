#include "dialects/tilegpu/Verify.h"

using namespace mlir;

namespace tilec::tilegpu {

bool holdsThroughout(Operation *op) {
  return isa<RingOp, BulkStoreOp, tile::ScratchOp>(op) || hasMailbox(op);
}

SmallVector<Lease> listLeases(ProgramOp program) {
  DenseMap<Operation *, int64_t> endTimes;
  program.walk(
      [&](Operation *op) { endTimes.try_emplace(op, endTimes.size()); });
  SmallVector<Lease> leases;
  program.walk([&](Operation *op) {
    Footprint footprint = getFootprint(op);
    if (footprint.bytes == 0)
      return;
    Lease &lease =
        leases.emplace_back(op, footprint, endTimes[op], endTimes[op]);
    if (holdsThroughout(op))
      std::tie(lease.firstTime, lease.lastTime) =
          std::pair(0, endTimes[program]);
    else if (isa<AllocOp>(op))
      for (Operation *user : op->getUsers())
        lease.lastTime =
            std::max(lease.lastTime,
                     endTimes[op->getBlock()->findAncestorOpInBlock(*user)]);
  });
  std::ranges::stable_sort(leases, {}, &Lease::firstTime);
  return leases;
}

bool shareBytes(Operation *first, Operation *second) {
  PlaceAttr a = getPlace(first), b = getPlace(second);
  return a && b && a.getSpilled() == b.getSpilled() &&
         a.getOffset() < b.getOffset() + getFootprint(second).bytes &&
         b.getOffset() < a.getOffset() + getFootprint(first).bytes;
}

bool overwrites(Operation *op, ValueRange buffers) {
  auto write = dyn_cast<WriteOp>(op);
  Operation *owner = write ? write.getBuffer().getDefiningOp() : op;
  if (!write && !isa<tile::ReduceOp, tile::ScanOp>(op))
    return false;
  return llvm::any_of(buffers, [&](Value buffer) {
    auto alloc = buffer.getDefiningOp<AllocOp>();
    return (write && write.getBuffer() == buffer) ||
           (alloc && shareBytes(alloc, owner));
  });
}

Value stash(ImplicitLocOpBuilder &b, Value tile, unsigned inner) {
  Value buffer = AllocOp::create(b, BufferType::getFor(tile.getType(), inner));
  WriteOp::create(b, tile, buffer);
  return buffer;
}

/// A warp's bulk store waits for the one before, so all share their slots.
/// Buffers with two sides share those.
static bool takeTurns(Operation *first, Operation *second) {
  return (isa<BulkStoreOp>(first) && isa<BulkStoreOp>(second)) ||
         (isa<AllocOp>(first) && isa<AllocOp>(second) && hasMailbox(first) &&
          hasMailbox(second));
}

LogicalResult verifyPlaces(ProgramOp program) {
  // Nothing has been placed yet.
  if (program.getSharedBytes() == 0)
    return success();
  SmallVector<Lease> alive;
  for (const Lease &lease : listLeases(program)) {
    PlaceAttr place = getPlace(lease.op);
    if (!place || (!place.getSpilled() &&
                   std::cmp_greater(place.getOffset() + lease.footprint.bytes,
                                    program.getSharedBytes())))
      return lease.op->emitOpError("has no place in shared memory");
    llvm::erase_if(alive, [&](const Lease &other) {
      return other.lastTime < lease.firstTime ||
             (takeTurns(other.op, lease.op) &&
              other.footprint.bytes <= lease.footprint.bytes);
    });
    for (const Lease &other : alive)
      if (shareBytes(other.op, lease.op) && !takeTurns(other.op, lease.op))
        return lease.op->emitOpError("shares bytes with a live buffer")
                   .attachNote(other.op->getLoc())
               << "which this owns";
    alive.push_back(lease);
  }
  return success();
}

} // namespace tilec::tilegpu
