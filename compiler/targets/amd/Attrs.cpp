#include "compiler/targets/amd/Attrs.h"

#include "compiler/targets/amd/Fragments.h"
#include "compiler/targets/amd/Gpu.h"

using namespace mlir;
using namespace tilec::tilegpu;

#include "compiler/targets/amd/AmdDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "compiler/targets/amd/AmdAttrs.cpp.inc"

namespace tilec::amd {

void AmdDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "compiler/targets/amd/AmdAttrs.cpp.inc"
      >();
}

LogicalResult ChipAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               StringRef name) {
  if (!findGpu(name))
    return emitError() << "there is no chip '" << name << "'";
  return success();
}

int64_t ChipAttr::getLanes() const { return kWaveLanes; }

const Target &ChipAttr::getTarget() const { return *findGpu(getName()); }

int64_t MfmaAttr::getStepDepth() const {
  return std::max(getDepth(), kGroups * getRun());
}

std::string MfmaAttr::describe(const Layout &, Type) const {
  return llvm::formatv("MFMA 16x16x{0}", getDepth());
}

std::optional<Layout> MfmaAttr::getLeftLayout(const Layout &layout,
                                              int64_t depth, Type) const {
  // Waves that share rows would each work out all of them.
  if (getScales() || depth % getStepDepth() != 0 ||
      layout.count(layout.getRank() - 1, Unit::Warp) > 1)
    return std::nullopt;
  return getLeftOperand(layout, depth, getRun());
}

/// Each group of lanes gives one of a step's four scales.
std::optional<Layout> MfmaAttr::getScaleLayout(const Layout &layout,
                                               unsigned axis,
                                               int64_t words) const {
  if (!getScales())
    return std::nullopt;
  Layout factor = axis == 0 ? getLeftOperand(layout, kGroups, 1)
                            : getRightOperand(layout, kGroups, 1);
  return Layout({{Digit::reg(words)},
                 factor.getAxes()[axis],
                 {Digit::lane(kGroups, kSide)}});
}

} // namespace tilec::amd
