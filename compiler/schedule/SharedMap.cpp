#include "compiler/schedule/SharedMap.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

SmallVector<Lease> listPassingLeases(ProgramOp program) {
  SmallVector<Lease> leases = listLeases(program);
  llvm::erase_if(leases,
                 [](const Lease &lease) { return holdsThroughout(lease.op); });
  std::ranges::stable_sort(leases, std::greater(), [](const Lease &lease) {
    return std::pair(llvm::any_of(lease.op->getUsers(), llvm::IsaPred<MmaOp>),
                     lease.footprint.bytes);
  });
  return leases;
}

/// The owners that hold their bytes throughout, with the largest first among
/// those that take turns.
static SmallVector<SmallVector<Operation *, 1>>
listLastingOwners(ProgramOp program) {
  SmallVector<SmallVector<Operation *, 1>> owners;
  // A warp's store waits for the one before, so the largest's slots serve all.
  SmallVector<Operation *, 1> stores, alternating;
  program.walk([&](Operation *op) {
    if (holdsThroughout(op))
      (isa<BulkStoreOp>(op) ? stores
       : isa<AllocOp>(op)   ? alternating
                            : owners.emplace_back())
          .push_back(op);
  });
  std::ranges::stable_sort(stores, std::greater(), [](Operation *op) {
    return getFootprint(op).bytes;
  });
  for (const auto &sharers : {stores, alternating})
    if (!sharers.empty())
      owners.push_back(sharers);
  std::ranges::stable_sort(owners, std::greater(),
                           [](ArrayRef<Operation *> sharers) {
                             return getFootprint(sharers.front()).alignment;
                           });
  return owners;
}

SharedMap::SharedMap(ProgramOp program, int64_t passingBytes)
    : end(passingBytes) {
  for (ArrayRef<Operation *> sharers : listLastingOwners(program)) {
    Footprint footprint = getFootprint(sharers.front());
    end = footprint.alignUp(end);
    for (Operation *op : sharers)
      offsets.emplace_back(op, end);
    end += footprint.bytes;
  }
  GridPlanAttr plan = program.getPlan();
  for (auto [op, offset] : offsets)
    if (auto ring = dyn_cast<RingOp>(op); ring && plan.getProducerWarps() > 0) {
      barriers.emplace_back(ring, end);
      end += 2 * kBarrierBytes * ring.getStagesAttr().getInt();
    }
  if (plan.getStealing() || plan.getClaiming()) {
    replies = llvm::alignTo(end, 16);
    end = replies + (kReplySlots * (kReplyBytes + (2 * kBarrierBytes)));
  }
}

} // namespace tilec
