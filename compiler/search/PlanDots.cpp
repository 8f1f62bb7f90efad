#include "compiler/analysis/Scales.h"
#include "compiler/schedule/Registers.h"
#include "compiler/search/Plan.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// Whether `a` is worked out right beside the dot, so that it can be worked
/// out in the layout that the instruction wants.
static bool isComputedInPlace(tile::DotOp dot) {
  Operation *source = dot.getA().getDefiningOp();
  if (findLoad(dot.getA()) || isa_and_present<tile::ScaledOp>(source))
    return false;
  if (auto reshape = dyn_cast_if_present<tile::ReshapeOp>(source))
    if (auto load = reshape.getSource().getDefiningOp<tile::LoadOp>())
      source = load;
  return source && source->getBlock() == dot->getBlock() &&
         !isa<tile::LoadOp, tile::PermuteOp>(source);
}

void planDot(tile::DotOp dot, Schedule &schedule) {
  MLIRContext *context = dot.getContext();
  int64_t registers =
      schedule.grid.getRoles().getConsumerRegisters() - kSpareRegisters;
  Offers<MmaOffer> offers =
      schedule.getTarget().listMmas(dot, schedule.grid.getWarps());
  // The last way works even if its result spills.
  const MmaOffer *offer = std::find_if(
      offers.ways.begin(), offers.ways.end() - 1, [&](const MmaOffer &way) {
        return way.layout.count(Unit::Register) <= registers ||
               !findScaled(dot).empty();
      });
  if (!offers.refused.empty())
    refuse(dot, offers.refused, offers.cause, schedule);
  else if (offer != offers.ways.begin())
    refuse(dot, offers.ways.front().kind.getName(),
           "its result does not fit in registers; use smaller tiles", schedule);

  auto plan = [&](bool aInRegisters) {
    return DotPlanAttr::get(context, offer->kind,
                            LayoutAttr::get(context, offer->layout),
                            aInRegisters, /*stage=*/0, /*in_flight=*/false);
  };
  int64_t left = countLeftRegisters(dot, plan(true));
  schedule.setPlan(
      dot, plan(left > 0 && isComputedInPlace(dot) &&
                offer->layout.count(Unit::Register) + left <= registers));
}

} // namespace tilec
