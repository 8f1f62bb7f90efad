// Each asynchronous MMA is issued as early as registers allow. It then holds
// its left operand until it is waited for, so a wait is put wherever another
// tile needs those registers.

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/schedule/InFlight.h"
#include "compiler/schedule/Registers.h"
#include "compiler/search/fit/Passes.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_FITISSUES
#include "compiler/search/fit/Passes.h.inc"

/// What an op takes besides its result while it makes an operand.
constexpr int64_t kWorkingRegisters = 16;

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
      return overwritesOperands(inner, mma) ||
             isa<MmaOp, tile::WaitOp>(inner) ||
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

/// Before an op that makes a left operand or an accumulator, waits for all but
/// the newest MMAs whose operands fit beside it.
static void limitFlight(Block &block, const Pressure &pressure,
                        int64_t registers) {
  SmallVector<int64_t> held;
  for (Operation &op : block) {
    if (llvm::any_of(op.getResults(), isLeftOperand) ||
        (isAsynchronous(&op) && isZero(cast<MmaOp>(op).getAcc()))) {
      int64_t room = registers - kSpareRegisters - kWorkingRegisters -
                     pressure.getBefore(op.getNextNode());
      auto oldest = llvm::find_if(llvm::reverse(held), [&](int64_t size) {
        return size > 0 && (room -= size) < 0;
      });
      if (oldest != held.rend()) {
        OpBuilder b(&op);
        MmaWaitOp::create(b, op.getLoc(), ValueRange(),
                          /*keep=*/oldest - held.rbegin());
        held.erase(held.begin(), oldest.base());
      }
    }
    if (isFence(&op))
      held.clear();
    else if (isAsynchronous(&op))
      held.push_back(pressure.getSize(cast<MmaOp>(op).getA()));
  }
}

/// A conversion, or a shallow ring, may have come between a sum and its next
/// iteration.
static void confirmInFlight(MmaOp mma) {
  DotPlanAttr plan = mma.getPlan();
  auto loop = dyn_cast<scf::ForOp>(mma->getParentOp());
  if (plan.getInFlight() && !(loop && findCarriedMmas(loop)))
    mma.setPlanAttr(DotPlanAttr::get(mma.getContext(), plan.getBy(),
                                     plan.getLayout(), plan.getAInRegisters(),
                                     plan.getStage(), /*in_flight=*/false));
}

static void fitIssues(ProgramOp program) {
  SmallVector<MmaOp> mmas;
  SetVector<Block *> blocks;
  program.walk([&](MmaOp mma) {
    confirmInFlight(mma);
    if (isAsynchronous(mma) && !mma.getPlan().getInFlight())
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
  for (Block *block : blocks)
    limitFlight(*block, pressure, registers);
}

namespace {
struct FitIssues : impl::FitIssuesBase<FitIssues> {
  void runOnOperation() override { getOperation()->walk(fitIssues); }
};
} // namespace
} // namespace tilec
