// A gather from a few elements of a tensor, and a costly function of a few
// bits, both become a gather from a small tile. That is made once, and stays on
// the chip.

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/IndexAnalysis.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {

#define GEN_PASS_DEF_FORMTABLES
#include "compiler/transforms/Passes.h.inc"

constexpr int64_t kMostLoadedEntries = 256;
/// Each has a bank of shared memory to itself, so any lookups go at once.
constexpr int64_t kMostComputedEntries = 16;
/// A table must serve this many lookups for each entry, and stand for this many
/// ops.
constexpr int64_t kLeastLookups = 8;
constexpr size_t kLeastOps = 5;

static Value lookUp(TileBuilder &b, Value table, Value index) {
  SmallVector<int64_t> shape(tile::getShape(index));
  int64_t last = std::ssize(shape) - 1;
  Type element = getElementTypeOrSelf(table),
       result = tile::getTileType(shape, element);
  shape.back() = tile::getShape(table).front();
  Value rows = b.createOrFold<tile::BroadcastOp>(
      tile::getTileType(shape, element), table, ArrayRef(last));
  return tile::GatherOp::create(b, result, rows, b.resize(index, 64), last);
}

static int64_t countValues(Value integer, const IndexAnalysis &analysis) {
  return static_cast<int64_t>(
             analysis.get(integer).range.umax().getLimitedValue(INT32_MAX)) +
         1;
}

static void tabulateLoad(tile::LoadOp load, tile::GridOp grid,
                         const IndexAnalysis &analysis) {
  auto isTile = [](Value offset) {
    return isa<RankedTensorType>(offset.getType());
  };
  if (llvm::count_if(load.getOffsets(), isTile) != 1 || load.getMask() ||
      load.getOther() || load.getZeroPadded() ||
      llvm::any_of(load.getAxes(), [](int64_t axis) { return axis >= 0; }) ||
      isWrittenIn(grid, load.getMemory()))
    return;
  size_t dim =
      llvm::find_if(load.getOffsets(), isTile) - load.getOffsets().begin();
  Value index = load.getOffsets()[dim];
  int64_t entries =
      std::min(countValues(index, analysis),
               getConstantIntValue(load.getExtents()[dim]).value_or(INT32_MAX));
  if (entries < 1 || entries > kMostLoadedEntries ||
      llvm::product_of(tile::getShape(index)) < kLeastLookups * entries)
    return;
  TileBuilder b(load);
  SmallVector<Value> offsets(load.getOffsets());
  SmallVector<int64_t> axes(load.getAxes());
  offsets[dim] = b.i64(0);
  axes[dim] = 0;
  Value table = tile::LoadOp::create(
      b, tile::getTileType(entries, getElementTypeOrSelf(load.getType())),
      load.getMemory(), offsets, load.getExtents(), axes,
      SmallVector<int64_t>(axes.size(), 1), ValueRange(), ArrayRef<int64_t>(),
      Value(), Value());
  load.replaceAllUsesWith(lookUp(b, table, index));
}

/// The ops that work `functions[last]` out from `functions[0]`, each after
/// those that it needs.
static SmallVector<Operation *> listSteps(ArrayRef<Value> functions,
                                          size_t last) {
  DenseSet<Value> needed{functions[last]};
  SmallVector<Operation *> steps;
  for (Value function : llvm::reverse(functions.slice(1, last))) {
    if (!needed.contains(function))
      continue;
    steps.push_back(function.getDefiningOp());
    needed.insert_range(steps.back()->getOperands());
  }
  return llvm::to_vector(llvm::reverse(steps));
}

/// Replaces each costly function of `code` alone that something else uses, and
/// adds its ops to `done`.
static void tabulateFunctions(Value code, int64_t entries, tile::GridOp grid,
                              DenseSet<Operation *> &done) {
  SetVector<Value> functions;
  functions.insert(code);
  for (size_t next = 0; next < functions.size(); ++next)
    for (Operation *user : functions[next].getUsers())
      if (user->hasTrait<OpTrait::Elementwise>() &&
          user->getNumResults() == 1 &&
          llvm::all_of(user->getOperands(), [&](Value operand) {
            DenseElementsAttr splat;
            return functions.contains(operand) ||
                   matchPattern(operand, m_Constant(&splat));
          }))
        functions.insert(user->getResult(0));

  for (auto [number, function] : llvm::drop_begin(llvm::enumerate(functions))) {
    done.insert(function.getDefiningOp());
    auto leaves = [&](OpOperand &use) {
      return use.getOwner()->getNumResults() != 1 ||
             !functions.contains(use.getOwner()->getResult(0));
    };
    if (llvm::none_of(function.getUses(), leaves))
      continue;
    SmallVector<Operation *> steps = listSteps(functions.getArrayRef(), number);
    if (steps.size() < kLeastOps)
      continue;
    TileBuilder b(function.getDefiningOp());
    b.setInsertionPointToStart(grid.getBody());
    auto shrink = [&](Value tile) {
      return cast<ShapedType>(
          tile::getTileType(entries, getElementTypeOrSelf(tile)));
    };
    IRMapping table;
    table.map(code, tile::IotaOp::create(b, shrink(code)));
    for (Operation *step : steps) {
      for (Value operand : step->getOperands())
        if (DenseElementsAttr splat; matchPattern(operand, m_Constant(&splat)))
          table.map(operand, arith::ConstantOp::create(
                                 b, splat.resizeSplat(shrink(operand))));
      b.clone(*step, table)->getResult(0).setType(shrink(step->getResult(0)));
    }
    b.setInsertionPointAfterValue(function);
    Value(function).replaceUsesWithIf(lookUp(b, table.lookup(function), code),
                                      leaves);
  }
}

/// Whether `tile` is worked out from positions alone, and so is mostly known to
/// each thread beforehand.
static bool isPositional(Value tile, int depth = 8) {
  Operation *op = tile.getDefiningOp();
  return !isa<ShapedType>(tile.getType()) ||
         (op && depth > 0 && isMemoryEffectFree(op) &&
          op->getNumRegions() == 0 &&
          llvm::all_of(op->getOperands(), [&](Value operand) {
            return isPositional(operand, depth - 1);
          }));
}

static void formTables(tile::GridOp grid, const IndexAnalysis &analysis) {
  SmallVector<std::pair<Value, int64_t>> codes;
  grid.walk([&](Operation *op) {
    for (Value result : op->getResults()) {
      Type element = getElementTypeOrSelf(result);
      if (!isa<RankedTensorType>(result.getType()) || !element.isInteger() ||
          element.isInteger(1))
        continue;
      int64_t entries = countValues(result, analysis);
      if (entries > 1 && entries <= kMostComputedEntries &&
          llvm::product_of(tile::getShape(result)) >=
              kLeastLookups * kMostLoadedEntries &&
          !isPositional(result))
        codes.emplace_back(result, entries);
    }
  });
  grid.walk([&](tile::LoadOp load) { tabulateLoad(load, grid, analysis); });
  while (grid.getInnerGrid())
    grid = grid.getInnerGrid();
  DenseSet<Operation *> done;
  for (auto [code, entries] : codes)
    if (!done.contains(code.getDefiningOp()))
      tabulateFunctions(code, entries, grid, done);
}

namespace {
struct FormTables : impl::FormTablesBase<FormTables> {
  void runOnOperation() override {
    const auto &analysis = getAnalysis<IndexAnalysis>();
    for (tile::GridOp grid : listOutermostGrids(getOperation()))
      formTables(grid, analysis);
  }
};
} // namespace

} // namespace tilec
