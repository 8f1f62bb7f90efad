#include "compiler/expand/InsertWaits.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/schedule/InFlight.h"

#include <deque>

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

Value startAccumulator(TileBuilder &b, Value initial) {
  return MmaStartOp::create(
      b, b.getType<PendingType>(cast<RankedTensorType>(initial.getType())),
      isZero(initial) ? Value() : initial);
}

Value issue(TileBuilder &b, MmaOp mma, Value pending, Value accumulate) {
  return MmaAsyncOp::create(
      b, mma.getLoc(), mma.getA(), mma.getB(), mma.getTransposeA(),
      mma.getTransposeB(), mma.getFirst(), mma.getDepth(), mma.getIsUnsigned(),
      pending, accumulate, mma.getOriginA(), mma.getOriginB());
}

static bool readsFrom(MmaOp mma, Value ring) {
  return llvm::any_of(mma->getOperands().take_front(2), [&](Value operand) {
    auto await = operand.getDefiningOp<AwaitOp>();
    return await && await.getRing() == ring;
  });
}

/// Whether `tile`, or what elementwise ops make of it, is added to by an MMA.
static bool isAccumulator(Value tile) {
  return llvm::any_of(tile.getUsers(), [&](Operation *user) {
    if (isAsynchronous(user))
      return cast<MmaOp>(user).getAcc() == tile;
    return isa<arith::MulFOp>(user) && isAccumulator(user->getResult(0));
  });
}

/// Whether `op` makes the next iteration's operand, which an assembler wants in
/// the very registers that `mma` reads.
static bool replacesOperand(Operation *op, MmaOp mma) {
  return isa<BlockArgument>(mma.getA()) &&
         isa<TensorType>(mma.getA().getType()) &&
         llvm::is_contained(op->getResultTypes(), mma.getA().getType()) &&
         llvm::any_of(op->getUsers(), llvm::IsaPred<scf::YieldOp>);
}

namespace {

/// The MMAs that have been issued and not waited for, oldest first.
class Flight {
public:
  explicit Flight(Block &block);
  void visit(Operation *op);

private:
  struct Group {
    /// Stands for the result until the wait.
    MmaOp mma;
    /// Null once a later group has taken the accumulator over.
    Value pending;

    SmallVector<ReleaseOp, 1> releases;
  };

  bool needs(Operation *op, Group &group) const;
  void waitBefore(Operation *op, size_t count);

  std::deque<Group> groups;
  SmallVector<ReleaseOp> lateReleases;
  /// How many groups the schedule lets the next op find in flight.
  size_t mostKept = SIZE_MAX;
  /// The ops that read what an MMA of the last iteration has summed.
  DenseSet<Operation *> carriedReaders;
};

} // namespace

Flight::Flight(Block &block) {
  for (Operation &op : block) {
    if (!isAsynchronous(&op) &&
        llvm::any_of(op.getOperands(), [](Value operand) {
          return isa<BlockArgument>(operand) && isAccumulator(operand);
        }))
      carriedReaders.insert(&op);
  }
}

bool Flight::needs(Operation *op, Group &group) const {
  if (auto await = dyn_cast<AwaitOp>(op))
    return !await.getAgain() && readsFrom(group.mma, await.getRing());
  if (isAsynchronous(op) && cast<MmaOp>(op).getAcc() == group.mma.getResult() &&
      group.mma->hasOneUse())
    return false;
  return replacesOperand(op, group.mma) || anyWithin(op, [&](Operation *inner) {
           return llvm::is_contained(inner->getOperands(),
                                     group.mma.getResult()) ||
                  overwritesOperands(inner, group.mma);
         });
}

void Flight::waitBefore(Operation *op, size_t count) {
  auto landed = llvm::make_range(groups.begin(), groups.begin() + count);
  SmallVector<Value> pending;
  for (Group &group : landed)
    if (group.pending)
      pending.push_back(group.pending);
  TileBuilder b(op);
  ValueRange tiles =
      MmaWaitOp::create(b, pending, groups.size() - count).getTiles();
  for (Group &group : landed) {
    if (group.pending) {
      group.mma.replaceAllUsesWith(tiles.front());
      tiles = tiles.drop_front();
    }
    for (ReleaseOp release : group.releases)
      release->moveBefore(op);
    group.mma.erase();
  }
  groups.erase(landed.begin(), landed.end());
}

/// A stage that lanes have read needs a fence before its release. If its ring
/// has another, the releases may gather at the block's end and share one.
static bool canBeLate(ReleaseOp release) {
  return getRing(release).getStages() > 1 &&
         llvm::any_of(release->getBlock()->getOps<ReadOp>(), [&](ReadOp read) {
           auto await = read.getBuffer().getDefiningOp<AwaitOp>();
           return await && await.getRing() == release.getRing();
         });
}

void Flight::visit(Operation *op) {
  if (auto planned = dyn_cast<MmaWaitOp>(op);
      planned && planned.getPending().empty()) {
    mostKept = planned.getKeep();
    return planned.erase();
  }
  if (auto release = dyn_cast<ReleaseOp>(op)) {
    for (Group &group : llvm::reverse(groups))
      if (readsFrom(group.mma, release.getRing()))
        return group.releases.push_back(release);
    if (!groups.empty() && canBeLate(release))
      lateReleases.push_back(release);
    return;
  }
  size_t count = groups.size();
  if (count > 0 && !isFence(op))
    while (count > 0 && !needs(op, groups[count - 1]))
      --count;
  count = std::max(count,
                   groups.size() - std::min(groups.size(),
                                            std::exchange(mostKept, SIZE_MAX)));
  // The stages of a ring that turns within the block must come back to its
  // producer.
  if (auto await = dyn_cast<AwaitOp>(op)) {
    int64_t mayHold = getRing(await).getStages() > 1;
    for (size_t kept = groups.size(); kept > count; --kept)
      if (mayHold -= llvm::count_if(groups[kept - 1].releases,
                                    [&](ReleaseOp release) {
                                      return release.getRing() ==
                                             await.getRing();
                                    });
          mayHold < 0)
        count = kept;
  }
  if (count > 0)
    waitBefore(op, count);
  llvm::erase_if(lateReleases, [&](ReleaseOp release) {
    if (isFence(op) ||
        llvm::is_contained(op->getOperands(), release.getRing())) {
      release->moveBefore(op);
      return true;
    }
    return false;
  });
  // An assembler may not carry a wait over a loop's back edge, and would then
  // add one here.
  if (!groups.empty() && carriedReaders.contains(op)) {
    auto b = OpBuilder::atBlockBegin(op->getBlock());
    MmaWaitOp::create(b, op->getLoc(), ValueRange(), /*keep=*/0);
    carriedReaders.clear();
  }
  if (!isAsynchronous(op))
    return;

  auto mma = cast<MmaOp>(op);
  TileBuilder b(mma);
  Value sum = mma.getAcc();
  auto earlier = llvm::find_if(
      groups, [&](Group &group) { return group.mma.getResult() == sum; });
  Value pending = earlier == groups.end()
                      ? startAccumulator(b, sum)
                      : std::exchange(earlier->pending, nullptr);
  groups.push_back({mma,
                    issue(b, mma, pending, b.boolean(!isZero(sum))),

                    {}});
  // An earlier group may be erased first.
  mma.getAccMutable().drop();
}

void insertWaits(ProgramOp program) {
  SetVector<Block *> blocks;
  program.walk([&](MmaOp mma) {
    if (isAsynchronous(mma))
      blocks.insert(mma->getBlock());
  });
  for (Block *block : blocks) {
    // The end of a role has no terminator to wait before.
    OpBuilder b = OpBuilder::atBlockEnd(block);
    Operation *end = block->mightHaveTerminator()
                         ? nullptr
                         : scf::YieldOp::create(b, block->back().getLoc());
    Flight flight(*block);
    for (Operation &op : llvm::make_early_inc_range(*block))
      flight.visit(&op);
    if (end)
      end->erase();
  }
}

} // namespace tilec
