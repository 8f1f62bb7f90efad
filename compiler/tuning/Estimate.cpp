// Items run in waves. In a wave, a turn of a stretch takes about as long as the
// slowest thing that it waits for, and somewhat longer if others come close.
// DRAM limits the grid as a whole, since L2 serves all but a byte's first use.

#include "compiler/tuning/Estimate.h"

#include "runtime/Numbers.h"

#include <cmath>
#include <numeric>

namespace tilec::tuning {

// These are fitted to timings on an H100, and scaled by the data sheet for
// other machines. docs/tuning.md says how well they fit.

/// Microseconds to start and end a grid, and more if it has clusters.
constexpr double kLaunch = 1.8, kClusterLaunch = 0.7;
/// And more if it fills scratch, whose allocation keeps launches from
/// overlapping.
constexpr double kScratchLaunch = 1.3;
/// A lone SM runs at the boost clock, but all together meet the power limit.
/// Both are shares of the data sheet's rate, before waits are blended in.
constexpr double kBoost = 1.19, kSustained = 1.06;
/// The shares of their peaks that `mma.sync` on Hopper and DRAM reach.
constexpr double kWarpWideShare = 0.55, kDramShare = 0.92;
/// What an SM does in a cycle: threads' instructions, and bytes of shared
/// memory.
constexpr double kAluRate = 83, kSfuRate = 16, kSharedRate = 188;
/// A request to L2 is for at most one line.
constexpr double kLineBytes = 128, kSectorBytes = 32;
/// Nanoseconds of an SM's share of L2 for a request, and for a second line that
/// the request reaches into.
constexpr double kRequest = 0.99, kSecondLine = 1.28;
/// A row that starts inside a sector costs this many times more still.
constexpr double kSplitSector = 1.36;
/// Requests cost less when fewer SMs make them, by this power of their share.
constexpr double kCrowding = 0.66;
/// The share of that cost that is left when a pair of CTAs shares a load. L2
/// merges many of neighbours' requests by itself, but only for whole lines.
constexpr double kMulticastShare = 0.78, kMisalignedShare = 0.46;
/// Clusters of more than two leave some SMs over in each of their groups.
constexpr double kLargeClusterShare = 0.91;
/// Nanoseconds for TMA to fill a row outside the tensor, and to store a line.
constexpr double kZeroRow = 3.1, kStoredLine = 2.1;
/// Nanoseconds for one thread's access: by `cp.async`, by a producer's load and
/// store, straight from an accumulator, from one by way of shared memory, and
/// in a coalesced layout.
constexpr double kAsyncAccess = 0.115, kProducerAccess = 0.17,
                 kScatteredAccess = 0.2, kRelaidAccess = 0.16,
                 kCoalescedAccess = 0.025;
/// Microseconds until a load arrives: on an idle GPU, more on a busy one, more
/// for multicast, and more for each megabyte.
constexpr double kLatency = 0.35, kBusyLatency = 0.4, kClusterLatency = 0.11,
                 kLatencyPerMegabyte = 6.9;
/// The share of the other arithmetic that a deferred dot hides, and how many
/// times longer that takes a warp whose scheduler has nothing else to issue.
constexpr double kHidden = 0.6, kLoneWarp = 2.9;
/// The share of a turn for which one of several dots holds its stage.
constexpr double kHeldAmongDots = 0.6, kHeldIfDeferred = 0.3;
/// Microseconds for a reduction's shuffles and barriers.
constexpr double kPause = 0.06;

/// The doubt about time that is not spent in dots, and about guessed turns.
constexpr double kVectorDoubt = 0.17, kGuessDoubt = 0.25;

/// The greatest of `times` if it stands alone, and 19% more if two are equal.
static double blend(std::initializer_list<double> times) {
  double sum = 0;
  for (double time : times)
    sum += time * time * time * time;
  return std::sqrt(std::sqrt(sum));
}

Occupancy getOccupancy(const Target &target, int64_t warps, int64_t registers,
                       int64_t sharedBytes) {
  constexpr int64_t kReservedBytes = 1024, kWarpRegisters = 2048;
  bool isLarge = target.capability == 80 || target.capability == 90;
  return std::min<Occupancy>(
      {{(target.sharedBytes + kReservedBytes) / (sharedBytes + kReservedBytes),
        "shared memory"},
       {kWarpRegisters /
            (warps * ((std::max<int64_t>(registers, 1) + 7) / 8 * 8)),
        "registers"},
       {(isLarge ? 64 : 48) / warps, "threads"},
       {isLarge ? 32 : 24, "the count of CTAs"}},
      [](Occupancy a, Occupancy b) { return a.ctas < b.ctas; });
}

namespace {

/// The terms' values in one call.
class Values {
public:
  Values(const plan::LaunchPlan &terms, const Call &call, uint32_t processors)
      : registers(terms.registers) {
    for (auto [parameter, place] : terms.inputs)
      registers[place] =
          call.isBound(parameter) ? call.getBits(parameter) : kLargeExtent;
    for (size_t next = 0; next < terms.steps.size();) {
      const plan::Step &step = terms.steps[next++];
      if (const auto *each = std::get_if<plan::Compute>(&step)) {
        auto [a, b, c] = each->operands;
        registers[each->result] = compute(
            each->opcode, each->type, registers[a], registers[b], registers[c]);
      } else if (const auto *each = std::get_if<plan::Compare>(&step)) {
        registers[each->result] =
            (compare(each->type, registers[each->a], registers[each->b]) &
             each->relations) != 0;
      } else if (const auto *each = std::get_if<plan::Convert>(&step)) {
        registers[each->result] =
            convert(each->from, each->to, registers[each->source]);
      } else if (const auto *each = std::get_if<plan::Copy>(&step)) {
        registers[each->result] = registers[each->source];
      } else if (const auto *each = std::get_if<plan::JumpUnless>(&step)) {
        next = registers[each->condition] ? next : each->target;
      } else {
        registers[std::get<plan::GetProcessors>(step).result] = processors;
      }
    }
  }

  int64_t getInteger(Term term) const {
    return std::max<int64_t>(static_cast<int64_t>(registers[term]), 0);
  }
  double operator[](Term term) const {
    return static_cast<double>(getInteger(term));
  }

  double getUsualTurns(const Stretch &stretch) const {
    return ((*this)[stretch.turns[1]] + (*this)[stretch.turns[2]]) / 2;
  }

  /// The share of a tile that lies inside its tensor, on average.
  double getFill(const std::vector<Cover> &covers) const {
    double fill = 1;
    for (auto [term, capacity] : covers) {
      double tiles = (*this)[term] / static_cast<double>(capacity);
      fill *= tiles > 0 ? tiles / std::ceil(tiles) : 0;
    }
    return fill;
  }

private:
  std::vector<uint64_t> registers;
};

/// What one turn of a stretch asks of the machine, in microseconds.
struct Demand {
  /// How often it runs in the usual item, the first and the last.
  double turns, firstTurns, lastTurns;
  double tensor = 0, alu = 0, sfu = 0, shared = 0, pauses = 0;
  /// The part of `alu` that is dots.
  double exactDots = 0;
  /// Of an SM's share of the power, and of L2.
  double power = 0, l2 = 0;
  /// For which copies occupy the producer, and those who compute.
  double loading = 0, accessing = 0;
  /// The bytes of a stage of its rings, and how many stages can be in flight.
  double stageBytes = 0, depth = INFINITY;
  /// The share of a turn for which a dot holds its stage.
  double held = 1;
  bool waitsForMemory = false, defers = false;
};

class GridModel {
public:
  GridModel(const Costs &costs, const GridCosts &grid, const Values &values,
            const Machine &machine, uint32_t processors)
      : costs(costs), grid(grid), values(values), machine(machine),
        target(*findTarget(costs.target)), processors(processors),
        cycles(1e3 * kBoost * machine.gigahertz), read(costs.tensors.size()),
        written(costs.tensors.size()) {}

  /// Adds this grid to `whole`, and what it moves of each tensor to `moved`.
  void addTo(Estimate &whole, std::vector<std::pair<double, double>> &moved);

private:
  Demand getDemand(const Stretch &stretch);
  void addProduct(const Product &product, Demand &demand);
  void addTransfer(const Transfer &transfer, Demand &demand);
  /// With `resident` CTAs on each SM that works, and a share `load` of all SMs.
  Turn getTurn(const Demand &demand, double resident, double load) const;
  double getItemTime(double Demand::*turns, double resident, double load) const;
  double getProcessorTime(double ctas) const;

  const Costs &costs;
  const GridCosts &grid;
  const Values &values;
  const Machine &machine;
  const Target &target;
  double processors;
  /// In a microsecond.
  double cycles;

  GridEstimate result;
  double computeFloor = 0;
  bool hasDots = false;
  llvm::SmallVector<Demand, 4> demands;
  llvm::SmallVector<double> read, written;
};

} // namespace

void GridModel::addProduct(const Product &product, Demand &demand) {
  double peak = 1e6 * machine.getTeraflops(product.arithmetic),
         fill = values.getFill(product.covers),
         flops = result.items * demand.turns * product.flops * fill,
         time = product.issuedFlops / peak * machine.processors;
  result.flops += flops;
  computeFloor += flops / peak;
  if (product.arithmetic >= Arithmetic::Fma32) {
    demand.alu += time;
    demand.exactDots += time;
    return;
  }
  if (product.isWarpWide && machine.getTeraflops(Arithmetic::Bits16) > 500)
    time /= kWarpWideShare;
  demand.defers |= product.isDeferred;
  demand.tensor += time / kBoost;
  demand.power += time * fill / kSustained;
}

void GridModel::addTransfer(const Transfer &transfer, Demand &demand) {
  auto bytes = static_cast<double>(transfer.bytes);
  double fill = values.getFill(transfer.covers),
         total = result.items * demand.turns * bytes * fill;
  read[transfer.tensor] += transfer.reads ? total : 0;
  written[transfer.tensor] += transfer.writes ? total : 0;
  result.l2Bytes += total / static_cast<double>(transfer.sharers);

  // Rows are taken to be dense. Those that start anywhere in a line often reach
  // into the next.
  int64_t width = std::gcd(transfer.runBytes, static_cast<int64_t>(kLineBytes));
  if (transfer.mover != Mover::Tma)
    width = std::min<int64_t>(transfer.runBytes, kLineBytes);
  auto requestBytes = static_cast<double>(width);
  auto aligned = static_cast<double>(std::gcd(
      values.getInteger(costs.tensors[transfer.tensor].rowBytes), width));
  double requests = bytes / requestBytes,
         each =
             kRequest + (kSecondLine * (requestBytes - aligned) / kLineBytes);
  if (aligned < kSectorBytes)
    each *= kSplitSector;
  if (transfer.sharers > 1)
    each *= (aligned < requestBytes ? kMisalignedShare : kMulticastShare) *
            std::sqrt(2 / static_cast<double>(transfer.sharers));
  if (transfer.mover != Mover::Tma || !transfer.writes)
    demand.l2 += requests * fill * each / 1e3;

  double accesses = bytes / static_cast<double>(transfer.vectorBytes) / 1e3;
  switch (transfer.mover) {
  case Mover::Tma:
    if (transfer.writes)
      demand.accessing += kStoredLine / 1e3 * requests *
                          (requestBytes + kSectorBytes - (aligned / 4)) /
                          kLineBytes;
    else
      demand.loading += requests * (1 - fill) * kZeroRow / 1e3;
    break;
  case Mover::CpAsync:
    demand.loading += accesses * kAsyncAccess;
    break;
  case Mover::ProducerThreads:
    demand.loading += accesses * kProducerAccess;
    break;
  case Mover::Threads:
    // A thread holds only two neighbours of an accumulator.
    demand.accessing +=
        hasDots && transfer.writes
            ? std::max(accesses * kRelaidAccess, bytes / 8e3 * kScatteredAccess)
            : accesses * kCoalescedAccess;
    // A scalar's sector is nearly always in L1 from the turn before.
    demand.waitsForMemory |=
        transfer.reads && !transfer.writes && bytes >= kSectorBytes;
  }
  if (transfer.stages > 0) {
    demand.shared += bytes / kSharedRate / cycles;
    demand.stageBytes =
        std::max(demand.stageBytes, static_cast<double>(transfer.stageBytes));
    // The stage that a dot is reading is not in flight.
    demand.depth =
        std::min(demand.depth,
                 std::max(static_cast<double>(transfer.stages) - demand.held,
                          1 - kHeldAmongDots));
  }
}

Demand GridModel::getDemand(const Stretch &stretch) {
  Demand demand{.turns = values.getUsualTurns(stretch),
                .firstTurns = values[stretch.turns.front()],
                .lastTurns = values[stretch.turns.back()],
                .alu = stretch.alu / kAluRate / cycles,
                .sfu = stretch.sfu / kSfuRate / cycles,
                .shared = stretch.sharedBytes / kSharedRate / cycles,
                .pauses = static_cast<double>(stretch.pauses) * kPause};
  for (const Product &product : stretch.products)
    addProduct(product, demand);
  if (stretch.products.size() > 1)
    demand.held = demand.defers ? kHeldIfDeferred : kHeldAmongDots;
  for (const Transfer &transfer : stretch.transfers)
    addTransfer(transfer, demand);
  for (double *time : {&demand.alu, &demand.sfu, &demand.shared, &demand.l2,
                       &demand.accessing})
    *time /= static_cast<double>(grid.itemCtas);

  // What spills goes to L2 and back in every turn that computes, and ptxas no
  // longer overlaps the dots. So do buffers that find no room.
  double spilledBytes = static_cast<double>(
      (grid.spilledRegisters * grid.warps * 4 * 32) +
      std::max<int64_t>(grid.sharedBytes - target.sharedBytes, 0));
  if (spilledBytes > 0 && demand.tensor + demand.alu > 0)
    demand.accessing += (2 * spilledBytes / kLineBytes * kRequest / 1e3) +
                        (demand.tensor / 2) + demand.exactDots;
  return demand;
}

Turn GridModel::getTurn(const Demand &demand, double resident,
                        double load) const {
  double latency = kLatency + (kBusyLatency * load) +
                   (grid.cluster > 1 ? kClusterLatency : 0),
         ringWait =
             (latency + (kLatencyPerMegabyte * demand.stageBytes / 1e6)) /
             demand.depth,
         l2 = resident * demand.l2 * std::pow(load, kCrowding),
         vector = std::max(demand.alu, demand.sfu) + demand.accessing,
         hidden = demand.defers ? kHidden * std::min(demand.tensor, vector) : 0,
         work = demand.tensor + vector - hidden;
  // A warpgroup's own dots and arithmetic follow one another.
  double chain = 0;
  if (demand.tensor > 0 && vector > 0)
    chain = demand.pauses + ((demand.tensor + (kLoneWarp * vector)) /
                             std::ceil(static_cast<double>(grid.warps) / 4));
  // Other CTAs of the SM work while this one waits.
  double alone = work + demand.pauses + (demand.waitsForMemory ? latency : 0);
  return {.load = std::max({l2, resident * demand.loading, ringWait,
                            demand.waitsForMemory ? latency : 0}),
          .tensor = demand.tensor,
          .vector = vector,
          .time =
              blend({std::max(resident * work, alone),
                     resident * demand.power * load, resident * demand.shared,
                     resident * demand.loading, l2, ringWait, chain})};
}

double GridModel::getItemTime(double Demand::*turns, double resident,
                              double load) const {
  double time = 0;
  for (const Demand &demand : demands)
    time += demand.*turns * getTurn(demand, resident, load).time;
  return time;
}

/// How long the busiest SM works, if DRAM keeps up.
double GridModel::getProcessorTime(double ctas) const {
  double whole = std::floor(result.waves),
         rest = (ctas - (whole * processors * result.resident)) / processors;
  double resident = whole > 0 ? result.resident : std::ceil(rest),
         load = whole > 0 ? 1 : rest / resident,
         usual = getItemTime(&Demand::turns, resident, load),
         longest =
             std::max({usual, getItemTime(&Demand::firstTurns, resident, load),
                       getItemTime(&Demand::lastTurns, resident, load)});
  double time = whole * usual;
  if (rest > 0)
    time +=
        getItemTime(&Demand::turns, std::ceil(rest), rest / std::ceil(rest));
  // Items that differ blur the waves, and leave some SMs to finish last.
  if (longest > 1.25 * usual)
    time = (result.waves * usual) + ((longest - usual) / 2);
  return std::max(time, longest);
}

void GridModel::addTo(Estimate &whole,
                      std::vector<std::pair<double, double>> &moved) {
  result.launches = values[grid.launches];
  result.items = 1;
  auto ctas = static_cast<double>(grid.itemCtas);
  auto cluster = static_cast<double>(grid.cluster);
  for (auto [axis, count] : llvm::enumerate(grid.counts)) {
    result.items *= values[count];
    ctas *= std::cmp_equal(axis, grid.clusterAxis)
                ? std::ceil(values[count] / cluster) * cluster
                : values[count];
  }
  if (result.launches == 0 || result.items == 0) {
    whole.grids.push_back(result);
    return;
  }
  if (grid.cluster > 2)
    processors *= kLargeClusterShare;
  processors = std::max(std::floor(processors / cluster), 1.0) * cluster;
  result.resident = static_cast<double>(
      std::max<int64_t>(getOccupancy(target, grid.warps + grid.producerWarps,
                                     grid.registers, grid.sharedBytes)
                            .ctas,
                        1));
  result.waves = ctas / (processors * result.resident);

  hasDots = llvm::any_of(grid.stretches, [](const Stretch &stretch) {
    return !stretch.products.empty();
  });
  double inDots = 0, firstBytes = 0,
         perProcessor = std::ceil(ctas / processors),
         resident = std::min(result.resident, perProcessor);
  for (const Stretch &stretch : grid.stretches) {
    const Demand &demand = demands.emplace_back(getDemand(stretch));
    Turn turn = getTurn(demand, resident, std::min(ctas / processors, 1.0));
    if (demand.turns * turn.time > result.turns * result.turn.time)
      std::tie(result.turns, result.turn) = std::pair(demand.turns, turn);
    result.itemTime += demand.turns * turn.time;
    // How well dots hide other arithmetic is beyond the model.
    if (!stretch.products.empty())
      inDots +=
          demand.turns *
          std::max(turn.time - (2.5 * (turn.vector - demand.exactDots)), 0.0);
    firstBytes = std::max(firstBytes, demand.stageBytes);
    std::array times{demand.tensor * kBoost, demand.alu, demand.sfu,
                     demand.shared, demand.l2};
    for (auto [busy, time] : llvm::zip(result.busy, times))
      busy += ctas / processors * demand.turns * time;
  }
  bool fillsScratch = false;
  for (auto [index, tensor] : llvm::enumerate(costs.tensors)) {
    double bytes = values[tensor.bytes];
    fillsScratch |= tensor.parameter < 0 && written[index] > 0;
    result.dramBytes +=
        std::min(read[index], bytes) + std::min(written[index], bytes);
    moved[index].first += result.launches * read[index];
    moved[index].second += result.launches * written[index];
  }
  double &dram = result.busy[static_cast<size_t>(Resource::Dram)];
  dram = result.dramBytes / machine.dramTerabytes / 1e6;

  double running = blend({getProcessorTime(ctas), dram / kDramShare});
  result.time = kLaunch + (fillsScratch ? kScratchLaunch : 0) +
                (grid.cluster > 1 ? kClusterLaunch : 0) +
                (1.5 * kLatencyPerMegabyte * firstBytes / 1e6) + running;
  double outsideDots = result.itemTime > 0 ? 1 - (inDots / result.itemTime) : 0;
  result.doubt = kVectorDoubt * std::pow(outsideDots, 1.5) * running;
  if (grid.knowledge == Knowledge::Guessed)
    result.doubt = kGuessDoubt * running;
  else if (grid.knowledge == Knowledge::Unknown)
    result.doubt = result.time;

  whole.time += result.launches * result.time;
  whole.doubt += result.launches * result.doubt;
  whole.flops += result.launches * result.flops;
  whole.computeFloor += result.launches * computeFloor;
  whole.grids.push_back(result);
}

Estimate estimate(const Costs &costs, const Call &call, const Machine &machine,
                  uint32_t processors) {
  Values values(costs.terms, call, processors);
  Estimate whole;
  whole.isValid = llvm::all_of(costs.requirements,
                               [&](Term holds) { return values[holds] != 0; });
  std::vector<std::pair<double, double>> moved(costs.tensors.size());
  for (const GridCosts &grid : costs.grids)
    GridModel(costs, grid, values, machine, processors).addTo(whole, moved);
  for (auto [tensor, bytes] : llvm::zip_equal(costs.tensors, moved))
    if (tensor.parameter >= 0)
      whole.bytes += std::min(bytes.first, values[tensor.bytes]) +
                     std::min(bytes.second, values[tensor.bytes]);
  whole.memoryFloor = whole.bytes / machine.dramTerabytes / 1e6;
  return whole;
}

} // namespace tilec::tuning
