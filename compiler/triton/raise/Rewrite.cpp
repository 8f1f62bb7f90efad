#include "compiler/triton/raise/Rewrite.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/triton/Values.h"

using namespace mlir;

namespace tilec::triton {
namespace {

constexpr size_t kMostMapDims = 5;

class Rewriter {
public:
  Rewriter(tile::AccessOpInterface flat, Symbols &symbols,
           const Pattern &pattern, const Placement &placement)
      : flat(flat), symbols(symbols), pattern(pattern), placement(placement),
        b(flat), kept(pattern.kept) {}

  Value rewrite();

private:
  /// Where an axis is among those that are kept.
  int64_t renumber(int64_t axis) const {
    return axis < 0 ? axis : llvm::popcount(kept & (only(axis) - 1));
  }
  void createView();
  void createIndices();
  void shorten(int64_t axis, Value length);
  void restrict(Value condition, Axes axes, bool takesLengths);
  void createLimits(bool takesLengths);
  Value createLoad(tile::LoadOp load);
  /// Between the flat access's shape and the new one's.
  Value narrow(Value tile) {
    return tile ? reshape(b, tile, symbols.getShape(kept)) : nullptr;
  }
  Value widen(Value tile);

  tile::AccessOpInterface flat;
  Symbols &symbols;
  const Pattern &pattern;
  const Placement &placement;
  TileBuilder b;
  Axes kept;

  Value memory, mask;
  SmallVector<Value> offsets, extents, lengths;
  SmallVector<int64_t> axes, steps, lengthAxes;
};

} // namespace

void Rewriter::createView() {
  ArrayRef<Placement::Dim> dims = placement.dims;
  memory = flat.getMemory();
  SmallVector<Value> strides;
  for (const Placement::Dim &dim : dims) {
    extents.push_back(symbols.emitOnHost(dim.extent));
    strides.push_back(symbols.emitOnHost(dim.stride));
  }
  if (extents == SmallVector<Value>(flat.getExtents()) &&
      placement.origin.isZero() && dims.front().stride == 1)
    return;
  tile::MemoryType source = flat.getMemory().getType();
  int64_t bytes = tile::getElementBytes(source.getElementType());
  bool hasUnit = dims.back().stride == 1;
  int64_t alignment = hasUnit ? source.getAlignment() : bytes;
  auto align = [&](const Polynomial &count) {
    return std::min(alignment, bytes * symbols.getDivisor(count));
  };
  alignment = align(placement.origin);
  for (const Placement::Dim &dim : dims.drop_back())
    alignment = align(dim.stride);
  bool isMatrix = hasUnit && dims.size() > 1;
  auto type = b.getType<tile::MemoryType>(
      dims.size(), source.getElementType(), hasUnit ? dims.size() - 1 : -1,
      alignment, isMatrix && align(dims.back().extent) == alignment,
      isMatrix && alignment == kFullAlignment && dims.size() <= kMostMapDims);
  memory = tile::ViewOp::create(symbols.proof.b, flat.getLoc(), type, memory,
                                symbols.emitOnHost(placement.origin), extents,
                                strides, /*whole=*/false, placement.overlaps);
}

void Rewriter::createIndices() {
  Axes uncovered = kept;
  for (const Placement::Dim &dim : placement.dims)
    if (dim.axis >= 0)
      uncovered &= ~only(dim.axis);
  // Only a gather may leave an axis without a dimension.
  bool needsGather =
      uncovered != 0 && llvm::none_of(placement.dims, [&](auto &dim) {
        return symbols.getAxes(dim.index) != 0;
      });
  for (const Placement::Dim &dim : placement.dims) {
    bool gathers = dim.axis < 0 && (symbols.getAxes(dim.index) != 0 ||
                                    std::exchange(needsGather, false));
    Value offset = symbols.emit(b, dim.index, gathers ? kept : 0);
    // This changes nothing, but shows the sign to later passes.
    offsets.push_back(dim.startsInside ? b.smax(offset, 0) : offset);
    axes.push_back(renumber(dim.axis));
    steps.push_back(1);
  }
}

void Rewriter::shorten(int64_t axis, Value length) {
  auto *found = llvm::find(lengthAxes, renumber(axis));
  if (found != lengthAxes.end()) {
    Value &shortest = lengths[found - lengthAxes.begin()];
    shortest = b.smin(shortest, length);
    return;
  }
  lengthAxes.push_back(renumber(axis));
  lengths.push_back(length);
}

/// Skips the positions where `condition`, a tile with `own` axes, is false.
void Rewriter::restrict(Value condition, Axes own, bool takesLengths) {
  if (own == 0 && kept != 0 && takesLengths) {
    int64_t axis = llvm::countr_zero(kept);
    return shorten(axis,
                   b.select(condition, b.i64(symbols.getShape()[axis]), 0));
  }
  condition = symbols.spread(b, condition, own, kept);
  mask = mask ? b.bitAnd(mask, condition) : condition;
}

void Rewriter::createLimits(bool takesLengths) {
  for (const Comparison &comparison : placement.comparisons) {
    const auto &[less, greater] = comparison;
    Axes own = symbols.getAxes(less) | symbols.getAxes(greater);
    int64_t axis = llvm::countr_zero(own);
    if (takesLengths && own != 0 && findUpperLimit(symbols, comparison, axis)) {
      Value start = symbols.emit(b, less - symbols.getCoordinate(axis));
      shorten(axis,
              b.createOrFold<tile::LengthOp>(start, symbols.emit(b, greater),
                                             symbols.getShape()[axis]));
      continue;
    }
    Value left = symbols.emit(b, less, own);
    restrict(b.slt(left, symbols.emit(b, greater, own)), own, takesLengths);
  }
  for (const auto &[condition, frame] : pattern.conditions) {
    Axes own = symbols.getAxes(frame);
    restrict(symbols.arrange(b, condition, frame, own), own, takesLengths);
  }
}

Value Rewriter::widen(Value tile) {
  Axes all = only(std::ssize(symbols.getShape())) - 1;
  return reshape(b, symbols.spread(b, tile, kept, all),
                 tile::getShape(flat.getTile()));
}

Value Rewriter::createLoad(tile::LoadOp load) {
  Value fill = findFill(load);
  createLimits(/*takesLengths=*/fill || !load.getOther());
  Value other =
      fill ? symbols.spread(b, fill, 0, kept) : narrow(load.getOther());
  if (fill && isZero(fill))
    other = fill = nullptr;
  Type type = tile::getTileType(symbols.getShape(kept),
                                getElementTypeOrSelf(load.getType()));
  Value tile = tile::LoadOp::create(b, type, memory, offsets, extents, axes,
                                    steps, lengths, lengthAxes, mask, other,
                                    /*zero_padded=*/!other && !lengths.empty());
  if (fill && !lengths.empty())
    tile = tile::MaskOp::create(b, tile, lengths, lengthAxes, fill);
  return widen(tile);
}

Value Rewriter::rewrite() {
  createView();
  createIndices();
  if (auto load = dyn_cast<tile::LoadOp>(*flat))
    return createLoad(load);
  auto atomic = dyn_cast<tile::AtomicOp>(*flat);
  // Past a length, the old values would be unspecified.
  createLimits(/*takesLengths=*/!atomic || atomic->use_empty());
  Value tile = narrow(flat.getTile());
  if (atomic)
    return widen(tile::AtomicOp::create(
        b, atomic.getKind(), atomic.getOrder(), tile, memory, offsets, extents,
        axes, steps, lengths, lengthAxes, mask, narrow(atomic.getExpected())));
  tile::StoreOp::create(b, tile, memory, offsets, extents, axes, steps, lengths,
                        lengthAxes, mask);
  return nullptr;
}

Value rewriteAccess(tile::AccessOpInterface flat, Symbols &symbols,
                    const Pattern &pattern, const Placement &placement) {
  return Rewriter(flat, symbols, pattern, placement).rewrite();
}

} // namespace tilec::triton
