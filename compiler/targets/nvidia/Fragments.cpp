#include "compiler/targets/nvidia/Fragments.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::divideCeilSigned;

namespace tilec::nvidia {

Layout getGroupAccumulator(int64_t rows, int64_t columns, int64_t rowGroups,
                           int64_t columnGroups) {
  int64_t rowWarps = rowGroups * kGroupWarps;
  return Layout({{Digit::reg(rows / (16 * rowWarps)), Digit::warp(rowWarps, 1),
                  Digit::reg(2), Digit::lane(8, 4)},
                 {Digit::warp(columnGroups, rowWarps),
                  Digit::reg(columns / (8 * columnGroups)), Digit::lane(4, 1),
                  Digit::reg(2)}});
}

Layout getRowAccumulator(int64_t rows, int64_t columns, int64_t height,
                         int64_t rowGroups, int64_t columnGroups) {
  int64_t rowWarps = rowGroups * kGroupWarps, rowLanes = height / kGroupWarps,
          parts = kWarpLanes / rowLanes;
  return Layout(
      {{Digit::reg(rows / (height * rowGroups)), Digit::warp(rowWarps, 1),
        Digit::lane(rowLanes, 1)},
       {Digit::warp(columnGroups, rowWarps), Digit::lane(parts, rowLanes),
        Digit::reg(columns / (parts * columnGroups))}});
}

Layout getWarpAccumulator(int64_t rows, int64_t columns, int64_t rowWarps,
                          int64_t columnWarps) {
  return Layout({{Digit::warp(rowWarps, 1),
                  Digit::reg(2 * divideCeilSigned(rows, 16 * rowWarps)),
                  Digit::lane(8, 4)},
                 {Digit::warp(columnWarps, rowWarps),
                  Digit::reg(divideCeilSigned(columns, 8 * columnWarps)),
                  Digit::lane(4, 1), Digit::reg(2)}});
}

/// In each step, each lane of a quad gives 4 bytes twice, or 8 once.
static Digits getContractionDigits(int64_t depth, unsigned elementBytes) {
  int64_t steps = divideCeilSigned(depth * elementBytes, kStepBytes);
  if (elementBytes == 8)
    return {Digit::reg(steps), Digit::lane(4, 1)};
  return {Digit::reg(2 * steps), Digit::lane(4, 1),
          Digit::reg(4 / elementBytes)};
}

Layout getLeftOperand(const Layout &sum, int64_t depth, unsigned elementBytes) {
  return sum.withAxis(sum.getRank() - 1,
                      getContractionDigits(depth, elementBytes));
}

Layout getRightOperand(const Layout &sum, int64_t depth,
                       unsigned elementBytes) {
  Digits columns(sum.getDigits(1).drop_back(2));
  columns.push_back(Digit::lane(8, 4));
  return Layout({getContractionDigits(depth, elementBytes), columns});
}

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

} // namespace tilec::nvidia
