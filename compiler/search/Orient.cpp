// Which way round each product lies. A matrix unit wants many rows, takes only
// a left operand from registers, and gives each row of its result to one warp.
// So a family of matrices is transposed where that finds a better instruction,
// keeps a computed operand out of shared memory, or a reduction within warps.

#include "compiler/cost/Interval.h"
#include "compiler/search/Families.h"
#include "compiler/search/Plan.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// Each doubles the candidates.
constexpr unsigned kMostFamilies = 8;
/// The iterations that a loop is taken to run.
constexpr double kUsualIterations = 16;
/// The source's way stands unless another takes less than this share of its
/// time.
constexpr double kWorthwhileShare = 0.9;

namespace {

/// A bit for each family that is transposed.
using Flips = unsigned;

class Orienter {
public:
  Orienter(tile::GridOp grid, const Target &target,
           std::optional<int64_t> warps, const Families &families);

  /// The cycles that depend on the choice.
  double getCycles(Flips flips) const;

private:
  /// A dot, one way round.
  struct Way {
    double cycles;
    bool takesLeftFromRegisters;
  };
  struct Product {
    tile::DotOp dot;
    std::array<Way, 2> ways;
  };

  Way tryWay(tile::DotOp dot, bool flip, std::optional<int64_t> warps) const;
  /// Whether `matrix` would lie across the rows of the dot that it comes of.
  bool isFlipped(Value matrix, Flips flips) const {
    std::optional<Families::Kin> kin = families.find(matrix);
    return kin && ((flips >> kin->family) % 2 == 1) != kin->isTransposed;
  }
  double countRuns(Block *block) const;
  /// For a matrix that all warps write to shared memory and then read.
  double timeExchange(int64_t elements) const;
  double timeOperand(Value operand, bool transposed, bool mayStay,
                     Flips flips) const;

  tile::GridOp grid;
  const Target &target;
  const Machine &machine = target.getTypicalMachine();
  const Families &families;
  SmallVector<Product> products;
  SmallVector<std::pair<Operation *, uint64_t>> reductions;
};

} // namespace

Orienter::Orienter(tile::GridOp grid, const Target &target,
                   std::optional<int64_t> warps, const Families &families)
    : grid(grid), target(target), families(families) {
  grid.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case([&](tile::DotOp dot) {
          if (families.find(dot))
            products.push_back(
                {dot, {tryWay(dot, false, warps), tryWay(dot, true, warps)}});
        })
        .Case<tile::ReduceOp, tile::ScanOp>([&](auto along) {
          if (families.find(op->getOperand(0)))
            reductions.emplace_back(op, along.getAxis());
        });
  });
}

Orienter::Way Orienter::tryWay(tile::DotOp dot, bool flip,
                               std::optional<int64_t> warps) const {
  // The target is asked about a copy, in a block of its own.
  Block block;
  ImplicitLocOpBuilder b(dot.getLoc(), dot.getContext());
  b.setInsertionPointToEnd(&block);
  SmallVector<Value> operands;
  for (Value operand : dot->getOperands()) {
    ArrayRef<int64_t> shape = tile::getShape(operand);
    operands.push_back(
        block.addArgument(tile::getTileType({shape[flip], shape[!flip]},
                                            getElementTypeOrSelf(operand)),
                          dot.getLoc()));
  }
  auto copy =
      tile::DotOp::create(b, operands[flip], operands[!flip], operands[2],
                          dot.getPrecision(), dot.getIsUnsigned());
  int64_t count = warps.value_or(target.suggestWarps(copy));
  MmaOffer best = target.listMmas(copy, count).ways.front();
  return {cost::timeDot(copy, best, {count, target.getLimits().lanes}, machine),
          best.kind.usesMatrixUnit()};
}

double Orienter::countRuns(Block *block) const {
  double runs = 1;
  for (Operation *op = block->getParentOp(); op != grid && grid->isAncestor(op);
       op = op->getParentOp())
    runs *= isa<LoopLikeOpInterface>(op) ? kUsualIterations : 1;
  return runs;
}

double Orienter::timeExchange(int64_t elements) const {
  return (1e3 * machine.rates.pause * machine.gigahertz) +
         (2 * static_cast<double>(elements) / machine.rates.aluRate);
}

double Orienter::timeOperand(Value operand, bool transposed, bool mayStay,
                             Flips flips) const {
  Operation *source = operand.getDefiningOp();
  if (isa_and_present<tile::PermuteOp>(source))
    return timeOperand(source->getOperand(0), !transposed, mayStay, flips);
  if (isa_and_present<tile::ReshapeOp>(source) &&
      source->getOperand(0).getDefiningOp<tile::LoadOp>())
    return 0;
  if (isa_and_present<tile::LoadOp>(source) ||
      (mayStay && transposed == isFlipped(operand, flips)))
    return 0;
  return countRuns(operand.getParentBlock()) *
         timeExchange(llvm::product_of(tile::getShape(operand)));
}

double Orienter::getCycles(Flips flips) const {
  double cycles = 0;
  for (auto [dot, ways] : products) {
    bool flip = isFlipped(dot, flips);
    bool mayStay = ways[flip].takesLeftFromRegisters;
    cycles += (countRuns(dot->getBlock()) * ways[flip].cycles) +
              timeOperand(dot.getA(), flip, mayStay && !flip, flips) +
              timeOperand(dot.getB(), flip, mayStay && flip, flips);
  }
  for (auto [op, axis] : reductions)
    if ((axis == 0) != isFlipped(op->getOperand(0), flips))
      cycles += countRuns(op->getBlock()) * timeExchange(0);
  return cycles;
}

void orientDots(tile::GridOp grid, const Target &target,
                std::optional<int64_t> warps) {
  Families families(grid);
  if (families.size() == 0 || families.size() > kMostFamilies)
    return;
  Orienter orienter(grid, target, warps, families);
  // Of equals, the one that transposes least.
  Flips best = std::ranges::min(
      llvm::to_vector(llvm::seq<Flips>(1U << families.size())), {},
      [&](Flips flips) {
        return std::pair(std::llround(orienter.getCycles(flips)),
                         llvm::popcount(flips));
      });
  if (orienter.getCycles(best) >= kWorthwhileShare * orienter.getCycles(0))
    return;
  for (unsigned family : llvm::seq(families.size()))
    if ((best >> family) % 2 == 1)
      families.transpose(family);
  SmallVector<Operation *> ops;
  grid.getBody()->walk([&](Operation *op) { ops.push_back(op); });
  (void)applyOpPatternsGreedily(
      ops, RewritePatternSet(grid.getContext()),
      GreedyRewriteConfig().setScope(&grid.getRegion()));
}

} // namespace tilec
