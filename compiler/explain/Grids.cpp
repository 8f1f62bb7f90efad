#include "compiler/explain/Grids.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Scales.h"
#include "compiler/analysis/Wording.h"
#include "compiler/explain/Advice.h"
#include "compiler/explain/Loops.h"
#include "compiler/host/PlanBuilder.h"
#include "compiler/syntax/Reporter.h"
#include "runtime/kernel/Numbers.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;
using tilec::syntax::countOf;

namespace tilec::explain {

/// Idle SMs are worth a remark once they take this share of the time.
constexpr double kWorthwhileIdleness = 0.25;
/// Smaller tiles, such as a bias, take too little time for one.
constexpr int64_t kWorthwhileElements = 1024;

static std::string formatTile(Value tile, bool isUnsigned) {
  std::optional<ElementType> type =
      host::getElementType(getElementTypeOrSelf(tile), !isUnsigned);
  return formatv("{0}[{1}]", type ? getInfo(*type).name : "",
                 llvm::make_range(tile::getShape(tile).begin(),
                                  tile::getShape(tile).end()));
}

namespace {

/// Reads as `what: by details`.
struct Step {
  std::string what, by, details = {};
};

class GridReporter {
public:
  GridReporter(GridViews views, const driver::Source &source, const Call &call,
               Report &report)
      : views(views), schedule(Schedule::get(views.grid)), plan(schedule.grid),
        target(schedule.getTarget()), source(source), call(call),
        report(report), result(report.grids.emplace_back()) {}

  void describeItems(uint32_t processors);
  int64_t getRegisters() const;
  cost::Occupancy getOccupancy() const;
  void describeResources();
  void describeSteps();
  void describeLoops();

private:
  /// The op of the scheduled program that stands where `op` stood.
  template <typename... Ops>
  Operation *findSuccessor(Operation *op) {
    Operation *found = nullptr;
    views.program.walk([&](Operation *other) {
      if (!found && isa<Ops...>(other) && other->getLoc() == op->getLoc())
        found = other;
    });
    return found;
  }
  Step describeAccess(tile::AccessOpInterface access);
  Step describeCopy(tile::AccessOpInterface access, const std::string &what);
  Step describeDot(tile::DotOp dot);
  void addLayout(Operation *op, const std::string &what, Value tile,
                 const Layout &layout);
  void advise(Operation *op, const std::string &text);
  void add(StringRef topic, std::string text) {
    result.facts.push_back({topic.str(), std::move(text)});
  }

  GridViews views;
  Schedule schedule;
  GridPlanAttr plan;
  const Target &target;
  const driver::Source &source;
  const Call &call;
  Report &report;
  GridReport &result;
};

} // namespace

void GridReporter::advise(Operation *op, const std::string &text) {
  if (text.empty())
    return;
  std::string remark =
      source.render(op->getLoc(), text, DiagnosticSeverity::Remark);
  if (!llvm::is_contained(report.advice, remark))
    report.advice.push_back(std::move(remark));
}

void GridReporter::describeItems(uint32_t processors) {
  const cost::GridEstimate &estimate = result.estimate = views.estimate;
  result.place = formatPlace(views.grid.getLoc());
  std::string time = formatQuantity(estimate.time) + " us";
  if (estimate.launches != 1)
    time += formatv(" for each of {0:f0} launches", estimate.launches);
  if (views.costs.knowledge == cost::Knowledge::Guessed ||
      views.costs.knowledge == cost::Knowledge::Ragged)
    time +=
        ", if each loop or branch that depends on data covers its tensor once";
  else if (views.costs.knowledge == cost::Knowledge::Unknown)
    time += ", if each loop of unknown length runs once";
  add("predicted", time);

  SmallVector<std::string> shares;
  for (auto [resource, busy] : llvm::enumerate(estimate.busy))
    if (busy > 0)
      shares.push_back(formatv("{0} {1:f0}%",
                               getName(static_cast<cost::Resource>(resource)),
                               100 * busy / estimate.time));
  add("busy", llvm::join(shares, ", "));
  add("work", formatv("{0} GFLOP; {1} MB through L2, {2} MB through DRAM",
                      formatQuantity(estimate.flops / 1e9),
                      formatQuantity(estimate.l2Bytes / 1e6),
                      formatQuantity(estimate.dramBytes / 1e6)));
  // The model had only its own count of registers.
  double waves = estimate.waves * estimate.resident /
                 static_cast<double>(std::max<int64_t>(getOccupancy().ctas, 1));
  add("items", formatv("{0:f0}, which are {1:f2} waves on {2} SMs",
                       estimate.items, waves, processors));

  std::string order = plan.getPersistent()
                          ? "persistent: each CTA takes item after item"
                          : "one CTA for each item";
  if (plan.getStealing())
    order += " that it steals";
  if (plan.getBand() > 1)
    order += formatv(", in bands of {0} rows that share L2", plan.getBand());
  if (plan.getClaiming())
    order += " from a counter";
  if (plan.getUnevenAxis() >= 0)
    order += formatv(", {0} along axis {1}",
                     plan.getClaiming() ? "longest first"
                                        : "long and short in pairs",
                     plan.getUnevenAxis());
  add("order", order);
  if (plan.getPolynomialPeriod() > 0)
    add("exp",
        formatv("one in {0} is a polynomial", plan.getPolynomialPeriod()));
  std::string cluster = "none";
  if (plan.getLines() > 1)
    cluster = formatv(
        "{0} x {1} CTAs along axes {2} and {3} of the grid, which share loads",
        plan.getClusterSide(/*across=*/false), plan.getLines(),
        plan.getClusterAxis(), plan.getCrossAxis());
  else if (plan.getCluster() > 1)
    cluster = formatv("{0} CTAs along axis {1} of the grid, which share {2}",
                      plan.getCluster(), plan.getClusterAxis(),
                      plan.getPaired() ? "each MMA" : "loads");
  else if (plan.getItemCtas() > 1)
    cluster =
        formatv("{0} CTAs for each item, whose tiles are too large for one",
                plan.getItemCtas());
  add("cluster", cluster);

  double perProcessor = estimate.items * plan.getItemCtas() / processors,
         idle = 1 - (perProcessor / std::ceil(perProcessor));
  double dram = estimate.busy[static_cast<size_t>(cost::Resource::Dram)];
  bool isMeantForOne = llvm::all_of(views.grid.getCounts(), [](Value count) {
    return matchPattern(count, m_One());
  });
  // The two grids of a split stand in one place.
  bool addsParts = llvm::count(llvm::map_range(report.grids,
                                               std::mem_fn(&GridReport::place)),
                               result.place) > 1;
  if (idle >= kWorthwhileIdleness && dram < estimate.time / 2 &&
      estimate.launches > 0 && !isMeantForOne && !addsParts)
    advise(views.grid,
           formatv("{0} would leave {1:f0}% of the {2} SMs' time idle; offer "
                   "smaller tiles to 'tune', or split a loop among more items",
                   countOf(std::llround(estimate.items), "item"), 100 * idle,
                   processors));
}

int64_t GridReporter::getRegisters() const {
  return views.assembled ? views.assembled->registers : views.costs.registers;
}

cost::Occupancy GridReporter::getOccupancy() const {
  RolesAttr roles = plan.getRoles();
  return cost::getOccupancy(target, views.costs.warps + roles.getHelperWarps(),
                            std::min(getRegisters(), roles.getRegisters()),
                            ProgramOp(views.program).getSharedBytes());
}

void GridReporter::describeResources() {
  int64_t warps = views.costs.warps, producers = plan.getProducerWarps();
  std::string duties = countOf(warps, "warp") +
                       (producers > 0 ? " to compute" : " to load and compute");
  for (RolesOp split : views.program.getOps<RolesOp>())
    if (split.getIssuers() > 0)
      duties += formatv(", {0} to issue MMAs", split.getIssuers());
  if (producers > 0)
    duties += formatv(", and {0} to load ahead", producers);
  add("roles", duties);

  views.program.walk([&](RingOp ring) {
    result.stages = std::max<int64_t>(result.stages, ring.getStages());
  });
  RolesAttr roles = plan.getRoles();
  std::string text = formatv("{0} a thread, {1}", getRegisters(),
                             views.assembled ? "says " + views.assembler.str()
                                             : "by estimate");
  if (roles.getGained() > 0)
    text =
        formatv("{0} a thread at launch; then {1} to compute and {2} to load",
                roles.getRegisters(), roles.getConsumerRegisters(),
                roles.getProducerRegisters());
  if (views.assembled && views.assembled->spillStores > 0)
    text += formatv("; {0} bytes spill", views.assembled->spillStores);
  add("registers", text);

  int64_t shared = views.program.getSharedBytes(),
          all = warps + roles.getHelperWarps();
  add("shared memory",
      formatv("{0} of {1} bytes", shared, target.getLimits().sharedBytes));
  cost::Occupancy occupancy = getOccupancy();
  add("occupancy",
      formatv("{0} and {1} on each SM, limited by {2}",
              countOf(occupancy.ctas, "CTA"),
              countOf(occupancy.ctas * all, "warp"), occupancy.limit));
}

void GridReporter::addLayout(Operation *op, const std::string &what, Value tile,
                             const Layout &layout) {
  ArrayRef<int64_t> shape = tile::getShape(tile);
  if (shape.empty() ||
      llvm::any_of(result.layouts, [&](const LayoutReport &other) {
        return other.layout == layout;
      }))
    return;
  result.layouts.push_back(
      {formatv("{0}, {1}", what, formatPlace(op->getLoc())),
       llvm::to_vector(shape), layout, plan.getWarps()});
}

Step GridReporter::describeAccess(tile::AccessOpInterface access) {
  StringRef verb = access->getName().stripDialect();
  const TensorView *tensor = findTensor(access.getMemory(), call);
  std::string what =
      formatv("{0} {1} {2} {3}", verb,
              formatTile(access.getTile(), tensor && !isSigned(tensor->type)),
              verb == "load" ? "from" : "to", nameTensor(access.getMemory()));
  // Shared memory minds narrow accesses far less.
  std::string refusal = schedule.isOnChip(access.getMemory())
                            ? ""
                            : schedule.getRefusal(access).str();
  if (auto store = schedule.getPlan<StorePlanAttr>(access)) {
    if (findSuccessor<BulkStoreOp>(access))
      return {what, store.getBy().getName().str(), ", by way of shared memory"};
    refusal = formatv("this {0} does not use {1}: a warp's part of the tile "
                      "makes no whole boxes, as it does only for a dot's "
                      "result whose rows are a multiple of 32 bytes",
                      verb, store.getBy().getName());
  }
  Step step = describeCopy(access, what);
  if (isa<tile::LoadOp, tile::StoreOp>(access) &&
      llvm::product_of(tile::getShape(access.getTile())) >= kWorthwhileElements)
    advise(access, refusal);
  else if (!refusal.empty())
    step.details += " (" + refusal + ")";
  return step;
}

Step GridReporter::describeCopy(tile::AccessOpInterface access,
                                const std::string &what) {
  std::optional<Contiguity> contiguity = getContiguity(access);
  int64_t width = contiguity ? contiguity->width : 1;
  auto load = schedule.getPlan<LoadPlanAttr>(access);
  if (Operation *copy =
          load ? findSuccessor<BulkLoadOp, CopyOp>(access) : nullptr) {
    Value buffer = *llvm::find_if(copy->getOperands(), [](Value operand) {
      return isa<BufferType>(operand.getType());
    });
    auto ring = getRing(buffer.getDefiningOp());
    if (isa<BulkLoadOp>(copy) &&
        views.estimate.iteration.load > views.estimate.iteration.tensor)
      advise(access, adviseOnRows(access, ring.getBy(), call));
    return {
        what,
        formatv("{0}{1}",
                isa<ThreadsAttr>(ring.getBy()) ? "plain loads"
                                               : ring.getBy().getName(),
                load.getMulticast()
                    ? (plan.getPaired() ? ", half for each CTA" : " multicast")
                    : ""),
        formatv(", through ring {0} of {1}", load.getRing(),
                countOf(ring.getStages(), "stage"))};
  }
  if (auto lowered = dyn_cast_if_present<tile::AccessOpInterface>(
          isa<tile::LoadOp>(access)
              ? findSuccessor<tile::LoadOp>(access)
              : findSuccessor<tile::StoreOp, tile::AtomicOp>(access))) {
    Layout layout = getLayout(lowered.getTile());
    addLayout(access, what, lowered.getTile(), layout);
    if (contiguity && contiguity->axis < layout.getRank())
      width = std::gcd(width, layout.getVectorWidth(contiguity->axis));
  }
  return {what,
          formatv("threads, {0} bytes at a time",
                  width * tile::getElementBytes(access.getTile().getType())),
          schedule.isOnChip(access.getMemory()) ? ", in shared memory" : ""};
}

Step GridReporter::describeDot(tile::DotOp dot) {
  StringRef refusal = schedule.getRefusal(dot);
  advise(dot,
         refusal.empty() ? adviseOnOperands(dot, schedule) : refusal.str());
  DotPlanAttr own = schedule.getPlan(dot);
  if (auto mma = dyn_cast_if_present<MmaOp>(findSuccessor<MmaOp>(dot));
      mma && mma.getPlan().getBy() != own.getBy() &&
      mma.getPlan().getBy() == own.getBy().getForSpills()) {
    advise(dot, formatv("this dot does not use {0}: an operand spills from "
                        "shared memory; use smaller tiles",
                        own.getBy().getName()));
    own = mma.getPlan();
  }
  Layout layout = own.getLayout().getValue();
  std::string what =
      formatv("dot {0} @ {1}", formatTile(dot.getA(), dot.getIsUnsigned()),
              formatTile(dot.getB(), dot.getIsUnsigned()));
  addLayout(dot, what, dot, layout);
  Step step{what,
            own.getBy().describe(layout, getElementTypeOrSelf(dot.getA()))};
  if (!findScaled(dot).empty())
    return {what, own.getBy().getName().str(), ", which applies the scales"};
  if (own.getBy().usesMatrixUnit())
    step.details = formatv(", with its left operand in {0}",
                           !own.getAInRegisters()         ? "shared memory"
                           : own.getBy().getColumns() > 0 ? "tensor memory"
                                                          : "registers");
  return step;
}

void GridReporter::describeSteps() {
  views.grid.walk([&](Operation *op) {
    auto access = dyn_cast<tile::AccessOpInterface>(op);
    if (!access && !isa<tile::DotOp>(op))
      return;
    auto [what, by, details] =
        access ? describeAccess(access) : describeDot(cast<tile::DotOp>(op));
    Fact step{formatPlace(op->getLoc()),
              formatv("{0}: {1}{2}", what, by, details)};
    // An unrolled loop says the same many times.
    if (llvm::is_contained(result.steps, step))
      return;
    result.steps.push_back(step);
    if (auto place = op->getLoc()->findInstanceOf<FileLineColRange>())
      result.instructions.push_back(
          {place.getFilename().str(), place.getStartLine(),
           formatv("{0}: {1}", access ? nameTensor(access.getMemory()) : "dot",
                   by),
           step.text});
  });
}

void GridReporter::describeLoops() {
  for (Block *block : listPipelinedBlocks(views.grid))
    result.loops.push_back(describeLoop(*block, schedule, *report.machine));
}

void reportOnGrid(GridViews views, const driver::Source &source,
                  const Call &call, uint32_t processors, Report &report) {
  GridReporter reporter(views, source, call, report);
  reporter.describeItems(processors);
  reporter.describeResources();
  reporter.describeSteps();
  reporter.describeLoops();
}

} // namespace tilec::explain
