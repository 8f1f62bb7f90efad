// A buffer's swizzle is fixed: it suits lanes that run along a row, or down
// eight neighbouring rows. The lanes of a transposing conversion do neither.
// But nothing else sees a conversion's buffer, so its elements may lie in any
// order. Each axis is cut into binary digits, and these are dealt out to the
// buffer's rows and columns so that both sides move wide vectors and meet in no
// bank.

#include "compiler/expand/Buffers.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// The axis that lets the writer and the reader use the widest accesses.
static unsigned chooseInnerAxis(const Layout &from, const Layout &to) {
  auto score = [&](unsigned axis) {
    auto width = [&](const Layout &of) {
      return std::min<int64_t>(of.getVectorWidth(axis), 8);
    };
    return std::tuple(width(from) * width(to), from.getLaneSpan(axis), axis);
  };
  auto axes = llvm::to_vector(llvm::seq(from.getRank()));
  return *std::ranges::max_element(axes, {}, score);
}

/// `layout` with the last binary digit of `axis` as a new axis after it.
static std::optional<Layout> splitOffBit(const Layout &layout, unsigned axis) {
  std::optional<Layout> halves = Layout(layout.getAxes().slice(axis, 1))
                                     .reshape({layout.getExtent(axis) / 2, 2});
  if (!halves)
    return std::nullopt;
  SmallVector<Digits> axes(layout.getAxes());
  axes[axis] = halves->getAxes().front();
  axes.insert(axes.begin() + axis + 1, halves->getAxes().back());
  return Layout(axes);
}

static int64_t estimateCost(const Target &target, const Layout &from,
                            const Layout &to, BufferType buffer) {
  BufferTraffic write = target.estimateTraffic(from, buffer),
                read = target.estimateTraffic(to, buffer);
  return write.instructions + write.passes + read.instructions + read.passes;
}

namespace {

/// A conversion through a buffer with an order of its own.
class Shuffle {
public:
  /// Starts from the order in which `inner` is contiguous.
  Shuffle(const Target &target, RankedTensorType tile, Layout wanted,
          unsigned inner);

  /// Whether there are enough binary digits to fill a row.
  bool isPossible() const { return bits.size() >= columnBits; }
  /// Swaps digits for as long as that helps, and returns the cost.
  int64_t improve();
  Value emit(ImplicitLocOpBuilder &b, Value tile, Type result) const;

private:
  SmallVector<int64_t> getOrder() const {
    return llvm::to_vector(llvm::concat<const int64_t>(rests, bits));
  }
  RankedTensorType getCut(const Layout &layout) const {
    return withLayout(RankedTensorType::get(shape, element), layout);
  }
  Layout getStoredLayout(const Layout &layout) const;
  RankedTensorType getStored() const;

  const Target &target;
  Type element;
  size_t columnBits;
  /// The tile, with each axis cut into a rest and its binary digits.
  SmallVector<int64_t> shape;
  Layout from, to;
  /// Those axes, in the buffer's order.
  SmallVector<int64_t> rests, bits;
};

} // namespace

Shuffle::Shuffle(const Target &target, RankedTensorType tile, Layout wanted,
                 unsigned inner)
    : target(target), element(tile.getElementType()),
      columnBits(llvm::Log2_64(target.getLimits().passBytes /
                               tile::getElementBytes(tile))),
      from(getLayout(tile)), to(std::move(wanted)) {
  SmallVector<int64_t> innerBits;
  for (auto [axis, size] : llvm::enumerate(tile.getShape())) {
    int64_t rest = rests.emplace_back(shape.size());
    shape.push_back(size);
    while (shape[rest] % 2 == 0) {
      std::optional<Layout> written = splitOffBit(from, rest),
                            read = splitOffBit(to, rest);
      if (!written || !read)
        break;
      from = *written;
      to = *read;
      shape[rest] /= 2;
      (axis == inner ? innerBits : bits).push_back(std::ssize(shape));
      shape.push_back(2);
    }
  }
  bits.append(innerBits);
}

Layout Shuffle::getStoredLayout(const Layout &layout) const {
  SmallVector<Digits> axes(layout.select(rests).getAxes());
  for (ArrayRef<int64_t> merged : {ArrayRef(bits).drop_back(columnBits),
                                   ArrayRef(bits).take_back(columnBits)}) {
    Digits &digits = axes.emplace_back();
    for (int64_t bit : merged)
      llvm::append_range(digits, layout.getDigits(bit));
  }
  return Layout(axes);
}

RankedTensorType Shuffle::getStored() const {
  auto stored =
      llvm::map_to_vector(rests, [&](int64_t rest) { return shape[rest]; });
  stored.append(
      {int64_t{1} << (bits.size() - columnBits), int64_t{1} << columnBits});
  return RankedTensorType::get(stored, element);
}

int64_t Shuffle::improve() {
  auto buffer = BufferType::getFor(getStored(), rests.size() + 1);
  auto getCost = [&] {
    return estimateCost(target, getStoredLayout(from), getStoredLayout(to),
                        buffer);
  };
  int64_t best = getCost();
  for (bool helped = true; std::exchange(helped, false);) {
    for (size_t second : llvm::seq(bits.size())) {
      for (size_t first : llvm::seq(second)) {
        std::swap(bits[first], bits[second]);
        if (int64_t cost = getCost(); cost < best)
          std::tie(best, helped) = std::pair(cost, true);
        else
          std::swap(bits[first], bits[second]);
      }
    }
  }
  return best;
}

Value Shuffle::emit(ImplicitLocOpBuilder &b, Value tile, Type result) const {
  SmallVector<int64_t> order = getOrder();
  auto getOrdered = [&](const Layout &layout) {
    return withLayout(
        RankedTensorType::get(applyPermutation(shape, order), element),
        layout.select(order));
  };
  // All but the write and the read only rename registers.
  tile = tile::ReshapeOp::create(b, getCut(from), tile);
  tile = tile::PermuteOp::create(b, getOrdered(from), tile, order);
  tile = tile::ReshapeOp::create(
      b, withLayout(getStored(), getStoredLayout(from)), tile);
  tile = ReadOp::create(b, withLayout(getStored(), getStoredLayout(to)),
                        stash(b, tile, rests.size() + 1));
  tile = tile::ReshapeOp::create(b, getOrdered(to), tile);
  tile = tile::PermuteOp::create(b, getCut(to), tile,
                                 invertPermutationVector(order));
  return tile::ReshapeOp::create(b, result, tile);
}

SmallVector<Value> convertLayout(ImplicitLocOpBuilder &b, const Target &target,
                                 Value tile, ArrayRef<Layout> layouts) {
  auto type = cast<RankedTensorType>(tile.getType());
  Layout from = getLayout(type);
  // The readers that the usual order suits share one buffer.
  Value plain;
  return llvm::map_to_vector(layouts, [&](const Layout &to) -> Value {
    BufferType buffer =
        plain ? cast<BufferType>(plain.getType())
              : BufferType::getFor(type, chooseInnerAxis(from, to));
    if (target.estimateTraffic(from, buffer).conflicts > 0 ||
        target.estimateTraffic(to, buffer).conflicts > 0) {
      Shuffle shuffle(target, type, to, chooseInnerAxis(from, to));
      if (shuffle.isPossible() &&
          shuffle.improve() < estimateCost(target, from, to, buffer))
        return shuffle.emit(b, tile, withLayout(type, to));
    }
    plain = plain ? plain : stash(b, tile, buffer.getInner());
    return ReadOp::create(b, withLayout(type, to), plain);
  });
}

} // namespace tilec
