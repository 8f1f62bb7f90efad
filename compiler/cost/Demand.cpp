#include "compiler/cost/Demand.h"

#include <numeric>

namespace tilec::cost {

constexpr double kCachedBytes = 16 << 10;

static double countTiles(const Cover &cover, const Values &values) {
  return values[cover.extent] / static_cast<double>(cover.capacity);
}

double getFill(const std::vector<Cover> &covers, const Values &values) {
  double fill = 1;
  for (const Cover &cover : covers) {
    double tiles = countTiles(cover, values);
    fill *= tiles > 0 ? tiles / std::ceil(tiles) : 0;
  }
  return fill;
}

bool hasDots(const GridCosts &grid) {
  return std::ranges::any_of(grid.stretches, [](const Stretch &stretch) {
    return !stretch.products.empty();
  });
}

namespace {

/// A transfer as its requests to L2. Rows are taken to be dense.
struct Requests {
  Requests(const Transfer &transfer, int64_t rowBytes, const Rates &rates) {
    auto line = static_cast<int64_t>(rates.lineBytes);
    int64_t width = transfer.mover == Mover::Bulk
                        ? std::gcd(transfer.runBytes, line)
                        : std::min(transfer.runBytes, line);
    auto aligned = static_cast<double>(std::gcd(rowBytes, width));
    bytes = static_cast<double>(width);
    count = static_cast<double>(transfer.bytes) / bytes;
    crossing = (bytes - aligned) / rates.lineBytes;
    splitCost = aligned < rates.sectorBytes ? rates.splitSector : 1;
  }

  double bytes, count;
  /// The share of them that reach into a second line.
  double crossing;
  /// A factor for those that start inside a sector.
  double splitCost;
};

struct DemandBuilder {
  void addProduct(const Product &product);
  void addTransfer(const Transfer &transfer);
  void addBulkLoad(const Transfer &transfer, const Requests &requests);
  void addSpills();

  const Stretch &stretch;
  const GridCosts &grid;
  const Costs &costs;
  const Values &values;
  const Limits &limits;
  const Machine &machine;
  const Rates &rates = machine.rates;
  /// In a microsecond.
  double cycles = 1e3 * rates.boost * machine.gigahertz;
  /// The share of an iteration for which a dot holds its stage.
  double held = 1;
  Demand demand{};
};

} // namespace

void DemandBuilder::addProduct(const Product &product) {
  double time = product.issuedFlops * machine.processors /
                (1e6 * machine.getTeraflops(product.arithmetic));
  if (product.arithmetic >= Arithmetic::Fma32) {
    demand.alu += time;
    demand.exactDots += time;
    return;
  }
  if (product.isWarpWide)
    time /= rates.warpWideShare;
  demand.defers |= product.isLate;
  demand.tensor += time / rates.boost;
  demand.power += time * getFill(product.covers, values) / rates.sustained;
}

/// A row of zeros takes the port longer than one that is fetched, so the items
/// at the edges are the slowest.
void DemandBuilder::addBulkLoad(const Transfer &transfer,
                                const Requests &requests) {
  double inUsual = 1, inEdge = 1;
  for (const Cover &cover : transfer.covers) {
    double tiles = countTiles(cover, values),
           count = std::max(std::ceil(tiles), 1.0), last = tiles + 1 - count;
    if (cover.isInner) {
      double boxes = static_cast<double>(transfer.runBytes) / requests.bytes;
      last = std::ceil(last * boxes) / boxes;
    }
    double mean = (count - 1 + last) / count;
    inUsual *= mean;
    inEdge *= cover.isWalked ? mean : last;
  }

  // Each CTA of a cluster asks for a part, and one may get all the zeros.
  auto sharers = static_cast<double>(transfer.sharers);
  double rows = requests.count / sharers / 1e3,
         fetched = ((rates.row + (rates.rowsSecondLine * requests.crossing)) *
                    requests.splitCost) +
                   (transfer.sharers == 2 ? rates.pairedRow : 0),
         zero = transfer.sharers > 1 ? rates.multicastZeroRow : rates.zeroRow,
         extra = (zero - fetched) * std::min((1 - inEdge) * sharers, 1.0),
         edges = inEdge < 1 ? (1 - inUsual) / (1 - inEdge) : 0;
  demand.port += rows * (fetched + (edges * extra));
  demand.edgePort += rows * (1 - edges) * extra;
}

void DemandBuilder::addTransfer(const Transfer &transfer) {
  Requests requests(transfer,
                    values.getInteger(costs.tensors[transfer.tensor].rowBytes),
                    rates);
  double each = (rates.request + (rates.secondLine * requests.crossing)) *
                requests.splitCost;
  if (transfer.sharers > 1)
    each *=
        (requests.crossing > 0 ? rates.misalignedShare : rates.multicastShare) *
        2 / static_cast<double>(transfer.sharers);
  if (transfer.mover == Mover::Bulk && transfer.writes)
    each *= rates.bulkStore;
  if (transfer.mover == Mover::Threads && transfer.reads && transfer.writes)
    // A warp holds only a sector of each row of an accumulator.
    each *=
        rates.atomic * (hasDots(grid) ? requests.bytes / rates.sectorBytes : 1);
  // A small tensor stays in L1.
  if (transfer.mover != Mover::Threads || transfer.writes ||
      values[costs.tensors[transfer.tensor].bytes] > kCachedBytes)
    demand.l2 += requests.count * getFill(transfer.covers, values) * each / 1e3;

  auto bytes = static_cast<double>(transfer.bytes);
  double accesses = bytes / static_cast<double>(transfer.vectorBytes) / 1e3;
  switch (transfer.mover) {
  case Mover::Bulk:
    demand.storedBytes += transfer.writes ? bytes : 0;
    if (transfer.writes)
      demand.storing += (rates.storedRow +
                         (rates.storedLine * requests.bytes / rates.lineBytes) +
                         (rates.storedSecondLine * requests.crossing)) *
                        requests.count / 1e3;
    else
      addBulkLoad(transfer, requests);
    break;
  case Mover::Asynchronous:
    demand.loading += accesses * rates.asyncAccess;
    break;
  case Mover::ProducerThreads:
    demand.loading += accesses * rates.producerAccess;
    break;
  case Mover::Threads:
    // A thread holds only two neighbours of an accumulator.
    demand.accessing += transfer.writes && hasDots(grid)
                            ? std::max(accesses * rates.relaidAccess,
                                       bytes / 8e3 * rates.scatteredAccess)
                            : accesses * rates.coalescedAccess;
    // A scalar's sector is nearly always in L1 from the iteration before.
    if (transfer.reads && !transfer.writes && !transfer.isFetchedAhead &&
        bytes >= rates.sectorBytes)
      demand.trips =
          std::max(demand.trips, 1 / static_cast<double>(stretch.unroll));
  }
  if (transfer.stages > 0) {
    demand.shared += bytes / rates.sharedRate / cycles;
    demand.stageBytes =
        std::max(demand.stageBytes, static_cast<double>(transfer.stageBytes));
    // Nothing is in flight while the only stage is read.
    if (transfer.stages == 1 && demand.iterations > 1)
      demand.trips = 1;
    // The stage that a dot is reading is not in flight.
    demand.depth = std::min(
        demand.depth, std::max(static_cast<double>(transfer.stages) - held,
                               1 - rates.heldAmongDots));
  }
}

/// What spills goes to L2 and back in every iteration that computes, and the
/// assembler no longer overlaps the dots. So do buffers that find no room.
void DemandBuilder::addSpills() {
  auto bytes = static_cast<double>(
      (grid.spilledRegisters * grid.warps * 4 * limits.lanes) +
      std::max<int64_t>(grid.sharedBytes - limits.sharedBytes, 0));
  if (bytes > 0 && demand.tensor + demand.alu > 0)
    demand.accessing +=
        (2 * rates.spill * bytes / rates.lineBytes * rates.request / 1e3) +
        (demand.tensor / 2) + demand.exactDots;
}

Demand getDemand(const Stretch &stretch, const GridCosts &grid,
                 const Costs &costs, const Values &values, const Limits &limits,
                 const Machine &machine) {
  DemandBuilder builder{stretch, grid, costs, values, limits, machine};
  const Rates &rates = machine.rates;
  Demand &demand = builder.demand;
  double overhead =
      (rates.pauseInstructions * static_cast<double>(stretch.pauses)) +
      (rates.accessInstructions *
       static_cast<double>(std::ranges::count(stretch.transfers, Mover::Threads,
                                              &Transfer::mover)));
  demand = {
      .iterations =
          (values[stretch.iterations[1]] + values[stretch.iterations[2]]) / 2,
      .firstIterations = values[stretch.iterations.front()],
      .lastIterations = values[stretch.iterations.back()],
      .alu = (stretch.alu +
              (static_cast<double>(grid.warps * grid.itemCtas * limits.lanes) *
               overhead)) /
             rates.aluRate / builder.cycles,
      .sfu = stretch.sfu / rates.sfuRate / builder.cycles,
      .shared = stretch.sharedBytes / rates.sharedRate / builder.cycles,
      .pauses = static_cast<double>(stretch.pauses) * rates.pause};
  for (const Product &product : stretch.products)
    builder.addProduct(product);
  if (stretch.products.size() > 1)
    builder.held = demand.defers ? rates.heldIfDeferred : rates.heldAmongDots;
  for (const Transfer &transfer : stretch.transfers)
    builder.addTransfer(transfer);
  for (double *time : {&demand.alu, &demand.sfu, &demand.shared, &demand.l2,
                       &demand.accessing})
    *time /= static_cast<double>(grid.itemCtas);
  demand.overlap = stretch.overlap / builder.cycles;
  demand.drain = stretch.drains ? rates.drain / builder.cycles : 0;
  builder.addSpills();
  if (demand.power > 0)
    demand.power +=
        (rates.sharedPower * demand.shared) + (rates.l2Power * demand.l2);
  return demand;
}

} // namespace tilec::cost
