/// Scans and sorts, which run along one axis and keep the shape.

#include "compiler/frontend/Arithmetic.h"
#include "compiler/frontend/builtins/Combining.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {
namespace {

/// The arguments of a scan or sort.
struct Sweep {
  Tiles tiles;
  int64_t axis;
  bool isDownward;
  Value length;
};

} // namespace

/// Reads the arguments `xs`, `axis` and `flag`, which start at `position`.
static FailureOr<Sweep> getSweep(Call &call, size_t position, StringRef flag) {
  Emitter &e = call.e;
  FailureOr<Tiles> tiles = expectTiles(e, call[position]);
  FailureOr<bool> isDownward = call.getFlag(position + 2, flag);
  if (failed(tiles) || failed(isDownward))
    return failure();
  int64_t rank = tiles->front().getRank();
  if (!call.find(position + 1) && rank != 1)
    return e.error(
        e.site, "'{}' has {}, so '{}' needs to be told which; add 'axis=...'",
        call[position].range, syntax::countOf(rank, "axis", "axes"), call.name);
  FailureOr<int64_t> axis = call.find(position + 1)
                                ? expectAxis(e, call[position + 1], rank)
                                : int64_t{0};
  if (failed(axis))
    return failure();
  return Sweep{*tiles, *axis, *isDownward,
               getLength(e, tiles->front().shape[*axis])};
}

static FailureOr<Tiles> scanTiles(Emitter &e, Sweep sweep, Combiner combine) {
  SmallVector<Value> values = getValues(sweep.tiles);
  auto op = e.create<tile::ScanOp>(ValueRange(values).getTypes(), values,
                                   sweep.length, sweep.axis, sweep.isDownward);
  if (failed(fillCombiner(e, op, sweep.tiles, combine)))
    return failure();
  return sweep.tiles;
}

template <Fold Kind>
static Object accumulate(Call &call) {
  Emitter &e = call.e;
  call.arguments[0] = {expectTile(e, call[0]), call[0].range};
  FailureOr<Sweep> sweep = getSweep(call, 0, "reverse");
  if (failed(sweep))
    return failure();
  Tile tile = sweep->tiles.front() = widenFor(e, Kind, sweep->tiles.front());
  FailureOr<Tiles> results = scanTiles(
      e, *sweep, [&](ValueRange a, ValueRange b) -> SmallVector<Value> {
        return {createFold(e, Kind, tile.type, a[0], b[0])};
      });
  return succeeded(results) ? results->front() : Object();
}

static Object scanWithFunction(Call &call) {
  FailureOr<Sweep> sweep = getSweep(call, 1, "reverse");
  if (failed(sweep))
    return failure();
  FailureOr<Tiles> results =
      scanTiles(call.e, *sweep, [&](ValueRange a, ValueRange b) {
        return combineWithFunction(call, sweep->tiles, a, b);
      });
  return succeeded(results) ? groupLike(call[1], *results) : Object();
}

static Object sortTiles(Call &call) {
  Emitter &e = call.e;
  FailureOr<Sweep> sweep = getSweep(call, 0, "descending");
  if (failed(sweep))
    return failure();
  // A key that cannot be compared is moved behind a wider copy.
  SmallVector<Value> values = getValues(sweep->tiles);
  const Tile &key = sweep->tiles.front();
  if (isFloat8(key.type) || key.type == ElementType::Bool)
    values.insert(
        values.begin(),
        convert(e, key, isFloat(key.type) ? ElementType::F32 : ElementType::I32)
            .value);
  auto op = e.create<tile::SortOp>(ValueRange(values).getTypes(), values,
                                   sweep->length, sweep->axis,
                                   sweep->isDownward, isUnsigned(key.type));
  for (auto [tile, result] : llvm::zip_equal(
           sweep->tiles, op.getResults().take_back(sweep->tiles.size())))
    tile.value = result;
  return groupLike(call[0], sweep->tiles);
}

ArrayRef<Builtin> getScanBuiltins() {
  static constexpr auto kBuiltins = std::to_array<Builtin>({
      {"cumsum", "x, axis=None, reverse=False",
       "The running sums along `axis`.", accumulate<Fold::Sum>},
      {"cumprod", "x, axis=None, reverse=False",
       "The running products along `axis`.", accumulate<Fold::Product>},
      {"scan", "fn, xs, axis=None, reverse=False",
       "The running results of the associative `fn(earlier, later)` along "
       "`axis`, over a tile or a tuple of tiles.",
       scanWithFunction},
      {"sort", "xs, axis=None, descending=False",
       "A tile, or a tuple of tiles keyed by the first, in order along `axis`. "
       "It is stable, and NaN is greatest.",
       sortTiles},
  });
  return kBuiltins;
}

} // namespace tilec::frontend
