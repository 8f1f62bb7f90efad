// A tensor whose rows are misaligned, or run the wrong way, reaches the tensor
// cores an element at a time, and again for every item that reads it. It can be
// cheaper to copy it once into scratch that the fast paths can read.
// A result that runs the wrong way is likewise stored there, and then copied.

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/transforms/Coverage.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_REPACKOPERANDS
#include "compiler/transforms/Passes.h.inc"

constexpr int64_t kAlignment = 16;
/// Rows that start on a line of L2 are fetched in the fewest requests.
constexpr int64_t kLineBytes = 128;
constexpr unsigned kMostMappedDims = 5;
/// What one item of the copy moves, and how long its rows are at most.
constexpr int64_t kCopiedElements = 4096, kCopiedRow = 512;

/// The dimension that should be contiguous for a dot that contracts `depthAxis`
/// of what `load` gives, unless the tensor suits it as it is.
static std::optional<unsigned> chooseUnitDim(tile::AccessOpInterface load,
                                             int64_t depthAxis,
                                             bool needsDepth) {
  tile::MemoryType memory = load.getMemory().getType();
  std::optional<Contiguity> contiguity = getContiguity(load);
  if (!contiguity || (needsDepth && contiguity->axis != depthAxis))
    return load.getDimAlong(depthAxis);
  if (memory.getAlignment() < kAlignment)
    return memory.getUnitDim();
  return std::nullopt;
}

/// The tensors that `grid` should read from a copy, with each copy's contiguous
/// dimension.
static llvm::MapVector<Value, std::pair<tile::LoadOp, unsigned>>
planCopies(tile::GridOp grid) {
  llvm::MapVector<Value, std::pair<tile::LoadOp, unsigned>> copies;
  auto isHostValue = [&](Value value) { return !isMadeIn(value, grid); };
  auto consider = [&](tile::DotOp dot, Value operand, int64_t depthAxis) {
    int64_t batchAxis = dot.getType().getRank() == 3 ? 0 : -1;
    while (auto permute = operand.getDefiningOp<tile::PermuteOp>()) {
      depthAxis = permute.getOrder()[depthAxis];
      batchAxis = batchAxis < 0 ? -1 : permute.getOrder()[batchAxis];
      operand = permute.getSource();
    }
    auto load = operand.getDefiningOp<tile::LoadOp>();
    if (!load || tile::getShape(operand).size() < 2 ||
        cast<tile::AccessOpInterface>(*load).isGather() ||
        load.getMemory().getType().getRank() > kMostMappedDims ||
        !isHostValue(load.getMemory()) ||
        !llvm::all_of(load.getExtents(), isHostValue) ||
        isWrittenIn(grid, load.getMemory()))
      return;
    // Tensor cores can transpose only 16-bit elements.
    unsigned bytes = tile::getElementBytes(operand.getType());
    bool needsDepth = bytes == 1 || (bytes == 4 && dot.getPrecision() ==
                                                       tile::Precision::TF32);
    std::optional<Contiguity> contiguity = getContiguity(load);
    needsDepth |= contiguity && contiguity->axis == batchAxis;
    if (std::optional<unsigned> dim =
            chooseUnitDim(load, depthAxis, needsDepth))
      copies.try_emplace(load.getMemory(), load, *dim);
  };
  grid.walk([&](tile::DotOp dot) {
    int64_t rank = dot.getType().getRank();
    consider(dot, dot.getA(), rank - 1);
    consider(dot, dot.getB(), rank - 2);
  });
  return copies;
}

namespace {
/// A tensor and the scratch that stands in for it.
struct Twins {
  /// Makes the scratch, in which `unitDim` is contiguous, for the tensor that
  /// `model` reaches.
  Twins(TileBuilder &b, tile::AccessOpInterface model, unsigned unitDim);
  /// Makes a grid that copies one to the other. Its tiles span the scratch's
  /// last two dimensions.
  void copy(TileBuilder &b, bool toScratch) const;
  /// Sends `access` to the scratch, if it is of the tensor.
  void redirect(auto access) const;

  Value tensor, scratch;
  SmallVector<Value> extents;
  /// The tensor's dimensions, as the scratch has them.
  SmallVector<int64_t> order;
};
} // namespace

Twins::Twins(TileBuilder &b, tile::AccessOpInterface model, unsigned unitDim)
    : tensor(model.getMemory()), extents(model.getExtents()),
      order(llvm::to_vector(llvm::seq(std::ssize(extents)))) {
  tile::MemoryType type = model.getMemory().getType();
  // The dimensions that are contiguous in the tensor and the scratch come last.
  llvm::sort(order, [&](int64_t first, int64_t second) {
    auto rank = [&](int64_t dim) {
      return std::tuple(dim == unitDim, dim == type.getUnitDim(),
                        model.getAxes()[dim] >= 0, dim);
    };
    return rank(first) < rank(second);
  });
  SmallVector<Value> padded = applyPermutation(extents, order);
  int64_t line = kLineBytes / tile::getElementBytes(type.getElementType());
  padded.back() = b.mul(b.apply<arith::CeilDivSIOp>(padded.back(), line), line);
  scratch = tile::ScratchOp::create(
      b,
      b.getType<tile::MemoryType>(type.getRank(), type.getElementType(),
                                  type.getRank() - 1, kAlignment,
                                  /*wholeRows=*/false, /*mappable=*/true),
      padded);
}

void Twins::copy(TileBuilder &b, bool toScratch) const {
  OpBuilder::InsertionGuard guard(b);
  auto type = cast<tile::MemoryType>(tensor.getType());
  // A transpose needs long runs along both axes.
  int64_t columns = type.getUnitDim() == order.back() ? kCopiedRow : 64;
  SmallVector<int64_t> shape{kCopiedElements / columns, columns},
      steps(order.size(), 1), sizes(steps), axes(order.size(), -1);
  llvm::copy(shape, sizes.end() - 2);
  std::iota(axes.end() - 2, axes.end(), 0);

  SmallVector<Value> counts, offsets;
  for (auto [extent, size] :
       llvm::zip_equal(applyPermutation(extents, order), sizes))
    counts.push_back(b.apply<arith::CeilDivSIOp>(extent, size));
  auto grid = tile::GridOp::create(b, counts);
  b.setInsertionPointToStart(grid.getBody());
  for (auto [index, size] :
       llvm::zip_equal(grid.getBody()->getArguments(), sizes))
    offsets.push_back(b.mul(index, size));

  struct Place {
    Value memory;
    SmallVector<Value> offsets, extents;
    SmallVector<int64_t> axes;
  };
  SmallVector<int64_t> back = invertPermutationVector(order);
  // Moving the padding too lets every access to it be a whole vector.
  Place from{tensor, applyPermutation(offsets, back), extents,
             applyPermutation(axes, back)},
      to{scratch, offsets,
         scratch.getDefiningOp<tile::ScratchOp>().getExtents(), axes};
  if (!toScratch)
    std::swap(from, to);
  Value tile = tile::LoadOp::create(
      b, tile::getTileType(shape, type.getElementType()), from.memory,
      from.offsets, from.extents, from.axes, steps, ValueRange(),
      ArrayRef<int64_t>(), Value(), Value());
  tile::StoreOp::create(b, tile, to.memory, to.offsets, to.extents, to.axes,
                        steps, ValueRange(), ArrayRef<int64_t>(), Value());
}

void Twins::redirect(auto access) const {
  if (access.getMemory() != tensor ||
      !llvm::equal(access.getExtents(), extents))
    return;
  access.getMemoryMutable().assign(scratch);
  access.getOffsetsMutable().assign(
      applyPermutation(llvm::to_vector_of<Value>(access.getOffsets()), order));
  // A store may run on into the padding, but a load must find zeros there.
  access.getExtentsMutable().assign(
      isa<tile::StoreOp>(*access)
          ? llvm::to_vector_of<Value>(
                scratch.getDefiningOp<tile::ScratchOp>().getExtents())
          : applyPermutation(extents, order));
  access.setAxes(applyPermutation(access.getAxes(), order));
  access.setSteps(applyPermutation(access.getSteps(), order));
  // They were of another dimension.
  access.setSpanFacts({});
}

/// Whether `store` puts each element of a product in a sector of its own, and
/// is all that reaches its tensor, which it fills.
static bool isScatteredResult(tile::StoreOp store, tile::GridOp grid) {
  Value memory = store.getMemory();
  int unitDim = store.getMemory().getType().getUnitDim();
  if (unitDim < 0 || store.getAxes()[unitDim] >= 0 ||
      tile::getShape(store.getTile()).size() != 2 ||
      store.getAxes().size() > kMostMappedDims || !isa<BlockArgument>(memory) ||
      !memory.hasOneUse() || store.getAllRanks() ||
      tile::AccessOpInterface(store).isGather() ||
      !anyWithin(grid, llvm::IsaPred<tile::DotOp>) ||
      anyWithin(grid, [&](Operation *op) {
        auto other = dyn_cast<tile::AccessOpInterface>(op);
        return releases(op) ||
               (other && other != store && mayAlias(other.getMemory(), memory));
      }))
    return false;
  TileBuilder b(grid);
  return matchPattern(buildIsStoredFirst(b, memory), m_One());
}

static void repack(tile::GridOp grid) {
  for (auto [tensor, plan] : planCopies(grid)) {
    TileBuilder b(plan.first.getLoc(), grid);
    Twins twins(b, plan.first, plan.second);
    twins.copy(b, /*toScratch=*/true);
    grid.walk([&](tile::LoadOp load) { twins.redirect(load); });
  }
  for (tile::StoreOp store : grid.getOps<tile::StoreOp>()) {
    if (!isScatteredResult(store, grid))
      continue;
    TileBuilder b(store.getLoc(), grid);
    Twins twins(b, store, *tile::AccessOpInterface(store).getDimAlong(1));
    twins.redirect(store);
    b.setInsertionPointAfter(grid);
    twins.copy(b, /*toScratch=*/false);
  }
}

namespace {
struct RepackOperands : impl::RepackOperandsBase<RepackOperands> {
  void runOnOperation() override {
    llvm::for_each(listOutermostGrids(getOperation()), repack);
  }
};
} // namespace
} // namespace tilec
