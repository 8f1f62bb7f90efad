// Blackwell's MMA, which one thread issues, and the queues that bring it work.
// Each job of a queue has two mbarriers: `submitted` flips when every warp that
// it serves has arrived, and `completed` when its MMAs have ended.

#include "compiler/targets/nvidia/Descriptors.h"
#include "compiler/targets/nvidia/PtxEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::nvidia {

static Type getElement(Value operand) {
  auto columns = dyn_cast<ColumnsType>(operand.getType());
  return getElementTypeOrSelf(columns ? columns.getTile() : operand.getType());
}

static StringRef getKind(IssueOp op) {
  Type element = getElement(op.getA());
  if (op.getScales().empty())
    return element.isF32() ? "tf32" : element.isFloat(16) ? "f16" : "f8f6f4";
  if (element.isFloat())
    return "mxf8f6f4.block_scale.block32";
  return getElement(op.getScales().front()).isFloat()
             ? "mxf4nvf4.block_scale.block16"
             : "mxf4.block_scale.block32";
}

/// Within its kind. Bytes hold e2m1s.
static uint32_t encodeType(Value operand) {
  Type element = getElement(operand);
  return element.isF32()
             ? 2
             : isa<BFloat16Type, Float8E5M2Type, IntegerType>(element);
}

void PtxEmitter::lower(IssueOp op) {
  Layout layout = getLayout(op.getSum());
  unsigned columnAxis = layout.getRank() - 1;
  auto inColumns = dyn_cast<ColumnsType>(op.getA().getType());
  Type left = getElement(op.getA());
  int64_t depth = getStepDepth(left), first = op.getFirstAttr().getInt(),
          columns = layout.count(columnAxis, Unit::Register) *
                    layout.count(columnAxis, Unit::Lane),
          height = kGroupWarps * layout.count(columnAxis - 1, Unit::Lane) *
                   (b.plan.getPaired() ? 2 : 1);

  Descriptors bMatrix(
      b, getSharedTile(b, op.getB()).transposeIf(op.getTransposeB()),
      op.getOriginB(), columnAxis - 1, layout, /*version=*/1);
  std::optional<Descriptors> aMatrix;
  if (!inColumns)
    aMatrix.emplace(b,
                    getSharedTile(b, op.getA()).transposeIf(op.getTransposeA()),
                    op.getOriginA(), columnAxis, layout,
                    /*version=*/1);
  // The instruction descriptor, but for its columns and its scales' bytes.
  uint32_t form = (encodeType(op.getA()) << 7) | (encodeType(op.getB()) << 10) |
                  (uint32_t{aMatrix && aMatrix->isTransposed()} << 15) |
                  (uint32_t{bMatrix.isTransposed()} << 16) |
                  (height / 16 << 24);
  // The sum is `f32`, which with scales goes without saying.
  form |= op.getScales().empty()
              ? 1 << 4
              : getElement(op.getScales().front()).isInteger() << 23;

  Fragment operands{b.getScalar(op.getSum()),
                    aMatrix ? aMatrix->getBase() : b.getScalar(op.getA()),
                    bMatrix.getBase(), b.getScalar(op.getAccumulate()),
                    b.boolean(true)};
  for (Value scales : op.getScales())
    operands.push_back(b.getScalar(scales));
  int64_t steps = op.getDepthAttr().getInt() / depth;
  SmallVector<Position> rows =
      layout.dropAxis(columnAxis).getRegisterPositions();
  SmallVector<std::string> lines{"{ .reg .b32 low; .reg .b64 a, b;"};
  for (const Position &at :
       listPositions({steps, std::ssize(rows),
                      llvm::divideCeilSigned(columns, kWidestMma)})) {
    int64_t k = first + (at[0] * depth), block = at[1],
            column = at[2] * kWidestMma;
    Position corner = rows[block];
    corner.push_back(column);
    lines.push_back(bMatrix.define("b", "$2", corner, k));
    if (aMatrix)
      lines.push_back(aMatrix->define("a", "$1", corner, k));
    std::string lhs =
        aMatrix ? "a"
                : formatv("[$1 + {0}]",
                          (block * inColumns.count() / std::ssize(rows)) +
                              (k * tile::getElementBytes(left) / 4))
                      .str();
    uint32_t own = form | (std::min(kWidestMma, columns - column) / 8 << 17);
    std::string scales;
    for (auto [number, all] : llvm::enumerate(op.getScales())) {
      auto type = cast<ColumnsType>(all.getType());
      int64_t words = type.getTile().getDimSize(0),
              byte = at[0] * 4 * words / steps;
      own |= byte % 4 << (number == 0 ? 29 : 4);
      scales += formatv("[${0} + {1}], ", 5 + number,
                        byte / 4 * (type.count() / words));
    }
    lines.push_back(
        formatv("tcgen05.mma.{0}.kind::{1} [$0 + {2}], {3}, b, {4}, {5}{6};",
                getCtaGroup(), getKind(op), (block * columns) + column, lhs,
                own, scales, at[0] == 0 ? "$3" : "$4"));
  }
  // Under any other condition ptxas would loop over the lanes.
  b.ifThen(elect(),
           [&] { ptx(b, llvm::join(lines, "\n\t") + " }", operands); });
}

void PtxEmitter::commit(Value barrier, bool toCluster) {
  std::string text =
      formatv("tcgen05.commit.{0}.mbarrier::arrive::one.shared::cluster",
              getCtaGroup());
  b.ifThen(elect(), [&] {
    if (toCluster)
      ptx(b, text + ".multicast::cluster.b64 [$0], $1;",
          {barrier,
           b.constant(b.getI16Type(), (1 << b.plan.getCluster()) - 1)});
    else
      ptx(b, text + ".b64 [$0];", barrier);
  });
}

namespace {
enum class Event : uint8_t { Submitted, Completed };
} // namespace

static Value getBarrier(ThreadBuilder &b, QueueOp queue, Event event,
                        Value issuer, Value job) {
  int64_t depth = queue.getDepthAttr().getInt();
  Value number = b.add(b.add(b.mul(issuer, 2 * depth), job),
                       event == Event::Completed ? depth : 0);
  return b.add(b.add(b.sharedBase, queue.getBarrierOffsetAttr().getInt()),
               b.mul(number, kBarrierBytes));
}

void PtxEmitter::initializeQueues() {
  int64_t issuers = roles.getIssuersAttr().getInt(),
          served = b.warps / issuers * (b.plan.getPaired() ? 2 : 1);
  for (QueueOp queue : b.program.getOps<QueueOp>())
    for (const Position &at :
         listPositions({issuers, queue.getDepthAttr().getInt()}))
      for (auto [event, count] :
           {std::pair(Event::Submitted, served), {Event::Completed, 1}})
        ptx(b, formatv("mbarrier.init.shared.b64 [$0], {0};", count),
            getBarrier(b, queue, event, b.i32(at[0]), b.i32(at[1])));
}

Value PtxEmitter::getIssuer() {
  return roles.getIssuers() > 1 ? b.udiv(b.warp, kGroupWarps) : b.i32(0);
}

void PtxEmitter::lower(SubmitOp op) {
  Value barrier = getBarrier(b, getQueue(op), Event::Submitted, getIssuer(),
                             cursors[op.getQueue()].giveBack(b));
  ptx(b, "tcgen05.fence::before_thread_sync;");
  // One lane vouches for all that its warp has written. A write to columns has
  // brought the lanes together already.
  if (!op.getBuffers().empty() && roles.getIssuers() == 1 &&
      !isa_and_present<WriteColumnsOp>(op->getPrevNode()))
    syncWarp();
  if (b.plan.getPaired())
    ptx(b, "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [$0];",
        getInFirstCta(barrier), {}, b.eq(b.lane, 0));
  else
    ptx(b, "mbarrier.arrive.shared.b64 _, [$0];", barrier, {}, b.eq(b.lane, 0));
}

void PtxEmitter::lower(AcceptOp op) {
  auto [job, parity] = cursors[op.getQueue()].take(b);
  // The opposite parity lets the first lap through at once.
  awaitPhase(getBarrier(b, getQueue(op), Event::Submitted, getIssuer(), job),
             b.bitXor(parity, int64_t{getQueue(op).getAhead()}),
             /*fromCluster=*/b.plan.getPaired());
  ptx(b, "tcgen05.fence::after_thread_sync;");
  b.set(op, {job});
}

void PtxEmitter::lower(CompleteOp op) {
  commit(getBarrier(b, getQueue(op), Event::Completed, getIssuer(),
                    cursors[op.getQueue()].giveBack(b)),
         b.plan.getPaired());
}

void PtxEmitter::lower(CollectOp op) {
  auto [job, parity] = cursors[op.getQueue()].take(b);
  awaitPhase(getBarrier(b, getQueue(op), Event::Completed, getIssuer(), job),
             parity);
  ptx(b, "tcgen05.fence::after_thread_sync;");
  b.set(op, {job});
}

} // namespace tilec::nvidia
