// Which way round each product lies. A matrix unit wants many rows, takes only
// a left operand from registers, and gives each row of its result to one warp.
// So a family of matrices is transposed where that finds a better instruction,
// keeps a computed operand out of shared memory, or a reduction within warps.

#include "compiler/cost/Interval.h"
#include "compiler/schedule/Registers.h"
#include "compiler/search/Families.h"
#include "compiler/search/Plan.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// Each doubles the candidates.
constexpr unsigned kMostFamilies = 8;
/// The iterations that a loop is taken to run.
constexpr double kUsualIterations = 16;
/// A way that transposes more must take less than this share of the time, in
/// the parts that it changes.
constexpr double kWorthwhileShare = 0.9;

namespace {

/// A bit for each family that is transposed.
using Flips = unsigned;

class Orienter {
public:
  Orienter(tile::GridOp grid, const Target &target,
           std::optional<int64_t> warps, const Families &families);

  /// The cycles of each dot, operand and reduction. Empty if a sum would not
  /// fit in registers.
  SmallVector<double> getCycles(Flips flips);

private:
  struct Product {
    tile::DotOp dot;
    /// For the target to be asked about: as it is, and transposed.
    std::array<tile::DotOp, 2> copies;
  };

  tile::DotOp copy(tile::DotOp dot, bool flip);
  /// Whether `matrix` would lie across the rows of the dot that it comes of.
  bool isFlipped(Value matrix, Flips flips) const {
    std::optional<Families::Kin> kin = families.find(matrix);
    return kin && ((flips >> kin->family) % 2 == 1) != kin->isTransposed;
  }
  double countRuns(Block *block) const;

  double timeOperand(Value operand, bool transposed, bool mayStay,
                     Flips flips) const;

  tile::GridOp grid;
  const Target &target;
  const Machine &machine = target.getTypicalMachine();
  const Families &families;
  std::optional<int64_t> warps;
  Block copies;
  /// The best for each copy, by the count of warps.
  DenseMap<std::pair<Operation *, int64_t>, MmaOffer> offers;
  SmallVector<Product> products;
  SmallVector<std::pair<Operation *, uint64_t>> reductions;
};

} // namespace

Orienter::Orienter(tile::GridOp grid, const Target &target,
                   std::optional<int64_t> warps, const Families &families)
    : grid(grid), target(target), families(families), warps(warps) {
  grid.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case([&](tile::DotOp dot) {
          if (families.find(dot))
            products.push_back({dot, {copy(dot, false), copy(dot, true)}});
        })
        .Case<tile::ReduceOp, tile::ScanOp>([&](auto along) {
          if (families.find(op->getOperand(0)))
            reductions.emplace_back(op, along.getAxis());
        });
  });
}

tile::DotOp Orienter::copy(tile::DotOp dot, bool flip) {
  SmallVector<Value> operands;
  for (Value operand : dot->getOperands()) {
    ArrayRef<int64_t> shape = tile::getShape(operand);
    operands.push_back(
        copies.addArgument(tile::getTileType({shape[flip], shape[!flip]},
                                             getElementTypeOrSelf(operand)),
                           dot.getLoc()));
  }
  ImplicitLocOpBuilder b(dot.getLoc(), dot.getContext());
  b.setInsertionPointToEnd(&copies);
  return tile::DotOp::create(b, operands[flip], operands[!flip], operands[2],
                             dot.getPrecision(), dot.getIsUnsigned());
}

double Orienter::countRuns(Block *block) const {
  double runs = 1;
  for (Operation *op = block->getParentOp(); op != grid && grid->isAncestor(op);
       op = op->getParentOp())
    runs *= isa<LoopLikeOpInterface>(op) ? kUsualIterations : 1;
  return runs;
}

double Orienter::timeOperand(Value operand, bool transposed, bool mayStay,
                             Flips flips) const {
  Operation *source = operand.getDefiningOp();
  if (isa_and_present<tile::PermuteOp>(source))
    return timeOperand(source->getOperand(0), !transposed, mayStay, flips);
  if (findLoad(operand) || isa_and_present<tile::ScaledOp>(source) ||
      (mayStay && transposed == isFlipped(operand, flips)))
    return 0;
  return countRuns(operand.getParentBlock()) *
         cost::timeExchange(llvm::product_of(tile::getShape(operand)), machine);
}

SmallVector<double> Orienter::getCycles(Flips flips) {
  auto turned = llvm::map_to_vector(products, [&](Product product) {
    return product.copies[isFlipped(product.dot, flips)];
  });
  Threads threads{warps.value_or(target.suggestWarps(turned)),
                  target.getLimits().lanes};
  int64_t registers = target.listRoles(grid.getContext(), threads.warps, 1)
                          .front()
                          .getConsumerRegisters();
  SmallVector<double> cycles;
  bool hasAsynchronous = false;
  SmallVector<std::pair<size_t, Block *>> synchronous;
  for (auto [product, asked] : llvm::zip_equal(products, turned)) {
    MmaOffer &best = offers[{asked, threads.warps}];
    if (!best.kind)
      best = target.listMmas(asked, threads.warps).ways.front();
    if (best.layout.count(Unit::Register) + kSpareRegisters > registers)
      return {};
    tile::DotOp dot = product.dot;
    hasAsynchronous |= best.kind.isAsynchronous();
    if (!best.kind.isAsynchronous())
      synchronous.emplace_back(cycles.size(), dot->getBlock());
    bool flip = isFlipped(dot, flips), mayStay = best.kind.usesMatrixUnit();
    cycles.append({countRuns(dot->getBlock()) *
                       cost::timeDot(asked, best, threads, machine),
                   timeOperand(dot.getA(), flip, mayStay && !flip, flips),
                   timeOperand(dot.getB(), flip, mayStay && flip, flips)});
  }
  // Warps that multiply for themselves issue no other dot meanwhile.
  for (auto [place, block] : synchronous)
    cycles[place] +=
        hasAsynchronous ? countRuns(block) * machine.rates.dotLatency : 0;
  for (auto [op, axis] : reductions)
    cycles.push_back((axis == 0) == isFlipped(op->getOperand(0), flips)
                         ? 0
                         : countRuns(op->getBlock()) *
                               cost::timeExchange(0, machine));
  return cycles;
}

static bool isWorthwhile(ArrayRef<double> cycles, ArrayRef<double> before) {
  double own = 0, other = 0;
  for (auto [now, then] : llvm::zip(cycles, before)) {
    own += now == then ? 0 : now;
    other += now == then ? 0 : then;
  }
  return own < kWorthwhileShare * other;
}

void foldWithin(tile::GridOp grid) {
  SmallVector<Operation *> ops;
  grid.getBody()->walk([&](Operation *op) { ops.push_back(op); });
  (void)applyOpPatternsGreedily(
      ops, RewritePatternSet(grid.getContext()),
      GreedyRewriteConfig().setScope(&grid.getRegion()));
}

void orientDots(tile::GridOp grid, const Target &target,
                std::optional<int64_t> warps) {
  Families families(grid);
  if (families.size() == 0 || families.size() > kMostFamilies)
    return;
  Orienter orienter(grid, target, warps, families);

  auto candidates = llvm::to_vector(llvm::seq<Flips>(1, 1U << families.size()));
  std::ranges::stable_sort(candidates, {}, llvm::popcount<Flips>);
  Flips best = 0;
  SmallVector<double> least = orienter.getCycles(best);
  for (Flips flips : candidates) {
    SmallVector<double> cycles = orienter.getCycles(flips);
    if (isWorthwhile(cycles, least))
      std::tie(best, least) = std::pair(flips, cycles);
  }
  if (best == 0)
    return;
  for (unsigned family : llvm::seq(families.size()))
    if ((best >> family) % 2 == 1)
      families.transpose(family);
  foldWithin(grid);
}

} // namespace tilec
