// A tensor whose rows are misaligned, or run the wrong way, reaches the tensor
// cores an element at a time, and again for every item that reads it. It can be
// cheaper to copy it once into scratch that the fast paths can read.

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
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

/// Makes a grid that copies `source` to `copy`, whose dimensions are `source`'s
/// in `order`. Its tiles span the last two of them.
static void createCopyGrid(TileBuilder &b, Value source, ValueRange extents,
                           Value copy, ArrayRef<int64_t> order) {
  OpBuilder::InsertionGuard guard(b);
  auto type = cast<tile::MemoryType>(source.getType());
  // A transpose needs long runs along both axes.
  int64_t columns = type.getUnitDim() == order.back() ? kCopiedRow : 64;
  SmallVector<int64_t> shape{kCopiedElements / columns, columns},
      steps(order.size(), 1), sizes(steps), axes(order.size(), -1);
  llvm::copy(shape, sizes.end() - 2);
  std::iota(axes.end() - 2, axes.end(), 0);

  SmallVector<Value> copyExtents = applyPermutation(
                         llvm::to_vector_of<Value>(extents), order),
                     counts, offsets;
  for (auto [extent, size] : llvm::zip_equal(copyExtents, sizes))
    counts.push_back(b.apply<arith::CeilDivSIOp>(extent, size));
  auto grid = tile::GridOp::create(b, counts);
  b.setInsertionPointToStart(grid.getBody());
  for (auto [index, size] :
       llvm::zip_equal(grid.getBody()->getArguments(), sizes))
    offsets.push_back(b.mul(index, size));

  SmallVector<int64_t> back = invertPermutationVector(order);
  Value tile = tile::LoadOp::create(
      b, tile::getTileType(shape, type.getElementType()), source,
      applyPermutation(offsets, back), extents, applyPermutation(axes, back),
      steps, ValueRange(), ArrayRef<int64_t>(), Value(), Value());
  // Filling the padding too lets every store be a whole vector.
  tile::StoreOp::create(b, tile, copy, offsets,
                        copy.getDefiningOp<tile::ScratchOp>().getExtents(),
                        axes, steps, ValueRange(), ArrayRef<int64_t>(),
                        Value());
}

static void repack(tile::GridOp grid, tile::LoadOp model, unsigned unitDim) {
  TileBuilder b(model.getLoc(), grid);
  Value source = model.getMemory();
  tile::MemoryType type = model.getMemory().getType();
  SmallVector<Value> extents(model.getExtents());

  // The dimensions that are contiguous in the source and the copy come last.
  auto order = llvm::to_vector(llvm::seq<int64_t>(type.getRank()));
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
  Value copy = tile::ScratchOp::create(
      b,
      b.getType<tile::MemoryType>(type.getRank(), type.getElementType(),
                                  type.getRank() - 1, kAlignment,
                                  /*wholeRows=*/false, /*mappable=*/true),
      padded);
  createCopyGrid(b, source, extents, copy, order);

  grid.walk([&](tile::LoadOp load) {
    if (load.getMemory() != source || !llvm::equal(load.getExtents(), extents))
      return;
    load.getMemoryMutable().assign(copy);
    load.getOffsetsMutable().assign(
        applyPermutation(llvm::to_vector_of<Value>(load.getOffsets()), order));
    load.getExtentsMutable().assign(applyPermutation(extents, order));
    load.setAxes(applyPermutation(load.getAxes(), order));
    load.setSteps(applyPermutation(load.getSteps(), order));
    // They were of another dimension.
    load.setSpanFacts({});
  });
}

namespace {
struct RepackOperands : impl::RepackOperandsBase<RepackOperands> {
  void runOnOperation() override {
    for (tile::GridOp grid : listOutermostGrids(getOperation()))
      for (auto [tensor, copy] : planCopies(grid))
        repack(grid, copy.first, copy.second);
  }
};
} // namespace
} // namespace tilec
