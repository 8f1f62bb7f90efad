#include "dialects/tilegpu/Banks.h"

using namespace mlir;

namespace tilec::tilegpu {

MatrixForm getMatrixForm(const Layout &layout, BufferType buffer) {
  int64_t elementBytes = tile::getElementBytes(buffer);
  if (layout.getRank() != 2 || elementBytes > 4)
    return MatrixForm::None;
  // Along one axis a quad of lanes holds a word each, and along the other there
  // are 8 quads.
  int64_t perWord = 4 / elementBytes;
  auto hasQuadsAlong = [&](unsigned axis) {
    std::optional<Layout> front = layout.takeFront(axis, 4 * perWord);
    front = front ? front->takeFront(1 - axis, 8) : front;
    return front && front->select({1 - axis, axis}) ==
                        Layout({{Digit::lane(8, 4)},
                                {Digit::lane(4, 1), Digit::reg(perWord)}});
  };
  if (hasQuadsAlong(buffer.getInner()))
    return MatrixForm::Plain;
  return elementBytes == 2 && hasQuadsAlong(1 - buffer.getInner())
             ? MatrixForm::Transposed
             : MatrixForm::None;
}

/// Where the first register of `lane` lies in `buffer`.
static int64_t getAddress(const Layout &layout, BufferType buffer,
                          int64_t lane) {
  int64_t offset = buffer.getOffset(
      llvm::map_to_vector<4>(llvm::seq(layout.getRank()), [&](unsigned axis) {
        return layout.getThreadOffset(axis, /*warp=*/0, lane);
      }));
  return buffer.isSwizzled()
             ? offset ^ ((offset >> 3) & (buffer.getRowBytes() - 16))
             : offset;
}

Traffic estimateTraffic(const Layout &layout, BufferType buffer) {
  int64_t elementBytes = tile::getElementBytes(buffer),
          threadBytes = layout.count(Unit::Register) * elementBytes;
  if (getMatrixForm(layout, buffer) != MatrixForm::None)
    return {llvm::divideCeilSigned(threadBytes, 16), threadBytes / 4};

  int64_t bytes = std::gcd<int64_t>(
      16, layout.getVectorWidth(buffer.getInner()) * elementBytes);
  // A pass serves so many lanes, if their words or vectors are in other banks.
  int64_t unitBytes = std::max<int64_t>(bytes, 4),
          lanes = kPassBytes / unitBytes;
  SmallVector<int64_t, kWarpLanes> units;
  std::array<int64_t, kWarpLanes> depths{};
  for (int64_t lane : llvm::seq(lanes)) {
    int64_t unit = getAddress(layout, buffer, lane) / unitBytes;
    if (!llvm::is_contained(units, unit))
      ++depths[units.emplace_back(unit) % lanes];
  }
  // Every instruction and group of lanes is much like the first.
  int64_t instructions = threadBytes / bytes,
          groups = instructions * kWarpLanes / lanes,
          depth = std::ranges::max(depths);
  return {instructions, groups * depth, groups * (depth - 1)};
}

} // namespace tilec::tilegpu
