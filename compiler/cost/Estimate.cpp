// Items run in waves. In a wave, an iteration of a stretch takes about as long
// as the slowest thing that it waits for, and somewhat longer if others come
// close. DRAM limits the grid as a whole, since L2 serves all but a byte's
// first use.

#include "compiler/cost/Estimate.h"

#include "compiler/cost/Demand.h"

namespace tilec::cost {

/// The greatest of `times` if it stands alone, and 9% more if two are equal.
static double blend(std::initializer_list<double> times) {
  double sum = 0;
  for (double time : times) {
    double square = time * time;
    sum += square * square * square * square;
  }
  return std::sqrt(std::sqrt(std::sqrt(sum)));
}

Occupancy getOccupancy(const Target &target, int64_t warps, int64_t registers,
                       int64_t sharedBytes) {
  const Limits &limits = target.getLimits();
  auto dealt = static_cast<int64_t>(
      llvm::alignTo(std::max<int64_t>(registers, 1), limits.registerStep));
  return std::min<Occupancy>(
      {{(limits.sharedBytes + limits.reservedBytes) /
            std::max<int64_t>(sharedBytes + limits.reservedBytes, 1),
        "shared memory"},
       {limits.residentRegisters / (warps * limits.lanes * dealt), "registers"},
       {limits.residentWarps / warps, "threads"},
       {limits.residentCtas, "the count of CTAs"}},
      [](Occupancy a, Occupancy b) { return a.ctas < b.ctas; });
}

namespace {

/// How a wave's CTAs lie on the GPU.
struct Wave {
  /// The CTAs on each SM that works, and the share of all SMs that do.
  double resident, load;
  /// The one that is being timed lies at its tensors' edges.
  bool isAtEdge = false;
};

/// The bytes that are read from a tensor and written to it.
struct Traffic {
  double read = 0, written = 0;

  /// What moves if no byte does twice.
  double getLeast(double bytes) const {
    return std::min(read, bytes) + std::min(written, bytes);
  }
};

class GridModel {
public:
  GridModel(const Costs &costs, const GridCosts &grid, const Values &values,
            const Target &target, const Machine &machine, uint32_t processors)
      : costs(costs), grid(grid), values(values), target(target),
        machine(machine), processors(processors),
        traffic(costs.tensors.size()) {}

  /// Adds this grid to `whole`, and what it moves of each tensor to `moved`.
  void addTo(Estimate &whole, std::vector<Traffic> &moved);

private:
  void placeItems();
  void addStretch(const Stretch &stretch);
  Iteration getIteration(const Demand &demand, Wave wave) const;
  double getItemTime(Wave wave,
                     double Demand::*iterations = &Demand::iterations) const;
  double getProcessorTime() const;
  double getLaunchTime() const;

  const Costs &costs;
  const GridCosts &grid;
  const Values &values;
  const Target &target;
  const Machine &machine;
  const Rates &rates = machine.rates;
  /// The SMs that its clusters can use, and the CTAs, spare ones included.
  double processors, ctas = 0;

  GridEstimate result;
  double computeFloor = 0, timeInDots = 0;
  llvm::SmallVector<Demand, 4> demands;
  llvm::SmallVector<Traffic> traffic;
};

} // namespace

Iteration GridModel::getIteration(const Demand &demand, Wave wave) const {
  auto [resident, load, isAtEdge] = wave;
  double sharing = std::clamp((load - rates.firstShared) /
                                  (rates.surelyShared - rates.firstShared),
                              0.0, 1.0);
  double port =
             (resident * demand.port * (1 + sharing)) +
             (isAtEdge ? demand.edgePort * (1 + (rates.edgePartner * sharing))
                       : 0),
         loading = port + (resident * demand.loading);
  double latency =
             rates.latency + (rates.busyLatency * load) +
             (rates.clusterLatency * static_cast<double>(grid.cluster - 1)),
         ringWait =
             (latency + (rates.latencyPerMegabyte * demand.stageBytes / 1e6)) /
             demand.depth,
         l2 = resident * demand.l2 * std::pow(load, rates.crowding),
         vector = std::max(demand.alu, demand.sfu) + demand.accessing +
                  (demand.storing * (1 + (rates.sharedStore * sharing))),
         work = demand.tensor + vector -
                std::min({demand.overlap, demand.tensor, vector});
  // A group of warps' own dots and arithmetic follow one another.
  double wait = demand.trips * latency, chain = 0;
  if (demand.tensor == 0)
    chain = demand.pauses + wait +
            (rates.loneWarp * vector * 4 / static_cast<double>(grid.warps));
  else if (vector > 0)
    chain = demand.pauses + demand.drain +
            ((demand.tensor + (rates.loneGroup * vector) -
              std::min({demand.overlap, demand.tensor, vector})) /
             std::ceil(static_cast<double>(grid.warps) / 4));
  // Other CTAs of the SM work while this one waits.
  double alone = work + demand.pauses + wait;
  if (demand.tensor == 0 && grid.warps > 1)
    work += rates.meeting * demand.pauses;
  return {.load = std::max({l2, loading, ringWait, wait}),
          .tensor = demand.tensor,
          .vector = vector,
          .time = blend(
              {std::max(resident * work, alone), resident * demand.power * load,
               resident * demand.shared, loading, l2, ringWait, chain})};
}

double GridModel::getItemTime(Wave wave, double Demand::*iterations) const {
  double time = 0;
  for (const Demand &demand : demands)
    time += demand.*iterations * getIteration(demand, wave).time;
  return time;
}

/// How long the busiest SM works, if DRAM keeps up.
double GridModel::getProcessorTime() const {
  double whole = std::floor(result.waves),
         rest = (ctas / processors) - (whole * result.resident);
  Wave last{std::ceil(rest), rest / std::ceil(rest)},
      first = whole > 0 ? Wave{result.resident, 1} : last;
  double usual = getItemTime(first),
         longest =
             std::max({usual, getItemTime(first, &Demand::firstIterations),
                       getItemTime(first, &Demand::lastIterations)});
  // Items that differ blur the waves, and leave some SMs to finish last.
  if (longest > 1.25 * usual)
    return std::max((result.waves * usual) + ((longest - usual) / 2), longest);

  double time = (whole * usual) + (rest > 0 ? getItemTime(last) : 0);
  if (whole == 0 && last.resident < result.resident && hasDots(grid))
    time = std::lerp(
        time, getItemTime({last.resident + 1, rest / (last.resident + 1)}),
        rates.doubling);
  double edgeDelay =
      getItemTime({first.resident, first.load, /*isAtEdge=*/true}) - usual;
  time += std::max(edgeDelay, 0.0) *
          (1 + (rates.edgeRepeat * std::max(result.waves - 1, 0.0)));
  return std::max(time, longest);
}

double GridModel::getLaunchTime() const {
  double stageBytes = 0, storedBytes = 0;
  for (const Demand &demand : demands) {
    stageBytes = std::max(stageBytes, demand.stageBytes);
    storedBytes = std::max(storedBytes, demand.storedBytes);
  }
  bool startsEarly =
      hasDots(grid) && result.resident > std::ceil(ctas / processors);
  return rates.launch + (grid.cluster > 1 ? rates.clusterLaunch : 0) +
         (rates.firstStage * stageBytes / 1e6) +
         (rates.lastStore * storedBytes / 1e6) -
         (startsEarly ? rates.earlyStart : 0);
}

void GridModel::placeItems() {
  result.items = 1;
  ctas = static_cast<double>(grid.itemCtas);
  auto cluster = static_cast<double>(grid.cluster);
  for (auto [axis, count] : llvm::enumerate(grid.counts)) {
    result.items *= values[count];
    auto side = static_cast<double>(grid.clusterShape[axis]);
    ctas *= side > 1 ? std::ceil(values[count] / side) * side : values[count];
    // The last tile of each ragged run is half empty.
    if (std::cmp_equal(axis, grid.raggedAxis) && values[count] > 1)
      ctas *= 1 + (0.5 / values[count]);
  }
  if (grid.cluster > 2)
    processors *= rates.largeClusterShare;
  // A cluster that finds too few SMs gains none by its size.
  processors = std::max(std::floor(processors / cluster) * cluster, 1.0);
  Occupancy occupancy = getOccupancy(target, grid.warps + grid.helperWarps,
                                     grid.registers, grid.sharedBytes);
  result.resident = static_cast<double>(std::max<int64_t>(occupancy.ctas, 1));
  result.waves = ctas / (processors * result.resident);
}

void GridModel::addStretch(const Stretch &stretch) {
  const Demand &demand = demands.emplace_back(
      getDemand(stretch, grid, costs, values, target.getLimits(), machine));
  double runs = result.items * demand.iterations;
  for (const Product &product : stretch.products) {
    double flops = runs * product.flops * getFill(product.covers, values);
    result.flops += flops;
    computeFloor += flops / (1e6 * machine.getTeraflops(product.arithmetic));
  }
  for (const Transfer &transfer : stretch.transfers) {
    double bytes = runs * static_cast<double>(transfer.bytes) *
                   getFill(transfer.covers, values);
    traffic[transfer.tensor].read += transfer.reads ? bytes : 0;
    traffic[transfer.tensor].written += transfer.writes ? bytes : 0;
    result.l2Bytes += bytes / static_cast<double>(transfer.sharers);
  }

  double share = ctas / processors;
  Iteration iteration =
      getIteration(demand, {std::min(result.resident, std::ceil(share)),
                            std::min(share, 1.0)});
  if (demand.iterations * iteration.time >
      result.iterations * result.iteration.time)
    std::tie(result.iterations, result.iteration) =
        std::pair(demand.iterations, iteration);
  result.itemTime += demand.iterations * iteration.time;
  // How well dots hide other arithmetic is beyond the model.
  if (!stretch.products.empty())
    timeInDots +=
        demand.iterations *
        std::max(iteration.time - (2.5 * (iteration.vector - demand.exactDots)),
                 0.0);
  std::array times{demand.tensor * rates.boost, demand.alu, demand.sfu,
                   demand.shared, demand.l2};
  for (auto [busy, time] : llvm::zip(result.busy, times))
    busy += share * demand.iterations * time;
}

void GridModel::addTo(Estimate &whole, std::vector<Traffic> &moved) {
  result.launches = values[grid.launches];
  placeItems();
  if (result.launches == 0 || result.items == 0) {
    whole.grids.push_back(result);
    return;
  }
  for (const Stretch &stretch : grid.stretches)
    addStretch(stretch);
  for (auto [tensor, own, all] :
       llvm::zip_equal(costs.tensors, traffic, moved)) {
    double bytes = values[tensor.bytes];
    bool staysInL2 =
        tensor.parameter < 0 && 4 * bytes < 1e6 * machine.l2Megabytes;
    result.dramBytes += staysInL2 ? 0 : own.getLeast(bytes);
    all.read += result.launches * own.read;
    all.written += result.launches * own.written;
  }
  double &dram = result.busy[static_cast<size_t>(Resource::Dram)];
  dram = result.dramBytes / machine.dramTerabytes / 1e6;

  // DRAM works in bursts, so it delays the SMs well before it is the limit.
  double running = std::cbrt(std::pow(getProcessorTime(), 3) +
                             std::pow(dram / rates.dramShare, 3));
  result.time = getLaunchTime() + running;
  double outsideDots =
      result.itemTime > 0 ? 1 - (timeInDots / result.itemTime) : 0;
  result.doubt = rates.vectorDoubt * std::pow(outsideDots, 1.5) * running;
  if (grid.knowledge == Knowledge::Ragged)
    result.doubt = rates.guessDoubt / 2 * running;
  else if (grid.knowledge == Knowledge::Guessed)
    result.doubt = rates.guessDoubt * running;
  else if (grid.knowledge == Knowledge::Unknown)
    result.doubt = result.time;

  whole.time += result.launches * result.time;
  whole.doubt += result.launches * result.doubt;
  whole.flops += result.launches * result.flops;
  whole.computeFloor += result.launches * computeFloor;
  whole.grids.push_back(result);
}

Estimate estimate(const Costs &costs, const Values &values,
                  const Target &target, const Machine &machine,
                  uint32_t processors) {

  Estimate whole;
  whole.isValid = llvm::all_of(costs.requirements,
                               [&](Term holds) { return values[holds] != 0; });
  std::vector<Traffic> moved(costs.tensors.size());
  for (const GridCosts &grid : costs.grids)
    GridModel(costs, grid, values, target, machine, processors)
        .addTo(whole, moved);
  for (auto [tensor, bytes] : llvm::zip_equal(costs.tensors, moved))
    if (tensor.parameter >= 0)
      whole.bytes += bytes.getLeast(values[tensor.bytes]);
  // What spills is seldom faster than it seems.
  if (costs.spills(target.getLimits().sharedBytes))
    whole.doubt = 0;
  whole.memoryFloor = whole.bytes / machine.dramTerabytes / 1e6;
  return whole;
}

} // namespace tilec::cost
