#include "compiler/cost/Count.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Gathers.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Neighbours.h"
#include "compiler/analysis/Scales.h"
#include "compiler/analysis/Sums.h"
#include "compiler/analysis/Trends.h"
#include "compiler/cost/Instructions.h"
#include "compiler/cost/Interval.h"
#include "compiler/cost/TermBuilder.h"
#include "compiler/schedule/Registers.h"
#include "compiler/schedule/SharedBytes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::cost {

static double countElements(Value tile) {
  return static_cast<double>(llvm::product_of(tile::getShape(tile)));
}

/// Whether `value` is worked out from `index`, by way of memory too.
static bool dependsOn(Value value, Value index) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (Operation *op = sources[i].getDefiningOp())
      sources.insert_range(op->getOperands());
    else if (scf::ForOp loop = scf::getForInductionVarOwner(sources[i]);
             loop && loop.getInductionVar() == sources[i])
      sources.insert(loop.getLowerBound());
  }
  return sources.contains(index);
}

static Mover getMover(Operation *access, const Schedule &schedule) {
  RingPlanAttr ring = schedule.getRing(access);
  if (!ring)
    return schedule.getPlan<StorePlanAttr>(access) ? Mover::Bulk
                                                   : Mover::Threads;
  if (!ring.getBy().isAsynchronous())
    return Mover::ProducerThreads;
  return ring.getBy().isBulk() ? Mover::Bulk : Mover::Asynchronous;
}

/// The elements of `access` that lie side by side, or that share a line of L2
/// in spite of a step.
static int64_t countNeighbours(tile::AccessOpInterface access) {
  constexpr int64_t kLineBytes = 128;
  ArrayRef<int64_t> shape = tile::getShape(access.getTile());
  int dim = access.getMemory().getType().getUnitDim();
  if (std::optional<Contiguity> contiguity = getContiguity(access)) {
    // Whole rows are taken to follow each other.
    bool runsOn = dim > 0 &&
                  getConstantIntValue(access.getExtents()[dim]) ==
                      shape[contiguity->axis] &&
                  access.getAxes()[dim - 1] >= 0 &&
                  access.getSteps()[dim - 1] == 1 &&
                  shape[contiguity->axis] *
                          tile::getElementBytes(access.getTile().getType()) <
                      kLineBytes / 8;
    return shape[contiguity->axis] *
           (runsOn ? shape[access.getAxes()[dim - 1]] : 1);
  }
  if (dim < 0)
    return 1;
  int64_t bytes = tile::getElementBytes(access.getTile().getType());
  Value column = access.getOffsets()[dim];
  // Positions that are worked out, not loaded, are seldom far from their
  // neighbours'.
  if (!tile::getShape(column).empty() &&
      !areLoaded(column, access->getParentOfType<tile::GridOp>()))
    return std::min(kLineBytes / 2 / bytes, shape.back());
  // One column of short rows.
  if (std::optional<int64_t> width =
          getConstantIntValue(access.getExtents()[dim]);
      access.getAxes()[dim] < 0)
    return width > 0 && dim > 0 && access.getAxes()[dim - 1] >= 0
               ? std::clamp(kLineBytes / (*width * bytes), 1L,
                            shape[access.getAxes()[dim - 1]])
               : 1;
  int64_t gap = std::abs(access.getSteps()[dim]) * bytes;
  return std::clamp(kLineBytes / std::max(gap, 1L), 1L,
                    shape[access.getAxes()[dim]]);
}

namespace {

class Counter {
public:
  Counter(const Signature &signature, bool knowsScalars)
      : terms(signature, knowsScalars) {}

  Costs count(func::FuncOp kernel) {
    countBlock(kernel.front(), terms.getConstant(1));
    costs.terms = terms.take();
    return std::move(costs);
  }

private:
  void countBlock(Block &block, const Sampled &iterations);
  void countRegions(Operation *op, const Sampled &iterations);
  void countGrid(tile::GridOp op, const Sampled &launches);
  void countSchedule(Block &block, Stretch &stretch);
  void countDeviceOp(Operation *op, Stretch &stretch);
  void countDot(tile::DotOp dot, Stretch &stretch);
  void countAccess(tile::AccessOpInterface access, Stretch &stretch);
  void require(Value condition, const Sampled &iterations);

  Sampled guessIterations(Operation *loop, Value index);
  void admit(Knowledge level) { knowledge = std::max(knowledge, level); }
  std::optional<Cover> findCover(Value tile, int64_t axis);
  std::optional<Cover> getCover(tile::AccessOpInterface access, int64_t axis);
  uint32_t getTensor(tile::AccessOpInterface access);

  TermBuilder terms;
  Costs costs;
  DenseMap<Value, uint32_t> tensors;
  /// Of the code round the op at hand, and of the grid so far.
  Knowledge knowledge = Knowledge::Exact;

  /// These describe the grid that is being counted, if one is.
  GridCosts *grid = nullptr;
  tile::GridOp gridOp;
  Schedule schedule;
  SmallVector<Block *> pipelined;
  /// For loads that share with their neighbours, the elements that each
  /// fetches.
  DenseMap<Operation *, int64_t> fetched;
  SharedBytes shared;
  DenseSet<Operation *> doneOnce;
  SmallVector<std::pair<Value, Sampled>> indices;
};

} // namespace

void Counter::countBlock(Block &block, const Sampled &iterations) {
  Stretch stretch{.iterations = iterations};
  size_t place = grid ? grid->stretches.size() : 0;
  if (grid)
    countSchedule(block, stretch);
  for (Operation &op : block) {
    costs.prints |= isa<tile::PrintOp>(op);
    if (auto nest = dyn_cast<tile::GridOp>(op))
      countGrid(nest, iterations);
    else if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
      countRegions(&op, iterations);
    else if (grid)
      countDeviceOp(&op, stretch);
    else if (auto check = dyn_cast<tile::AssertOp>(op))
      require(check.getCondition(), iterations);
    else if (auto fill = dyn_cast<tile::ZeroOp>(op))
      costs.fills.push_back(
          {terms.findParameter(fill.getMemory()), iterations[0]});
  }
  if (grid && (stretch.alu > 0 || !stretch.products.empty() ||
               !stretch.transfers.empty()))
    grid->stretches.insert(grid->stretches.begin() + place, std::move(stretch));
}

void Counter::require(Value condition, const Sampled &iterations) {
  std::optional<Sampled> holds = terms.get(condition);
  if (!holds || knowledge != Knowledge::Exact)
    return;
  Sampled isSkipped = terms.compute(
      Opcode::Xor, terms.compute(Opcode::Minimum, iterations, 1), 1);
  costs.requirements.push_back(terms.compute(Opcode::Or, *holds, isSkipped)[0]);
}

void Counter::countRegions(Operation *op, const Sampled &iterations) {
  // Doubt about host code that launches nothing is none about later grids.
  llvm::scope_exit forget([&, outside = knowledge] {
    if (!grid && !anyWithin(op, llvm::IsaPred<tile::GridOp>))
      knowledge = outside;
  });
  auto countTimes = [&](Region &region, const Sampled &times) {
    for (Block &block : region)
      countBlock(block, terms.compute(Opcode::Multiply, iterations, times));
  };
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    std::optional<Sampled> times = terms.countIterations(loop);
    return countTimes(loop.getRegion(),
                      times ? *times
                            : guessIterations(op, loop.getInductionVar()));
  }
  auto branch = dyn_cast<scf::IfOp>(op);
  if (auto taken = branch ? terms.get(branch.getCondition()) : std::nullopt) {
    countTimes(branch.getThenRegion(), *taken);
    countTimes(branch.getElseRegion(), terms.compute(Opcode::Xor, *taken, 1));
    return;
  }
  admit(branch ? Knowledge::Guessed : Knowledge::Unknown);
  for (Region &region : op->getRegions())
    countTimes(region, terms.getConstant(1));
}

/// Takes `index` to walk once along the first tensor that it indexes, together
/// with any other items that walk along the same dimension. Where lengths have
/// a trend, as under a causal mask, each item instead walks half of the way.
Sampled Counter::guessIterations(Operation *loop, Value index) {
  std::optional<Sampled> iterations;
  loop->walk([&](tile::AccessOpInterface access) {
    for (auto [offset, extent, axis] : llvm::zip_equal(
             access.getOffsets(), access.getExtents(), access.getAxes())) {
      iterations = dependsOn(offset, index) ? terms.get(extent) : std::nullopt;
      if (!iterations)
        continue;
      Sampled step = terms.getConstant(
          axis < 0 ? 1 : tile::getShape(access.getTile())[axis]);
      for (const auto &[other, count] : indices)
        if (auto counted = dyn_cast<scf::ForOp>(loop);
            counted && findTrend(counted, other))
          step = terms.compute(Opcode::Multiply, step, 2);
        else if (dependsOn(offset, other))
          step = terms.compute(Opcode::Multiply, step, count);
      iterations = terms.compute(Opcode::CeilDivide, *iterations, step);
      return WalkResult::interrupt();
    }
    return WalkResult::advance();
  });
  admit(iterations ? Knowledge::Guessed : Knowledge::Unknown);
  return iterations.value_or(terms.getConstant(1));
}

void Counter::countGrid(tile::GridOp op, const Sampled &launches) {
  gridOp = op;
  schedule = Schedule::get(op);
  pipelined = listPipelinedBlocks(op);
  shared = countSharedBytes(op, schedule);
  doneOnce = schedule.grid.getPersistent() ? findItemInvariants(op)
                                           : DenseSet<Operation *>();
  int64_t registers = countRegisters(op, schedule);
  RolesAttr roles = schedule.grid.getRoles();
  GridCosts result{
      .launches = launches[0],
      .warps = roles.getWarps() / roles.getItemCtas(),
      .helperWarps = roles.getHelperWarps(),
      .cluster = schedule.grid.getCluster(),

      .itemCtas = roles.getItemCtas(),
      .registers = std::min(registers, roles.getRegisters()),
      .spilledRegisters = std::max<int64_t>(
          registers - roles.getConsumerRegisters() - kCountedTooMany, 0),
      .sharedBytes =
          roles.getIssuerWarps() > 0
              ? std::max(shared.total, getLeastLoneBytes(schedule.grid))
              : shared.total};
  Knowledge outside = knowledge;
  Block *item = nullptr;
  for (tile::GridOp level = op; level; level = level.getInnerGrid()) {
    item = level.getBody();
    for (auto [value, index] :
         llvm::zip_equal(level.getCounts(), item->getArguments())) {
      std::optional<Sampled> known = terms.get(value);
      Sampled count = known ? terms.compute(Opcode::Maximum, *known, 0)
                            : guessIterations(level, index);
      terms.bindIndex(index, count);
      indices.emplace_back(index, count);
      if (!known)
        result.raggedAxis = std::ssize(result.counts);
      result.counts.push_back(count[2]);
      result.clusterShape.push_back(
          level.getInnerGrid()
              ? 1
              : schedule.grid.countCtasAlong(index.getArgNumber()));
    }
  }
  if (knowledge == Knowledge::Guessed && outside == Knowledge::Exact)
    knowledge = Knowledge::Ragged;
  grid = &result;
  countBlock(*item, terms.getConstant(1));
  grid = nullptr;
  indices.clear();
  result.knowledge = std::exchange(knowledge, outside);
  costs.grids.push_back(std::move(result));
}

/// Whether each iteration waits for its only dot, and then computes on it.
static bool drainsTensorCores(Block &block) {
  auto dots = block.getOps<tile::DotOp>();
  return isa<scf::ForOp>(block.getParentOp()) && llvm::hasSingleElement(dots) &&
         !llvm::is_contained((*dots.begin())->getUsers(),
                             block.getTerminator());
}

void Counter::countSchedule(Block &block, Stretch &stretch) {
  if (llvm::is_contained(pipelined, &block))
    stretch.overlap = timeOverlap(block, schedule);
  stretch.drains = stretch.overlap == 0 && drainsTensorCores(block);
  if (auto plan = schedule.getPlan<LoopPlanAttr>(block.getParentOp()))
    stretch.unroll = plan.getUnroll();
  for (const Neighbourhood &neighbourhood : findNeighbourhoods(block, gridOp)) {
    tile::LoadOp aligned = neighbourhood.getAligned().load;
    for (const Neighbourhood::Member &member : neighbourhood.members)
      if (!schedule.getRing(member.load))
        fetched[member.load] =
            member.load == aligned
                ? neighbourhood.countElements(tile::getShape(aligned.getType()))
                : 0;
  }
}

/// Down the columns of a tile, every thread has a vector's worth of totals, and
/// finishes each by itself.
static double countColumnTotals(tile::ReduceOp reduce, Threads threads) {
  constexpr int64_t kVector = 8, kTotalInstructions = 24;
  int64_t columns = llvm::product_of(tile::getShape(reduce.getSources().front())
                                         .drop_front(reduce.getAxis() + 1));
  return columns < kVector || columns >= threads.count()
             ? 0
             : static_cast<double>(threads.count() * kVector *
                                   (threads.warps + kTotalInstructions));
}

void Counter::countDeviceOp(Operation *op, Stretch &stretch) {
  if (auto dot = dyn_cast<tile::DotOp>(op))
    return countDot(dot, stretch);
  if (auto access = dyn_cast<tile::AccessOpInterface>(op))
    return countAccess(access, stretch);
  if (doneOnce.contains(op))
    return;
  Instructions instructions = countInstructions(op);
  stretch.alu += instructions.alu;
  stretch.sfu += instructions.sfu;
  auto reduce = dyn_cast<tile::ReduceOp>(op);
  stretch.pauses += isa<tile::ScanOp>(op) || (reduce && !isDeferred(reduce));
  if (reduce && !isDeferred(reduce) && schedule.rings.empty())
    stretch.alu += countColumnTotals(reduce, schedule.grid.getThreads());
  if (auto gather = dyn_cast<tile::GatherOp>(op)) {
    // A butterfly or a lookup only reads, and waits for no other warp.
    bool isExchange = !findButterflyMask(gather) &&
                      (!findTable(gather) || gather.getType().getRank() == 1);
    stretch.pauses += isExchange;
    stretch.sharedBytes +=
        (isExchange ? 2 : 1) * static_cast<double>(getBytes(gather));
  }
}

void Counter::countDot(tile::DotOp dot, Stretch &stretch) {
  DotPlanAttr plan = schedule.getPlan(dot);
  MmaKind kind = plan.getBy();
  Layout layout = plan.getLayout().getValue();
  int64_t rank = dot.getType().getRank();
  auto depth = static_cast<double>(tile::getShape(dot.getA()).back());
  Type left = getStoredLeft(dot).getType();
  auto depthBytes = static_cast<double>(tile::getShape(left).back() *
                                        tile::getElementBytes(left));
  Threads threads = schedule.grid.getThreads();

  Product product{.arithmetic = getArithmetic(dot, kind),
                  .isWarpWide = isWarpWide(dot, kind),
                  .isLate = plan.getStage() > 0,
                  .flops = 2 * depth * countElements(dot),
                  .issuedFlops =
                      countIssuedFlops(dot, {kind, layout}, threads)};
  std::optional<Cover> along = findCover(dot.getA(), rank - 1);
  for (std::optional<Cover> cover :
       {findCover(dot, rank - 2), findCover(dot, rank - 1),
        along ? along : findCover(dot.getB(), rank - 2)})
    if (cover)
      product.covers.push_back(*cover);
  stretch.products.push_back(std::move(product));

  // Each warp reads its rows of `a` and its columns of `b`.
  auto countPerWarp = [&](int64_t axis) {
    return static_cast<double>(layout.count(axis, Unit::Register) *
                               layout.count(axis, Unit::Lane));
  };
  // One issuer serves the groups that share its rows.
  double rows = plan.getAInRegisters()
                    ? 0
                    : countPerWarp(rank - 2) /
                          static_cast<double>(
                              kind.getColumns() > 0
                                  ? layout.count(rank - 1, Unit::Warp)
                                  : 1),
         columns = countPerWarp(rank - 1) * kind.countRightReads(layout) /
                   (schedule.grid.getPaired() ? 2 : 1);
  stretch.sharedBytes += static_cast<double>(threads.warps) *
                         (rank == 3 ? countPerWarp(0) : 1) * (rows + columns) *
                         depthBytes;

  if (!kind.usesMatrixUnit())
    stretch.alu += static_cast<double>(threads.count()) * depth *
                   static_cast<double>(llvm::sum_of(layout.getFragmentShape()));

  for (Value operand : listWrittenOperands(dot, schedule)) {
    stretch.alu += 2 * countElements(operand);
    stretch.sharedBytes += 4 * countElements(operand) * depthBytes / depth;
    ++stretch.pauses;
  }
  if (hasShortSum(dot, kind))
    stretch.alu +=
        countElements(dot) *
        std::ceil(depth / static_cast<double>(getSumDepth(dot, kind)));
}

void Counter::countAccess(tile::AccessOpInterface access, Stretch &stretch) {
  constexpr int64_t kRowsOfWarp = 16;
  ArrayRef<int64_t> shape = tile::getShape(access.getTile());
  int64_t elementBytes = tile::getElementBytes(access.getTile().getType());
  std::optional<Contiguity> contiguity = getContiguity(access);
  int64_t elements = fetched.lookup_or(access, llvm::product_of(shape));
  if (schedule.isOnChip(access.getMemory())) {
    stretch.sharedBytes += static_cast<double>(getBytes(access.getTile()));
    elements = 0;
  }
  if (elements == 0) {
    stretch.alu += countElements(access.getTile());
    return;
  }
  Transfer transfer{.tensor = getTensor(access),
                    .reads = !isa<tile::StoreOp>(access),
                    .writes = isa<tile::StoreOp, tile::AtomicOp>(access),
                    .mover = getMover(access, schedule),
                    .bytes = elements * elementBytes,
                    .runBytes = elementBytes * countNeighbours(access),
                    .vectorBytes =
                        elementBytes * (contiguity ? contiguity->width : 1)};
  // A warp stores what it holds, which of a transposed product is short rows.
  if (transfer.mover == Mover::Bulk && transfer.writes && contiguity &&
      shape.size() == 2 && contiguity->axis == 0)
    transfer.runBytes = std::min(transfer.runBytes, kRowsOfWarp * elementBytes);
  transfer.isFetchedAhead = bool(schedule.getPlan<FetchAheadAttr>(access));
  costs.tensors[transfer.tensor].isRead |= transfer.reads;
  for (int64_t axis : llvm::seq(std::ssize(shape)))
    if (std::optional<Cover> cover = getCover(access, axis))
      transfer.covers.push_back(*cover);
  if (auto plan = schedule.getPlan<LoadPlanAttr>(access)) {
    transfer.stages = shared.rings[plan.getRing()].stages;
    transfer.stageBytes = shared.rings[plan.getRing()].stageBytes;
    transfer.sharers = plan.getMulticast()
                           ? schedule.grid.getClusterSide(plan.getAcross())
                           : 1;
  }
  stretch.transfers.push_back(std::move(transfer));
}

std::optional<Cover> Counter::getCover(tile::AccessOpInterface access,
                                       int64_t axis) {
  std::optional<unsigned> dim = access.getDimAlong(axis);
  std::optional<Sampled> extent =
      dim ? terms.get(access.getExtents()[*dim]) : std::nullopt;
  if (!extent)
    return std::nullopt;
  int64_t capacity = tile::getShape(access.getTile())[axis];
  Value offset = access.getOffsets()[*dim];
  Cover cover{.extent = (*extent)[0],
              .capacity = capacity,
              .isInner = std::cmp_equal(
                  *dim, access.getMemory().getType().getUnitDim())};
  for (auto loop = access->getParentOfType<scf::ForOp>(); loop;
       loop = loop->getParentOfType<scf::ForOp>())
    cover.isWalked |= dependsOn(offset, loop.getInductionVar());
  std::optional<Sampled> start = terms.get(offset);
  if (!start || cover.isWalked || access.getSteps()[*dim] != 1)
    return cover;

  // A grid may cover only a part of the dimension.
  Sampled first = repeat(start->front()), last = repeat(start->back());
  Sampled low = terms.compute(Opcode::Minimum, first, last),
          high = terms.compute(Opcode::Maximum, first, last);
  high =
      terms.compute(Opcode::Minimum, terms.compute(Opcode::Add, high, capacity),
                    repeat((*extent)[0]));
  cover.extent = terms.compute(Opcode::Subtract, high, low)[0];
  return cover;
}

/// Follows an axis of `tile` back to a load, by way of first operands.
std::optional<Cover> Counter::findCover(Value tile, int64_t axis) {
  while (Operation *op = tile.getDefiningOp()) {
    if (auto access = dyn_cast<tile::AccessOpInterface>(op))
      return getCover(access, axis);
    unsigned next = 0;
    if (auto permute = dyn_cast<tile::PermuteOp>(op))
      axis = permute.getOrder()[axis];
    else if (auto dot = dyn_cast<tile::DotOp>(op))
      next = axis == dot.getType().getRank() - 1 ? 1 : 0;
    else if (isa<arith::SelectOp>(op))
      next = 1;
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      std::tie(op, next) =
          std::pair(branch.thenYield(), cast<OpResult>(tile).getResultNumber());
    else if (!op->hasTrait<OpTrait::Elementwise>() && !isa<tile::MaskOp>(op))
      break;
    tile = op->getOperand(next);
  }
  return std::nullopt;
}

uint32_t Counter::getTensor(tile::AccessOpInterface access) {
  Value memory = access.getMemory();
  auto [entry, isNew] = tensors.try_emplace(memory, costs.tensors.size());
  if (!isNew)
    return entry->second;
  auto scratch = memory.getDefiningOp<tile::ScratchOp>();
  ValueRange extents = scratch ? scratch.getExtents() : access.getExtents();
  auto countBytes = [&](ValueRange along) {
    Sampled bytes =
        terms.getConstant(tile::getElementBytes(access.getTile().getType()));
    for (Value extent : along)
      if (std::optional<Sampled> known = terms.get(extent))
        bytes = terms.compute(Opcode::Multiply, bytes, *known);
    return bytes[0];
  };
  int unitDim = access.getMemory().getType().getUnitDim();
  costs.tensors.push_back({terms.findParameter(tile::getStorage(memory)),
                           countBytes(extents),
                           unitDim >= 0 && extents.size() > 1
                               ? countBytes(extents.slice(unitDim, 1))
                               : terms.getConstant(0)[0]});
  return entry->second;
}

Costs countCosts(func::FuncOp kernel, const Signature &signature,
                 bool knowsScalars) {
  return Counter(signature, knowsScalars).count(kernel);
}

} // namespace tilec::cost
