#include "compiler/schedule/ChooseLayouts.h"
#include "compiler/schedule/ExpandShapeOps.h"
#include "compiler/schedule/Passes.h"
#include "compiler/schedule/SinkPastDots.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_ASSIGNLAYOUTS
#include "compiler/schedule/Passes.h.inc"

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

/// The axis that lets the writer and the reader use the widest accesses.
static unsigned chooseInnerAxis(const Layout &from, const Layout &to) {
  auto score = [&](unsigned axis) {
    auto width = [&](const Layout &of) {
      return std::min<int64_t>(of.getVectorWidth(axis), 8);
    };
    return std::tuple(width(from) * width(to), from.getLaneSpan(axis), axis);
  };
  auto axes = llvm::to_vector(llvm::seq(from.getRank()));
  return *std::ranges::max_element(axes, {}, score);
}

static void assign(Value tile, const LayoutChoice &choice, int64_t warps) {
  Layout layout = choice.getProduced(tile);
  tile.setType(withLayout(tile.getType(), layout));
  if (auto constant = tile.getDefiningOp<arith::ConstantOp>())
    constant.setValueAttr(cast<DenseElementsAttr>(constant.getValue())
                              .resizeSplat(cast<ShapedType>(tile.getType())));
  // Of the threads that hold copies, only the first has an atomic's result.
  bool isPartial =
      tile.getDefiningOp<tile::AtomicOp>() &&
      layout.count(Unit::Lane) * layout.count(Unit::Warp) < kWarpLanes * warps;

  OpBuilder b(tile.getContext());
  b.setInsertionPointAfterValue(tile);
  Value buffer;
  for (auto &[needed, uses] : groupUses(tile, choice)) {
    if (needed.getValue() == layout && !isPartial)
      continue;
    if (!buffer) {
      auto type = BufferType::getFor(
          tile.getType(), chooseInnerAxis(layout, needed.getValue()));
      buffer = AllocOp::create(b, tile.getLoc(), type);
      WriteOp::create(b, tile.getLoc(), tile, buffer);
    }
    Value converted =
        ReadOp::create(b, tile.getLoc(),
                       withLayout(tile.getType(), needed.getValue()), buffer);
    for (OpOperand *use : uses)
      use->set(converted);
  }
}

/// Expands the reshapes that `choice` cannot do in registers.
static bool expandCostlyReshapes(ProgramOp program,
                                 const LayoutChoice &choice) {
  SmallVector<tile::ReshapeOp> costly;
  program.walk([&](tile::ReshapeOp reshape) {
    if (!choice.getRequired(reshape.getSourceMutable()))
      costly.push_back(reshape);
  });
  llvm::for_each(costly, expandReshape);
  return !costly.empty();
}

static void assignLayouts(ProgramOp program) {
  LayoutChoice choice(program);
  while (expandCostlyReshapes(program, choice))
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
      assign(value, choice, program.getSchedule().getWarps());
}

namespace {
struct AssignLayouts : impl::AssignLayoutsBase<AssignLayouts> {
  void runOnOperation() override { getOperation()->walk(assignLayouts); }
};
} // namespace
} // namespace tilec
