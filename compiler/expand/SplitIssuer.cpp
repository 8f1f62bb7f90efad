// First the MMAs that need something of the warps that compute become jobs, in
// program order. Then the issuer takes a copy of the program, and each role
// keeps its own steps. Every step waits only for steps that came before it in
// that one order, so the roles cannot deadlock.

#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/expand/Passes.h"
#include "compiler/schedule/KeptSums.h"
#include "compiler/schedule/SharedBytes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <deque>

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

#define GEN_PASS_DEF_SPLITISSUER
#include "compiler/expand/Passes.h.inc"

/// More would not find room for their barriers.
constexpr size_t kMostJobs = 4;

namespace {

/// An MMA, or a whole loop or branch of them, and what they use.
struct Job {
  /// In columns.
  SetVector<Value> sums, operands;
  /// Those that the warps that compute have written.
  SetVector<Value> buffers;
};

class JobMaker {
public:
  explicit JobMaker(RolesOp roles) : roles(roles) {}
  void visit(Block &block);

private:
  RolesOp roles;
  QueueOp queue;
};

} // namespace

/// The MMAs in `op` that do not run ahead.
static Job findJob(Operation *op) {
  Job job;
  op->walk([&](IssueOp mma) {
    if (mma.getSum().getDefiningOp<ColumnsOp>().getStage())
      return;
    job.sums.insert(mma.getSum());
    job.operands.insert_range(mma.getScales());
    for (Value operand : mma->getOperands().take_front(2))
      if (isa<ColumnsType>(operand.getType()))
        job.operands.insert(operand);
      else if (!isDelivered(operand))
        job.buffers.insert(operand);
  });
  return job;
}

/// Whether the warps that compute do nothing in `op` that `job` needs.
static bool canRunAlone(Operation *op, const Job &job) {
  return llvm::none_of(job.buffers,
                       [&](Value buffer) { return isMadeIn(buffer, op); }) &&
         !anyWithin(op, [&](Operation *inner) {
           auto write = dyn_cast<WriteOp>(inner);
           return isa<ColumnsOp, ReadColumnsOp, ScaleColumnsOp, WriteColumnsOp>(
                      inner) ||
                  (write && job.buffers.contains(write.getBuffer()));
         });
}

static bool overlap(Value one, Value other) {
  auto a = one.getDefiningOp<ColumnsOp>(), b = other.getDefiningOp<ColumnsOp>();
  return a && b && a.getFirst() < b.getFirst() + b.getType().count() &&
         b.getFirst() < a.getFirst() + a.getType().count();
}

/// Whether `op` touches what `job` is using. MMAs on one sum keep their order.
static bool disturbs(Operation *op, const Job &job) {
  auto mma = dyn_cast<IssueOp>(op);
  for (Value operand : op->getOperands())
    for (Value used : llvm::concat<const Value>(job.sums, job.operands))
      if (overlap(operand, used) &&
          !(mma && used == mma.getSum() && operand == used))
        return true;
  return overwrites(op, job.buffers.getArrayRef());
}

void JobMaker::visit(Block &block) {
  std::deque<Job> running;
  auto collectAllBut = [&](TileBuilder &b, size_t kept) {
    for (; running.size() > kept; running.pop_front())
      CollectOp::create(b, queue, /*last=*/running.size() == 1);
  };
  for (Operation &op : llvm::make_early_inc_range(block)) {
    Job job = findJob(&op);
    bool isJob = !job.sums.empty() && canRunAlone(&op, job),
         hasJobs = !job.sums.empty() && !isJob;
    auto harmless =
        llvm::find_if(llvm::reverse(running),
                      [&](const Job &earlier) {
                        return hasJobs ||
                               op.hasTrait<OpTrait::IsTerminator>() ||
                               anyWithin(&op, [&](Operation *inner) {
                                 return disturbs(inner, earlier);
                               });
                      }) -
        running.rbegin();
    TileBuilder b(&op);
    collectAllBut(b, std::min<size_t>(harmless, kMostJobs - isJob));
    if (hasJobs)
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          visit(inner);
    if (!isJob)
      continue;
    if (!queue) {
      TileBuilder outside(roles);
      queue = QueueOp::create(outside, /*depth=*/1);
    }
    SubmitOp::create(b, queue, job.buffers.getArrayRef());
    AcceptOp::create(b, queue);
    b.setInsertionPointAfter(&op);
    CompleteOp::create(b, queue);
    running.push_back(std::move(job));
    queue.setDepth(std::max<uint64_t>(queue.getDepth(), running.size()));
  }
  // The end of a role has no terminator.
  TileBuilder b(roles);
  b.setInsertionPointToEnd(&block);
  collectAllBut(b, 0);
}

/// Whether an op that `isReader` uses a buffer of the ring of `step`.
static bool isReadBy(Operation *step,
                     function_ref<bool(Operation *)> isReader) {
  return llvm::any_of(getRing(step)->getUsers(), [&](Operation *await) {
    return isa<AwaitOp>(await) && llvm::any_of(await->getUsers(), isReader);
  });
}

static void splitIssuer(RolesOp roles) {
  // The last that an issuer does is then waited for, before its CTA ends.
  roles.walk([](ReleaseOp release) {
    if (isa_and_present<CompleteOp>(release->getPrevNode()))
      release->moveBefore(release->getPrevNode());
  });
  IRMapping copies;
  roles.getConsumer().cloneInto(&roles.getIssuer(), copies);

  ScalarSlice slice(roles);
  SmallVector<Operation *> given;
  roles.getConsumer().walk([&](Operation *op) {
    bool isOwn = isa<AcceptOp, CompleteOp, IssueOp>(op), isShared = false;
    if (isa<AwaitOp, ReleaseOp>(op) && isReadBy(op, llvm::IsaPred<IssueOp>)) {
      isShared = isReadBy(op, std::not_fn(llvm::IsaPred<IssueOp>));
      isOwn = !isShared;
    }
    if (isOwn || isShared)
      slice.add(copies.lookup(op));
    if (isOwn || (isa<ColumnsOp>(op) &&
                  llvm::all_of(op->getUsers(), llvm::IsaPred<IssueOp>)))
      given.push_back(op);
  });
  slice.dropRest(roles.getIssuer());
  for (Operation *op : llvm::reverse(given))
    op->erase();

  RewritePatternSet patterns(roles.getContext());
  scf::ForOp::getCanonicalizationPatterns(patterns, roles.getContext());
  scf::IfOp::getCanonicalizationPatterns(patterns, roles.getContext());
  scf::WhileOp::getCanonicalizationPatterns(patterns, roles.getContext());
  SmallVector<Operation *> ops;
  roles.getIssuer().walk([&](Operation *op) { ops.push_back(op); });
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setScope(&roles.getIssuer()));
}

/// An issuer that serves all groups takes their columns as one tile's.
static void mergeGroups(ColumnsOp columns) {
  Layout layout = getLayout(columns);
  Digits digits(layout.getAxes().back());
  for (Digit &digit : digits)
    digit = digit.unit == Unit::Warp ? Digit::reg(digit.size) : digit;
  columns.getResult().setType(ColumnsType::get(
      columns.getContext(),
      withLayout(columns.getType().getTile(),
                 layout.withAxis(layout.getRank() - 1, digits))));
}

static void placeBarriers(RolesOp roles) {
  auto program = cast<ProgramOp>(roles->getParentOp());
  int64_t end = llvm::alignTo(program.getSharedBytes(), kBarrierBytes);
  for (QueueOp queue : program.getOps<QueueOp>()) {
    queue.setBarrierOffset(end);
    end += 2 * kBarrierBytes * queue.getDepthAttr().getInt() *
           roles.getIssuersAttr().getInt();
  }
  roles.setAddressOffset(end);
  // A CTA takes all the columns, so a second one on its SM would wait for them,
  // and its cluster or its grid for that one. This leaves it no room.
  program.setSharedBytes(
      std::max(end + 4, getLeastLoneBytes(program.getPlan())));
}

namespace {
struct SplitIssuer : impl::SplitIssuerBase<SplitIssuer> {
  void runOnOperation() override {
    getOperation()->walk([](RolesOp roles) {
      if (roles.getIssuers() == 0)
        return;
      JobMaker(roles).visit(roles.getConsumer().front());
      splitIssuer(roles);
      if (roles.getIssuers() == 1)
        roles.getIssuer().walk(mergeGroups);
      placeBarriers(roles);
    });
  }
};
} // namespace
} // namespace tilec
