#include "compiler/analysis/Dependences.h"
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

static bool keepsLayout(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() ||
         isa<tile::MaskOp, scf::IfOp>(op);
}

/// Whether what arithmetic makes of `dot` is another's right operand, and so
/// goes to shared memory anyway, with no reduction on the way.
static bool endsInSharedMemory(tile::DotOp dot) {
  SetVector<Value> made;
  made.insert(dot);
  bool isRightOperand = false;
  for (size_t next = 0; next < made.size(); ++next) {
    for (OpOperand &use : made[next].getUses()) {
      Operation *user = use.getOwner();
      user = isa<scf::YieldOp>(user) ? user->getParentOp() : user;
      if (isa<tile::ReduceOp, tile::ScanOp>(user))
        return false;
      isRightOperand |= isa<tile::DotOp>(user) && use.getOperandNumber() == 1;
      if (keepsLayout(user))
        made.insert_range(user->getResults());
    }
  }
  return isRightOperand;
}

/// Whether `tile` is arithmetic on a product whose rows several warps share.
static bool hasSplitRows(Value tile, const Schedule &schedule) {
  SetVector<Operation *> sources;
  sources.insert(tile.getDefiningOp());
  for (size_t next = 0; next < sources.size(); ++next) {
    if (auto dot = dyn_cast_if_present<tile::DotOp>(sources[next])) {
      DotPlanAttr plan = schedule.getPlan(dot);
      if (plan && plan.getLayout().getValue().count(dot.getType().getRank() - 1,
                                                    Unit::Warp) > 1)
        return true;
    } else if (sources[next] && keepsLayout(sources[next])) {
      for (Value input : getInputs(sources[next]))
        sources.insert(input.getDefiningOp());
    }
  }
  return false;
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

  const Layout &layout =
      offer->split && endsInSharedMemory(dot) ? *offer->split : offer->layout;
  auto plan = [&](bool aInRegisters) {
    return DotPlanAttr::get(context, offer->kind,
                            LayoutAttr::get(context, layout), aInRegisters,
                            /*stage=*/0, /*in_flight=*/false);
  };
  int64_t left = countLeftRegisters(dot, plan(true));
  // Such an operand would pass through shared memory on its way to registers.
  bool isExchanged =
      offer->kind.isAsynchronous() && hasSplitRows(dot.getA(), schedule);
  schedule.setPlan(dot,
                   plan(left > 0 && isComputedInPlace(dot) && !isExchanged &&
                        layout.count(Unit::Register) + left <= registers));
}

} // namespace tilec
