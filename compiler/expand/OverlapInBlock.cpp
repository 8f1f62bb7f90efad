#include "compiler/expand/OverlapInBlock.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/expand/Buffers.h"
#include "compiler/schedule/Registers.h"

#include <deque>

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// What an op takes besides its result while it makes an operand.
constexpr int64_t kWorkingRegisters = 16;

bool isAsynchronous(Operation *op) {
  auto mma = dyn_cast_if_present<MmaOp>(op);
  return mma && mma.getPlan().getBy().isAsynchronous();
}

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

/// Whether no MMA may be moved across `op`, or stay in flight across it.
static bool isFence(Operation *op) {
  return op->hasTrait<OpTrait::IsTerminator>() ||
         anyWithin(op, [&](Operation *inner) {
           return isa<LoopLikeOpInterface, MmaAsyncOp>(inner) ||
                  (inner != op &&
                   (isAsynchronous(inner) || isa<AwaitOp, ReleaseOp>(inner)));
         });
}

static bool overwrites(Operation *op, MmaOp mma) {
  return overwrites(op, ValueRange(mma->getOperands().take_front(2)));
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

namespace {

/// The MMAs that have been issued and not waited for, oldest first.
class Flight {
public:
  Flight(Block &block, const Pressure &pressure, int64_t registers);
  void visit(Operation *op);

private:
  struct Group {
    /// Stands for the result until the wait.
    MmaOp mma;
    /// Null once a later group has taken the accumulator over.
    Value pending;
    /// The registers of its left operand.
    int64_t held;
    SmallVector<ReleaseOp, 1> releases;
  };

  bool needs(Operation *op, Group &group) const;
  void waitBefore(Operation *op, size_t count);

  const Pressure &pressure;
  std::deque<Group> groups;
  SmallVector<ReleaseOp> lateReleases;
  /// The registers that operands in flight may hold while an op makes another,
  /// or an accumulator.
  DenseMap<Operation *, int64_t> room;
  /// The ops that read what an MMA of the last iteration has summed.
  DenseSet<Operation *> carriedReaders;
};

} // namespace

/// Whether `op` is so little work that it may move up with the MMA it feeds.
static bool isLight(Operation *op) {
  // An await with no buffers stands for a wait, which may need what is above.
  return isa<arith::ConstantOp, tile::ConvertOp, AwaitOp>(op) &&
         op->getNumResults() > 0;
}

/// Moves `mma` up, but not past another MMA.
static void hoist(MmaOp mma, const Pressure &pressure, int64_t registers) {
  registers -= kSpareRegisters + pressure.getSize(mma.getA()) +
               (isZero(mma.getAcc()) ? pressure.getSize(mma) : 0);
  // From the last to the first.
  SetVector<Operation *> moving;
  moving.insert(mma);
  SmallVector<Value> awaited;
  Operation *place = mma;
  for (; Operation *op = place->getPrevNode(); place = op) {
    // The producer fills stages in order, so awaits keep theirs.
    bool comesAlong = (isa<AwaitOp>(op) && !awaited.empty()) ||
                      llvm::any_of(op->getUsers(), [&](Operation *user) {
                        return moving.contains(user);
                      });
    auto isInTheWay = [&](Operation *inner) {
      auto release = dyn_cast<ReleaseOp>(inner);
      return overwrites(inner, mma) || isa<MmaOp, tile::WaitOp>(inner) ||
             (isa<AwaitOp>(inner) && inner->getNumResults() == 0) ||
             (release && llvm::is_contained(awaited, release.getRing()));
    };
    if (comesAlong ? !isLight(op)
                   : isFence(op) || anyWithin(op, isInTheWay) ||
                         pressure.getBefore(op) > registers)
      break;
    if (comesAlong)
      moving.insert(op);
    if (auto await = dyn_cast<AwaitOp>(op); await && comesAlong)
      awaited.push_back(await.getRing());
  }
  while (moving.contains(place))
    place = place->getNextNode();
  for (Operation *op : llvm::reverse(moving))
    op->moveBefore(place);
}

/// MMAs can take all of shared memory's bandwidth, and a read then waits until
/// they end. So a stage's scales and biases are read first, as far as registers
/// allow.
static void hoistReads(Block &block, const Pressure &pressure,
                       int64_t registers) {
  registers -= kSpareRegisters;
  for (ReadOp read : llvm::to_vector(block.getOps<ReadOp>())) {
    Operation *await = read.getBuffer().getDefiningOp<AwaitOp>();
    if (!await || await->getBlock() != &block ||
        tile::getShape(read.getTile()).size() > 1 ||
        pressure.getSize(read) > kWorkingRegisters)
      continue;
    Operation *place = nullptr;
    for (Operation *op = read->getPrevNode();
         op != await && op->getNumRegions() == 0 &&
         !isa<WriteOp, BarrierOp>(op) &&
         pressure.getBefore(op->getNextNode()) + pressure.getSize(read) <=
             registers;
         op = op->getPrevNode())
      place = isAsynchronous(op) ? op : place;
    if (!place)
      continue;
    read->moveBefore(place);
    registers -= pressure.getSize(read);
  }
}

Flight::Flight(Block &block, const Pressure &pressure, int64_t registers)
    : pressure(pressure) {
  for (Operation &op : block) {
    if (llvm::any_of(op.getResults(), isLeftOperand) ||
        (isAsynchronous(&op) && isZero(cast<MmaOp>(op).getAcc())))
      room[&op] = registers - kSpareRegisters - kWorkingRegisters -
                  pressure.getBefore(op.getNextNode());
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
  return anyWithin(op, [&](Operation *inner) {
    return llvm::is_contained(inner->getOperands(), group.mma.getResult()) ||
           overwrites(inner, group.mma);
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
  if (auto found = room.find(op); found != room.end()) {
    size_t kept = groups.size();
    for (int64_t left = found->second; kept > count; --kept) {
      left -= groups[kept - 1].held;
      if (groups[kept - 1].held > 0 && left < 0)
        break;
    }
    count = kept;
  }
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
                    pressure.getSize(mma.getA()),
                    {}});
  // An earlier group may be erased first.
  mma.getAccMutable().drop();
}

void overlapInBlocks(ProgramOp program) {
  SmallVector<MmaOp> mmas;
  SetVector<Block *> blocks;
  program.walk([&](MmaOp mma) {
    if (isAsynchronous(mma))
      blocks.insert(mmas.emplace_back(mma)->getBlock());
  });
  if (mmas.empty())
    return;
  int64_t threads = program.getPlan().getThreads().count(),
          registers = program.getPlan().getRoles().getConsumerRegisters();
  Pressure unmoved(*program.getBody(), threads);
  for (MmaOp mma : mmas)
    hoist(mma, unmoved, registers);

  Pressure beforeReads(*program.getBody(), threads);
  for (Block *block : blocks)
    hoistReads(*block, beforeReads, registers);

  Pressure pressure(*program.getBody(), threads);
  for (Block *block : blocks) {
    // The end of a role has no terminator to wait before.
    OpBuilder b = OpBuilder::atBlockEnd(block);
    Operation *end = block->mightHaveTerminator()
                         ? nullptr
                         : scf::YieldOp::create(b, block->back().getLoc());
    Flight flight(*block, pressure, registers);
    for (Operation &op : llvm::make_early_inc_range(*block))
      flight.visit(&op);
    if (end)
      end->erase();
  }
}

} // namespace tilec
