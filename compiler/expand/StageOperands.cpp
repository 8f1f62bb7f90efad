#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/analysis/Scales.h"
#include "compiler/analysis/Views.h"
#include "compiler/expand/Passes.h"
#include "compiler/expand/TensorMaps.h"
#include "compiler/schedule/Pairs.h"
#include "compiler/schedule/Schedule.h"
#include "compiler/schedule/SharedBytes.h"
#include "compiler/target/Boxes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_STAGEOPERANDS
#include "compiler/expand/Passes.h.inc"

/// Enough that waits in a loop hold the producer back no more than its loads.
constexpr int64_t kRelayStages = 8;

static bool isMulticast(tile::LoadOp load, const Schedule &schedule) {
  return schedule.getPlan<LoadPlanAttr>(load).getMulticast() &&
         !findHalvedAxis(load, schedule);
}

static void startCopy(TileBuilder &b, tile::LoadOp load, Value buffer,
                      const Schedule &schedule) {
  if (!schedule.getRing(load).getBy().isBulk()) {
    CopyOp::create(b, load.getMemory(), load.getOffsets(), load.getExtents(),
                   load.getAxes(), load.getSteps(), load.getLengths(),
                   load.getLengthAxes(), buffer)
        .setSpanFacts(load.getSpanFacts());
    return;
  }
  auto type = cast<BufferType>(buffer.getType());
  bool multicast = isMulticast(load, schedule),
       across = schedule.getPlan<LoadPlanAttr>(load).getAcross();
  int64_t sharers = multicast ? schedule.grid.getClusterSide(across) : 1;
  int64_t rows = arrivesAsOneBox(load)
                     ? type.getRowCount()
                     : chooseBoxRows(type, sharers).value_or(1);
  MappedAccess access = createTensorMap(load, type, rows);
  if (std::optional<unsigned> axis = findHalvedAxis(load, schedule)) {
    Value &start =
        access.offsets[llvm::find(access.axes, *axis) - access.axes.begin()];
    start = b.add(start, b.mul(load->getParentOfType<ProgramOp>().getRank(),
                               type.getShape()[*axis]));
  }
  BulkLoadOp::create(b, access.map, access.offsets, buffer, multicast, across);
}

/// A bulk copy stops only at the tensor's edge, so a span that ends short
/// inside the tensor is cleared afterwards.
static void clearPastLengths(TileBuilder &b, tile::LoadOp load, Value buffer) {
  Value isShort = b.boolean(false);
  for (auto [axis, length] :
       llvm::zip_equal(load.getLengthAxes(), load.getLengths())) {
    unsigned dim = llvm::find(load.getAxes(), axis) - load.getAxes().begin();
    Value isInside =
        b.slt(b.add(load.getOffsets()[dim], length), load.getExtents()[dim]);
    isShort =
        b.bitOr(isShort, b.bitAnd(b.slt(length, tile::getShape(buffer)[axis]),
                                  isInside));
  }
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(scf::IfOp::create(b, isShort).thenBlock());
  Value masked = tile::MaskOp::create(
      b, ReadOp::create(b, load.getType(), buffer), load.getLengths(),
      load.getLengthAxes(), b.zero(getElementTypeOrSelf(buffer)));
  WriteOp::create(b, masked, buffer);
  BarrierOp::create(b);
}

/// Makes all of a ring's `loads` come before the first op that works on one.
static void gather(ArrayRef<tile::LoadOp> loads) {
  Operation *firstUser = nullptr;
  for (tile::LoadOp load : loads)
    for (Operation *user : getUsersPastViews(getDeliveredTile(load))) {
      user = load->getBlock()->findAncestorOpInBlock(*user);
      if (!firstUser || user->isBeforeInBlock(firstUser))
        firstUser = user;
    }
  for (tile::LoadOp load : loads) {
    if (load->isBeforeInBlock(firstUser))
      continue;
    for (Operation *op : findArithmeticToHoist(load, firstUser)
                             .value_or(SetVector<Operation *>()))
      op->moveBefore(firstUser);
    load->moveBefore(firstUser);
  }
}

static RingOp createRing(ArrayRef<tile::LoadOp> loads, ProgramOp program,
                         const Schedule &schedule) {
  RingPlanAttr plan = schedule.getRing(loads.front());
  auto types =
      llvm::to_vector_of<Type>(llvm::map_range(loads, [&](tile::LoadOp load) {
        return getStageBuffer(load, schedule);
      }));
  TileBuilder b(loads.back());
  b.setInsertionPointToStart(program.getBody());
  return RingOp::create(b, b.getType<RingType>(types), plan.getBy(),
                        plan.getMinStages(), plan.getMaxStages(),
                        llvm::any_of(loads,
                                     [&](tile::LoadOp load) {
                                       return isMulticast(load, schedule);
                                     }),
                        PlaceAttr());
}

/// Replaces `loads` by a round trip through `ring`, all but its release.
static AwaitOp sendThroughRing(ArrayRef<tile::LoadOp> loads, RingOp ring,
                               const Schedule &schedule) {
  gather(loads);
  ArrayRef<Type> types = ring.getType().getBuffers();
  TileBuilder b(loads.back());
  auto acquire = AcquireOp::create(b, types, ring);
  for (auto [load, buffer] : llvm::zip_equal(loads, acquire.getBuffers())) {
    b.setLoc(load->getLoc());
    startCopy(b, load, buffer, schedule);
  }
  PublishOp::create(b, ring);
  auto await = AwaitOp::create(b, types, ring);
  for (auto [index, buffer] : llvm::enumerate(await.getBuffers())) {
    tile::LoadOp load = loads[index];
    b.setLoc(load.getLoc());
    if (ring.getBy().isBulk() && load.getZeroPadded() &&
        !load.getLengths().empty())
      clearPastLengths(b, load, buffer);
    Value tile = getDeliveredTile(load);
    auto read = ReadOp::create(b, tile.getType(), buffer);
    // Only views can come between a load and its ring's last load.
    auto views = llvm::filter_to_vector(
        getDependents(tile, read->getBlock()),
        [&](Operation *op) { return op->isBeforeInBlock(read); });
    llvm::sort(views, [](Operation *a, Operation *b) {
      return b->isBeforeInBlock(a);
    });
    for (Operation *view : views)
      view->moveAfter(read);
    tile.replaceAllUsesWith(read.getTile());
    if (tile != load.getTile())
      tile.getDefiningOp()->erase();
  }
  for (tile::LoadOp load : loads)
    load.erase();
  return await;
}

static void releaseAfterLastUse(AwaitOp await) {
  Operation *last = await;
  for (Operation *user : await->getUsers()) {
    user = await->getBlock()->findAncestorOpInBlock(*user);
    last = last->isBeforeInBlock(user) ? user : last;
  }
  OpBuilder b(await.getContext());
  b.setInsertionPointAfter(last);
  ReleaseOp::create(b, await.getLoc(), await.getRing(), /*condition=*/Value());
}

/// Follows each of the producer's waits with a trip through a ring that has no
/// buffers. The consumer awaits that in place of the flag, and so acquires what
/// the producer has.
static void relayWaits(ProgramOp program) {
  Value ring;
  program.walk([&](tile::WaitOp wait) {
    if (!getPlan<ProducerWaitsAttr>(wait))
      return;
    TileBuilder b(wait);
    if (!ring) {
      // Only a bulk copy's ring needs no more than one producer warp.
      CopyKind kind = b.getAttr<ThreadsAttr>();
      for (RingOp other : program.getOps<RingOp>())
        kind = other.getBy().isBulk() ? other.getBy() : kind;
      b.setInsertionPointToStart(program.getBody());
      ring = RingOp::create(b, b.getType<RingType>(ArrayRef<Type>()), kind, 1,
                            kRelayStages, /*multicast=*/false, PlaceAttr());
    }
    b.setInsertionPointAfter(wait);
    AcquireOp::create(b, TypeRange(), ring);
    PublishOp::create(b, ring);
    AwaitOp::create(b, TypeRange(), ring);
    ReleaseOp::create(b, ring, /*condition=*/Value());
  });
}

namespace {

/// Turns dots into MMAs, with one buffer for a tile however many use it.
class DotPlacer {
public:
  void place(tile::DotOp dot, DotPlanAttr plan);

private:
  /// The buffer that holds the tile of which `operand` is a view.
  Value getBuffer(OpOperand &operand, MmaKind kind);

  DenseMap<std::pair<Value, unsigned>, Value> buffers;
};

} // namespace

Value DotPlacer::getBuffer(OpOperand &operand, MmaKind kind) {
  Value tile = findView(operand.get()).whole;
  if (auto read = tile.getDefiningOp<ReadOp>())
    if (canRead(kind, operand, read.getBuffer().getType().getInner()))
      return read.getBuffer();
  unsigned last = tile::getShape(tile).size() - 1;
  std::array axes{getNaturalInnerAxis(tile), last, last - 1};
  unsigned inner = *llvm::find_if(
      axes, [&](unsigned axis) { return canRead(kind, operand, axis); });
  Value &buffer = buffers[{tile, inner}];
  if (!buffer) {
    ImplicitLocOpBuilder b(tile.getLoc(), tile.getContext());
    b.setInsertionPointAfterValue(tile);
    buffer = stash(b, tile, inner);
  }
  return buffer;
}

void DotPlacer::place(tile::DotOp dot, DotPlanAttr plan) {
  TileBuilder b(dot);
  Value lhs = dot.getA();
  View left = plan.getAInRegisters() ? View{lhs} : findView(lhs),
       right = findView(dot.getB());
  if (!plan.getAInRegisters())
    left.whole = getBuffer(dot.getAMutable(), plan.getBy());
  right.whole = getBuffer(dot.getBMutable(), plan.getBy());

  SmallVector<Value> scales;
  for (tile::ScaledOp scaled : findScaled(dot)) {
    ArrayRef<int64_t> shape = tile::getShape(scaled.getScales());
    Value words = tile::ReshapeOp::create(
        b,
        tile::getTileType({shape[0], shape[1] / 4, 4},
                          getElementTypeOrSelf(scaled.getScales())),
        scaled.getScales());
    scales.push_back(
        tile::PermuteOp::create(b, words, ArrayRef<int64_t>{1, 0, 2}));
  }

  int64_t depth = tile::getShape(getStoredLeft(dot)).back(),
          sumDepth = getSumDepth(dot, plan.getBy()),
          step = sumDepth > 0 ? sumDepth : depth;
  Value sum = dot.getAcc();
  for (int64_t first = 0; first < depth; first += step) {
    bool apart = sumDepth > 0 && !isZero(sum);
    Value part =
        MmaOp::create(b, left.whole, right.whole, left.isTransposed,
                      right.isTransposed, first, std::min(step, depth - first),
                      dot.getIsUnsigned(), apart ? b.zero(sum.getType()) : sum,
                      plan, left.origin, right.origin, scales);
    sum = apart ? arith::AddFOp::create(b, sum, part) : part;
  }
  dot.replaceAllUsesWith(sum);
  dot.erase();
}

static void followLoopPlan(scf::ForOp loop, LoopPlanAttr plan) {
  loop->setAttr(kPlanAttr, plan);
  if (plan.getNeverEmpty())
    loop.setUpperBound(TileBuilder(loop).smax(loop.getUpperBound(), 1));
}

static void stageOperands(ProgramOp program, const Schedule &schedule) {
  llvm::MapVector<std::pair<int64_t, Block *>, SmallVector<tile::LoadOp>> loads;
  SmallVector<std::pair<tile::DotOp, DotPlanAttr>> dots;
  program.walk([&](Operation *op) {
    if (Attribute plan = schedule.getPlan(op))
      TypeSwitch<Attribute>(plan)
          .Case([&](LoadPlanAttr load) {
            loads[{load.getRing(), op->getBlock()}].emplace_back(op);
          })
          .Case([&](DotPlanAttr dot) { dots.emplace_back(op, dot); })
          .Case([&](LoopPlanAttr loop) {
            followLoopPlan(cast<scf::ForOp>(op), loop);
          })
          .Default([&](Attribute) { op->setAttr(kPlanAttr, plan); });
  });
  DenseMap<int64_t, RingOp> rings;
  SmallVector<AwaitOp> awaits;
  for (const auto &[key, all] : loads) {
    RingOp &ring = rings[key.first];
    for (ArrayRef<tile::LoadOp> rest = all; !rest.empty();) {
      ArrayRef<tile::LoadOp> trip = takeTrip(rest);
      ring = ring ? ring : createRing(trip, program, schedule);
      awaits.push_back(sendThroughRing(trip, ring, schedule));
    }
  }
  relayWaits(program);

  DotPlacer placer;
  for (auto [dot, plan] : dots)
    placer.place(dot, plan);
  program.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<ReadOp, tile::PermuteOp, tile::ScaledOp, tile::SliceOp>(op) &&
        op->use_empty())
      op->erase();
  });
  llvm::for_each(awaits, releaseAfterLastUse);
}

namespace {
struct StageOperands : impl::StageOperandsBase<StageOperands> {
  void runOnOperation() override {
    getOperation()->walk([&](ProgramOp program) {
      FailureOr<Schedule> schedule =
          Schedule::read(program, program.getScheduleAttr());
      if (failed(schedule))
        return signalPassFailure();
      stageOperands(program, *schedule);
      program.removeScheduleAttr();
    });
  }
};
} // namespace
} // namespace tilec
