#include "compiler/frontend/Arithmetic.h"
#include "compiler/frontend/builtins/Combining.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {
namespace {

/// The axes that a reduction takes, last first, and whether they stay.
struct Reduced {
  SmallVector<int64_t> axes;
  bool keepsDims;
};

} // namespace

/// Reduces `tiles`, which have one shape, an axis at a time.
static FailureOr<Tiles> reduceTiles(Emitter &e, Tiles tiles,
                                    ArrayRef<Value> identities,
                                    const Reduced &reduced, bool commutes,
                                    Combiner combine) {
  Shape kept = tiles.front().shape;
  auto keptAxes = llvm::to_vector(llvm::seq(tiles.front().getRank()));
  for (int64_t axis : reduced.axes) {
    SmallVector<Type> types;
    for (auto [tile, identity] : llvm::zip_equal(tiles, identities)) {
      tile = mask(e, tile, identity, axis);
      tile.shape.erase(tile.shape.begin() + axis);
      types.push_back(e.getType(tile.type, tile.shape));
    }
    if (failed(
            fillCombiner(e,
                         e.create<tile::ReduceOp>(types, getValues(tiles),
                                                  identities, axis, commutes),
                         tiles, combine)))
      return failure();
    kept[axis] = {1};
    keptAxes.erase(keptAxes.begin() + axis);
  }
  if (reduced.keepsDims)
    for (Tile &tile : tiles)
      tile = broadcast(e, tile, kept, keptAxes);
  return tiles;
}

/// Reads the arguments `axis` and `keepdims`, which start at `position`.
static FailureOr<Reduced> getReduced(Call &call, size_t position,
                                     int64_t rank) {
  FailureOr<bool> keepsDims = call.getFlag(position + 1, "keepdims");
  if (failed(keepsDims))
    return failure();
  Reduced reduced{llvm::to_vector(llvm::seq(rank)), *keepsDims};
  if (const Operand *given = call.find(position)) {
    reduced.axes.clear();
    for (const Object &entry : given->is<Tuple>() ? given->as<Tuple>()->get()
                                                  : ArrayRef<Object>(*given)) {
      FailureOr<int64_t> axis = expectAxis(call.e, {entry, given->range}, rank);
      if (failed(axis))
        return failure();
      if (llvm::is_contained(reduced.axes, *axis))
        return call.e.error(given->range, "axis {} is listed twice; remove one",
                            *axis);
      reduced.axes.push_back(*axis);
    }
  }
  llvm::sort(reduced.axes, std::greater<>());
  return reduced;
}

static Object foldTile(Emitter &e, Fold fold, const Tile &given,
                       const Reduced &reduced) {
  Tile tile = widenFor(e, fold, given);
  FailureOr<Tiles> results = reduceTiles(
      e, {tile}, createIdentity(e, fold, tile.type), reduced,
      /*commutes=*/true, [&](ValueRange a, ValueRange b) -> SmallVector<Value> {
        return {createFold(e, fold, tile.type, a[0], b[0])};
      });
  if (failed(results))
    return failure();
  return fold == Fold::Max || fold == Fold::Min
             ? convert(e, results->front(), given.type)
             : results->front();
}

/// Numbers the positions that exist along `axes`, which come last first, in
/// row-major order. A tile is small enough for `i32`.
static Tile numberPositions(Emitter &e, const Shape &shape,
                            ArrayRef<int64_t> axes) {
  constexpr ElementType kType = ElementType::I32;
  Tile numbers{e.createZero(e.getType(kType, shape)), kType, shape};
  Tile stride{e.createIndex(1), ElementType::I64};
  for (int64_t axis : axes) {
    Value along =
        broadcast(e, createIota(e, shape[axis], kType), shape, axis).value;
    if (axis != axes.front())
      along = e.multiply(along,
                         broadcast(e, convert(e, stride, kType), shape).value);
    numbers.value = e.add(numbers.value, along);
    stride.value =
        e.multiply(shape[axis].isFull() ? e.createIndex(shape[axis].capacity)
                                        : getLength(e, shape[axis]),
                   stride.value);
  }
  return numbers;
}

static Object findWinner(Emitter &e, Fold fold, const Tile &given,
                         const Reduced &reduced) {
  Tile tile = given.type == ElementType::Bool
                  ? convert(e, given, ElementType::I32)
                  : widenFor(e, fold, given);
  Tile numbers = numberPositions(e, tile.shape, reduced.axes);
  // A missing position has the worst value and a later number than a position
  // that ties with it; with none left, the answer is 0. So numbers need no
  // mask.
  Value worst = createIdentity(e, fold, tile.type);
  for (int64_t axis : reduced.axes) {
    tile = mask(e, tile, worst, axis);
    numbers.shape[axis].bounds.clear();
  }
  auto combine = [&](ValueRange a, ValueRange b) -> SmallVector<Value> {
    auto compare = [&](Operator op, Value x, Value y) {
      return createComparison(e, op, tile.type, x, y);
    };
    Value isFirst = e.compare(arith::CmpIPredicate::slt, a[1], b[1]);
    Value wins =
        e.select(compare(Operator::Equal, a[0], b[0]), isFirst,
                 compare(fold == Fold::Max ? Operator::Greater : Operator::Less,
                         a[0], b[0]));
    if (isFloat(tile.type)) {
      Value beatsNan =
          e.create<arith::OrIOp>(isFirst, compare(Operator::Equal, b[0], b[0]));
      wins = e.select(compare(Operator::NotEqual, a[0], a[0]), beatsNan, wins);
    }
    return {e.select(wins, a[0], b[0]), e.select(wins, a[1], b[1])};
  };
  FailureOr<Tiles> results = reduceTiles(
      e, {tile, numbers}, {worst, createIdentity(e, Fold::Min, numbers.type)},
      reduced, /*commutes=*/true, combine);
  return succeeded(results) ? convert(e, results->back(), ElementType::I64)
                            : Object();
}

static Object reduceWithFunction(Call &call) {
  Emitter &e = call.e;
  FailureOr<Tiles> tiles = expectTiles(e, call[1]);
  if (failed(tiles))
    return failure();
  SmallVector<Value> identities =
      expectElements(e, call[2], "the identity", call[1], *tiles);
  FailureOr<Reduced> reduced = getReduced(call, 3, tiles->front().getRank());
  if (identities.empty() || failed(reduced))
    return failure();
  FailureOr<Tiles> results =
      reduceTiles(e, *tiles, identities, *reduced, /*commutes=*/false,
                  [&](ValueRange a, ValueRange b) {
                    return combineWithFunction(call, *tiles, a, b);
                  });
  return succeeded(results) ? groupLike(call[1], *results) : Object();
}

/// Reads the arguments `x`, `axis` and `keepdims` for `Run`.
template <auto Run, Fold Kind>
static Object reduceWith(Call &call) {
  Emitter &e = call.e;
  FailureOr<Tile> given = expectTile(e, call[0]);
  if (failed(given))
    return failure();
  FailureOr<Reduced> reduced = getReduced(call, 1, given->getRank());
  if (failed(reduced))
    return failure();
  return Run(e, Kind, *given, *reduced);
}

ArrayRef<Builtin> getReductionBuiltins() {
  constexpr StringRef kReduction = "x, *, axis=None, keepdims=False";
  static constexpr auto kBuiltins = std::to_array<Builtin>({
      {"sum", kReduction,
       "The sum along `axis`, or of all. Narrow floats give `f32`, and narrow "
       "integers `i32`. Missing positions are skipped.",
       reduceWith<foldTile, Fold::Sum>},
      {"prod", kReduction,
       "The product along `axis`, or of all. Missing positions are skipped.",
       reduceWith<foldTile, Fold::Product>},
      {"max", kReduction,
       "The greatest element along `axis`, or of all. NaN wins, and missing "
       "positions are skipped. `maximum` compares two tiles.",
       reduceWith<foldTile, Fold::Max>},
      {"min", kReduction,
       "The least element along `axis`, or of all. NaN wins, and missing "
       "positions are skipped. `minimum` compares two tiles.",
       reduceWith<foldTile, Fold::Min>},
      {"any", kReduction,
       "Whether any element is true, along `axis` or of all.",
       reduceWith<foldTile, Fold::Any>},
      {"all", kReduction,
       "Whether every element is true, along `axis` or of all.",
       reduceWith<foldTile, Fold::All>},
      {"argmax", kReduction,
       "The position of the first greatest element, as `i64`. NaN wins.",
       reduceWith<findWinner, Fold::Max>},
      {"argmin", kReduction,
       "The position of the first least element, as `i64`. NaN wins.",
       reduceWith<findWinner, Fold::Min>},
      {"reduce", "fn, xs, identity, axis=None, keepdims=False",
       "Folds a tile, or a tuple of tiles, with the associative `fn(earlier, "
       "later)`. Over nothing it gives `identity`.",
       reduceWithFunction},
  });
  return kBuiltins;
}

} // namespace tilec::frontend
