#include "compiler/lower/Emitter.h"

using namespace mlir;

namespace tilec::lower {

Value Emitter::shuffle(Value value, Shuffle kind, Value source) {
  unsigned bits = value.getType().getIntOrFloatBitWidth();
  auto move = [&](Value word) {
    return b.resize(shuffleWord(b.resize(word, 32), kind, source), bits);
  };
  Value word = b.bitcast(value, b.getIntegerType(bits));
  Value moved = bits <= 32
                    ? move(word)
                    : b.bitOr(move(word), b.shl(move(b.shr(word, 32)), 32));
  return b.bitcast(moved, value.getType());
}

[[noreturn]] static void reportMissing(const Twine &what) {
  llvm::report_fatal_error("the target offers " + what +
                           ", but its emitter has none");
}

Fragment Emitter::addRoundingDown(ValueRange, Value) { reportMissing("pairs"); }

Value Emitter::ballot(Value) { reportMissing("asynchronous MMAs"); }

Value Emitter::inlineText(StringRef, Type, ValueRange) {
  reportMissing("inline PTX");
}

void Emitter::startCopy(Address, Address, int64_t, Value, Value) {
  reportMissing("asynchronous copies");
}

void Emitter::awaitStores(Value, int64_t, Value) { reportMissing("clusters"); }

Fragment Emitter::loadFromAllRanks(tile::AccessOpInterface, Address, int64_t,
                                   Value) {
  reportMissing("loads from all ranks");
}

void Emitter::storeToAllRanks(tile::AccessOpInterface, Address, ValueRange,
                              Value) {
  reportMissing("stores to all ranks");
}

} // namespace tilec::lower
