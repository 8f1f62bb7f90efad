#include "compiler/targets/nvidia/Attrs.h"

#include "compiler/targets/nvidia/Fragments.h"
#include "compiler/targets/nvidia/Gpu.h"

using namespace mlir;
using namespace tilec::tilegpu;

#include "compiler/targets/nvidia/NvidiaDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "compiler/targets/nvidia/NvidiaAttrs.cpp.inc"

namespace tilec::nvidia {

void NvidiaDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "compiler/targets/nvidia/NvidiaAttrs.cpp.inc"
      >();
}

LogicalResult ChipAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               StringRef name) {
  if (!findGpu(name))
    return emitError() << "there is no chip '" << name << "'";
  return success();
}

int64_t ChipAttr::getLanes() const { return kWarpLanes; }

const Target &ChipAttr::getTarget() const { return *findGpu(getName()); }

std::string MmaSyncAttr::describe(const Layout &, Type operand) const {
  return llvm::formatv("mma.sync m16n8k{0}", getStepDepth(operand));
}

std::string WgmmaAttr::describe(const Layout &layout, Type operand) const {
  unsigned last = layout.getRank() - 1;
  int64_t columns =
      layout.count(last, Unit::Register) * layout.count(last, Unit::Lane);
  return llvm::formatv("WGMMA m64n{0}k{1}", std::min(columns, kWidestMma),
                       getStepDepth(operand));
}

std::optional<Layout> WgmmaAttr::getLeftLayout(const Layout &layout,
                                               int64_t depth,
                                               Type operand) const {
  return getLeftOperand(layout, depth, tile::getElementBytes(operand));
}

std::optional<Layout> MmaSyncAttr::getLeftLayout(const Layout &layout,
                                                 int64_t depth,
                                                 Type operand) const {
  // Warps that share rows would each work out all of them.
  if (depth % getStepDepth(operand) != 0 ||
      layout.count(layout.getRank() - 1, Unit::Warp) > 1)
    return std::nullopt;
  return getLeftOperand(layout, depth, tile::getElementBytes(operand));
}

std::string ScaledMmaSyncAttr::describe(const Layout &layout,
                                        Type operand) const {
  return MmaSyncAttr::get(getContext()).describe(layout, operand);
}

std::optional<Layout> ScaledMmaSyncAttr::getLeftLayout(const Layout &, int64_t,
                                                       Type) const {
  return std::nullopt;
}

/// An instruction takes the scales of its 16 rows from two lanes of each quad,
/// and those of its 8 columns from one. The other lanes hold the next ones'.
std::optional<Layout> ScaledMmaSyncAttr::getScaleLayout(const Layout &layout,
                                                        unsigned axis,
                                                        int64_t words) const {
  // Warps lie along the rows first.
  Digit warps = Digit::warp(layout.count(axis, Unit::Warp),
                            axis == 0 ? 1 : layout.count(0, Unit::Warp));
  int64_t blocks = layout.count(axis, Unit::Register) / 2,
          lanes = axis == 0 ? 2 : 1, inQuad = std::gcd(blocks, 4 / lanes);
  return Layout({{Digit::reg(words)},
                 {warps, Digit::reg(blocks / inQuad),
                  Digit::lane(inQuad * lanes, 1), Digit::lane(8, 4)},
                 {Digit::reg(4)}});
}

int64_t WgmmaAttr::getIssuingWarps() const { return kGroupWarps; }

/// A warpgroup reads them together, once for each block of rows.
double WgmmaAttr::countRightReads(const Layout &layout) const {
  unsigned rows = layout.getRank() - 2;
  return static_cast<double>(layout.count(rows, Unit::Register) *
                             layout.count(rows, Unit::Lane)) /
         kGroupRows;
}

Attribute WgmmaAttr::getForSpills() const {
  return MmaSyncAttr::get(getContext());
}

std::string Tcgen05Attr::describe(const Layout &layout, Type operand) const {
  unsigned last = layout.getRank() - 1;
  return llvm::formatv(
      "tcgen05 m{0}n{1}k{2}", kGroupWarps * layout.count(last - 1, Unit::Lane),
      std::min(layout.getExtent(last), kWidestMma), getStepDepth(operand));
}

std::optional<Layout> Tcgen05Attr::getLeftLayout(const Layout &layout,
                                                 int64_t depth,
                                                 Type operand) const {
  // Each thread must have a whole row, and one that no other group works out.
  unsigned last = layout.getRank() - 1;
  Layout left = layout.withAxis(last, {Digit::reg(depth)});
  if (layout.count(last, Unit::Register) != layout.getExtent(last) ||
      layout.count(Unit::Register) + countColumns(left, operand) > getColumns())
    return std::nullopt;
  return left;
}

/// Each warp of a group has a copy, with position `i` in lane `i % 32`.
std::optional<Layout> Tcgen05Attr::getScaleLayout(const Layout &layout,
                                                  unsigned axis,
                                                  int64_t words) const {
  constexpr int64_t kHeight = kGroupWarps * kWarpLanes;
  int64_t columns = layout.count(1, Unit::Register);
  if (layout.getRank() != 2 || layout.count(0, Unit::Lane) != kWarpLanes ||
      layout.count(0, Unit::Register) != 1 || columns % kHeight != 0 ||
      columns > kWidestMma)
    return std::nullopt;
  Digit groups =
      axis == 0
          ? Digit::warp(layout.count(0, Unit::Warp) / kGroupWarps, kGroupWarps)
          : Digit::warp(layout.count(1, Unit::Warp),
                        layout.count(0, Unit::Warp));
  return Layout(
      {{Digit::reg(words)},
       {groups, Digit::reg((axis == 0 ? kHeight : columns) / kWarpLanes),
        Digit::lane(kWarpLanes, 1)},
       {Digit::reg(4)}});
}

int64_t Tcgen05Attr::getColumns() const {
  return kTensorColumns / getGroups() / 32 * 32;
}

int64_t Tcgen05Attr::getIssuingWarps() const { return kGroupWarps; }

double Tcgen05Attr::countRightReads(const Layout &layout) const {
  return static_cast<double>(
             layout.count(layout.getRank() - 2, Unit::Register)) /
         kGroupWarps;
}

/// No other instruction has a row to a thread.
Attribute Tcgen05Attr::getForSpills() const {
  return FmaAttr::get(getContext());
}

} // namespace tilec::nvidia
