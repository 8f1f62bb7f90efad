#include "compiler/search/Search.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/ProducerView.h"
#include "compiler/analysis/Trends.h"
#include "compiler/cost/Instructions.h"
#include "compiler/cost/Interval.h"
#include "compiler/schedule/LoopGraph.h"
#include "compiler/schedule/Pairs.h"
#include "compiler/schedule/Registers.h"
#include "compiler/search/Plan.h"
#include "compiler/search/SizeItems.h"
#include "compiler/target/Boxes.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

namespace {

/// Code grows with a thread's share of a tile, and the assembler's time faster
/// still.
constexpr int64_t kMaxThreadElements = 1024;
/// Deeper rings hide no more latency, unless a stage waits for the releases of
/// several lines of a cluster.
constexpr int64_t kUsualStages = 6, kStagesAcrossLines = 10;
constexpr int64_t kMaxStages = 64;
/// About 132 items that run together then cover a square of the result.
constexpr int64_t kBandRows = 16;
/// Dots this large are for kernels that run too long to notice a microsecond at
/// their start, which is then not worth its time in the assembler.
constexpr int64_t kLargeDotElements = int64_t{128} * 128;

/// For the registers that a count before layouts may miss.
constexpr int64_t kRegisterSlack = 24;
constexpr int64_t kMostResidents = 3;
/// Persistent CTAs balance worse, which pays if it saves this share of the
/// arithmetic.
constexpr double kRepeatedShare = 0.25;

/// Makes the choices for one grid, in an order in which each depends only on
/// those before it.
class Scheduler {
public:
  Scheduler(tile::GridOp grid, const Target &target,
            ScheduleOverrides overrides);

  Schedule run();

private:
  void chooseWarps();
  void chooseDotOrder();
  void chooseRings();
  SmallVector<RolesAttr> listRoles(int64_t resident = 1) {
    return target.listRoles(grid.getContext(), warps, itemCtas, resident,
                            withIssuers);
  }
  RolesAttr findRoles(int64_t resident);
  void chooseRoles();
  bool gainsBySharing();
  void chooseCluster();
  void crossCluster();
  void chooseResidents();
  void chooseItemOrder();
  /// Brings the schedule up to date with the choices so far.
  void recordRings();
  void recordGrid();

  /// The shared memory that the rings leave at their shallowest.
  int64_t getSpareBytes() const;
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
  template <typename Wish>
  void dropOverride(StringRef name, const Wish &value, const Twine &why) {
    mlir::emitRemark(grid.getLoc())
        << "ignoring '" << name << "=" << value << "': " << why;
  }
  bool canMulticast(const RingCandidate &ring, const RingLoad &load,
                    int64_t axis, int64_t size);
  int64_t countInvariantBytes(
      int64_t axis,
      function_ref<bool(const RingCandidate &, const RingLoad &)> counts);

  tile::GridOp grid;
  const Target &target;
  const Limits &limits = target.getLimits();
  ScheduleOverrides wishes;
  SmallVector<tile::DotOp> dots;
  SmallVector<RingCandidate> rings;
  /// Those, and the ones for which a target has no producer.
  SmallVector<RingCandidate> wanted;
  Schedule schedule;
  RolesAttr roles;
  int64_t warps = 1, itemCtas = 1, cluster = 1, clusterAxis = 0, lines = 1,
          crossAxis = 0, band = 1, polynomialPeriod = 0;
  Unevenness uneven;
  bool persistent = false, withIssuers = false, pingPong = false,
       headStart = false, paired = false, stealing = false, claiming = false;
};

} // namespace

Scheduler::Scheduler(tile::GridOp grid, const Target &target,
                     ScheduleOverrides overrides)
    : grid(grid), target(target), wishes(std::move(overrides)) {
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
}

Schedule Scheduler::run() {
  orderAxes(grid);
  orientDots(grid, target,
             wishes.warps > 0 && wishes.warps <= limits.warps ? wishes.warps
                                                              : std::nullopt);
  grid.walk([&](tile::DotOp dot) { dots.push_back(dot); });
  chooseWarps();
  resolveScales(grid, target, warps);
  withIssuers = llvm::any_of(dots, [&](tile::DotOp dot) {
    return target.listMmas(dot, warps).ways.front().kind.getColumns() > 0;
  });
  chooseDotOrder();
  chooseRings();
  chooseRoles();
  chooseCluster();
  recordRings();
  recordGrid();
  refuseLoads(grid, schedule);

  for (tile::DotOp dot : dots)
    planDot(dot, schedule);
  if (limits.hasProducers && !wishes.stages)
    makeRoomForOperands(rings, grid, schedule, getSpareBytes());
  paired = canPair(grid, schedule);
  recordGrid();
  int64_t spareBytes = getSpareBytes();
  SmallVector<RingSize> sizes = sizeRings(grid, schedule);
  for (Block *block : listPipelinedBlocks(grid))
    pingPong |= planPipeline(*block, schedule, sizes, spareBytes) &&
                !rings.empty() && !withIssuers &&
                warps > schedule.getPlan(*block->getOps<tile::DotOp>().begin())
                            .getBy()
                            .getIssuingWarps();
  planStores(grid, schedule, spareBytes);
  if (!limits.hasProducers) {
    settleOwnRings(grid, schedule, wishes.stages.has_value());
    pingPong = gainsByStagger(grid, schedule);
  }

  chooseResidents();
  chooseItemOrder();
  polynomialPeriod =
      withIssuers ? choosePolynomialPeriod(grid, target.getTypicalMachine())
                  : 0;
  headStart = limits.overlapsLaunches && !claiming && !rings.empty() &&
              llvm::none_of(dots, [&](tile::DotOp dot) {
                return schedule.getPlan(dot).getBy().isAsynchronous() &&
                       dot.getType().getNumElements() >= kLargeDotElements;
              });
  recordGrid();
  planScratch(grid, schedule);
  planLoops(grid, schedule);
  return std::move(schedule);
}

void Scheduler::chooseWarps() {
  int64_t elements = countLargestTile(grid);
  auto countWarps = [&](int64_t perThread) {
    return std::min<int64_t>(llvm::PowerOf2Ceil(llvm::divideCeil(
                                 elements, perThread * limits.lanes)),
                             limits.warps);
  };
  if (dots.empty()) {
    itemCtas = chooseItemCtas(grid, target, wishes.cluster);
    warps = chooseItemWarps(grid, target, itemCtas);
    elements = llvm::divideCeilSigned(elements, itemCtas);
  } else {
    warps = std::max(target.suggestWarps(dots), countWarps(512));
  }

  if (!wishes.warps)
    return;
  if (*wishes.warps < 1 || *wishes.warps > limits.warps)
    dropOverride("warps", *wishes.warps,
                 "a work item runs on 1 to " + Twine(limits.warps) + " warps");
  else if (*wishes.warps < countWarps(kMaxThreadElements))
    dropOverride("warps", *wishes.warps, "the tiles are too large for so few");
  else
    warps = *wishes.warps;
}

void Scheduler::chooseDotOrder() {
  if (dots.size() < 2)
    return;
  // The rings depend on the order, so all the loads that a dot reads are taken
  // to get one.
  roles = listRoles().front();
  recordGrid();
  Schedule rough = schedule;
  for (tile::DotOp dot : dots) {
    planDot(dot, rough);
    for (Value operand : dot->getOperands().take_front(2))
      if (tile::LoadOp load = findLoad(operand))
        rough.setPlan(load,
                      LoadPlanAttr::get(grid.getContext(), /*ring=*/0,
                                        /*multicast=*/false, /*across=*/false));
  }
  rough.rings = {RingPlanAttr::get(grid.getContext(),
                                   ThreadsAttr::get(grid.getContext()), 1, 1)};
  for (Block *block : listPipelinedBlocks(grid))
    orderDots(*block, grid, rough);
}

int64_t Scheduler::getSpareBytes() const {
  int64_t bytes = limits.sharedBytes;
  for (const RingCandidate &ring : rings)
    bytes -= ring.getBytes(ring.minStages);
  return bytes;
}

void Scheduler::chooseRings() {
  if (listRoles().size() > 1 || !limits.hasProducers)
    wanted = rings = planRings(
        grid, target, limits.hasProducers ? countStoreBytes(warps) : 0);
  if (!limits.hasProducers)
    keepOwnRings(rings, grid, target, wishes.stages == 1 ? 0 : warps);
  if (!wishes.stages)
    return;
  int64_t stages = *std::exchange(wishes.stages, std::nullopt), extraBytes = 0;
  if (stages < 1 || stages > kMaxStages)
    return dropOverride("stages", stages, "a ring has 1 to 64 stages");
  auto turning =
      llvm::make_filter_range(rings, std::mem_fn(&RingCandidate::inLoop));
  if (turning.empty())
    return dropOverride(
        "stages", stages,
        limits.hasProducers
            ? "no loop here has loads that can run ahead of a dot"
            : "no load here can go through a ring on this target");
  for (const RingCandidate &ring : turning)
    extraBytes += ring.getBytes(stages) - ring.getBytes(ring.minStages);
  if (extraBytes > getSpareBytes())
    return dropOverride("stages", stages,
                        "that many do not fit in shared memory");
  for (RingCandidate &ring : turning)
    ring.minStages = stages;
  wishes.stages = stages;
}

RolesAttr Scheduler::findRoles(int64_t resident) {
  bool onlyBulk = llvm::all_of(
      rings, [](const RingCandidate &ring) { return ring.kind.isBulk(); });
  return *llvm::find_if(listRoles(resident), [&](RolesAttr way) {
    return rings.empty() || !limits.hasProducers
               ? way.getProducerWarps() == 0
               : onlyBulk || !way.getOnlyBulk();
  });
}

void Scheduler::chooseRoles() {
  roles = findRoles(/*resident=*/1);
  if (roles.getProducerWarps() == 0)
    return;
  ProducerView view(grid);
  for (Operation *wait : view.getWaits())
    schedule.setPlan(wait, ProducerWaitsAttr::get(grid.getContext()));
}

bool Scheduler::canMulticast(const RingCandidate &ring, const RingLoad &load,
                             int64_t axis, int64_t size) {
  // Another item's waits and signals would not cover its share of a load that
  // others write.
  return size > 1 && !isWrittenIn(grid, tile::LoadOp(load.load).getMemory()) &&
         ring.inLoop && ring.kind.isBulk() &&
         llvm::is_contained(load.invariantAxes, axis) &&
         chooseBoxRows(load.buffer, size);
}

int64_t Scheduler::countInvariantBytes(
    int64_t axis,
    function_ref<bool(const RingCandidate &, const RingLoad &)> counts) {
  int64_t bytes = 0;
  for (const RingCandidate &ring : wanted)
    for (const RingLoad &load : ring.loads)
      if (llvm::is_contained(load.invariantAxes, axis) && counts(ring, load))
        bytes += load.buffer.getBytes();
  return bytes;
}

bool Scheduler::gainsBySharing() {
  const Machine &machine = target.getTypicalMachine();
  double lines = 0, cycles = 0;
  for (const RingCandidate &ring : rings)
    for (const RingLoad &load : ring.loads)
      lines += ring.inLoop ? static_cast<double>(load.buffer.getBytes()) /
                                 machine.rates.lineBytes
                           : 0;
  for (tile::DotOp dot : dots)
    if (dot->getParentOp() != dot->getParentOfType<tile::GridOp>())
      cycles += cost::timeDot(dot, target.listMmas(dot, warps).ways.front(),
                              {warps, limits.lanes}, machine);
  return !dots.empty() && lines * machine.rates.request * machine.gigahertz >=
                              machine.rates.sharingPays * cycles;
}

void Scheduler::chooseCluster() {
  int64_t size =
      wishes.cluster.value_or(gainsBySharing() ? 2 : 1) / wishes.lines;
  if (size == 1 || size * wishes.lines == itemCtas)
    return;
  // A nest of uneven items gains more by claiming them.
  Unevenness lengths = findUnevenness(grid);
  bool suitsNest = !grid.getInnerGrid() ||
                   (!withIssuers &&
                    (wishes.cluster || (lengths.axis < 0 && !lengths.isData)));
  // A cluster's spare CTAs run the body too, with its stores turned off. That
  // is harmless only if it has no other effect, and ends whatever it reads.
  bool canPad =
      suitsNest && !mayAwaitOwnItems() &&
      !contains<tile::AssertOp, tile::PrintOp, tile::ScratchOp, scf::WhileOp>();
  int64_t best = 0;
  for (auto [axis, count] : llvm::enumerate(getItemGrid(grid).getCounts())) {
    int64_t shared = countInvariantBytes(
        axis, [&](const RingCandidate &ring, const RingLoad &load) {
          return canMulticast(ring, load, axis, size);
        });
    // On a tie the later axis wins: L2 already merges the loads of a band. But
    // a pair also halves what MMAs read, if it shares their right operands.
    if (withIssuers && limits.pairsCtas)
      shared += 2 * countInvariantBytes(axis, [&](const RingCandidate &ring,
                                                  const RingLoad &load) {
                  return canMulticast(ring, load, axis, size) &&
                         llvm::any_of(dots, [&](tile::DotOp dot) {
                           return findLoad(dot.getB()) == load.load;
                         });
                });
    // Along a ragged axis, every run would end in spare CTAs.
    if (shared > 0 && areLoaded(count, grid))
      shared = 1;
    if (canPad && size <= limits.clusterCtas && shared > 0 && shared >= best &&
        !matchPattern(count, m_One()))
      std::tie(best, cluster, clusterAxis) = std::tuple(shared, size, axis);
  }
  if (cluster > 1 && wishes.lines > 1) {
    crossCluster();
    cluster = lines > 1 ? cluster * lines : 1;
  }
  if (wishes.cluster && cluster != wishes.cluster)
    dropOverride(
        "cluster",
        wishes.lines > 1 ? llvm::formatv("{0}x{1}", size, wishes.lines).str()
                         : std::to_string(size),
        limits.clusterCtas > 1
            ? "that many neighbouring work items cannot share a load here"
            : "this target has no clusters");
}

/// Lays lines of the cluster side by side, along the axis that shares the most
/// of what each line does not.
void Scheduler::crossCluster() {
  if (grid.getInnerGrid() || cluster * wishes.lines > limits.clusterCtas)
    return;
  // Every CTA releases each multicast stage, so all must take the same path to
  // it. Loads that are shared both ways in one block show that they do.
  auto listSharing = [&](int64_t axis, int64_t size) {
    DenseSet<Block *> blocks;
    for (const RingCandidate &ring : rings)
      for (const RingLoad &load : ring.loads)
        if (canMulticast(ring, load, axis, size))
          blocks.insert(load.load->getBlock());
    return blocks;
  };
  int64_t best = 0;
  for (auto [axis, count] : llvm::enumerate(grid.getCounts())) {
    if (listSharing(axis, wishes.lines) != listSharing(clusterAxis, cluster))
      continue;
    int64_t shared = countInvariantBytes(
        axis, [&](const RingCandidate &ring, const RingLoad &load) {
          return canMulticast(ring, load, axis, wishes.lines) &&
                 !canMulticast(ring, load, clusterAxis, cluster);
        });
    if (shared > 0 && shared >= best && std::cmp_not_equal(axis, clusterAxis) &&
        !matchPattern(count, m_One()))
      std::tie(best, lines, crossAxis) = std::tuple(shared, wishes.lines, axis);
  }
}

/// A few warps wait for their own dots and arithmetic in turn. Another CTA then
/// fills the gaps, which is worth more than deeper rings. An author who sets
/// their depth has seen to that.
void Scheduler::chooseResidents() {
  // An item was spread so that two fit, and an assembler must be told so.
  if (itemCtas > 1 && countRegisters(grid, schedule) + kRegisterSlack <=
                          findRoles(/*resident=*/2).getRegisters())
    roles = findRoles(/*resident=*/2);
  // A third hides more of their exchanges, but is not worth a spill.
  if (itemCtas > 1 &&
      Pressure(*grid.getBody(), schedule.grid.getThreads().count(), schedule,
               /*keepsShared=*/true)
                  .getPeak() +
              kSpareRegisters <=
          findRoles(kMostResidents).getRegisters())
    roles = findRoles(kMostResidents);
  if (wishes.stages || withIssuers || warps > roles.getProducerWarps() ||
      contains<tile::WaitOp>() || llvm::all_of(dots, [&](tile::DotOp dot) {
        return schedule.getPlan(dot).getInFlight();
      }))
    return;
  int64_t registers = countRegisters(grid, schedule), inFlight = 0;
  for (Block *block : listPipelinedBlocks(grid))
    inFlight = std::max(inFlight, countRegistersInFlight(*block, schedule));
  registers = std::max(inFlight,
                       std::min(registers + kRegisterSlack,
                                roles.getConsumerRegisters() - kRegisterSlack));
  for (int64_t resident = 2; resident <= kMostResidents; ++resident) {
    RolesAttr fewer = std::exchange(roles, findRoles(resident));
    recordGrid();
    if (registers > roles.getConsumerRegisters() ||
        countSharedBytes(grid, schedule).total >
            getSharedBudget(schedule.grid)) {
      roles = fewer;
      return;
    }
  }
}

void Scheduler::recordRings() {
  MLIRContext *context = grid.getContext();
  for (auto [index, ring] : llvm::enumerate(rings)) {
    int64_t stages = ring.inLoop
                         ? wishes.stages.value_or(lines > 1 ? kStagesAcrossLines
                                                            : kUsualStages)
                         : 2;
    schedule.rings.push_back(
        RingPlanAttr::get(context, ring.kind, ring.minStages, stages));
    for (const RingLoad &load : ring.loads) {
      bool along = canMulticast(ring, load, clusterAxis, cluster / lines),
           across = !along && canMulticast(ring, load, crossAxis, lines);
      schedule.setPlan(load.load, LoadPlanAttr::get(context, index,
                                                    along || across, across));
    }
  }
}

void Scheduler::recordGrid() {
  MLIRContext *context = grid.getContext();
  schedule.grid = GridPlanAttr::get(
      context, target.getAttr(context), roles, cluster, clusterAxis, band,
      persistent, uneven.axis, pingPong, headStart, paired, stealing,
      polynomialPeriod, uneven.grows, claiming, lines, crossAxis);
}

/// Whether the items work out the same costly functions, such as a transform's
/// twiddles.
static bool repeatsMuch(tile::GridOp grid) {
  cost::Instructions repeated, all;
  for (Operation *op : cost::findItemInvariants(grid))
    repeated += cost::countInstructions(op);
  grid.walk([&](Operation *op) { all += cost::countInstructions(op); });
  return repeated.sfu > 0 && repeated.alu >= kRepeatedShare * all.alu &&
         !anyWithin(grid, llvm::IsaPred<LoopLikeOpInterface>);
}

void Scheduler::chooseItemOrder() {
  // Items that wait for others must be taken in order, by resident CTAs.
  bool keepsOrder = mayAwaitOwnItems() || grid.getInnerGrid(),
       mustPersist = keepsOrder || contains<tile::WaitOp>();
  if (mustPersist && wishes.persistent == 0)
    dropOverride("persistent", 0,
                 "ragged grids and grids that wait are always persistent");
  persistent = mustPersist ||
               wishes.persistent.value_or(!wanted.empty() || repeatsMuch(grid));

  // Bands pay when both rows and columns of items share operands.
  int64_t rows = std::ssize(grid.getCounts()) - 2;
  auto inLoop = [](const RingCandidate &ring, const RingLoad &) {
    return ring.inLoop;
  };
  uneven = persistent ? findUnevenness(grid) : Unevenness();
  // Even like items gain by it if they are long, as those of a ping-pong are,
  // or add to the same memory, which CTAs then reach in order.
  bool addsInLoop = anyWithin(grid, [](Operation *op) {
    return isUnorderedAdd(op) && op->getParentOfType<scf::ForOp>() &&
           !op->getBlock()->getOps<tile::DotOp>().empty();
  });
  claiming = persistent && canClaim(grid, schedule) &&
             wishes.steal.value_or(uneven.axis >= 0 || uneven.isData ||
                                   addsInLoop || pingPong);
  if (keepsOrder && !claiming)
    uneven = {};
  // Items with a trend are even once they are in pairs.
  bool maySteal = persistent && uneven.axis < 0 && canSteal(grid, schedule);
  if (wishes.steal == 1 && !maySteal && !claiming)
    dropOverride("steal", 1,
                 "this target or this grid deals its items out in advance");
  stealing = maySteal && wishes.steal != 0;
  if (!keepsOrder && !claiming && uneven.axis < 0 && rows >= 0 &&
      countInvariantBytes(rows, inLoop) > 0 &&
      countInvariantBytes(rows + 1, inLoop) > 0)
    band = kBandRows / schedule.grid.countCtasAlong(rows);
}

namespace {
class Search : public PassWrapper<Search, OperationPass<>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Search)

  Search(const Target &target, ScheduleOverrides overrides)
      : target(target), overrides(std::move(overrides)) {}

  StringRef getName() const override { return "Search"; }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<TileGPUDialect>();
    target.addDialects(registry);
  }
  void runOnOperation() override {

    for (tile::GridOp grid : listOutermostGrids(getOperation()))
      grid->setAttr(kScheduleAttr,
                    Scheduler(grid, target, overrides).run().getAttr(grid));
  }

private:
  const Target &target;
  ScheduleOverrides overrides;
};
} // namespace

std::unique_ptr<Pass> createSearch(const Target &target,
                                   const ScheduleOverrides &overrides) {
  return std::make_unique<Search>(target, overrides);
}

} // namespace tilec
