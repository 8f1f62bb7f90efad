#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/expand/Buffers.h"
#include "compiler/expand/ChooseLayouts.h"
#include "compiler/expand/ExpandShapeOps.h"
#include "compiler/expand/Passes.h"

#include "compiler/expand/SinkPastDots.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_ASSIGNLAYOUTS
#include "compiler/expand/Passes.h.inc"

/// The uses of a tile, by the layout that they need.
static auto groupUses(Value tile, const LayoutChoice &choice) {
  llvm::MapVector<LayoutAttr, SmallVector<OpOperand *>> uses;
  for (OpOperand &use : tile.getUses())
    uses[LayoutAttr::get(tile.getContext(),
                         choice.getRequired(use).value_or(Layout()))]
        .push_back(&use);
  return uses;
}

/// Gives a cheap op one copy for each layout that its users need.
static void recompute(Operation *op, LayoutChoice &choice) {
  OpBuilder b(op);
  for (auto &[layout, uses] : groupUses(op->getResult(0), choice)) {
    Operation *copy = b.clone(*op);
    choice.setLayout(copy, layout.getValue());
    for (OpOperand *use : uses)
      use->set(copy->getResult(0));
    sinkPastDots(copy);
  }
  op->erase();
}

/// The results of which the threads' copies may differ. Only the first holder
/// has an atomic's. A load that races may give each warp another value, and
/// warps that then took different paths would hang at a barrier.
static DenseSet<Value> findUnsureResults(ProgramOp program) {
  ScalarSlice control(program);
  if (program.getPlan().getWarps() > 1)
    program.walk([&](Operation *op) {
      if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
        control.add(op);
    });
  DenseSet<Value> unsure;
  program.walk([&](tile::AtomicOp atomic) { unsure.insert(atomic); });
  program.walk([&](tile::LoadOp load) {
    if (!control.contains(load.getTile()) ||
        !isWrittenIn(program, load.getMemory()))
      return;
    if (!isa<ShapedType>(load.getType()))
      widenToTile(load);
    unsure.insert(load);
  });
  return unsure;
}

static void assign(Value tile, const LayoutChoice &choice, GridPlanAttr plan,
                   bool isUnsure) {
  Layout layout = choice.getProduced(tile);
  tile.setType(withLayout(tile.getType(), layout));
  if (auto constant = tile.getDefiningOp<arith::ConstantOp>())
    constant.setValueAttr(cast<DenseElementsAttr>(constant.getValue())
                              .resizeSplat(cast<ShapedType>(tile.getType())));
  // A conversion hands the first holder's copy to all.
  bool mustConvert = isUnsure && layout.hasCopies(plan.getThreads());

  auto uses = groupUses(tile, choice);
  uses.remove_if([&](const auto &group) {
    return group.first.getValue() == layout && !mustConvert;
  });
  ImplicitLocOpBuilder b(tile.getLoc(), tile.getContext());
  b.setInsertionPointAfterValue(tile);
  SmallVector<Value> converted =
      convertLayout(b, getTarget(plan), tile,
                    llvm::map_to_vector(uses, [](const auto &group) {
                      return group.first.getValue();
                    }));
  for (auto [group, copy] : llvm::zip_equal(uses, converted))
    for (OpOperand *use : group.second)
      use->set(copy);
}

/// Expands the shape ops that `choice` cannot do in registers.
static bool expandCostlyOps(ProgramOp program, const LayoutChoice &choice) {
  auto isCostly = [&](OpOperand &use) {
    std::optional<Layout> needed = choice.getRequired(use);
    // Converting all of a source costs more than reading back a slice of it.
    return !needed || (isa<tile::SliceOp>(use.getOwner()) &&
                       !choice.isCheap(use.get().getDefiningOp()) &&
                       needed != choice.getProduced(use.get()));
  };
  SmallVector<Operation *> costly;
  program.walk([&](Operation *op) {
    if (isa<tile::ConcatOp, tile::ReshapeOp, tile::SliceOp>(op) &&
        llvm::any_of(op->getOpOperands(), isCostly))
      costly.push_back(op);
    if (auto butterfly = dyn_cast<ButterflyOp>(op))
      if (!choice.getProduced(butterfly).splitMask(
              butterfly.getAxis(), butterfly.getMaskAttr().getInt()))
        costly.push_back(op);
  });
  llvm::for_each(costly, expandThroughShared);
  return !costly.empty();
}

static void assignLayouts(ProgramOp program) {
  DenseSet<Value> unsure = findUnsureResults(program);
  LayoutChoice choice(program);
  while (expandCostlyOps(program, choice))
    choice = LayoutChoice(program);

  // Users come first, so that each op's copies know their layouts in turn.
  SmallVector<Operation *> cheap;
  program.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (choice.isCheap(op))
      cheap.push_back(op);
  });
  for (Operation *op : cheap)
    recompute(op, choice);

  SmallVector<Value> values;
  program.walk(
      [&](Block *block) { llvm::append_range(values, block->getArguments()); });
  program.walk(
      [&](Operation *op) { llvm::append_range(values, op->getResults()); });
  for (Value value : values)
    if (isa<RankedTensorType>(value.getType()))
      assign(value, choice, program.getPlan(), unsure.contains(value));
}

namespace {
struct AssignLayouts : impl::AssignLayoutsBase<AssignLayouts> {
  void runOnOperation() override { getOperation()->walk(assignLayouts); }
};
} // namespace
} // namespace tilec
