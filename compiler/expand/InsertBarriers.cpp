// A work item's memory behaves in program order, though its threads share the
// work. So a barrier goes between two accesses that different threads may make
// to the same bytes, if one of them writes.

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/expand/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_INSERTBARRIERS
#include "compiler/expand/Passes.h.inc"

namespace {

struct Effect {
  Operation *op;
  /// The op that owns the bytes, or the buffer of a ring. Neither is set for an
  /// access to a tensor.
  Operation *owner;
  Value stageBuffer;
  bool writes;
  /// From an earlier iteration, in which the same names had other values.
  bool isStale = false;

  bool isGlobal() const { return !owner && !stageBuffer; }
  bool operator==(const Effect &) const = default;
};

/// What has happened since the last barrier.
using History = SmallVector<Effect>;

/// Histories are cut short by a barrier here, to keep the pass linear.
constexpr size_t kMaxHistory = 256;

class BarrierInserter {
public:
  explicit BarrierInserter(Threads threads) : threads(threads) {}
  void visit(Block &block, History &history);

private:
  void visitLoop(Operation *loop, History &history);
  void visitOp(Operation *op, History &history);
  bool conflicts(const Effect &earlier, const Effect &later) const;
  bool conflictsInGlobal(const Effect &earlier, const Effect &later) const;

  Threads threads;
  /// The reads of MMAs in flight, which no barrier ends.
  History inFlight;
  /// What came before a job that waits for all the warps.
  History submitted;
  /// Loops whose own back edges already have their barriers.
  DenseSet<Operation *> settled;
};

} // namespace

static SmallVector<Effect> getEffects(Operation *op) {
  if (isa<tile::AccessOpInterface>(op))
    return {{op, nullptr, nullptr, !isa<tile::LoadOp, CopyOp>(op)}};
  if (isa<tile::ReduceOp, tile::ScanOp>(op) && getPlace(op) && !hasMailbox(op))
    return {{op, op, nullptr, true}};
  SmallVector<Effect> effects;
  for (Value operand : op->getOperands()) {
    if (!isa<BufferType>(operand.getType()))
      continue;
    auto alloc = operand.getDefiningOp<AllocOp>();
    effects.push_back({op, alloc, alloc ? Value() : operand, isa<WriteOp>(op)});
  }
  return effects;
}

static void addEffects(History &history, ArrayRef<Effect> effects) {
  for (const Effect &effect : effects)
    if (!llvm::is_contained(history, effect))
      history.push_back(effect);
}

static void insertBarrier(Operation *before, History &history) {
  if (!isa_and_present<BarrierOp>(before->getPrevNode())) {
    OpBuilder b(before);
    BarrierOp::create(b, before->getLoc());
  }
  history.clear();
}

bool BarrierInserter::conflictsInGlobal(const Effect &earlier,
                                        const Effect &later) const {
  auto a = cast<tile::AccessOpInterface>(earlier.op),
       b = cast<tile::AccessOpInterface>(later.op);
  if (!mayAlias(a.getMemory(), b.getMemory()) ||
      (isUnorderedAdd(a) && isUnorderedAdd(b)))
    return false;
  if (!haveOneIndexing(a, b))
    return true;
  for (size_t dim : llvm::seq(a.getAxes().size())) {
    auto first = getConstantIntValue(a.getOffsets()[dim]);
    auto second = getConstantIntValue(b.getOffsets()[dim]);
    if (a.getAxes()[dim] < 0 && b.getAxes()[dim] < 0 && first && second &&
        first != second)
      return false;
  }
  // An update in place keeps each element in one thread.
  Layout layout = getLayout(a.getTile());
  return earlier.isStale || a.isGather() ||
         !llvm::equal(a.getOffsets(), b.getOffsets()) ||
         a.getAxes() != b.getAxes() || a.getSteps() != b.getSteps() ||
         layout != getLayout(b.getTile()) || layout.hasCopies(threads) ||
         llvm::count_if(a.getAxes(), [](int64_t axis) { return axis >= 0; }) !=
             layout.getRank();
}

bool BarrierInserter::conflicts(const Effect &earlier,
                                const Effect &later) const {
  if (!earlier.writes && !later.writes)
    return false;
  if (earlier.isGlobal() && later.isGlobal())
    return conflictsInGlobal(earlier, later);
  if (!earlier.owner || !later.owner)
    return later.stageBuffer && earlier.stageBuffer == later.stageBuffer;
  // The side that is written was last read two turns ago, and the turn between
  // had a barrier.
  if (later.writes && hasMailbox(earlier.owner) && hasMailbox(later.owner))
    return false;
  // A buffer's bytes are written once in its life, maybe in several parts.
  if (earlier.owner == later.owner && earlier.writes && later.writes &&
      !earlier.isStale)
    return false;
  return shareBytes(earlier.owner, later.owner);
}

void BarrierInserter::visitOp(Operation *op, History &history) {
  if (isa<BarrierOp>(op))
    return history.clear();
  // The ring orders a stage's uses.
  if (isa<AwaitOp>(op))
    return llvm::erase_if(history, [&](const Effect &effect) {
      return llvm::is_contained(op->getResults(), effect.stageBuffer);
    });
  // A trip to an issuer that serves all warps is as good as a barrier.
  if (auto submit = dyn_cast<SubmitOp>(op);
      submit && !submit.getBuffers().empty() &&
      op->getParentOfType<RolesOp>().getIssuers() == 1) {
    submitted = history;
    return;
  }
  if (auto collect = dyn_cast<CollectOp>(op);
      collect && collect.getLast() && !getQueue(op).getAhead()) {
    llvm::erase_if(history, [&](const Effect &effect) {
      return llvm::is_contained(submitted, effect);
    });
    submitted.clear();
  }
  if (isa<CollectOp, MmaWaitOp>(op)) {
    addEffects(history, inFlight);
    auto wait = dyn_cast<MmaWaitOp>(op);
    if (wait ? wait.getKeep() == 0 : cast<CollectOp>(op).getLast())
      inFlight.clear();
    return;
  }

  SmallVector<Effect> effects = getEffects(op);
  auto isInTheWay = [&](const Effect &earlier) {
    return llvm::any_of(effects, [&](const Effect &later) {
      return conflicts(earlier, later);
    });
  };
  // An order covers the whole item, and not only the threads that do the op.
  if (releases(op) || llvm::any_of(history, isInTheWay) ||
      history.size() > kMaxHistory)
    insertBarrier(op, history);
  // An exchange between warps writes, has a barrier of its own, and reads.
  if (isa<tile::ReduceOp, tile::ScanOp>(op) && !effects.empty()) {
    history.clear();
    effects.front().writes = false;
  }
  addEffects(isa<MmaAsyncOp, SubmitOp>(op) ? inFlight : history, effects);
  if (acquires(op))
    insertBarrier(op->getNextNode(), history);
}

void BarrierInserter::visitLoop(Operation *loop, History &history) {
  // One barrier before the loop beats one in every iteration.
  WalkResult meeting = loop->walk([&](Operation *op) {
    for (const Effect &later : getEffects(op))
      for (const Effect &earlier : history)
        if (conflicts(earlier, later))
          return WalkResult::interrupt();
    return WalkResult::advance();
  });
  if (meeting.wasInterrupted())
    insertBarrier(loop, history);

  // Barriers only shorten histories, so a second round sees all that can come
  // over the back edge.
  History entry = history, exits = history;
  for (int round = 0; round < 2; ++round) {
    for (Region &region : loop->getRegions()) {
      visit(region.front(), history);
      addEffects(exits, history);
    }
    if (getLoopPlan(loop).getItems())
      llvm::erase_if(history, std::mem_fn(&Effect::isGlobal));
    // What came in from outside has been dealt with.
    llvm::erase_if(history, [&](const Effect &effect) {
      return llvm::is_contained(entry, effect);
    });
    if (history.empty() || !settled.insert(loop).second)
      break;
    for (Effect &effect : history)
      effect.isStale = true;
  }
  history = exits;
}

void BarrierInserter::visit(Block &block, History &history) {
  for (Operation &op : block) {
    if (isa<scf::ForOp, scf::WhileOp>(op)) {
      visitLoop(&op, history);
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      History otherwise = history;
      visit(*branch.thenBlock(), history);
      if (branch.elseBlock())
        visit(*branch.elseBlock(), otherwise);
      addEffects(history, otherwise);
    } else if (auto roles = dyn_cast<RolesOp>(op)) {
      visit(roles.getConsumer().front(), history);
    } else {
      visitOp(&op, history);
    }
  }
}

/// Whether `op` is an ordinary access to bytes that a bulk copy or an
/// asynchronous MMA touches next.
static bool precedesAsyncProxy(Operation *op) {
  auto feedsAsyncMma = [](Value buffer) {
    return llvm::any_of(buffer.getUsers(),
                        llvm::IsaPred<IssueOp, MmaAsyncOp, SubmitOp>);
  };
  if (auto await = dyn_cast<AwaitOp>(op))
    return !getRing(await).getBy().isBulk() &&
           llvm::any_of(await.getBuffers(), feedsAsyncMma);
  if (!isa<ReadOp, WriteOp, PickOp, MmaOp>(op))
    return false;
  return llvm::any_of(op->getOperands(), [&](Value buffer) {
    auto await = buffer.getDefiningOp<AwaitOp>();
    return (await && getRing(await).getBy().isBulk()) ||
           (isa<WriteOp>(op) && isa<BufferType>(buffer.getType()) &&
            feedsAsyncMma(buffer));
  });
}

/// The first op after `access` that relies on a fence in between: for a read
/// that is its stage's release, and for a write whatever hands it on.
static Operation *findDeadline(Operation *access) {
  auto releasesIt = [&](Operation *op) {
    auto release = dyn_cast<ReleaseOp>(op);
    return release && llvm::any_of(access->getOperands(), [&](Value buffer) {
             auto await = buffer.getDefiningOp<AwaitOp>();
             return await && await.getRing() == release.getRing();
           });
  };
  auto isOtherMma = [&](Operation *op) {
    auto write = dyn_cast<WriteOp>(access);
    return write && isa<MmaAsyncOp>(op) &&
           !llvm::is_contained(op->getOperands(), write.getBuffer());
  };
  bool onlyReads = !isa<AwaitOp, WriteOp>(access);
  Operation *op = access->getNextNode();
  for (; op && op->getNumRegions() == 0 && !releasesIt(op) &&
         !op->hasTrait<OpTrait::IsTerminator>();
       op = op->getNextNode())
    if (!onlyReads && !isMemoryEffectFree(op) && !isOtherMma(op) &&
        !isa<AllocOp, AwaitOp, CollectOp, MmaStartOp, MmaWaitOp, ProxyFenceOp,
             ReadOp, ReleaseOp, WriteOp>(op))
      break;
  return op;
}

/// Each fence stands as late as it may, so that it serves the most accesses.
static void insertFences(Block *block) {
  SmallPtrSet<Operation *, 4> deadlines;
  auto fenceBefore = [&](Block::iterator place, Location loc) {
    OpBuilder b(block, place);
    ProxyFenceOp::create(b, loc);
    deadlines.clear();
  };
  for (Operation &op : *block) {
    if (deadlines.contains(&op))
      fenceBefore(op.getIterator(), op.getLoc());
    if (precedesAsyncProxy(&op))
      deadlines.insert(findDeadline(&op));
  }
  if (!deadlines.empty())
    fenceBefore(block->end(), block->back().getLoc());
}

namespace {
struct InsertBarriers : impl::InsertBarriersBase<InsertBarriers> {
  void runOnOperation() override {
    getOperation()->walk([](ProgramOp program) {
      History history;
      BarrierInserter(program.getPlan().getThreads())
          .visit(*program.getBody(), history);
      program.walk(insertFences);
    });
  }
};
} // namespace
} // namespace tilec
