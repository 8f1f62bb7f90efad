// Layouts show which conversions and reductions need buffers. Those come first,
// then what only saves barriers, and the rings get what is left.

#include "compiler/schedule/Columns.h"
#include "compiler/schedule/InFlight.h"
#include "compiler/schedule/SharedBytes.h"
#include "compiler/schedule/SharedMap.h"
#include "compiler/search/fit/Passes.h"
#include "dialects/tile/TileBuilder.h"
#include "dialects/tile/UserError.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_FITMEMORY
#include "compiler/search/fit/Passes.h.inc"

/// All of a program's mailboxes together.
constexpr int64_t kMailboxBytes = 16384;

static void mark(Operation *op, bool spilled, bool mailbox) {
  setPlace(op,
           PlaceAttr::get(op->getContext(), /*offset=*/0, spilled, mailbox));
}

/// What the buffers that share bytes may take of `capacity`.
static int64_t countRoom(ProgramOp program, int64_t capacity) {
  return (capacity - SharedMap(program, 0).end) / 1024 * 1024;
}

/// Between CTAs, totals go as whole words. And only a warp's next total tells
/// the others that it has read the last ones, so each must have one to send.
static bool canSendAcrossCluster(Operation *op, int64_t warps) {
  return getLayout(op->getOperand(0)).count(Unit::Warp) == warps &&
         llvm::all_of(op->getResultTypes(), [](Type type) {
           return tile::getElementBytes(type) >= 4;
         });
}

static void giveMailboxes(ProgramOp program) {
  // A ring makes better use of the bytes.
  if (!program.getOps<RingOp>().empty())
    return;
  GridPlanAttr schedule = program.getPlan();
  int64_t left = kMailboxBytes;
  program.walk([&](Operation *op) {
    if (!isa<tile::ReduceOp, tile::ScanOp>(op) ||
        getExchangeBuffers(op).empty() ||
        (schedule.getItemCtas() > 1 &&
         !canSendAcrossCluster(op, schedule.getWarps())))
      return;
    mark(op, /*spilled=*/false, /*mailbox=*/true);
    Footprint footprint = getFootprint(op);
    if (int64_t bytes = footprint.alignUp(footprint.bytes); bytes <= left)
      left -= bytes;
    else
      op->removeAttr(kPlaceAttr);
  });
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

/// Gives those their second side, unless the other buffers need its bytes.
static void giveSecondSides(ProgramOp program) {
  SmallVector<AllocOp> buffers = findAlternating(program);
  if (buffers.empty())
    return;
  for (AllocOp buffer : buffers)
    mark(buffer, /*spilled=*/false, /*mailbox=*/true);
  int64_t room = countRoom(program, getSharedBudget(program.getPlan()));
  Arena trial;
  if (SharedMap(program, 0).end > getSharedBudget(program.getPlan()) ||
      !llvm::all_of(listPassingLeases(program), [&](const Lease &lease) {
        return trial.place(lease, room).has_value();
      }))
    for (AllocOp buffer : buffers)
      buffer.removePlaceAttr();
}

/// Gives `mma` a kind that can read its operands if one spills.
static WalkResult readFromSpill(MmaOp mma) {
  if (llvm::none_of(mma->getOperands().take_front(2), [](Value operand) {
        auto alloc = operand.getDefiningOp<AllocOp>();
        return alloc && getPlace(alloc) && getPlace(alloc).getSpilled();
      }))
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
    mark(mma.getA().getDefiningOp(), /*spilled=*/true, /*mailbox=*/false);
  }
  mma.setPlanAttr(DotPlanAttr::get(mma.getContext(), kind, plan.getLayout(),
                                   aInRegisters, plan.getStage(),
                                   /*in_flight=*/false));
  return success();
}

static LogicalResult fitShared(ProgramOp program) {
  SmallVector<RingSize> sizes;
  for (RingOp ring : program.getOps<RingOp>()) {
    sizes.emplace_back(ring.getType(), ring.getMinStages(), ring.getStages());
    ring.setStages(ring.getMinStages());
  }
  giveMailboxes(program);
  giveSecondSides(program);

  Arena shared;
  int64_t room =
      countRoom(program, getTarget(program.getPlan()).getLimits().sharedBytes);
  for (const Lease &lease : listPassingLeases(program))
    if (!shared.place(lease, room))
      mark(lease.op, /*spilled=*/true, /*mailbox=*/false);

  deepenRings(sizes, getSharedBudget(program.getPlan()) -
                         SharedMap(program, shared.getSize()).end);
  for (auto [ring, size] : llvm::zip_equal(program.getOps<RingOp>(), sizes))
    ring.setStages(size.stages);
  return failure(program.walk(readFromSpill).wasInterrupted());
}

/// Where columns are short, sums give up their rings, then are read at once,
/// and at last stay in registers. The target offers no MMA that does not fit
/// alone.
static void fitColumns(RolesOp roles) {
  if (!findColumnKind(roles))
    return;
  for (int givenUp : llvm::seq(4)) {
    roles.setColumnsAttr(ColumnPlanAttr::get(
        roles.getContext(), /*rings=*/givenUp < 1, /*late_reads=*/givenUp < 2,
        /*staying=*/givenUp < 3));
    if (ColumnMap map(roles); map.fits) {
      roles.setIssuers(map.canShareIssuer() ? 1 : map.groups);
      return;
    }
  }
}

namespace {
struct FitMemory : impl::FitMemoryBase<FitMemory> {
  void runOnOperation() override {
    getOperation()->walk([&](ProgramOp program) {
      if (failed(fitShared(program)))
        return signalPassFailure();
      llvm::for_each(program.getOps<RolesOp>(), fitColumns);
    });
  }
};
} // namespace
} // namespace tilec
