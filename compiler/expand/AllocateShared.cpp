// Shared memory holds, in order: buffers, which share bytes when their lives do
// not meet; bulk stores' slots; mailboxes; rings' stages; and rings' barriers.

#include "compiler/expand/Arena.h"
#include "compiler/expand/Buffers.h"
#include "compiler/expand/OverlapInBlock.h"
#include "compiler/expand/Passes.h"
#include "compiler/schedule/SharedBytes.h"
#include "dialects/tile/TileBuilder.h"
#include "dialects/tile/UserError.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_ALLOCATESHARED
#include "compiler/expand/Passes.h.inc"

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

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
    if (auto ring = dyn_cast<RingOp>(op);
        ring &&
        op->getParentOfType<ProgramOp>().getPlan().getProducerWarps() > 0) {
      ring.setBarrierOffset(offset);
      offset += 2 * kBarrierBytes * ring.getStagesAttr().getInt();
    }
  }
  return offset;
}

/// Gives `mma` a kind that can read its operands if one has spilled.
static LogicalResult readFromSpill(MmaOp mma, Arena &spilled) {
  auto isSpilled = [](Value buffer) {
    auto alloc = buffer.getDefiningOp<AllocOp>();
    return alloc && getPlace(alloc).getSpilled();
  };
  if (!isSpilled(mma.getA()) && !isSpilled(mma.getB()))
    return success();
  if (!mma.getScales().empty())
    return tile::emitUserError(mma.getLoc())
           << "the operands of this dot do not fit in shared memory; use "
              "smaller tiles";
  DotPlanAttr plan = mma.getPlan();
  auto kind = cast<MmaKind>(plan.getBy().getForSpills());
  bool aInRegisters = plan.getAInRegisters() && kind.usesMatrixUnit();
  if (plan.getAInRegisters() && !aInRegisters) {
    TileBuilder b(mma);
    mma.getAMutable().set(stash(b, mma.getA(), mma.getType().getRank() - 1));
    Operation *alloc = mma.getA().getDefiningOp();
    place(
        alloc,
        *spilled.place({alloc, getFootprint(alloc), 0, kUnlimited}, kUnlimited),
        /*spilled=*/true);
  }
  mma.setPlanAttr(DotPlanAttr::get(mma.getContext(), kind, plan.getLayout(),
                                   aInRegisters, plan.getStage(),
                                   /*in_flight=*/false));
  return success();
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
}

/// The operands that loops write for groups of warps to share, if they are
/// alike and each block has one. With two sides, they need no barrier before
/// the write.
static SmallVector<AllocOp> findAlternating(ProgramOp program) {
  SmallVector<AllocOp> buffers;
  program.walk([&](AllocOp buffer) {
    auto loop = buffer->getParentOfType<LoopLikeOpInterface>();
    auto isShared = [&](Operation *user) {
      return isAsynchronous(user) &&
             cast<MmaOp>(user).getPlan().getBy().getIssuingWarps() <
                 program.getPlan().getWarps();
    };
    if (loop && !getLoopPlan(loop).getItems() &&
        llvm::any_of(buffer->getUsers(), isShared))
      buffers.push_back(buffer);
  });
  auto suits = [&](AllocOp buffer) {
    Block *block = buffer->getBlock();
    return buffer.getType() == buffers.front().getType() &&
           llvm::count_if(buffers,
                          [&](AllocOp other) {
                            return block->findAncestorOpInBlock(*other);
                          }) == 1 &&
           llvm::all_of(buffer->getUsers(), [&](Operation *user) {
             return user->getBlock() == block;
           });
  };
  if (program.getPlan().getRoles().getIssuerWarps() > 0 ||
      !llvm::all_of(buffers, suits))
    buffers.clear();
  return buffers;
}

/// Gives `buffers` their second side, unless all the others need its bytes.
static void alternate(ArrayRef<AllocOp> buffers, ProgramOp program,
                      int64_t room) {
  auto mark = [&](PlaceAttr place) {
    for (AllocOp buffer : buffers)
      setPlace(buffer, place);
  };
  mark(PlaceAttr::get(program.getContext(), 0, /*spilled=*/false,
                      /*mailbox=*/true));
  room -= getFootprint(buffers.front()).bytes;
  Arena trial;
  if (room < 0 || !llvm::all_of(
                      listPassingLeases(program),
                      [&](const Lease &lease) {
                        return trial.place(lease, room).has_value();
                      }))
    mark(PlaceAttr::get(program.getContext(), 0, /*spilled=*/false,
                        /*mailbox=*/false));
}

static LogicalResult allocate(ProgramOp program) {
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
  bool hasReplies =
      program.getPlan().getStealing() || program.getPlan().getClaiming();
  int64_t replyBytes =
      hasReplies ? kReplySlots * (kReplyBytes + (2 * kBarrierBytes)) : 0;
  auto sortOwners = [&] {
    std::ranges::stable_sort(owners, std::greater(), [](Operation *op) {
      return getFootprint(op).alignment;
    });
  };
  sortOwners();
  SmallVector<AllocOp> alternating = findAlternating(program);
  if (!alternating.empty()) {
    alternate(
        alternating, program,
        (getSharedBudget(program.getPlan()) - replyBytes - stack(owners, 0)) /
            1024 * 1024);
    if (hasMailbox(alternating.front()))
      owners.push_back(alternating.front());
    else
      alternating.clear();
    sortOwners();
  }

  Arena shared, spilled;
  int64_t limit = (capacity - replyBytes - stack(owners, 0)) / 1024 * 1024;
  for (const Lease &lease : listPassingLeases(program)) {
    if (std::optional<int64_t> offset = shared.place(lease, limit))
      place(lease.op, *offset);
    else
      place(lease.op, *spilled.place(lease, kUnlimited),
            /*spilled=*/true);
  }
  if (program
          .walk([&](MmaOp mma) -> WalkResult {
            return readFromSpill(mma, spilled);
          })
          .wasInterrupted())
    return failure();
  if (spilled.getSize() > 0)
    spillToGlobal(program, llvm::alignTo(spilled.getSize(), 1024));

  deepenRings(sizes, getSharedBudget(program.getPlan()) - replyBytes -
                         stack(owners, shared.getSize()));
  for (auto [ring, size] : llvm::zip_equal(program.getOps<RingOp>(), sizes))
    ring.setStages(size.stages);
  int64_t end = stack(owners, shared.getSize());
  if (hasReplies) {
    program.setReplyOffset(llvm::alignTo(end, 16));
    end = program.getReplyOffsetAttr().getInt() + replyBytes;
  }
  program.setSharedBytes(end);
  program.walk(
      [&](BulkStoreOp store) { store.setPlaceAttr(getPlace(largest)); });
  for (AllocOp buffer : alternating)
    setPlace(buffer, getPlace(alternating.front()));
  return success();
}

namespace {
struct AllocateShared : impl::AllocateSharedBase<AllocateShared> {
  void runOnOperation() override {
    getOperation()->walk([&](ProgramOp program) {
      if (failed(allocate(program)))
        signalPassFailure();
    });
  }
};
} // namespace
} // namespace tilec
