#include "compiler/analysis/Accesses.h"
#include "compiler/schedule/Plan.h"
#include "compiler/schedule/Registers.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// The rows of one WGMMA.
constexpr int64_t kGroupRows = 64;
constexpr int64_t kGroupThreads = kGroupWarps * kWarpLanes;

static bool suitsTensorCores(tile::DotOp dot) {
  Type operand = getElementTypeOrSelf(dot.getA()),
       sum = getElementTypeOrSelf(dot.getType());
  if (dot.getType().getRank() != 2)
    return false;
  if (sum.isInteger(32))
    return operand.isInteger(8);
  return sum.isF32() && operand.isFloat() &&
         (operand.getIntOrFloatBitWidth() < 32 ||
          dot.getPrecision() == tile::Precision::TF32);
}

static bool suitsWgmma(tile::DotOp dot, const Target &target) {
  if (!target.isHopper || !suitsTensorCores(dot))
    return false;
  ArrayRef<int64_t> shape = dot.getType().getShape();
  int64_t depthBytes = tile::getShape(dot.getA())[1] *
                       tile::getElementBytes(dot.getA().getType());
  int64_t columnStep = getElementTypeOrSelf(dot.getA()).isInteger() ? 16 : 8;
  return shape[0] % kGroupRows == 0 && shape[1] % columnStep == 0 &&
         depthBytes % 32 == 0;
}

int64_t chooseWarpsForDots(ArrayRef<tile::DotOp> dots, const Target &target) {
  // A dot that continues another's sum needs no registers of its own.
  int64_t elements = 0;
  tile::DotOp largest = dots.front();
  for (tile::DotOp dot : dots) {
    if (!dot.getAcc().getDefiningOp<tile::DotOp>())
      elements += dot.getType().getNumElements();
    auto rank = [&](tile::DotOp op) {
      return std::pair(suitsWgmma(op, target), op.getType().getNumElements());
    };
    if (rank(dot) > rank(largest))
      largest = dot;
  }
  if (!suitsWgmma(largest, target))
    return std::clamp<int64_t>(llvm::PowerOf2Ceil(elements / 1024), 1, 8);

  int64_t blocks = largest.getType().getDimSize(0) / kGroupRows;
  if (blocks % 2 != 0 && blocks % 3 == 0)
    return 3 * kGroupWarps;
  // A second group that could take no dot's columns would repeat the first.
  bool sharesColumns =
      elements / kGroupThreads > 192 && llvm::any_of(dots, [](tile::DotOp dot) {
        return dot.getType().getShape().back() % 128 == 0;
      });
  return blocks % 2 == 0 || sharesColumns ? 2 * kGroupWarps : kGroupWarps;
}

static Layout getGroupLayout(int64_t rows, int64_t columns, int64_t groups) {
  int64_t rowGroups = std::gcd(rows / kGroupRows, groups);
  // A group's columns must start on a slab of `b`, which is at most 64 wide.
  int64_t columnGroups =
      columns % 64 == 0 ? std::gcd(columns / 64, groups / rowGroups) : 1;
  return Layout::getGroupAccumulator(rows, columns, rowGroups, columnGroups);
}

/// The arrangement of warps that does the least work, and then reads the least.
static Layout getWarpLayout(int64_t rows, int64_t columns, int64_t warps) {
  auto cost = [](const Layout &layout) {
    Position fragment = layout.getFragmentShape();
    return std::pair(fragment[0] * fragment[1],
                     (2 * fragment[0]) + fragment[1]);
  };
  Layout best = Layout::getWarpAccumulator(rows, columns, warps, 1);
  for (int64_t rowWarps = warps - 1; rowWarps > 0; --rowWarps) {
    Layout layout =
        Layout::getWarpAccumulator(rows, columns, rowWarps, warps / rowWarps);
    if (warps % rowWarps == 0 && cost(layout) < cost(best))
      best = layout;
  }
  return best;
}

/// Whether neighbours along `axis` of a matrix will be so in shared memory.
static bool runsAlong(Value operand, int64_t axis) {
  if (auto permute = operand.getDefiningOp<tile::PermuteOp>())
    return runsAlong(permute.getSource(), permute.getOrder()[axis]);
  auto load = operand.getDefiningOp<tile::AccessOpInterface>();
  std::optional<Contiguity> contiguity =
      load ? getContiguity(load) : std::nullopt;
  return axis == (contiguity ? contiguity->axis : 1);
}

/// Each thread takes a block of the result, as square as may be, so that it
/// reuses what it reads.
static Layout getFmaLayout(tile::DotOp dot, int64_t warps) {
  ArrayRef<int64_t> shape = dot.getType().getShape();
  std::optional<Layout> best;
  auto countReads = [](const Layout &layout) {
    return llvm::sum_of(layout.getFragmentShape());
  };
  for (int64_t rowWarps = warps; rowWarps > 0 && shape.size() == 2;
       --rowWarps) {
    int64_t columnWarps = warps / rowWarps;
    if (warps % rowWarps != 0 || shape[0] % (4 * rowWarps) != 0 ||
        shape[1] % (8 * columnWarps) != 0)
      continue;
    // A thread reads vectors along the result where it can. Where it cannot,
    // lanes take neighbouring rows of the buffer, which are in different banks.
    int64_t rows = shape[0] / (4 * rowWarps),
            columns = shape[1] / (8 * columnWarps),
            down = runsAlong(dot.getA(), 0) ? std::gcd(rows, 4) : 1,
            across = runsAlong(dot.getB(), 1) ? std::gcd(columns, 4) : 1;
    Layout layout({{Digit::warp(rowWarps, columnWarps), Digit::reg(rows / down),
                    Digit::lane(4, 8), Digit::reg(down)},
                   {Digit::warp(columnWarps, 1), Digit::reg(columns / across),
                    Digit::lane(8, 1), Digit::reg(across)}});
    if (!best || countReads(layout) < countReads(*best))
      best = layout;
  }
  return best.value_or(Layout::getBlocked(shape, shape.size() - 1, 4, warps));
}

/// Whether `a` is worked out right beside the dot, so that it can be worked
/// out in the layout that the instruction wants.
static bool isComputedInPlace(tile::DotOp dot) {
  Operation *source = dot.getA().getDefiningOp();
  if (auto reshape = dyn_cast_if_present<tile::ReshapeOp>(source))
    if (auto load = reshape.getSource().getDefiningOp<tile::LoadOp>())
      source = load;
  return source && source->getBlock() == dot->getBlock() &&
         !isa<tile::LoadOp, tile::PermuteOp>(source);
}

bool sumsInParts(tile::DotOp dot) {
  return suitsTensorCores(dot) && getElementTypeOrSelf(dot.getA()).isFloat(8) &&
         dot.getPrecision() != tile::Precision::Fast;
}

static int64_t getDepthBytes(tile::DotOp dot) {
  return tile::getShape(dot.getA()).back() *
         tile::getElementBytes(dot.getA().getType());
}

int64_t countOperandRegisters(tile::DotOp dot, const Layout &layout) {
  return layout.count(0, Unit::Register) * getDepthBytes(dot) / 16;
}

DotPlanAttr planDot(tile::DotOp dot, const Target &target, int64_t warps,
                    int64_t registers) {
  MLIRContext *context = dot.getContext();
  ArrayRef<int64_t> shape = dot.getType().getShape();
  auto plan = [&](DotEngine engine, const Layout &layout, bool inRegisters) {
    return DotPlanAttr::get(context, engine, LayoutAttr::get(context, layout),
                            inRegisters, /*deferred=*/false);
  };
  if (!suitsTensorCores(dot))
    return plan(DotEngine::Fma, getFmaLayout(dot, warps), false);

  auto fitsWithOperand = [&](const Layout &layout) {
    return isComputedInPlace(dot) && getDepthBytes(dot) % 32 == 0 &&
           layout.count(Unit::Register) + countOperandRegisters(dot, layout) +
                   kSpareRegisters <=
               registers;
  };
  if (suitsWgmma(dot, target) && warps % kGroupWarps == 0) {
    Layout layout = getGroupLayout(shape[0], shape[1], warps / kGroupWarps);
    if (layout.count(Unit::Register) + kSpareRegisters <= registers)
      return plan(DotEngine::Wgmma, layout, fitsWithOperand(layout));
  }
  Layout layout = getWarpLayout(shape[0], shape[1], warps);
  return plan(DotEngine::MmaSync, layout,
              layout.count(1, Unit::Warp) == 1 && fitsWithOperand(layout));
}

} // namespace tilec
