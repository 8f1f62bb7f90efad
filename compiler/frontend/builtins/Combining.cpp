#include "compiler/frontend/builtins/Combining.h"

#include "compiler/frontend/Arithmetic.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {

SmallVector<Value> getValues(ArrayRef<Tile> tiles) {
  return llvm::map_to_vector(tiles,
                             [](const Tile &tile) { return tile.value; });
}

LogicalResult fillCombiner(Emitter &e, Operation *op, Tiles &tiles,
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

Tile widenFor(Emitter &e, Fold fold, const Tile &tile) {
  if (fold == Fold::Sum || fold == Fold::Product)
    return convert(e, tile, getAccumulatorType(tile.type));
  if (fold == Fold::Any || fold == Fold::All)
    return convert(e, tile, ElementType::Bool);
  return isFloat8(tile.type) ? convert(e, tile, ElementType::F32) : tile;
}

Value createIdentity(Emitter &e, Fold fold, ElementType type) {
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

Value createFold(Emitter &e, Fold fold, ElementType type, Value a, Value b) {
  if (fold == Fold::Sum)
    return isFloat(type) ? Value(e.create<arith::AddFOp>(a, b))
                         : e.create<arith::AddIOp>(a, b);
  if (fold == Fold::Product)
    return isFloat(type) ? Value(e.create<arith::MulFOp>(a, b))
                         : e.create<arith::MulIOp>(a, b);
  return createExtreme(e, fold == Fold::Max || fold == Fold::Any, type, a, b);
}

/// The members of `operand` if it is a tuple, or else itself.
static std::vector<Operand> getMembers(const Operand &operand) {
  std::vector<Operand> members;
  for (const Object &member : operand.is<Tuple>() ? operand.as<Tuple>()->get()
                                                  : ArrayRef<Object>(operand))
    members.emplace_back(member, operand.range);
  return members;
}

Object groupLike(const Operand &like, ArrayRef<Tile> tiles) {
  return like.is<Tuple>() ? Object(Tuple({tiles.begin(), tiles.end()}))
                          : tiles.front();
}

FailureOr<Tiles> expectTiles(Emitter &e, const Operand &operand) {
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

SmallVector<Value> expectElements(Emitter &e, const Operand &given,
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

SmallVector<Value> combineWithFunction(Call &call, ArrayRef<Tile> tiles,
                                       ValueRange earlier, ValueRange later) {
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

} // namespace tilec::frontend
