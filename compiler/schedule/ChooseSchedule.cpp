#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/schedule/Overrides.h"
#include "compiler/schedule/Passes.h"
#include "compiler/schedule/Plan.h"
#include "compiler/schedule/ProducerView.h"
#include "compiler/schedule/Registers.h"
#include "compiler/schedule/Revisits.h"
#include "compiler/schedule/SizeItems.h"
#include "compiler/schedule/Tma.h"
#include "dialects/tile/UserError.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using llvm::Expected;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_CHOOSESCHEDULE
#include "compiler/schedule/Passes.h.inc"

namespace {

constexpr int64_t kMaxWarps = 32;
/// Code grows with a thread's share of a tile, and ptxas's time faster still.
constexpr int64_t kMaxThreadElements = 1024;
constexpr int64_t kMaxCluster = 8;
/// Deeper rings hide no more latency.
constexpr int64_t kUsualStages = 6;
constexpr int64_t kMaxStages = 64;
/// One piece of a bulk store is filled while the one before it is sent.
constexpr int64_t kStoreSlots = 2;
/// About 132 items that run together then cover a square of the result.
constexpr int64_t kBandRows = 16;

/// Makes the choices for one grid, in an order in which each depends only on
/// those before it.
class Scheduler {
public:
  Scheduler(tile::GridOp grid, const Target &target,
            const ScheduleOverrides &overrides);

  void run() {
    chooseWarps();
    chooseRings();
    recordRings();
    chooseWaits();
    chooseDots();
    chooseCluster();
    chooseStores();
    chooseOrder();
  }

private:
  void chooseWarps();
  void chooseRings();
  void recordRings();
  void chooseWaits();
  void chooseDots();
  void chooseCluster();
  void chooseStores();
  void chooseOrder();

  /// The shared memory that the rings leave at their shallowest.
  int64_t getSpareBytes() const;
  /// All of a warp's stores go through the same slots, which are aligned.
  int64_t getStoreBytes() const {
    return (kStoreSlots * warps * kStoreSlotBytes) + 1024;
  }
  template <typename... Ops>
  bool contains() {
    return anyWithin(grid, llvm::IsaPred<Ops...>);
  }
  /// Whether an item may wait for what another of this grid does, on any rank.
  bool mayAwaitOwnItems() {
    return contains<tile::WaitOp>() && anyWithin(grid, [](Operation *op) {
             auto store = dyn_cast<tile::StoreOp>(op);
             return isa<tile::AtomicOp>(op) ||
                    (store &&
                     getElementTypeOrSelf(store.getTile()).isInteger(32));
           });
  }
  void dropOverride(StringRef name, int64_t value, StringRef why) {
    mlir::emitRemark(grid.getLoc())
        << "ignoring '" << name << "=" << value << "': " << why;
  }
  bool canMulticast(const RingPlan &ring, const RingLoad &load, int64_t axis,
                    int64_t size);
  int64_t countInvariantBytes(
      int64_t axis,
      function_ref<bool(const RingPlan &, const RingLoad &)> counts);

  tile::GridOp grid;
  const Target &target;
  ScheduleOverrides wishes;
  SmallVector<tile::DotOp> dots;
  SmallVector<RingPlan> rings;
  int64_t warps = 1, itemCtas = 1, cluster = 1, clusterAxis = 0;
  bool takeTurns = false;
};

} // namespace

Scheduler::Scheduler(tile::GridOp grid, const Target &target,
                     const ScheduleOverrides &overrides)
    : grid(grid), target(target), wishes(overrides) {
  grid.walk([&](tile::GridOp level) {
    auto inherit = [](std::optional<int64_t> &wish, auto written) {
      if (!wish && written)
        wish = static_cast<int64_t>(*written);
    };
    inherit(wishes.warps, level.getWarps());
    inherit(wishes.stages, level.getStages());
    inherit(wishes.cluster, level.getCluster());
    inherit(wishes.persistent, level.getPersistent());
  });
  grid.walk([&](tile::DotOp dot) { dots.push_back(dot); });
}

void Scheduler::chooseWarps() {
  int64_t elements = countLargestTile(grid);
  auto countWarps = [&](int64_t perThread) {
    return std::min<int64_t>(
        llvm::PowerOf2Ceil(llvm::divideCeil(elements, perThread * kWarpLanes)),
        kMaxWarps);
  };
  if (dots.empty()) {
    itemCtas = chooseItemCtas(grid, target, wishes.cluster);
    warps = chooseItemWarps(grid, itemCtas);
    elements = llvm::divideCeilSigned(elements, itemCtas);
  } else {
    warps = std::max(chooseWarpsForDots(dots, target), countWarps(512));
  }

  if (!wishes.warps)
    return;
  if (*wishes.warps < 1 || *wishes.warps > kMaxWarps)
    dropOverride("warps", *wishes.warps, "a work item runs on 1 to 32 warps");
  else if (*wishes.warps < countWarps(kMaxThreadElements))
    dropOverride("warps", *wishes.warps, "the tiles are too large for so few");
  else
    warps = *wishes.warps;
}

int64_t Scheduler::getSpareBytes() const {
  int64_t bytes = target.sharedBytes;
  for (const RingPlan &ring : rings)
    bytes -= ring.getBytes(ring.minStages);
  return bytes;
}

void Scheduler::chooseRings() {
  if (itemCtas == 1 && warps + kGroupWarps <= kMaxWarps)
    rings = planRings(grid, target, getStoreBytes());
  if (!wishes.stages)
    return;
  int64_t stages = *std::exchange(wishes.stages, std::nullopt), extraBytes = 0;
  if (stages < 1 || stages > kMaxStages)
    return dropOverride("stages", stages, "a ring has 1 to 64 stages");
  auto turning = llvm::make_filter_range(rings, std::mem_fn(&RingPlan::inLoop));
  if (turning.empty())
    return dropOverride("stages", stages,
                        "no loop here has loads that can run ahead of a dot");
  for (const RingPlan &ring : turning)
    extraBytes += ring.getBytes(stages) - ring.getBytes(ring.minStages);
  if (extraBytes > getSpareBytes())
    return dropOverride("stages", stages,
                        "that many do not fit in shared memory");
  for (RingPlan &ring : turning)
    ring.minStages = stages;
  wishes.stages = stages;
}

void Scheduler::chooseWaits() {
  if (rings.empty())
    return;
  ProducerView view(grid);
  for (Operation *wait : view.getWaits())
    wait->setAttr(kProducerWaitsAttr, Builder(wait).getUnitAttr());
}

void Scheduler::chooseDots() {
  bool onlyTma = llvm::all_of(rings, [](const RingPlan &ring) {
    return ring.engine == CopyEngine::Tma;
  });
  int64_t registers =
      getRegisterBudget(target, warps, rings.empty() ? 0 : kGroupWarps, onlyTma)
          .consumer;
  for (tile::DotOp dot : dots)
    dot->setAttr(kDotPlanAttr, planDot(dot, target, warps, registers));

  auto keepInRegisters = [](tile::DotOp dot, bool deferred) {
    auto plan = dot->getAttrOfType<DotPlanAttr>(kDotPlanAttr);
    dot->setAttr(kDotPlanAttr,
                 DotPlanAttr::get(dot.getContext(), plan.getEngine(),
                                  plan.getLayout(),
                                  /*a_in_registers=*/true, deferred));
  };
  grid.walk([&](scf::ForOp loop) {
    OverlapChoice choice = chooseOverlap(loop, registers);
    for (tile::DotOp dot : choice.stationary)
      keepInRegisters(dot, /*deferred=*/false);
    for (tile::DotOp dot : choice.deferred)
      keepInRegisters(dot, /*deferred=*/true);
    takeTurns |= choice.takeTurns && warps > kGroupWarps && !rings.empty();
  });
}

bool Scheduler::canMulticast(const RingPlan &ring, const RingLoad &load,
                             int64_t axis, int64_t size) {
  // Another item's waits and signals would not cover its share of a load that
  // others write.
  return size > 1 && !isWrittenIn(grid, tile::LoadOp(load.load).getMemory()) &&
         ring.inLoop && ring.engine == CopyEngine::Tma &&
         llvm::is_contained(load.invariantAxes, axis) &&
         chooseBoxRows(load.buffer, size);
}

int64_t Scheduler::countInvariantBytes(
    int64_t axis,
    function_ref<bool(const RingPlan &, const RingLoad &)> counts) {
  int64_t bytes = 0;
  for (const RingPlan &ring : rings)
    for (const RingLoad &load : ring.loads)
      if (llvm::is_contained(load.invariantAxes, axis) && counts(ring, load))
        bytes += load.buffer.getBytes();
  return bytes;
}

static bool isAnyChained(ArrayRef<tile::DotOp> dots) {
  return llvm::any_of(dots, [](tile::DotOp first) {
    SetVector<Operation *> dependents = getDependents(first, first->getBlock());
    return llvm::any_of(dependents, [&](Operation *op) {
      auto dot = dyn_cast<tile::DotOp>(op);
      return dot && (dependents.contains(dot.getA().getDefiningOp()) ||
                     dependents.contains(dot.getB().getDefiningOp()));
    });
  });
}

void Scheduler::chooseCluster() {
  // Where one dot feeds another, stages are held for long, and waiting for a
  // neighbour's releases costs more than sharing saves.
  int64_t size =
      wishes.cluster.value_or(dots.empty() || isAnyChained(dots) ? 1 : 2);
  if (size == 1 || size == itemCtas)
    return;
  // A cluster's spare CTAs run the body too, with its stores turned off. That
  // is harmless only if it has no other effect, and ends whatever it reads.
  bool canPad =
      !grid.getInnerGrid() && !mayAwaitOwnItems() &&
      !contains<tile::AssertOp, tile::PrintOp, tile::ScratchOp, scf::WhileOp>();
  int64_t best = 0;
  for (auto [axis, count] : llvm::enumerate(grid.getCounts())) {
    int64_t shared = countInvariantBytes(
        axis, [&](const RingPlan &ring, const RingLoad &load) {
          return canMulticast(ring, load, axis, size);
        });
    // On a tie the later axis wins: L2 already merges the loads of a band.
    if (canPad && size <= kMaxCluster && shared > 0 && shared >= best &&
        !matchPattern(count, m_One()))
      std::tie(best, cluster, clusterAxis) = std::tuple(shared, size, axis);
  }
  if (wishes.cluster && cluster != size)
    dropOverride("cluster", size,
                 "that many neighbouring work items cannot share a load here");
  // Some loads may now be multicast.
  recordRings();
}

/// Whether a work item is done with one op, and releases, before it starts the
/// other.
static bool alwaysReleasesBetween(Operation *one, Operation *other,
                                  tile::GridOp grid) {
  one = grid.getBody()->findAncestorOpInBlock(*one);
  other = grid.getBody()->findAncestorOpInBlock(*other);
  if (one != other && other->isBeforeInBlock(one))
    std::swap(one, other);
  return std::any_of(
      one->getIterator(), other->getIterator(),
      [&](Operation &op) { return &op != one && releases(&op); });
}

/// Whether `write`, a store or an add, may finish after the ops that follow it,
/// up to the next release.
static bool canFinishLate(tile::AccessOpInterface write, tile::GridOp grid) {
  bool adds = isUnorderedAdd(write);
  if (!adds && (!isa<tile::StoreOp>(write) || mayRevisit(write, grid)))
    return false;
  return !anyWithin(grid, [&](Operation *op) {
    auto other = dyn_cast<tile::AccessOpInterface>(op);
    return other && other != write &&
           (mayPrecede(other, write) || mayPrecede(write, other)) &&
           !areApart(other, write) && !(adds && isUnorderedAdd(other)) &&
           mayAlias(other.getMemory(), write.getMemory()) &&
           !alwaysReleasesBetween(write, other, grid);
  });
}

/// The shared memory that a dot's operand needs beside the rings.
static int64_t countBufferBytes(Value operand) {
  Operation *source = operand.getDefiningOp();
  if (isa_and_present<tile::PermuteOp, tile::ReshapeOp>(source))
    return countBufferBytes(source->getOperand(0));
  return source && source->hasAttr(kStagingAttr)
             ? 0
             : llvm::product_of(tile::getShape(operand)) *
                   tile::getElementBytes(operand.getType());
}

void Scheduler::chooseStores() {
  if (itemCtas > 1)
    return;
  int64_t left = getSpareBytes() - getStoreBytes();
  for (tile::DotOp dot : dots) {
    if (!dot->getAttrOfType<DotPlanAttr>(kDotPlanAttr).getAInRegisters())
      left -= countBufferBytes(dot.getA());
    left -= countBufferBytes(dot.getB());
  }
  if (left < 0)
    return;

  grid.walk([&](tile::AccessOpInterface write) {
    // Threads that have no dots to get on with keep local memory busy enough.
    if ((rings.empty() || dots.empty()) && !mayReachPeer(write))
      return;
    if (!canFinishLate(write, grid) || !canUseTma(write, target) ||
        grid->isAncestor(write.getMemory().getParentBlock()->getParentOp()))
      return;
    write->setAttr(kStoreSlotsAttr,
                   Builder(write).getI64IntegerAttr(kStoreSlots));
    if (mayBeCut(write))
      write->setAttr(kMayBeCutAttr, Builder(write).getUnitAttr());
  });
}

void Scheduler::recordRings() {
  MLIRContext *context = grid.getContext();
  for (auto [index, ring] : llvm::enumerate(rings)) {
    int64_t stages = ring.inLoop ? wishes.stages.value_or(kUsualStages) : 2;
    for (const RingLoad &load : ring.loads)
      load.load->setAttr(
          kStagingAttr,
          StagingAttr::get(context, index, ring.engine, ring.minStages, stages,
                           canMulticast(ring, load, clusterAxis, cluster)));
  }
}

/// The last axis from whose index a loop of dots works out its length, or -1.
static int64_t findUnevenAxis(tile::GridOp grid, ArrayRef<tile::DotOp> dots) {
  SetVector<Value> causes;
  for (Operation *op : dots)
    for (auto loop = op->getParentOfType<scf::ForOp>();
         loop && grid->isAncestor(loop);
         loop = loop->getParentOfType<scf::ForOp>())
      causes.insert_range(loop->getOperands().take_front(2));
  int64_t axis = -1;
  for (size_t next = 0; next < causes.size(); ++next) {
    Value cause = causes[next];
    // A length that is loaded follows no trend.
    if (Operation *op = cause.getDefiningOp(); op && isMemoryEffectFree(op))
      causes.insert_range(op->getOperands());
    else if (!op && cause.getParentBlock() == grid.getBody())
      axis = std::max<int64_t>(axis, cast<BlockArgument>(cause).getArgNumber());
  }
  return axis;
}

void Scheduler::chooseOrder() {
  MLIRContext *context = grid.getContext();
  // Items that wait for others must be taken in order, by resident CTAs.
  bool keepsOrder = mayAwaitOwnItems() || grid.getInnerGrid(),
       mustPersist = keepsOrder || contains<tile::WaitOp>();
  if (mustPersist && wishes.persistent == 0)
    dropOverride("persistent", 0,
                 "ragged grids and grids that wait are always persistent");
  bool persistent = mustPersist || wishes.persistent.value_or(!rings.empty());

  // Bands pay when both rows and columns of items share operands.
  int64_t band = 1, rows = std::ssize(grid.getCounts()) - 2;
  auto inLoop = [](const RingPlan &ring, const RingLoad &) {
    return ring.inLoop;
  };
  int64_t unevenAxis =
      persistent && !keepsOrder ? findUnevenAxis(grid, dots) : -1;
  if (!keepsOrder && unevenAxis < 0 && rows >= 0 &&
      countInvariantBytes(rows, inLoop) > 0 &&
      countInvariantBytes(rows + 1, inLoop) > 0)
    band = clusterAxis == rows ? kBandRows / cluster : kBandRows;

  grid->setAttr(
      kScheduleAttr,
      ScheduleAttr::get(context, StringAttr::get(context, target.name),
                        warps * itemCtas, rings.empty() ? 0 : kGroupWarps,
                        cluster, clusterAxis, band, persistent, unevenAxis,
                        takeTurns, itemCtas));
}

namespace {
struct ChooseSchedule : impl::ChooseScheduleBase<ChooseSchedule> {
  using Base::Base;

  void runOnOperation() override {
    Expected<ScheduleOverrides> wishes = parseScheduleOverrides(overrides);
    const Target *gpu = findTarget(target);
    if (!wishes || !gpu) {
      tile::emitUserError(getOperation()->getLoc(),
                          wishes ? "unknown target '" + target + "'"
                                 : toString(wishes.takeError()));
      return signalPassFailure();
    }
    getOperation()->walk<WalkOrder::PreOrder>([&](tile::GridOp grid) {
      Scheduler(grid, *gpu, *wishes).run();
      return WalkResult::skip();
    });
  }
};
} // namespace
} // namespace tilec
