// Shared memory holds, in order: buffers, which share bytes when their lives do
// not meet; bulk stores' slots; mailboxes; rings' stages; and rings' barriers.

#include "compiler/expand/Passes.h"
#include "compiler/schedule/SharedBytes.h"
#include "dialects/tile/TileBuilder.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_ALLOCATESHARED
#include "compiler/expand/Passes.h.inc"

namespace {

/// Places leases in the lowest bytes that are free for all their time.
class Arena {
public:
  /// The lease's offset. None if it would end past `limit`.
  std::optional<int64_t> place(const Lease &lease, int64_t limit) {
    int64_t offset = 0;
    for (const auto &[start, other] : leases) {
      if (other.lastTime < lease.firstTime || lease.lastTime < other.firstTime)
        continue;
      if (offset + lease.footprint.bytes <= start)
        break;
      offset = std::max(offset,
                        lease.footprint.alignUp(start + other.footprint.bytes));
    }
    if (offset + lease.footprint.bytes > limit)
      return std::nullopt;
    size = std::max(size, offset + lease.footprint.bytes);
    leases.emplace(offset, lease);
    return offset;
  }

  int64_t getSize() const { return size; }

private:
  /// By offset.
  std::multimap<int64_t, Lease> leases;
  int64_t size = 0;
};

} // namespace

static void place(Operation *op, int64_t offset, bool spilled = false) {
  setPlace(op,
           PlaceAttr::get(op->getContext(), offset, spilled, hasMailbox(op)));
}

/// Largest first, but those that MMAs read before all others.
static SmallVector<Lease> listPassingLeases(ProgramOp program) {
  SmallVector<Lease> leases = listLeases(program);
  llvm::erase_if(leases,
                 [](const Lease &lease) { return holdsThroughout(lease.op); });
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
    place(op, offset);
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
      ValueRange{b.mul(clusters, program.getPlan().getCluster()),
                 b.i64(bytes)}));

  program.walk([](MmaOp mma) {
    DotPlanAttr plan = mma.getPlan();
    auto isSpilled = [](Value buffer) {
      auto alloc = buffer.getDefiningOp<AllocOp>();
      return alloc && getPlace(alloc).getSpilled();
    };
    if (isSpilled(mma.getA()) || isSpilled(mma.getB()))
      mma.setPlanAttr(DotPlanAttr::get(
          mma.getContext(), cast<MmaKind>(plan.getBy().getForSpills()),
          plan.getLayout(), plan.getAInRegisters(), plan.getStage(),
          /*in_flight=*/false));
  });
}

static void allocate(ProgramOp program) {
  int64_t capacity = getTarget(program.getPlan()).getLimits().sharedBytes;
  SmallVector<Operation *> owners;
  SmallVector<RingSize> sizes;
  program.walk([&](Operation *op) {
    if (holdsThroughout(op) && !isa<BulkStoreOp>(op))
      owners.push_back(op);
    if (auto ring = dyn_cast<RingOp>(op)) {
      sizes.emplace_back(ring.getType(), ring.getMinStages(), ring.getStages());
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
  for (const Lease &lease : listPassingLeases(program)) {
    if (std::optional<int64_t> offset = shared.place(lease, limit))
      place(lease.op, *offset);
    else
      place(lease.op,
            *spilled.place(lease, std::numeric_limits<int64_t>::max()),
            /*spilled=*/true);
  }
  if (spilled.getSize() > 0)
    spillToGlobal(program, llvm::alignTo(spilled.getSize(), 1024));

  deepenRings(sizes, capacity - stack(owners, shared.getSize()));
  for (auto [ring, size] : llvm::zip_equal(program.getOps<RingOp>(), sizes))
    ring.setStages(size.stages);
  program.setSharedBytes(stack(owners, shared.getSize()));
  program.walk(
      [&](BulkStoreOp store) { store.setPlaceAttr(getPlace(largest)); });
}

namespace {
struct AllocateShared : impl::AllocateSharedBase<AllocateShared> {
  void runOnOperation() override { getOperation()->walk(allocate); }
};
} // namespace
} // namespace tilec
