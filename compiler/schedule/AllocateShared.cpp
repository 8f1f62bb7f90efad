// Shared memory holds, in order: buffers, which share bytes when their lives do
// not meet; bulk stores' slots; mailboxes; rings' stages; and rings' barriers.

#include "compiler/schedule/Passes.h"
#include "compiler/schedule/Target.h"
#include "dialects/tile/TileBuilder.h"
#include "dialects/tilegpu/Mailbox.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_ALLOCATESHARED
#include "compiler/schedule/Passes.h.inc"

namespace {

/// What an op owns for a while. Times count ops in program order.
struct Lease {
  Operation *op;
  Footprint footprint;
  int64_t firstTime, lastTime;
  int64_t offset = 0;
};

/// Places leases in the lowest bytes that are free for all their time.
class Arena {
public:
  /// Fails if the lease would end past `limit`.
  LogicalResult place(Lease lease, int64_t limit) {
    for (const Lease &other : leases) {
      if (other.lastTime < lease.firstTime || lease.lastTime < other.firstTime)
        continue;
      if (lease.offset + lease.footprint.bytes <= other.offset)
        break;
      lease.offset = std::max(
          lease.offset,
          lease.footprint.alignUp(other.offset + other.footprint.bytes));
    }
    if (lease.offset + lease.footprint.bytes > limit)
      return failure();
    size = std::max(size, lease.offset + lease.footprint.bytes);
    lease.op->setAttr(kOffsetAttr,
                      Builder(lease.op).getI64IntegerAttr(lease.offset));
    leases.insert(
        std::ranges::upper_bound(leases, lease.offset, {}, &Lease::offset),
        lease);
    return success();
  }

  int64_t getSize() const { return size; }

private:
  /// By offset.
  SmallVector<Lease> leases;
  int64_t size = 0;
};

} // namespace

static bool holdsThroughout(Operation *op) {
  return isa<RingOp, BulkStoreOp>(op) || op->hasAttr(kMailboxAttr);
}

/// Largest first, but those that WGMMA reads before all others.
static SmallVector<Lease> collectLeases(ProgramOp program) {
  DenseMap<Operation *, int64_t> endTimes;
  program.walk(
      [&](Operation *op) { endTimes.try_emplace(op, endTimes.size()); });
  SmallVector<Lease> leases;
  program.walk([&](Operation *op) {
    Footprint footprint = getFootprint(op);
    if (footprint.bytes == 0 || holdsThroughout(op))
      return;
    Lease &lease =
        leases.emplace_back(op, footprint, endTimes[op], endTimes[op]);
    if (isa<AllocOp>(op))
      for (Operation *user : op->getUsers())
        lease.lastTime =
            std::max(lease.lastTime,
                     endTimes[op->getBlock()->findAncestorOpInBlock(*user)]);
  });
  std::ranges::stable_sort(leases, std::greater(), [](const Lease &lease) {
    return std::pair(llvm::any_of(lease.op->getUsers(), llvm::IsaPred<MmaOp>),
                     lease.footprint.bytes);
  });
  return leases;
}

/// Places `owners`, which hold their bytes throughout, from `offset` on, and
/// returns where they end.
static int64_t stack(ArrayRef<Operation *> owners, int64_t offset) {
  for (Operation *op : owners) {
    Footprint footprint = getFootprint(op);
    offset = footprint.alignUp(offset);
    op->setAttr(kOffsetAttr, Builder(op).getI64IntegerAttr(offset));
    offset += footprint.bytes;
  }
  for (Operation *op : owners) {
    if (auto ring = dyn_cast<RingOp>(op)) {
      ring.setBarrierOffset(offset);
      offset += 2 * kBarrierBytes * ring.getStagesAttr().getInt();
    }
  }
  return offset;
}

static void spillToGlobal(ProgramOp program, int64_t bytes) {
  mlir::emitWarning(program.getLoc())
      << "the tiles of this grid need more shared memory than an SM has, so "
      << bytes
      << " bytes spill to global memory; smaller tiles would be faster";
  TileBuilder b(program);
  Value clusters = b.clamp(program.getClusters(), 0,
                           tile::ProcessorsOp::create(b).getCount());
  program.getClustersMutable().assign(clusters);
  auto type = b.getType<tile::MemoryType>(2, b.getI8Type(), 1, 16, true, false);
  program.getSpillMutable().assign(tile::ScratchOp::create(
      b, type,
      ValueRange{b.mul(clusters, program.getSchedule().getCluster()),
                 b.i64(bytes)}));

  // WGMMA reads only shared memory, but `mma.sync` suits its layouts.
  program.walk([](MmaOp mma) {
    DotPlanAttr plan = mma.getPlan();
    auto isSpilled = [](Value buffer) {
      return buffer.getDefiningOp() &&
             buffer.getDefiningOp()->hasAttr(kSpilledAttr);
    };
    if (plan.getEngine() == DotEngine::Wgmma &&
        (isSpilled(mma.getA()) || isSpilled(mma.getB())))
      mma.setPlanAttr(DotPlanAttr::get(mma.getContext(), DotEngine::MmaSync,
                                       plan.getLayout(), plan.getAInRegisters(),
                                       plan.getDeferred()));
  });
}

static void allocate(ProgramOp program) {
  int64_t capacity = findTarget(program.getSchedule().getTarget())->sharedBytes;
  SmallVector<Operation *> owners;
  SmallVector<std::pair<RingOp, uint64_t>> wantedStages;
  program.walk([&](Operation *op) {
    if (holdsThroughout(op) && !isa<BulkStoreOp>(op))
      owners.push_back(op);
    if (auto ring = dyn_cast<RingOp>(op)) {
      wantedStages.emplace_back(ring, ring.getStages());
      ring.setStages(ring.getMinStages());
    }
  });
  // A warp's store waits for the one before, so the largest's slots serve all.
  Operation *largest = nullptr;
  program.walk([&](BulkStoreOp store) {
    if (!largest || getFootprint(store).bytes > getFootprint(largest).bytes)
      largest = store;
  });
  if (largest)
    owners.push_back(largest);
  std::ranges::stable_sort(owners, std::greater(), [](Operation *op) {
    return getFootprint(op).alignment;
  });

  Arena shared, spilled;
  int64_t limit = (capacity - stack(owners, 0)) / 1024 * 1024;
  for (const Lease &lease : collectLeases(program)) {
    if (succeeded(shared.place(lease, limit)))
      continue;
    (void)spilled.place(lease, std::numeric_limits<int64_t>::max());
    lease.op->setAttr(kSpilledAttr, UnitAttr::get(program.getContext()));
  }
  if (spilled.getSize() > 0)
    spillToGlobal(program, llvm::alignTo(spilled.getSize(), 1024));

  // Rings grow in step, and those that may be deepest have the first turn.
  std::ranges::stable_sort(wantedStages, std::greater(),
                           &std::pair<RingOp, uint64_t>::second);
  for (bool grew = true; std::exchange(grew, false);) {
    for (auto [ring, wanted] : wantedStages) {
      uint64_t stages = ring.getStages();
      ring.setStages(std::min(stages + 1, wanted));
      if (stack(owners, shared.getSize()) > capacity)
        ring.setStages(stages);
      grew |= ring.getStages() != stages;
    }
  }
  program.setSharedBytes(stack(owners, shared.getSize()));
  program.walk([&](BulkStoreOp store) {
    store->setAttr(kOffsetAttr, largest->getAttr(kOffsetAttr));
  });
}

namespace {
struct AllocateShared : impl::AllocateSharedBase<AllocateShared> {
  void runOnOperation() override { getOperation()->walk(allocate); }
};
} // namespace
} // namespace tilec
