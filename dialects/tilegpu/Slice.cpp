#include "dialects/tilegpu/Slice.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilec::tilegpu {

Slice Slice::get(OpOperand &use) {
  ArrayRef<int64_t> shape = tile::getShape(use.get());
  if (auto slice = dyn_cast<tile::SliceOp>(use.getOwner())) {
    unsigned axis = slice.getAxis();
    return {axis, slice.getStartAttr().getInt(), slice.getStepAttr().getInt(),
            slice.getType().getDimSize(axis), shape[axis]};
  }
  auto concat = cast<tile::ConcatOp>(use.getOwner());
  unsigned axis = concat.getAxis();
  int64_t start = 0;
  for (Value earlier : concat.getSources().take_front(use.getOperandNumber()))
    start += tile::getShape(earlier)[axis];
  return {axis, start, 1, shape[axis], concat.getType().getDimSize(axis)};
}

static bool isInRegisters(const Layout &layout, unsigned axis) {
  return layout.count(axis, Unit::Register) == layout.getExtent(axis);
}

/// `layout` with as many registers in its first digit as cover `size`.
static Layout cover(const Layout &layout, unsigned axis, int64_t size) {
  Digits digits(layout.getDigits(axis));
  int64_t extent = layout.getExtent(axis);
  if (!digits.empty() && digits.front().unit == Unit::Register) {
    extent /= digits.front().size;
    digits.erase(digits.begin());
  }
  digits.insert(digits.begin(), Digit::reg(divideCeilSigned(size, extent)));
  return layout.withAxis(axis, digits);
}

/// `Slice::pairRegisters` along the axis alone. None if a register is missing.
static std::optional<SmallVector<int64_t>>
pairAlongAxis(const Slice &slice, const Layout &whole, const Layout &part) {
  SmallVector<int64_t> held = whole.getRegisterOffsets(slice.axis), pairs;
  for (int64_t offset : part.getRegisterOffsets(slice.axis)) {
    int64_t wanted = slice.start + (slice.step * offset);
    const int64_t *found = llvm::lower_bound(held, wanted);
    if (offset >= slice.count)
      pairs.push_back(Slice::kSurplus);
    else if (found != held.end() && *found == wanted)
      pairs.push_back(found - held.begin());
    else
      return std::nullopt;
  }
  return pairs;
}

std::optional<Layout> Slice::getPartLayout(const Layout &whole) const {
  if (isInRegisters(whole, axis))
    return cover(whole, axis, count);
  if (step < 0 || whole.getVectorWidth(axis) % step != 0)
    return std::nullopt;
  Digits digits(whole.getDigits(axis));
  digits.back().size /= step;
  Layout part = cover(whole.withAxis(axis, digits), axis, count);
  // A part that leaves half of the threads idle is better spread afresh.
  if (part.getExtent(axis) >= 2 * count || !pairAlongAxis(*this, whole, part))
    return std::nullopt;
  return part;
}

std::optional<Layout> Slice::getWholeLayout(const Layout &part) const {
  if (isInRegisters(part, axis))
    return cover(part, axis, size);
  if (step < 0)
    return std::nullopt;
  Digits digits(part.getDigits(axis));
  digits.push_back(Digit::reg(step));
  Layout whole = cover(part.withAxis(axis, digits), axis, size);
  return pairAlongAxis(*this, whole, part) ? std::optional(whole)
                                           : std::nullopt;
}

SmallVector<int64_t> Slice::pairRegisters(const Layout &whole,
                                          const Layout &part) const {
  std::optional<SmallVector<int64_t>> along = pairAlongAxis(*this, whole, part);
  if (!along)
    llvm::report_fatal_error("a slice moves elements between threads");
  Position shape = whole.getFragmentShape();
  return llvm::map_to_vector(
      listPositions(part.getFragmentShape()), [&](Position at) {
        at[axis] = (*along)[at[axis]];
        return at[axis] == kSurplus ? kSurplus : flatten(at, shape);
      });
}

} // namespace tilec::tilegpu
