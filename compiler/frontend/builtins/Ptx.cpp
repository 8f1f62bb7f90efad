/// Inline PTX.

#include "compiler/frontend/Builtins.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {

/// LLVM would end the process at any other `$`.
static LogicalResult checkOperandNumbers(Emitter &e, const Operand &given,
                                         size_t inputs) {
  if (!StringRef(**given.as<String>()).contains("$0"))
    return e.error(given.range, "this PTX never sets its result, '$0'");
  for (StringRef rest = **given.as<String>();
       !(rest = rest.drop_until([](char c) { return c == '$'; })).empty();) {
    size_t number = 0;
    rest = rest.drop_front();
    if (rest.consumeInteger(10, number) || number > inputs)
      return e.error(given.range,
                     "each '$' in this PTX needs a number: 0 for the result, "
                     "and 1 to {} for the arguments",
                     inputs);
  }
  return success();
}

static LogicalResult checkRegister(Emitter &e, const Tile &tile,
                                   SourceRange range) {
  if (getBits(tile.type) != 8)
    return success();
  return e.error(range,
                 "PTX has no registers of 8 bits, and this gives {}; widen it "
                 "with '.to', or pack it with '.bitcast'",
                 getName(tile.type));
}

static Object inlinePtx(Call &call) {
  Emitter &e = call.e;
  ArrayRef<Operand> given = ArrayRef(call.arguments).drop_front(2);
  if (!call[0].is<String>() || !call[1].is<Function, const Builtin *>() ||
      given.empty())
    return e.error(e.site,
                   "write 'ptx(text, meaning, x, ...)', with a string, a "
                   "function that computes the same, and its arguments");
  SmallVector<Tile> tiles;
  Shape shape;
  for (const Operand &operand : given) {
    FailureOr<Tile> tile = expectTile(e, operand);
    if (failed(tile) || failed(checkRegister(e, *tile, operand.range)) ||
        failed(meetShape(e, shape, *tile, operand.range)))
      return failure();
    tiles.push_back(*tile);
  }
  SmallVector<Argument> arguments;
  SmallVector<Value> inputs;
  for (auto [tile, operand] : llvm::zip_equal(tiles, given)) {
    Tile whole = broadcast(e, tile, shape);
    inputs.push_back(whole.value);
    arguments.push_back({{whole, operand.range}});
  }
  Block *block = e.builder.getInsertionBlock();
  Operation *before = block->empty() ? nullptr : &block->back();
  FailureOr<Tile> result =
      expectTile(e, {call.invoke(call[1], arguments), call[1].range});
  if (failed(result) || failed(checkRegister(e, *result, call[1].range)) ||
      failed(checkOperandNumbers(e, call[0], inputs.size())))
    return failure();
  if (result->shape != shape)
    return e.error(call[1].range,
                   "PTX works on each element, so its meaning must give the "
                   "shape {}, not {}",
                   describe(shape), describe(result->shape));
  if (!std::all_of(before ? std::next(before->getIterator()) : block->begin(),
                   block->end(),
                   [](Operation &op) { return isMemoryEffectFree(&op); }))
    return e.error(call[1].range, "the meaning of PTX may only compute; load "
                                  "its inputs first, and pass them");
  // Host code runs no PTX.
  if (!e.isOnDevice)
    return result;
  return Tile{e.create<tile::PtxOp>(result->value.getType(), result->value,
                                    inputs, **call[0].as<String>()),
              result->type, shape};
}

ArrayRef<Builtin> getPtxBuiltins() {
  static constexpr auto kBuiltins = std::to_array<Builtin>(
      {{"ptx", "text, meaning, *arguments",
        "Runs the PTX `text` on each element: `$0` is the result, and `$1` the "
        "first argument. The function `meaning` says the same in the language.",
        inlinePtx}});
  return kBuiltins;
}

} // namespace tilec::frontend
