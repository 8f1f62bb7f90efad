#include "compiler/target/Target.h"

#include "compiler/analysis/Accesses.h"

#include "compiler/target/Interfaces.cpp.inc"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// Whether neighbours along `axis` of a matrix will be so in shared memory.
static bool runsAlong(Value operand, int64_t axis) {
  if (auto permute = operand.getDefiningOp<tile::PermuteOp>())
    return runsAlong(permute.getSource(), permute.getOrder()[axis]);
  auto load = operand.getDefiningOp<tile::AccessOpInterface>();
  std::optional<Contiguity> contiguity =
      load ? getContiguity(load) : std::nullopt;
  return axis == (contiguity ? contiguity->axis : 1);
}

static Layout getFmaLayout(tile::DotOp dot, Threads threads) {
  int64_t warps = threads.warps, rowLanes = threads.lanes / 8;
  ArrayRef<int64_t> shape = dot.getType().getShape();
  std::optional<Layout> best;
  auto countReads = [](const Layout &layout) {
    return llvm::sum_of(layout.getFragmentShape());
  };
  for (int64_t rowWarps = warps; rowWarps > 0 && shape.size() == 2;
       --rowWarps) {
    int64_t columnWarps = warps / rowWarps;
    if (warps % rowWarps != 0 || shape[0] % (rowLanes * rowWarps) != 0 ||
        shape[1] % (8 * columnWarps) != 0)
      continue;
    // A thread reads vectors along the result where it can. Where it cannot,
    // lanes take neighbouring rows of the buffer, which are in different banks.
    int64_t rows = shape[0] / (rowLanes * rowWarps),
            columns = shape[1] / (8 * columnWarps),
            down = runsAlong(dot.getA(), 0) ? std::gcd(rows, 4) : 1,
            across = runsAlong(dot.getB(), 1) ? std::gcd(columns, 4) : 1;
    Layout layout({{Digit::warp(rowWarps, columnWarps), Digit::reg(rows / down),
                    Digit::lane(rowLanes, 8), Digit::reg(down)},
                   {Digit::warp(columnWarps, 1), Digit::reg(columns / across),
                    Digit::lane(8, 1), Digit::reg(across)}});
    if (!best || countReads(layout) < countReads(*best))
      best = layout;
  }
  return best.value_or(Layout::getBlocked(shape, shape.size() - 1, 4, threads));
}

MmaOffer Target::offerFma(tile::DotOp dot, int64_t warps) const {
  return {FmaAttr::get(dot.getContext()),
          getFmaLayout(dot, {warps, limits.lanes})};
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

BufferTraffic Target::estimateTraffic(const Layout &layout,
                                      BufferType buffer) const {
  int64_t elementBytes = tile::getElementBytes(buffer),
          threadBytes = layout.count(Unit::Register) * elementBytes;
  int64_t bytes = std::gcd<int64_t>(
      16, layout.getVectorWidth(buffer.getInner()) * elementBytes);
  // A pass serves so many lanes, if their words or vectors are in other banks.
  int64_t unitBytes = std::max<int64_t>(bytes, 4),
          lanes = limits.passBytes / unitBytes;
  SmallVector<int64_t, 32> units, depths(lanes);
  for (int64_t lane : llvm::seq(lanes)) {
    int64_t unit = getAddress(layout, buffer, lane) / unitBytes;
    if (!llvm::is_contained(units, unit))
      ++depths[units.emplace_back(unit) % lanes];
  }
  // Every instruction and group of lanes is much like the first.
  int64_t instructions = threadBytes / bytes,
          groups = instructions * limits.lanes / lanes,
          depth = std::ranges::max(depths);
  return {instructions, groups * depth, groups * (depth - 1)};
}

} // namespace tilec
