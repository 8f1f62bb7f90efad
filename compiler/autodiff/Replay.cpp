#include "compiler/autodiff/Replay.h"

#include "compiler/autodiff/Cleanup.h"
#include "compiler/autodiff/Overlap.h"
#include "dialects/diff/DiffOps.h"

using namespace mlir;

namespace tilec::autodiff {

Replay::Replay(tile::GridOp launch) {
  auto changing = llvm::filter_to_vector(
      collect<tile::AccessOpInterface>(launch), [](Operation *op) {
        auto load = dyn_cast<tile::LoadOp>(op);
        return !op->use_empty() && (!load || maySeeOwnWrite(load));
      });
  for (Operation *op : changing)
    tapes[op] = record(op, launch);
}

Place Replay::Tape::locate(Builder &b, const IRMapping &mapping) const {
  Value index = b.i64(0);
  for (auto [level, count] : llvm::zip_equal(levels, trips))
    index = b.add(b.mul(index, count), level.buildOrdinal(b, mapping));
  Place place;
  place.add(index, extents.front());
  for (auto [axis, extent] : llvm::enumerate(llvm::drop_begin(extents)))
    place.add(b.i64(0), extent, static_cast<int64_t>(axis));
  return place;
}

Replay::Tape Replay::record(Operation *op, tile::GridOp launch) {
  FailureOr<SmallVector<Level>> levels =
      listLevels(op, launch->getParentRegion());
  if (failed(levels))
    return {};
  Builder b(op->getLoc(), launch);
  Tape tape{nullptr, *levels, {}, {b.i64(1)}};
  for (Level level : *levels) {
    if (!tape.trips.emplace_back(level.buildMostTrips(b, launch)))
      return {};
    tape.extents.front() = b.mul(tape.extents.front(), tape.trips.back());
  }
  Value value = op->getResult(0);
  for (int64_t size : tile::getShape(value))
    tape.extents.push_back(b.i64(size));
  tape.memory =
      b.scratch(getElementTypeOrSelf(value), tape.extents, /*isZeroed=*/false);
  b.setInsertionPointAfter(op);
  b.store(value, tape.memory, tape.locate(b, {}));
  return tape;
}

Value Replay::read(Builder &b, Operation *op, const Tape &tape) const {
  Value value = op->getResult(0);
  if (tape.memory)
    return b.load(tape.memory, tape.locate(b, mapping), tile::getShape(value));
  return diff::MissingOp::create(
      b, value.getType(),
      "the gradient must record this value, and data decide how many there "
      "are; bound the loop with 'minimum', or for a second derivative use "
      "forward mode over reverse mode");
}

void Replay::run(Builder &b, Block &block) {
  for (Operation &op : block) {
    if (op.hasTrait<OpTrait::IsTerminator>() || isa<tile::GridOp>(op))
      return;
    // A clone would lack the arguments that an earlier one has mapped.
    op.walk([&](Block *inner) {
      for (Value argument : inner->getArguments())
        mapping.erase(argument);
    });
    Operation *clone = b.clone(op, mapping);
    op.walk([&](Operation *inner) {
      if (auto tape = tapes.find(inner); tape != tapes.end()) {
        Operation *own = mapping.lookup(inner);
        Builder at(own);
        Value recorded = read(at, inner, tape->second);
        own->getResult(0).replaceAllUsesWith(recorded);
        mapping.map(inner->getResult(0), recorded);
      }
    });
    dropEffects(clone);
  }
}

SmallVector<Value> Replay::get(ValueRange primals) const {
  return llvm::map_to_vector(primals, [&](Value value) { return get(value); });
}

} // namespace tilec::autodiff
