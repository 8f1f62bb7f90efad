#include "compiler/targets/nvidia/Attrs.h"
#include "compiler/targets/nvidia/Fragments.h"
#include "compiler/targets/nvidia/Gpu.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::nvidia {

// Each of these two gives its reason, or nothing if it would take the dot.

static StringRef refuseTensorCores(tile::DotOp dot) {
  Type operand = getElementTypeOrSelf(dot.getA()),
       sum = getElementTypeOrSelf(dot.getType());
  if (dot.getType().getRank() != 2)
    return "it has a batch axis; make that an axis of the grid";
  if (operand.isF32() && dot.getPrecision() != tile::Precision::TF32)
    return "an f32 dot is exact; use 16-bit operands, or 'dot(a, b, "
           "precision=\"tf32\")'";
  if (sum.isInteger(32) ? operand.isInteger(8)
                        : sum.isF32() && operand.isFloat())
    return "";
  return "they take 8-bit integers and floats of up to 32 bits; convert the "
         "operands with '.to'";
}

static std::string refuseWgmma(tile::DotOp dot, int64_t warps) {
  ArrayRef<int64_t> shape = dot.getType().getShape();
  int64_t depth = tile::getShape(dot.getA())[1],
          columnStep = getElementTypeOrSelf(dot.getA()).isInteger() ? 16 : 8,
          depthStep = kStepBytes / tile::getElementBytes(dot.getA().getType());
  if (shape[0] % kGroupRows != 0)
    return formatv("it has {0} rows; use a multiple of 64", shape[0]);
  if (shape[1] % columnStep != 0)
    return formatv("it has {0} columns; use a multiple of {1}", shape[1],
                   columnStep);
  if (depth % depthStep != 0)
    return formatv("it contracts {0} positions; use a multiple of {1}", depth,
                   depthStep);
  if (warps % kGroupWarps != 0)
    return formatv("the grid has {0} warps; use a multiple of 4", warps);
  return "";
}

int64_t Gpu::suggestWarps(ArrayRef<tile::DotOp> dots) const {
  auto suitsWgmma = [&](tile::DotOp dot) {
    return isHopper() && refuseTensorCores(dot).empty() &&
           refuseWgmma(dot, kGroupWarps).empty();
  };
  // A dot that continues another's sum needs no registers of its own.
  int64_t elements = 0;
  tile::DotOp largest = dots.front();
  for (tile::DotOp dot : dots) {
    if (!dot.getAcc().getDefiningOp<tile::DotOp>())
      elements += dot.getType().getNumElements();
    auto rank = [&](tile::DotOp op) {
      return std::pair(suitsWgmma(op), op.getType().getNumElements());
    };
    if (rank(dot) > rank(largest))
      largest = dot;
  }
  if (!suitsWgmma(largest))
    return std::clamp<int64_t>(llvm::PowerOf2Ceil(elements / 1024), 1, 8);

  int64_t blocks = largest.getType().getDimSize(0) / kGroupRows;
  if (blocks % 2 != 0 && blocks % 3 == 0)
    return 3 * kGroupWarps;
  // A second group that could take no dot's columns would repeat the first.
  bool sharesColumns = elements / (kGroupWarps * kWarpLanes) > 192 &&
                       llvm::any_of(dots, [](tile::DotOp dot) {
                         return dot.getType().getShape().back() % 128 == 0;
                       });
  return blocks % 2 == 0 || sharesColumns ? 2 * kGroupWarps : kGroupWarps;
}

static Layout getGroupLayout(int64_t rows, int64_t columns, int64_t groups) {
  int64_t rowGroups = std::gcd(rows / kGroupRows, groups);
  // A group's columns must start on a slab of `b`, which is at most 64 wide.
  int64_t columnGroups =
      columns % 64 == 0 ? std::gcd(columns / 64, groups / rowGroups) : 1;
  return getGroupAccumulator(rows, columns, rowGroups, columnGroups);
}

/// The arrangement of warps that does the least work, and then reads the least.
static Layout getWarpLayout(int64_t rows, int64_t columns, int64_t warps) {
  auto cost = [](const Layout &layout) {
    Position fragment = layout.getFragmentShape();
    return std::pair(fragment[0] * fragment[1],
                     (2 * fragment[0]) + fragment[1]);
  };
  Layout best = getWarpAccumulator(rows, columns, warps, 1);
  for (int64_t rowWarps = warps - 1; rowWarps > 0; --rowWarps) {
    Layout layout =
        getWarpAccumulator(rows, columns, rowWarps, warps / rowWarps);
    if (warps % rowWarps == 0 && cost(layout) < cost(best))
      best = layout;
  }
  return best;
}

Offers<MmaOffer> Gpu::listMmas(tile::DotOp dot, int64_t warps) const {
  if (StringRef cause = refuseTensorCores(dot); !cause.empty())
    return {{offerFma(dot, warps)}, "the tensor cores", cause.str()};

  Offers<MmaOffer> offers;
  int64_t rows = dot.getType().getDimSize(0),
          columns = dot.getType().getDimSize(1);
  if (isHopper()) {
    offers.cause = refuseWgmma(dot, warps);
    if (!offers.cause.empty())
      offers.refused = "WGMMA";
    else
      offers.ways.push_back(
          {WgmmaAttr::get(dot.getContext()),
           getGroupLayout(rows, columns, warps / kGroupWarps)});
  }
  offers.ways.push_back({MmaSyncAttr::get(dot.getContext()),
                         getWarpLayout(rows, columns, warps)});
  return offers;
}

} // namespace tilec::nvidia
