#include "compiler/autodiff/Checkpoints.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tilec::autodiff {

/// One work item would take hours over 2^40 iterations.
constexpr int64_t kMostTrips = int64_t{1} << 40;
static constexpr StringLiteral kCheckpointAttr = "diff.checkpoint";

static Value countOnes(Builder &b, Value number) {
  for (auto [width, mask] : {std::pair(1, 0x5555555555555555),
                             {2, 0x3333333333333333},
                             {4, 0x0F0F0F0F0F0F0F0F}})
    number =
        b.add(b.bitAnd(number, mask), b.bitAnd(b.shr(number, width), mask));
  return b.shr(b.mul(number, 0x0101010101010101), 56);
}

Checkpoints::Checkpoints(Builder &b, ValueRange initial,
                         ArrayRef<Lengths> lengths, Value trips)
    : trips(trips), lengths(lengths) {
  uint64_t most =
      std::max<int64_t>(getConstantIntValue(trips).value_or(kMostTrips), 1);
  for (Value value : initial) {
    SmallVector<Value> extents{b.i64(llvm::Log2_64(most) + 1)};
    for (int64_t size : tile::getShape(value))
      extents.push_back(b.i64(size));
    Value memory =
        b.scratch(getElementTypeOrSelf(value), extents, /*isZeroed=*/false);
    memory.getDefiningOp()->setAttr(kCheckpointAttr, b.getUnitAttr());
    slots.push_back({memory, extents});
  }
  save(b, b.i64(0), initial);
}

Place Checkpoints::locate(Builder &b, size_t value, Value number) const {
  Place place = slots[value].getWholePlace(b);
  place.lengths = lengths[value];
  place.offsets.front() = countOnes(b, number);
  for (int64_t &axis : place.axes)
    --axis;
  return place;
}

void Checkpoints::save(Builder &b, Value number, ValueRange state) const {
  for (auto [index, value, own] : llvm::enumerate(state, slots))
    b.store(value, own.memory, locate(b, index, number));
}

SmallVector<Value> Checkpoints::restore(Builder &b, Value number,
                                        Step step) const {
  Value next = b.add(number, 1),
        start = b.select(b.slt(next, trips), b.bitAnd(next, number), 0);
  SmallVector<Value> nearest;
  for (auto [index, own] : llvm::enumerate(slots))
    nearest.push_back(b.load(
        own.memory, locate(b, index, start),
        llvm::map_to_vector(llvm::drop_begin(own.extents), [](Value size) {
          return getConstantIntValue(size).value_or(0);
        })));
  scf::ForOp loop = b.enterLoop(b.smax(start, 0), number, b.i64(1), nearest);
  SmallVector<Value> state =
      step(loop.getInductionVar(), loop.getRegionIterArgs());
  save(b, b.add(loop.getInductionVar(), 1), state);
  b.yield(state);
  return loop.getResults();
}

void reportCheckpoints(func::FuncOp kernel) {
  llvm::MapVector<Location, int64_t> bytes;
  kernel.walk([&](tile::ScratchOp slots) {
    if (!slots->removeAttr(kCheckpointAttr))
      return;
    int64_t own = tile::getElementBytes(slots.getType().getElementType());
    for (Value extent : slots.getExtents())
      own *= getConstantIntValue(extent).value_or(0);
    bytes[slots.getLoc()] += own;
  });
  for (auto [loop, total] : bytes)
    emitRemark(loop) << "the gradient checkpoints what this loop carries, in "
                     << total << " bytes for each work item that is running";
}

} // namespace tilec::autodiff
