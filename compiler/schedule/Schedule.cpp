#include "compiler/schedule/Schedule.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/ScalarSlice.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

static SmallVector<Operation *> listSteps(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<tile::GridOp, scf::ForOp, tile::DotOp, tile::ScratchOp,
            tile::AccessOpInterface>(op))
      ops.push_back(op);
  });
  return ops;
}

FailureOr<Schedule> Schedule::read(Operation *root, ScheduleAttr attr) {
  if (!attr)
    return root->emitOpError("has no schedule");
  Schedule schedule;
  schedule.grid = attr.getGrid();
  llvm::append_range(schedule.rings, attr.getRings());
  SmallVector<Operation *> ops = listSteps(root);
  for (StepAttr step : attr.getSteps()) {
    auto load = dyn_cast_if_present<LoadPlanAttr>(step.getPlan());
    if (static_cast<size_t>(step.getOp()) >= ops.size() ||
        (step.getPlan() && !suits(step.getPlan(), ops[step.getOp()])) ||
        (load && static_cast<size_t>(load.getRing()) >= schedule.rings.size()))
      return root->emitOpError("has no op or ring for ") << step;
    if (step.getPlan())
      schedule.setPlan(ops[step.getOp()], step.getPlan());
    if (step.getRefusal())
      schedule.refusals[ops[step.getOp()]] = step.getRefusal();
  }
  for (Operation *op : ops)
    if (isa<tile::DotOp>(op) && !schedule.getPlan(op))
      return op->emitOpError("has no plan in its grid's schedule");
  return schedule;
}

Schedule Schedule::get(tile::GridOp grid) {
  return *read(grid, grid->getAttrOfType<ScheduleAttr>(kScheduleAttr));
}

ScheduleAttr Schedule::getAttr(Operation *root) const {
  MLIRContext *context = root->getContext();
  SmallVector<StepAttr> steps;
  for (auto [index, op] : llvm::enumerate(listSteps(root)))
    if (plans.contains(op) || refusals.contains(op))
      steps.push_back(
          StepAttr::get(context, index, plans.lookup(op), refusals.lookup(op)));
  return ScheduleAttr::get(context, grid, rings, steps);
}

int64_t getSumDepth(tile::DotOp dot, MmaKind kind) {
  return dot.getPrecision() == tile::Precision::Fast
             ? 0
             : kind.getSumDepth(getElementTypeOrSelf(dot.getA()));
}

/// The producer does the asking. Items that wait must all find their clusters
/// resident, and a ragged nest deals its items out itself.
bool canSteal(tile::GridOp grid, const Schedule &schedule) {
  RolesAttr roles = schedule.grid.getRoles();
  return schedule.getTarget().getLimits().stealsWork &&
         roles.getIssuerWarps() > 0 && roles.getProducerWarps() > 0 &&
         !grid.getInnerGrid() && !anyWithin(grid, llvm::IsaPred<tile::WaitOp>);
}

/// One warp does the claiming, for one CTA, and first counts the items of an
/// inner grid by itself.
bool canClaim(tile::GridOp grid, const Schedule &schedule) {
  RolesAttr roles = schedule.grid.getRoles();
  if (!roles.getOnlyBulk() || roles.getIssuerWarps() > 0 ||
      schedule.grid.getCluster() > 1 ||
      anyWithin(grid, llvm::IsaPred<tile::WaitOp>))
    return false;
  tile::GridOp inner = grid.getInnerGrid();
  if (!inner)
    return std::ssize(grid.getCounts()) <= kMostRelayed;
  ScalarSlice counts(grid);
  counts.add(inner.getCounts());
  return !inner.getInnerGrid() && counts.canRunAhead() &&
         std::ssize(grid.getCounts()) + std::ssize(inner.getCounts()) <=
             kMostRelayed &&
         llvm::all_of(*grid.getBody(), [&](Operation &op) {
           return &op == inner || isa<tile::LoadOp>(op) ||
                  isMemoryEffectFree(&op);
         });
}

bool hasShortSum(tile::DotOp dot, MmaKind kind) {
  return getSumDepth(dot, kind) > 0 && !isZero(dot.getAcc());
}

} // namespace tilec
