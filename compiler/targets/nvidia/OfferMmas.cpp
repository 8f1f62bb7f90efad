#include "compiler/analysis/ScalarSlice.h"
#include "compiler/analysis/Scales.h"
#include "compiler/analysis/Views.h"
#include "compiler/target/Boxes.h"
#include "compiler/targets/nvidia/Attrs.h"
#include "compiler/targets/nvidia/Fragments.h"
#include "compiler/targets/nvidia/Gpu.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::nvidia {

namespace {
struct Sides {
  explicit Sides(tile::DotOp dot)
      : rows(dot.getType().getShape().end()[-2]),
        columns(dot.getType().getShape().back()),
        depth(tile::getShape(dot.getA()).back()),
        batch(dot.getType().getNumElements() / (rows * columns)) {}
  int64_t rows, columns, depth, batch;
};
} // namespace

// Each of these gives its reason, or nothing if it would take the dot.

static std::string refuseTensorCores(tile::DotOp dot) {
  Type operand = getElementTypeOrSelf(dot.getA()),
       sum = getElementTypeOrSelf(dot.getType());
  if (operand.isF32() && dot.getPrecision() != tile::Precision::TF32)
    return "an f32 dot is exact; use 16-bit operands, or 'dot(a, b, "
           "precision=\"tf32\")'";
  if (sum.isInteger() && !(sum.isInteger(32) && operand.isInteger(8)))
    return "the only integers that they take have 8 bits; convert the operands "
           "with '.to'";
  // One matrix of a batch must not read the next.
  Sides sides(dot);
  if (dot.getType().getRank() == 3 &&
      (sides.rows % 16 != 0 || sides.columns % 8 != 0 ||
       sides.depth % std::max<int64_t>(getStepDepth(operand), 8) != 0))
    return formatv("a batch needs rows, columns and a contraction that are "
                   "multiples of 16, 8 and {0}; pad its matrices",
                   std::max<int64_t>(getStepDepth(operand), 8));
  return "";
}

static std::string refuseGroups(tile::DotOp dot, int64_t warps,
                                int64_t columnStep) {
  Sides sides(dot);
  Type operand = getElementTypeOrSelf(dot.getA());

  if (sides.rows % kGroupRows != 0)
    return formatv("it has {0} rows; use a multiple of 64", sides.rows);
  if (sides.columns % columnStep != 0)
    return formatv("it has {0} columns; use a multiple of {1}", sides.columns,
                   columnStep);
  if (sides.depth % getStepDepth(operand) != 0)
    return formatv("it contracts {0} positions; use a multiple of {1}",
                   sides.depth, getStepDepth(operand));
  if (warps % kGroupWarps != 0)
    return formatv("the grid has {0} warps; use a multiple of 4", warps);
  return "";
}

static std::string refuseWgmma(tile::DotOp dot, int64_t warps) {
  return refuseGroups(dot, warps,
                      getElementTypeOrSelf(dot.getA()).isInteger() ? 16 : 8);
}

static std::string refuseTcgen05(tile::DotOp dot, int64_t warps) {
  if (std::string cause = refuseGroups(dot, warps, 16); !cause.empty())
    return cause;
  if (warps > 3 * kGroupWarps)
    return formatv("the grid has {0} warps; use 4, 8 or 12", warps);
  Operation *grid = nullptr;
  for (Operation *op = dot; (op = op->getParentOfType<tile::GridOp>());)
    grid = op;
  if (grid && !ScalarSlice::canFollow(dot, grid))
    return "the warp that issues it cannot tell when it runs, as that depends "
           "on a tile or on "
           "memory that the grid writes; decide from scalars, or use 'where'";
  return "";
}

/// `sm_100f` has no integer form.
bool Gpu::hasTcgen05For(tile::DotOp dot) const {
  Type operand = getElementTypeOrSelf(dot.getA());
  return hasTensorMemory() && operand.isFloat() && !operand.isF64();
}

bool Gpu::hasWgmmaFor(tile::DotOp dot) const {
  return capability == 90 && !getElementTypeOrSelf(dot.getA()).isF64();
}

int64_t Gpu::suggestWarps(ArrayRef<tile::DotOp> dots) const {
  auto suitsGroups = [&](tile::DotOp dot) {
    return refuseTensorCores(dot).empty() &&
           ((hasWgmmaFor(dot) && refuseWgmma(dot, kGroupWarps).empty()) ||
            (hasTcgen05For(dot) && refuseTcgen05(dot, kGroupWarps).empty()));
  };
  // A dot that continues another's sum needs no registers of its own, and those
  // outside loops take theirs one after the other.
  int64_t elements = 0, passing = 0;
  tile::DotOp largest = dots.front();
  for (tile::DotOp dot : dots) {
    if (isa_and_present<tile::GridOp>(dot->getParentOp()))
      passing = std::max(passing, dot.getType().getNumElements());
    else if (!dot.getAcc().getDefiningOp<tile::DotOp>())
      elements += dot.getType().getNumElements();
    auto rank = [&](tile::DotOp op) {
      return std::pair(suitsGroups(op), op.getType().getNumElements());
    };
    if (rank(dot) > rank(largest))
      largest = dot;
  }
  elements += passing;
  if (!suitsGroups(largest))
    return std::clamp<int64_t>(llvm::PowerOf2Ceil(elements / 1024), 1, 8);

  Sides sides(largest);
  // Sums wait in tensor memory, so a thread need only hold one at a time.
  if (hasTensorMemory() && sides.rows % (2 * kGroupRows) == 0)
    return sides.batch * sides.rows % (4 * kGroupRows) == 0 ||
                   (sides.columns > 128 && sides.columns % 128 == 0)
               ? 2 * kGroupWarps
               : kGroupWarps;
  int64_t blocks = sides.batch * sides.rows / kGroupRows;
  if (blocks % 2 != 0 && blocks % 3 == 0)
    return 3 * kGroupWarps;
  // A second group that could take no dot's columns would repeat the first.
  bool sharesColumns = elements / (kGroupWarps * kWarpLanes) > 192 &&
                       llvm::any_of(dots, [](tile::DotOp dot) {
                         return dot.getType().getShape().back() % 128 == 0;
                       });
  return blocks % 2 == 0 || sharesColumns ? 2 * kGroupWarps : kGroupWarps;
}

/// How many groups split the rows, in blocks of `height`, and how many the
/// columns.
static std::pair<int64_t, int64_t>
arrangeGroups(int64_t rows, int64_t columns, int64_t height, int64_t groups) {
  int64_t rowGroups = std::gcd(rows / height, groups);
  // A group's columns must start on a slab of `b`, which is at most 64 wide.
  int64_t columnGroups =
      columns % 64 == 0 ? std::gcd(columns / 64, groups / rowGroups) : 1;
  return {rowGroups, columnGroups};
}

static Layout getGroupLayout(int64_t rows, int64_t columns, int64_t groups) {
  auto [rowGroups, columnGroups] =
      arrangeGroups(rows, columns, kGroupRows, groups);
  return getGroupAccumulator(rows, columns, rowGroups, columnGroups);
}

/// If the contraction runs along the slabs of `b`, a group's columns are rows
/// there, and may start at any multiple of 8.
static std::optional<Layout> splitNarrowColumns(tile::DotOp dot,
                                                int64_t groups) {
  Sides sides(dot);
  auto [rowGroups, columnGroups] =
      arrangeGroups(sides.rows, sides.columns, kGroupRows, groups);
  int64_t finer = std::gcd(sides.columns / 8, groups / rowGroups);
  View right = findView(dot.getB());
  if (finer <= columnGroups || dot.getType().getRank() != 2 ||
      getElementTypeOrSelf(dot.getA()).isInteger() ||
      !right.whole.getDefiningOp<tile::LoadOp>() ||
      getNaturalInnerAxis(right.whole) != unsigned{right.isTransposed})
    return std::nullopt;
  return getGroupAccumulator(sides.rows, sides.columns, rowGroups, finer);
}

/// An instruction of 64 rows takes as long as one of 128, so it serves only
/// where groups would otherwise repeat each other.
static Layout getRowLayout(int64_t rows, int64_t columns, int64_t groups) {
  auto layOut = [&](int64_t height) {
    auto [rowGroups, columnGroups] =
        arrangeGroups(rows, columns, height, groups);
    return getRowAccumulator(rows, columns, height, rowGroups, columnGroups);
  };
  Layout low = layOut(kGroupRows);
  if (rows % (2 * kGroupRows) != 0)
    return low;
  Layout high = layOut(2 * kGroupRows);
  return low.count(Unit::Register) < high.count(Unit::Register) ? low : high;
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

/// The matrices of a batch go to different issuers first, so that none reads
/// what another does. `layOut` is told how many share one matrix.
static Layout getBatchLayout(int64_t batch, int64_t warps, int64_t issuing,
                             function_ref<Layout(int64_t)> layOut) {
  int64_t apart = std::gcd(batch, warps / issuing);
  Layout matrix = layOut(warps / issuing / apart);
  return Layout({{Digit::reg(batch / apart), Digit::warp(apart, warps / apart)},
                 matrix.getAxes().front(),
                 matrix.getAxes().back()});
}

Offers<MmaOffer> Gpu::listMmas(tile::DotOp dot, int64_t warps) const {
  if (std::string cause = refuseTensorCores(dot); !cause.empty())
    return {{offerFma(dot, warps)}, "the tensor cores", cause};

  Offers<MmaOffer> offers;
  Sides sides(dot);
  bool isBatch = dot.getType().getRank() == 3;
  auto forGroups = [&](int64_t groups) {
    return getGroupLayout(sides.rows, sides.columns, groups);
  };
  auto forRows = [&](int64_t groups) {
    return getRowLayout(sides.rows, sides.columns, groups);
  };
  auto forWarpsEvenly = [&](int64_t count) {
    int64_t rowWarps = std::gcd(sides.rows / 16, count);
    return getWarpAccumulator(sides.rows, sides.columns, rowWarps,
                              std::gcd(sides.columns / 8, count / rowWarps));
  };
  if (hasWgmmaFor(dot)) {
    offers.cause = refuseWgmma(dot, warps);
    if (!offers.cause.empty())
      offers.refused = "WGMMA";
    else
      offers.ways.push_back(
          {WgmmaAttr::get(dot.getContext()),
           isBatch ? getBatchLayout(sides.batch, warps, kGroupWarps, forGroups)
                   : forGroups(warps / kGroupWarps),
           splitNarrowColumns(dot, warps / kGroupWarps)});
  }
  if (hasTcgen05For(dot)) {
    offers.cause = refuseTcgen05(dot, warps);
    if (offers.cause.empty()) {
      auto kind = Tcgen05Attr::get(dot.getContext(), warps / kGroupWarps);
      Layout layout =
          isBatch ? getBatchLayout(sides.batch, warps, kGroupWarps, forRows)
                  : forRows(warps / kGroupWarps);
      if (countColumns(layout, dot.getType().getElementType()) <=
          kind.getColumns())
        offers.ways.push_back({kind, layout});
      else
        offers.cause =
            "its result does not fit in tensor memory; use smaller tiles";
    }
    offers.refused = offers.cause.empty() ? "" : "tcgen05";
  }
  bool takesScales = capability == 120 && !findScaled(dot).empty();
  offers.ways.push_back(
      {takesScales ? MmaKind(ScaledMmaSyncAttr::get(dot.getContext()))
                   : MmaSyncAttr::get(dot.getContext()),
       isBatch ? getBatchLayout(sides.batch, warps, 1, forWarpsEvenly)
               : getWarpLayout(sides.rows, sides.columns, warps)});
  return offers;
}

} // namespace tilec::nvidia
