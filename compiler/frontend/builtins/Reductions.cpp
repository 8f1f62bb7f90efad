/// Reductions, scans and sorts.

#include "compiler/frontend/Arithmetic.h"
#include "compiler/frontend/Builtins.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {
namespace {

using Tiles = std::vector<Tile>;
/// Combines the scalars of an earlier and a later position; empty on an error.
using Combiner =
    function_ref<SmallVector<Value>(ValueRange earlier, ValueRange later)>;

enum class Fold : uint8_t { Sum, Product, Max, Min, Any, All };

/// The axes that a reduction takes, last first, and whether they stay.
struct Reduced {
  SmallVector<int64_t> axes;
  bool keepsDims;
};

} // namespace

static SmallVector<Value> getValues(ArrayRef<Tile> tiles) {
  return llvm::map_to_vector(tiles,
                             [](const Tile &tile) { return tile.value; });
}

/// Fills the region of a reduction or scan, and gives `tiles` its results.
static LogicalResult complete(Emitter &e, Operation *op, Tiles &tiles,
                              Combiner combine) {
  OpBuilder::InsertionGuard guard(e.builder);
  Block *block = e.builder.createBlock(&op->getRegion(0));
  for (size_t i = 0; i < 2 * tiles.size(); ++i)
    block->addArgument(e.getType(tiles[i % tiles.size()].type),
                       e.getLocation());
  ValueRange arguments = block->getArguments();
  SmallVector<Value> combined = combine(arguments.take_front(tiles.size()),
                                        arguments.take_back(tiles.size()));
  if (combined.empty())
    return failure();
  e.create<tile::YieldOp>(combined);
  for (auto [tile, result] : llvm::zip_equal(tiles, op->getResults()))
    tile.value = result;
  return success();
}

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
    if (failed(complete(e,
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

/// `tile` in the type that `fold` works in.
static Tile widenFor(Emitter &e, Fold fold, const Tile &tile) {
  if (fold == Fold::Sum || fold == Fold::Product)
    return convert(e, tile, getAccumulatorType(tile.type));
  if (fold == Fold::Any || fold == Fold::All)
    return convert(e, tile, ElementType::Bool);
  return isFloat8(tile.type) ? convert(e, tile, ElementType::F32) : tile;
}

static Value createIdentity(Emitter &e, Fold fold, ElementType type) {
  Type irType = e.getType(type);
  if (fold != Fold::Max && fold != Fold::Min) {
    int value = fold == Fold::Product || fold == Fold::All ? 1 : 0;
    return isFloat(type) ? e.createFloat(value, irType)
                         : e.createInteger(value, irType);
  }
  bool isLowest = fold == Fold::Max;
  if (isFloat(type))
    return e.createFloat(
        (isLowest ? -1 : 1) * std::numeric_limits<double>::infinity(), irType);
  if (!isSigned(type))
    return e.createInteger(isLowest ? 0 : -1, irType);
  return e.createInteger(isLowest ? llvm::minIntN(getBits(type))
                                  : llvm::maxIntN(getBits(type)),
                         irType);
}

static Value createFold(Emitter &e, Fold fold, ElementType type, Value a,
                        Value b) {
  if (fold == Fold::Sum)
    return isFloat(type) ? Value(e.create<arith::AddFOp>(a, b))
                         : e.create<arith::AddIOp>(a, b);
  if (fold == Fold::Product)
    return isFloat(type) ? Value(e.create<arith::MulFOp>(a, b))
                         : e.create<arith::MulIOp>(a, b);
  return createExtreme(e, fold == Fold::Max || fold == Fold::Any, type, a, b);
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

/// The members of `operand` if it is a tuple, or else itself.
static std::vector<Operand> getMembers(const Operand &operand) {
  std::vector<Operand> members;
  for (const Object &member : operand.is<Tuple>() ? operand.as<Tuple>()->get()
                                                  : ArrayRef<Object>(operand))
    members.emplace_back(member, operand.range);
  return members;
}

/// `tiles` as a tuple, if `like` is one.
static Object groupLike(const Operand &like, ArrayRef<Tile> tiles) {
  return like.is<Tuple>() ? Object(Tuple({tiles.begin(), tiles.end()}))
                          : tiles.front();
}

/// A tile or a tuple of them, broadcast together.
static FailureOr<Tiles> expectTiles(Emitter &e, const Operand &operand) {
  Tiles tiles;
  Shape shape;
  for (const Operand &member : getMembers(operand)) {
    FailureOr<Tile> tile = expectTile(e, member);
    if (failed(tile) || failed(meetShape(e, shape, *tile, operand.range)))
      return failure();
    tiles.push_back(*tile);
  }
  if (tiles.empty())
    return e.error(operand.range,
                   "this tuple is empty; pass at least one tile");
  for (Tile &tile : tiles)
    tile = broadcast(e, tile, shape);
  return tiles;
}

/// A scalar for each of `tiles`, which `xs` gave, from `given`; empty on an
/// error.
static SmallVector<Value> expectElements(Emitter &e, const Operand &given,
                                         StringRef role, const Operand &xs,
                                         ArrayRef<Tile> tiles) {
  if (given.isUnknown())
    return {};
  std::vector<Operand> members = getMembers(given);
  auto isScalar = [](const Operand &member) {
    return member.isNumber() ||
           (member.is<Tile>() && member.as<Tile>()->shape.empty());
  };
  if (members.size() != tiles.size() || !llvm::all_of(members, isScalar)) {
    e.error(given.range,
            "{} must be {}, one for each tile of '{}', but it is {}", role,
            syntax::countOf(tiles.size(), "scalar"), xs.range, describe(given));
    return {};
  }
  SmallVector<Value> values;
  for (auto [member, tile] : llvm::zip_equal(members, tiles)) {
    FailureOr<Tile> value = coerce(e, member, tile.type);
    if (failed(value))
      return {};
    values.push_back(value->value);
  }
  return values;
}

/// Inlines the author's `fn`, which is the first argument, on elements of `xs`.
static SmallVector<Value> combineWithFunction(Call &call, ArrayRef<Tile> tiles,
                                              ValueRange earlier,
                                              ValueRange later) {
  Emitter &e = call.e;
  const Operand &function = call[0], &xs = call[1];
  auto makeArgument = [&](ValueRange values) {
    Tiles scalars;
    for (auto [value, tile] : llvm::zip_equal(values, tiles))
      scalars.push_back({value, tile.type});
    return Argument{{groupLike(xs, scalars), xs.range}};
  };
  Block *block = e.builder.getInsertionBlock();
  Operand result(
      call.invoke(function, {makeArgument(earlier), makeArgument(later)}),
      function.range);
  SmallVector<Value> values =
      expectElements(e, result, "the function's result", xs, tiles);
  WalkResult walked = block->walk([](Operation *op) {
    bool hasTiles =
        llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) ||
        llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>);
    return hasTiles || !isMemoryEffectFree(op) ? WalkResult::interrupt()
                                               : WalkResult::advance();
  });
  if (values.empty() || !walked.wasInterrupted())
    return values;
  e.error(
      function.range,
      "the function of '{}' may only compute with scalars; load what it needs "
      "beforehand, and leave out 'print' and 'assert'",
      call.name);
  return {};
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
  if (failed(complete(e, op, sweep.tiles, combine)))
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
      {"sum", kReduction, reduceWith<foldTile, Fold::Sum>},
      {"prod", kReduction, reduceWith<foldTile, Fold::Product>},
      {"max", kReduction, reduceWith<foldTile, Fold::Max>},
      {"min", kReduction, reduceWith<foldTile, Fold::Min>},
      {"any", kReduction, reduceWith<foldTile, Fold::Any>},
      {"all", kReduction, reduceWith<foldTile, Fold::All>},
      {"argmax", kReduction, reduceWith<findWinner, Fold::Max>},
      {"argmin", kReduction, reduceWith<findWinner, Fold::Min>},
      {"reduce", "fn, xs, identity, axis=None, keepdims=False",
       reduceWithFunction},
      {"cumsum", "x, axis=None, reverse=False", accumulate<Fold::Sum>},
      {"cumprod", "x, axis=None, reverse=False", accumulate<Fold::Product>},
      {"scan", "fn, xs, axis=None, reverse=False", scanWithFunction},
      {"sort", "xs, axis=None, descending=False", sortTiles},
  });
  return kBuiltins;
}

} // namespace tilec::frontend
