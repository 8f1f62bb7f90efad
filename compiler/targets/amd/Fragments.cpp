#include "compiler/targets/amd/Fragments.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::divideCeilSigned;

namespace tilec::amd {

Layout getAccumulator(int64_t rows, int64_t columns, int64_t run,
                      int64_t rowWaves, int64_t columnWaves) {
  return Layout({{Digit::warp(rowWaves, 1),
                  Digit::reg(divideCeilSigned(rows, kSide * rowWaves)),
                  Digit::lane(kSide, 1)},
                 {Digit::warp(columnWaves, rowWaves),
                  Digit::reg(divideCeilSigned(columns, kSide * columnWaves) *
                             (kSide / kGroups / run)),
                  Digit::lane(kGroups, kSide), Digit::reg(run)}});
}

static Digits getContractionDigits(int64_t depth, int64_t run) {
  return {Digit::reg(depth / kGroups / run), Digit::lane(kGroups, kSide),
          Digit::reg(run)};
}

Layout getLeftOperand(const Layout &sum, int64_t depth, int64_t run) {
  return sum.withAxis(sum.getRank() - 1, getContractionDigits(depth, run));
}

Layout getRightOperand(const Layout &sum, int64_t depth, int64_t run) {
  // Waves lie along the rows first.
  return Layout(
      {getContractionDigits(depth, run),
       {Digit::warp(sum.count(1, Unit::Warp), sum.count(0, Unit::Warp)),
        Digit::reg(sum.count(1, Unit::Register) * kGroups / kSide),
        Digit::lane(kSide, 1)}});
}

bool suitsTransposingReads(const Layout &layout, BufferType buffer) {
  int64_t bytes = tile::getElementBytes(buffer);
  if (layout.getRank() != 2 || bytes > 2 ||
      buffer.getElementType().isInteger(1))
    return false;
  ArrayRef<Digit> along = layout.getDigits(buffer.getInner());
  return !along.empty() && along.back() == Digit::lane(kSide, 1) &&
         layout.getVectorWidth(1 - buffer.getInner()) % (8 / bytes) == 0;
}

/// The 16 lanes of a group point at rows of 16 elements, and each gets a
/// column.
Layout getTransposingSource(const Layout &layout, BufferType buffer) {
  unsigned inner = buffer.getInner();
  int64_t rows = 8 / tile::getElementBytes(buffer), lanes = kSide / rows;
  Digits along(layout.getDigits(inner).drop_back()),
      across(layout.getDigits(1 - inner));
  along.append({Digit::lane(lanes, 1), Digit::reg(rows)});
  across.back().size /= rows;
  across.push_back(Digit::lane(rows, lanes));
  return layout.withAxis(inner, along).withAxis(1 - inner, across);
}

std::optional<Layout> getChunkLayout(BufferType buffer, int64_t waves) {
  int64_t chunks = buffer.getRowBytes() / kChunkBytes,
          rowLanes = kWaveLanes / chunks, rows = buffer.getRowCount(),
          slabs = buffer.getSlabCount();
  if (!buffer.isSwizzled() || rows % rowLanes != 0 ||
      buffer.getShape()[buffer.getInner()] % buffer.getSlabWidth() != 0)
    return std::nullopt;
  int64_t rowWaves = std::gcd(waves, rows / rowLanes),
          slabWaves = waves / rowWaves;
  if (slabs % slabWaves != 0)
    return std::nullopt;
  return Layout(
      {{Digit::reg(slabs / slabWaves), Digit::warp(slabWaves, rowWaves)},
       {Digit::reg(rows / rowLanes / rowWaves), Digit::warp(rowWaves, 1),
        Digit::lane(rowLanes, chunks)},
       {Digit::lane(chunks, 1)}});
}

} // namespace tilec::amd
