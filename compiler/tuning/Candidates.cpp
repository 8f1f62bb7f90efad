#include "compiler/tuning/Candidates.h"

#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Sums.h"
#include "compiler/cost/Count.h"
#include "compiler/driver/Combinations.h"
#include "compiler/driver/Isolation.h"
#include "compiler/driver/Variants.h"
#include "compiler/schedule/Schedule.h"
#include "compiler/search/SizeItems.h"
#include "compiler/tuning/Parallel.h"
#include "dialects/tilegpu/TileGPUOps.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::tuning {

/// Later combinations are not looked at.
constexpr size_t kMostValid = 256;
/// An author who offers more than these has seen to calls with few items.
constexpr size_t kFewCombinations = 24;
/// One who offers no more than these has hardly thought about tiles.
constexpr size_t kUntunedCombinations = 3;
/// The rows and columns that suit most products, and the bytes of their depth.
constexpr std::array<std::pair<int64_t, int64_t>, 4> kUsualTiles{
    {{128, 256}, {128, 128}, {64, 256}, {64, 128}}};
constexpr int64_t kUsualDepthBytes = 128;
/// The items that a split gives each SM, if they have no dots.
constexpr int64_t kSmallItemsPerProcessor = 8;
/// A thread's context costs as much as counting about so many.
constexpr size_t kCombinationsPerThread = 3;

static std::string joinSchedules(StringRef first, StringRef second) {
  return (first + (first.empty() || second.empty() ? "" : ",") + second).str();
}

std::string formatChoice(const Choice &choice) {
  SmallVector<std::string> words;
  for (const auto &[name, value] : choice.constants)
    words.push_back(name + "=" + formatConstant(value));
  if (!choice.schedule.empty())
    words.push_back(choice.schedule);
  return words.empty() ? "the default" : llvm::join(words, " ");
}

Subject Subject::with(const Choice &choice) const {
  Subject result = *this;
  result.specialization.constants.insert(choice.constants.begin(),
                                         choice.constants.end());
  result.options.backend.schedule =
      joinSchedules(options.backend.schedule, choice.schedule);
  return result;
}

Variant Subject::compile(driver::Cubin cubin) const {
  return driver::getVariant(source, kernel, specialization, options, cubin);
}

namespace {

/// Counts combinations, on one thread.
class Surveyor {
public:
  Surveyor(const Subject &subject, size_t combinations)
      : subject(subject), isSmall(combinations <= kFewCombinations),
        offersTiles(combinations > kUntunedCombinations),
        mostCalled(std::max<int64_t>(kFewCombinations / combinations, 1)),
        wishes(subject.options.backend.getOverrides()) {
    addSimplifyPasses(simplify, *subject.options.backend.target,
                      subject.options.backend.debug);
    simplify.enableVerifier(false);
  }

  /// None if an `assert` rules `combination` out, and failure on another error.
  FailureOr<std::vector<Candidate>> survey(const Choice &combination,
                                           bool isFirst);

private:
  /// Null on an error.
  OwningOpRef<ModuleOp> schedule(ModuleOp simplified, const Choice &choice);
  void add(ModuleOp scheduled, const Choice &choice,
           std::vector<Candidate> &candidates);

  LogicalResult addSchedules(ModuleOp simplified, const Choice &plain,
                             std::vector<Candidate> &candidates);
  void addForFewItems(ModuleOp simplified, tile::GridOp scheduled,
                      const Choice &plain, std::vector<Candidate> &candidates);
  void addOtherTiles(ModuleOp simplified, const Choice &plain,
                     std::vector<Candidate> &candidates);

  const Subject &subject;
  /// It has few enough combinations to count more schedules for each.
  bool isSmall;
  /// Or so many that its author has seen to the tiles.
  bool offersTiles;
  /// How many candidates of the kernels that it calls are counted.
  int64_t mostCalled;
  ScheduleOverrides wishes;
  MLIRContext context{MLIRContext::Threading::DISABLED};
  ScopedDiagnosticHandler silence{&context, [](Diagnostic &) {}};
  PassManager simplify{&context};
};

} // namespace

static SmallVector<tile::GridOp> listGrids(ModuleOp module) {
  SmallVector<tile::GridOp> grids;
  module.walk([&](tile::GridOp grid) { grids.push_back(grid); });
  return grids;
}

/// Those that are tried beside the scheduler's, with their counts of CTAs.
constexpr std::pair<llvm::StringLiteral, int64_t> kOtherClusters[] = {
    {"1", 1}, {"4", 4}, {"4x2", 8}};

static int64_t getLargestCluster(ModuleOp scheduled) {
  int64_t size = 1;
  for (tile::GridOp grid : listGrids(scheduled))
    if (auto chosen = grid->getAttrOfType<ScheduleAttr>(kScheduleAttr))
      size = std::max(size, chosen.getGrid().getCluster());
  return size;
}

OwningOpRef<ModuleOp> Surveyor::schedule(ModuleOp simplified,
                                         const Choice &choice) {
  OwningOpRef<ModuleOp> module = simplified.clone();
  PassManager pm(&context);
  pm.enableVerifier(false);
  addSearchPasses(pm, *subject.options.backend.target,
                  subject.with(choice).options.backend.getOverrides());
  return succeeded(pm.run(*module)) ? std::move(module) : nullptr;
}

void Surveyor::add(ModuleOp scheduled, const Choice &choice,
                   std::vector<Candidate> &candidates) {
  Candidate &candidate = candidates.emplace_back(
      choice, cost::countCosts(*scheduled.getOps<func::FuncOp>().begin(),
                               subject.kernel,
                               /*knowsScalars=*/subject.source.isTriton()));
  // An override holds for every grid, and must not displace the author's.
  SmallVector<tile::GridOp> grids = listGrids(scheduled);
  if (grids.size() != 1)
    return;
  tile::GridOp grid = grids.front();
  GridPlanAttr schedule =
      grid->getAttrOfType<ScheduleAttr>(kScheduleAttr).getGrid();
  auto offer = [&](StringRef key, int64_t value) {
    candidate.neighbours.push_back(
        {choice.constants,
         joinSchedules(choice.schedule, (key + "=" + Twine(value)).str())});
  };
  if (!wishes.persistent && !grid.getPersistent())
    offer("persistent", !schedule.getPersistent());
  if (!subject.with(choice).options.backend.getOverrides().warps &&
      !grid.getWarps() && schedule.getProducerWarps() == 0 &&
      schedule.getItemCtas() == 1) {
    offer("warps", 2 * schedule.getWarps());
    offer("warps", llvm::divideCeil(schedule.getWarps(), 2));
  }
}

/// An item with a long loop sets the time of a call that has few. More warps
/// shorten it, and so does a split.
void Surveyor::addForFewItems(ModuleOp simplified, tile::GridOp scheduled,
                              const Choice &plain,
                              std::vector<Candidate> &candidates) {
  if (!isSmall || scheduled.getOps<scf::ForOp>().empty())
    return;
  auto tryWith = [&](StringRef key, int64_t value, size_t gridCount) {
    Choice choice{
        plain.constants,
        joinSchedules(plain.schedule, (key + "=" + Twine(value)).str())};
    OwningOpRef<ModuleOp> module = schedule(simplified, choice);
    if (module && listGrids(*module).size() == gridCount &&
        (key != "spread" || listGrids(*module).front().getCluster()))
      add(*module, choice, candidates);
  };
  bool hasDots = anyWithin(scheduled, llvm::IsaPred<tile::DotOp>);
  GridPlanAttr plan = Schedule::get(scheduled).grid;
  if (!hasDots && !wishes.warps && !scheduled.getWarps() &&
      plan.getItemCtas() == 1 && !anyWithin(scheduled, acquires))
    for (int64_t warps : {2 * plan.getWarps(), 4 * plan.getWarps()})
      if (warps <= getTarget(plan).getLimits().warps / 2 &&
          4 * warps * plan.getGpu().getLanes() <= countLargestTile(scheduled))
        tryWith("warps", warps, 1);
  if (wishes.split || wishes.spread || scheduled.getCluster() ||
      !onlySums(*scheduled.getOps<scf::ForOp>().begin()))
    return;
  tryWith("split", hasDots ? 1 : kSmallItemsPerProcessor, 2);
  int64_t ctas = getTarget(plan).getLimits().clusterCtas;
  if (!hasDots && !wishes.cluster && plan.getItemCtas() == 1 && ctas > 1)
    tryWith("spread", ctas, 1);
}

/// Whether the caller has chosen among the integers that the author left open.
static bool pinsSizes(const Subject &subject) {
  return llvm::any_of(
      subject.kernel.parameters, [&](const Parameter &parameter) {
        auto given = subject.specialization.constants.find(parameter.name);
        return given != subject.specialization.constants.end() &&
               std::holds_alternative<int64_t>(given->second) &&
               !parameter.defaults.empty() &&
               parameter.defaults != std::vector{given->second};
      });
}

/// The first dot of a kernel that is one grid whose dots only add up, which the
/// model knows best. Null for others.
static tile::DotOp findProduct(ModuleOp module) {
  SmallVector<tile::GridOp> grids = listGrids(module);
  SmallVector<tile::DotOp> dots;
  module.walk([&](tile::DotOp dot) { dots.push_back(dot); });
  bool addsUp = llvm::all_of(dots, [](tile::DotOp dot) {
    auto loop = dyn_cast<scf::ForOp>(dot->getParentOp());
    return loop && onlySums(loop);
  });
  return grids.size() == 1 && !dots.empty() && addsUp ? dots.front() : nullptr;
}

void Surveyor::addOtherTiles(ModuleOp simplified, const Choice &plain,
                             std::vector<Candidate> &candidates) {
  tile::DotOp dot = findProduct(simplified);
  if (!dot || !isSmall || wishes.tiles || wishes.warps || wishes.stages ||
      pinsSizes(subject))
    return;
  auto grid = dot->getParentOfType<tile::GridOp>();
  bool isBatched = dot.getType().getRank() == 3;
  if ((offersTiles && !isBatched) || grid.getWarps() || grid.getStages() ||
      grid.getCluster())
    return;
  auto formatShape = [&](tile::DotOp product) {
    SmallVector<int64_t> shape(product.getType().getShape());
    shape.push_back(tile::getShape(product.getA()).back());
    return llvm::formatv("tiles={0}{1:$[x]}",
                         isBatched && shape.size() == 3 ? "1x" : "",
                         llvm::make_range(shape.begin(), shape.end()))
        .str();
  };
  llvm::StringSet<> seen{formatShape(dot)};
  int64_t depth =
      kUsualDepthBytes / tile::getElementBytes(dot.getA().getType());
  for (auto [rows, columns] : kUsualTiles) {
    OwningOpRef<ModuleOp> resized = simplified.clone();
    PassManager pm(&context);
    pm.enableVerifier(false);
    addResizePasses(pm, {1, rows, columns, depth});
    // Some axes may have kept their sizes.
    tile::DotOp product =
        succeeded(pm.run(*resized)) ? findProduct(*resized) : nullptr;
    if (product && seen.insert(formatShape(product)).second)
      (void)addSchedules(*resized,
                         {plain.constants,
                          joinSchedules(plain.schedule, formatShape(product))},
                         candidates);
  }
}

FailureOr<std::vector<Candidate>> Surveyor::survey(const Choice &combination,
                                                   bool isFirst) {
  std::vector<Candidate> candidates;
  for (int64_t called = 1;; ++called) {
    Choice choice{combination.constants,
                  called > 1 ? "called=" + std::to_string(called) : ""};
    Subject own = subject.with(choice);
    frontend::BuildResult built = subject.source.build(
        context, subject.kernel.name, own.specialization,
        {.quietAsserts = true,
         .calledCandidate =
             own.options.backend.getOverrides().called.value_or(1)});
    if (built.failedAssert || (called > 1 && !built.hasLaterCandidates))
      return candidates;
    if (!built.module || failed(simplify.run(*built.module)) ||
        failed(addSchedules(*built.module, choice, candidates)))
      return failure();
    if (isFirst && !built.hasLaterCandidates && called == 1)
      addOtherTiles(*built.module, choice, candidates);
    if (!built.hasLaterCandidates || wishes.called || called == mostCalled)
      return candidates;
  }
}

LogicalResult Surveyor::addSchedules(ModuleOp simplified, const Choice &plain,
                                     std::vector<Candidate> &candidates) {
  size_t gridCount = listGrids(simplified).size();
  for (StringRef repack : {"", "repack=1"}) {
    Choice choice{plain.constants, joinSchedules(plain.schedule, repack)};
    std::string unclustered = choice.schedule;
    OwningOpRef<ModuleOp> scheduled = schedule(simplified, choice);
    if (!scheduled)
      return failure();
    SmallVector<tile::GridOp> grids = listGrids(*scheduled);
    if (!repack.empty() && (wishes.repack || grids.size() == gridCount))
      break;
    add(*scheduled, choice, candidates);
    if (repack.empty() && gridCount == 1)
      addForFewItems(simplified, grids.front(), choice, candidates);
    if (wishes.cluster || getLargestCluster(*scheduled) == 1 ||
        llvm::any_of(grids, [](tile::GridOp grid) {
          return grid.getCluster().has_value();
        }))
      continue;
    for (auto [shape, size] : kOtherClusters) {
      choice.schedule = joinSchedules(unclustered, ("cluster=" + shape).str());
      // Another grid, without dots, would spread its items over such a cluster.
      if (size > 1 && grids.size() > 1)
        break;
      scheduled = schedule(simplified, choice);
      if (scheduled && getLargestCluster(*scheduled) == size)
        add(*scheduled, choice, candidates);
    }
  }
  return success();
}

bool spillsAtFirst(const Subject &subject) {
  bool spills = false;
  driver::runIsolated([&] {
    Surveyor surveyor(subject, kMostValid);
    for (const driver::Combination &combination :
         driver::listCombinations(subject.kernel, subject.specialization)) {
      FailureOr<std::vector<Candidate>> survey =
          surveyor.survey({combination, ""}, /*isFirst=*/false);
      if (failed(survey))
        return;
      if (!survey->empty()) {
        spills = survey->front().costs.spills(
            subject.options.backend.target->getLimits().sharedBytes);
        return;
      }
    }
  });
  return spills;
}

std::vector<Candidate> countCandidates(const Subject &subject) {
  std::vector<driver::Combination> combinations =
      driver::listCombinations(subject.kernel, subject.specialization);
  std::vector<FailureOr<std::vector<Candidate>>> surveys(combinations.size());
  std::atomic<size_t> next = 0, validCount = 0;
  runOnThreads(combinations.size() / kCombinationsPerThread, [&] {
    driver::runIsolated([&] {
      Surveyor surveyor(subject, combinations.size());
      for (size_t i = 0;
           validCount < kMostValid && (i = next++) < combinations.size();) {
        surveys[i] = surveyor.survey({combinations[i], ""}, i == 0);
        validCount += succeeded(surveys[i]) && !surveys[i]->empty();
      }
    });
  });

  std::vector<Candidate> candidates;
  size_t taken = 0;
  for (FailureOr<std::vector<Candidate>> &survey : surveys) {
    if (failed(survey) && candidates.empty())
      break;
    if (succeeded(survey) && !survey->empty() && ++taken <= kMostValid)
      llvm::append_range(candidates, std::move(*survey));
  }
  return candidates;
}

} // namespace tilec::tuning
