#include "compiler/schedule/Pairs.h"

#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Scales.h"
#include "compiler/analysis/Views.h"
#include "compiler/schedule/SharedBytes.h"
#include "compiler/target/Boxes.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// Whether one instruction, with a row for each thread of a group, makes all of
/// a row of `dot`.
static bool takesWholeRows(tile::DotOp dot, const Schedule &schedule) {
  constexpr int64_t kColumnStep = 32, kMostColumns = 256;
  DotPlanAttr plan = schedule.getPlan(dot);
  const Layout &layout = plan.getLayout().getValue();
  if (plan.getBy().getColumns() == 0 || plan.getAInRegisters() ||
      !findScaled(dot).empty() || layout.getRank() != 2)
    return false;
  int64_t groups = schedule.grid.getWarps() / plan.getBy().getIssuingWarps(),
          sharing = layout.count(1, Unit::Warp);
  return layout.count(1, Unit::Lane) == 1 &&
         layout.getExtent(1) % kColumnStep == 0 &&
         layout.getExtent(1) <= kMostColumns &&
         (sharing == 1 ||
          (sharing == groups && layout.count(0, Unit::Register) == 1));
}

bool canPair(tile::GridOp grid, const Schedule &schedule) {
  SmallVector<tile::DotOp> dots;
  grid.walk([&](tile::DotOp dot) { dots.push_back(dot); });
  if (!schedule.getTarget().getLimits().pairsCtas ||
      schedule.grid.getCluster() != 2 || dots.empty())
    return false;
  // Only the CTA that issues learns when an operand has arrived, so nothing
  // else may read it, or what arrives with it.
  DenseSet<Operation *> operands;
  DenseSet<int64_t> rings;
  for (tile::DotOp dot : dots) {
    if (dot.getType() != dots.front().getType() ||
        !takesWholeRows(dot, schedule))
      return false;
    for (OpOperand &operand : dot->getOpOperands().take_front(2)) {
      tile::LoadOp load = findReadyLoad(operand, schedule);
      if (!load || !schedule.getRing(load).getBy().isBulk() ||
          (load.getZeroPadded() && !load.getLengths().empty()) ||
          getUsersPastViews(getDeliveredTile(load)).size() != 1)
        return false;
      auto plan = schedule.getPlan<LoadPlanAttr>(load);
      bool isRight = &operand == &dot.getBMutable();
      if (plan.getMulticast() != isRight ||
          (isRight && getBytes(load) != getBytes(dot.getB())))
        return false;
      operands.insert(load);
      rings.insert(plan.getRing());
    }
  }
  return !anyWithin(grid, [&](Operation *op) {
    auto plan = schedule.getPlan<LoadPlanAttr>(op);
    return plan && !operands.contains(op) && rings.contains(plan.getRing());
  });
}

std::optional<unsigned> findHalvedAxis(tile::LoadOp load,
                                       const Schedule &schedule) {
  if (!schedule.grid.getPaired() ||
      !schedule.getPlan<LoadPlanAttr>(load).getMulticast())
    return std::nullopt;
  auto dot = dyn_cast<tile::DotOp>(getUsersPastViews(load).front());
  if (!dot)
    return std::nullopt;
  return findView(dot.getB()).isTransposed ? 0 : 1;
}

BufferType getStageBuffer(tile::LoadOp load, const Schedule &schedule) {
  BufferType whole = getDeliveryBuffer(load);
  std::optional<unsigned> axis = findHalvedAxis(load, schedule);
  if (!axis)
    return whole;
  Position shape(whole.getShape());
  shape[*axis] /= 2;
  return BufferType::getFor(tile::getTileType(shape, whole.getElementType()),
                            whole.getInner());
}

} // namespace tilec
