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

static int64_t getStepDepth(Type operand) {
  return kStepBytes / tile::getElementBytes(operand);
}

std::string MmaSyncAttr::describe(const Layout &, Type operand) const {
  return llvm::formatv("mma.sync m16n8k{0}", getStepDepth(operand));
}

std::string WgmmaAttr::describe(const Layout &layout, Type operand) const {
  int64_t columns =
      layout.count(1, Unit::Register) * layout.count(1, Unit::Lane);
  return llvm::formatv("WGMMA m64n{0}k{1}", std::min<int64_t>(columns, 256),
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
  if (depth % getStepDepth(operand) != 0 || layout.count(1, Unit::Warp) > 1)
    return std::nullopt;
  return getLeftOperand(layout, depth, tile::getElementBytes(operand));
}

int64_t WgmmaAttr::getIssuingWarps() const { return kGroupWarps; }

/// A warpgroup reads them together, once for each block of rows.
double WgmmaAttr::countRightReads(const Layout &layout) const {
  return static_cast<double>(layout.count(0, Unit::Register) *
                             layout.count(0, Unit::Lane)) /
         kGroupRows;
}

Attribute WgmmaAttr::getForSpills() const {
  return MmaSyncAttr::get(getContext());
}

} // namespace tilec::nvidia
