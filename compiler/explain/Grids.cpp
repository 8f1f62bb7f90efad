#include "compiler/explain/Grids.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/explain/Advice.h"
#include "compiler/host/PlanBuilder.h"
#include "compiler/schedule/Registers.h"
#include "compiler/syntax/Reporter.h"
#include "runtime/kernel/Numbers.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;
using tilec::syntax::countOf;

namespace tilec::explain {

/// Idle SMs are worth a remark once they take this share of the time.
constexpr double kWorthwhileIdleness = 0.25;

static std::string formatPlace(Location location) {
  auto place = location->findInstanceOf<FileLineColRange>();
  return place ? formatv(
                     "{0}:{1}",
                     llvm::sys::path::filename(place.getFilename().getValue()),
                     place.getStartLine())
               : std::string();
}

static std::string formatTile(Value tile, bool isUnsigned) {
  std::optional<ElementType> type =
      host::getElementType(getElementTypeOrSelf(tile), !isUnsigned);
  return formatv("{0}[{1}]", type ? getInfo(*type).name : "",
                 llvm::make_range(tile::getShape(tile).begin(),
                                  tile::getShape(tile).end()));
}

namespace {

class GridReporter {
public:
  GridReporter(GridViews views, const driver::Source &source, const Call &call,
               Report &report)
      : views(views), schedule(views.program.getSchedule()),
        target(*findTarget(schedule.getTarget())), source(source), call(call),
        report(report), result(report.grids.emplace_back()) {}

  void describeItems(uint32_t processors);
  void describeResources();
  void describeSteps();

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
  std::string describeAccess(tile::AccessOpInterface access);
  std::string describeDot(tile::DotOp dot);
  void addLayout(Operation *op, const std::string &what, Value tile,
                 const Layout &layout);
  void advise(Operation *op, const std::string &text);
  void add(StringRef topic, std::string text) {
    result.facts.push_back({topic.str(), std::move(text)});
  }

  GridViews views;
  ScheduleAttr schedule;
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
  const tuning::GridEstimate &estimate = result.estimate = views.estimate;
  result.place = formatPlace(views.grid.getLoc());
  std::string time = formatQuantity(estimate.time) + " us";
  if (estimate.launches != 1)
    time += formatv(" for each of {0:f0} launches", estimate.launches);
  if (views.costs.knowledge == tuning::Knowledge::Guessed)
    time +=
        ", if each loop or branch that depends on data covers its tensor once";
  else if (views.costs.knowledge == tuning::Knowledge::Unknown)
    time += ", if each loop that depends on data takes one turn";
  add("predicted", time);

  SmallVector<std::string> shares;
  for (auto [resource, busy] : llvm::enumerate(estimate.busy))
    if (busy > 0)
      shares.push_back(formatv("{0} {1:f0}%",
                               getName(static_cast<tuning::Resource>(resource)),
                               100 * busy / estimate.time));
  add("busy", llvm::join(shares, ", "));
  add("work", formatv("{0} GFLOP; {1} MB through L2, {2} MB through DRAM",
                      formatQuantity(estimate.flops / 1e9),
                      formatQuantity(estimate.l2Bytes / 1e6),
                      formatQuantity(estimate.dramBytes / 1e6)));
  add("items", formatv("{0:f0}, which are {1:f2} waves on {2} SMs",
                       estimate.items, estimate.waves, processors));

  std::string order = schedule.getPersistent()
                          ? "persistent: each CTA takes item after item"
                          : "one CTA for each item";
  if (schedule.getBand() > 1)
    order +=
        formatv(", in bands of {0} rows that share L2", schedule.getBand());
  if (schedule.getUnevenAxis() >= 0)
    order += formatv(", long and short in pairs along axis {0}",
                     schedule.getUnevenAxis());
  add("order", order);
  std::string cluster = "none";
  if (schedule.getCluster() > 1)
    cluster = formatv("{0} CTAs along axis {1} of the grid, which share loads",
                      schedule.getCluster(), schedule.getClusterAxis());
  else if (schedule.getItemCtas() > 1)
    cluster =
        formatv("{0} CTAs for each item, whose tiles are too large for one",
                schedule.getItemCtas());
  add("cluster", cluster);

  double perProcessor = estimate.items * schedule.getItemCtas() / processors,
         idle = 1 - (perProcessor / std::ceil(perProcessor));
  double dram = estimate.busy[static_cast<size_t>(tuning::Resource::Dram)];
  bool isMeantForOne = llvm::all_of(views.grid.getCounts(), [](Value count) {
    return matchPattern(count, m_One());
  });
  if (idle >= kWorthwhileIdleness && dram < estimate.time / 2 &&
      estimate.launches > 0 && !isMeantForOne)
    advise(views.grid,
           formatv("{0} would leave {1:f0}% of the {2} SMs' time idle; offer "
                   "smaller tiles to 'tune', or split a loop among more items",
                   countOf(std::llround(estimate.items), "item"), 100 * idle,
                   processors));
}

void GridReporter::describeResources() {
  int64_t warps = views.costs.warps, producers = schedule.getProducerWarps();
  add("roles", producers > 0 ? formatv("{0} to compute, and {1} to load ahead",
                                       countOf(warps, "warp"), producers)
                                   .str()
                             : countOf(warps, "warp") + " to load and compute");

  views.program.walk([&](RingOp ring) {
    result.stages = std::max<int64_t>(result.stages, ring.getStages());
  });
  int64_t registers =
      views.assembled ? views.assembled->registers : views.costs.registers;
  RegisterBudget budget = getRegisterBudget(views.program);
  std::string text = formatv("{0} a thread, {1}", registers,
                             views.assembled ? "says ptxas" : "by estimate");
  if (budget.consumer != budget.entry)
    text =
        formatv("{0} a thread at launch; then {1} to compute and {2} to load",
                budget.entry, budget.consumer, budget.producer);
  if (views.assembled && views.assembled->spillStores > 0)
    text += formatv("; {0} bytes spill", views.assembled->spillStores);
  add("registers", text);

  int64_t shared = views.program.getSharedBytes();
  add("shared memory", formatv("{0} of {1} bytes", shared, target.sharedBytes));
  tuning::Occupancy occupancy = tuning::getOccupancy(
      target, warps + producers, std::min(registers, budget.entry), shared);
  add("occupancy",
      formatv("{0} and {1} on each SM, limited by {2}",
              countOf(occupancy.ctas, "CTA"),
              countOf(occupancy.ctas * (warps + producers), "warp"),
              occupancy.limit));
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
       llvm::to_vector(shape), layout, schedule.getWarps()});
}

std::string GridReporter::describeAccess(tile::AccessOpInterface access) {
  StringRef verb = access->getName().stripDialect();
  const TensorView *tensor = findTensor(access.getMemory(), call);
  std::string what =
      formatv("{0} {1} {2} {3}", verb,
              formatTile(access.getTile(), tensor && !isSigned(tensor->type)),
              verb == "load" ? "from" : "to", nameTensor(access.getMemory()));
  bool isBulk =
      isa<tile::StoreOp>(access) && findSuccessor<BulkStoreOp>(access);
  advise(access, adviseOnAccess(access, views.grid, target, isBulk));
  if (isBulk)
    return what + ": TMA, by way of shared memory";

  std::optional<Contiguity> contiguity = getContiguity(access);
  int64_t width = contiguity ? contiguity->width : 1;
  auto staging = access->getAttrOfType<StagingAttr>(kStagingAttr);
  if (Operation *copy =
          staging ? findSuccessor<BulkLoadOp, CopyOp>(access) : nullptr) {
    Value buffer = *llvm::find_if(copy->getOperands(), [](Value operand) {
      return isa<BufferType>(operand.getType());
    });
    auto ring = buffer.getDefiningOp()->getOperand(0).getDefiningOp<RingOp>();
    if (isa<BulkLoadOp>(copy) &&
        views.estimate.turn.load > views.estimate.turn.tensor)
      advise(access, adviseOnRows(access, call));
    constexpr std::array<StringRef, 3> kEngines{"TMA", "cp.async",
                                                "plain loads"};
    return formatv("{0}: {1}{2}, through ring {3} of {4}", what,
                   kEngines[static_cast<size_t>(staging.getEngine())],
                   staging.getMulticast() ? " multicast" : "",
                   staging.getRing(), countOf(ring.getStages(), "stage"));
  }
  if (auto lowered = dyn_cast_if_present<tile::AccessOpInterface>(
          findSuccessor<tile::LoadOp, tile::StoreOp, tile::AtomicOp>(access))) {
    Layout layout = getLayout(lowered.getTile());
    addLayout(access, what, lowered.getTile(), layout);
    if (contiguity && contiguity->axis < layout.getRank())
      width = std::gcd(width, layout.getVectorWidth(contiguity->axis));
  }
  return formatv("{0}: threads, {1} bytes at a time", what,
                 width * tile::getElementBytes(access.getTile().getType()));
}

std::string GridReporter::describeDot(tile::DotOp dot) {
  advise(dot, adviseOnDot(dot, views.grid, target));
  auto plan = dot->getAttrOfType<DotPlanAttr>(kDotPlanAttr);
  Layout layout = plan.getLayout().getValue();
  std::string what =
      formatv("dot {0} @ {1}", formatTile(dot.getA(), dot.getIsUnsigned()),
              formatTile(dot.getB(), dot.getIsUnsigned()));
  addLayout(dot, what, dot, layout);
  if (plan.getEngine() == DotEngine::Fma)
    return what + ": FMA";
  int64_t depth = 32 / tile::getElementBytes(dot.getA().getType());
  int64_t columns =
      layout.count(1, Unit::Register) * layout.count(1, Unit::Lane);
  return formatv("{0}: {1}k{2}, with its left operand in {3}", what,
                 plan.getEngine() == DotEngine::Wgmma
                     ? "WGMMA m64n" +
                           std::to_string(std::min<int64_t>(columns, 256))
                     : "mma.sync m16n8",
                 depth, plan.getAInRegisters() ? "registers" : "shared memory");
}

void GridReporter::describeSteps() {
  views.grid.walk([&](Operation *op) {
    auto access = dyn_cast<tile::AccessOpInterface>(op);
    if (!access && !isa<tile::DotOp>(op))
      return;
    Fact step{formatPlace(op->getLoc()),
              access ? describeAccess(access)
                     : describeDot(cast<tile::DotOp>(op))};
    // An unrolled loop says the same many times.
    if (!llvm::is_contained(result.steps, step))
      result.steps.push_back(std::move(step));
  });
}

void reportOnGrid(GridViews views, const driver::Source &source,
                  const Call &call, uint32_t processors, Report &report) {
  GridReporter reporter(views, source, call, report);
  reporter.describeItems(processors);
  reporter.describeResources();
  reporter.describeSteps();
}

} // namespace tilec::explain
