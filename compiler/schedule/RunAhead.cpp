#include "compiler/schedule/RunAhead.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/analysis/Wording.h"

using namespace mlir;

namespace tilec {

/// Whether a loop gathers whole vectors with `load`, straight for a dot.
static bool gathersRowsForDot(tile::LoadOp load, tile::GridOp grid) {
  std::optional<Contiguity> contiguity = getContiguity(load);
  auto loop = load->getParentOfType<LoopLikeOpInterface>();
  if (!contiguity || !loop || !grid->isAncestor(loop) ||
      !llvm::all_of(getUsersPastTransposes(load), llvm::IsaPred<tile::DotOp>))
    return false;
  return llvm::all_of(load.getOffsets(), [&](Value offset) {
    auto broadcast = offset.getDefiningOp<tile::BroadcastOp>();
    if (!broadcast)
      return offset.getType().isInteger();
    return llvm::all_of(llvm::zip_equal(broadcast.getAxes(),
                                        tile::getShape(broadcast.getSource())),
                        [&](const auto &axis) {
                          return std::get<0>(axis) != contiguity->axis ||
                                 std::get<1>(axis) == 1;
                        });
  });
}

std::string refuseRunAhead(tile::LoadOp load, tile::GridOp grid,
                           const ProducerView &view) {
  auto access = cast<tile::AccessOpInterface>(*load);
  if (load.getMask())
    return "it has a mask; bound it with a span, or use 'where'";
  if (load.getOther())
    return "it has an 'other'; load plainly, and use 'where'";
  if (tile::getShape(load.getTile()).empty() ||
      getElementTypeOrSelf(load.getType()).isInteger(1))
    return "it is a scalar, or of bools";
  if (access.isGather() && !gathersRowsForDot(load, grid))
    return "it gathers; gather only whole rows, in a loop, straight for a dot";
  if (isWrittenIn(grid, load.getMemory()) && !view.seesWrites(access))
    return "this grid may write " + nameTensor(load.getMemory()) +
           "; write to another tensor, which does not overlap it";
  ScalarSlice slice(grid);
  slice.add(load);
  if (access.isGather() ? slice.canRunAheadWithIndices() : slice.canRunAhead())
    return "";
  return "its place or its loop depends on a tile, or on memory that this grid "
         "writes; work them out from scalars that it only reads";
}

} // namespace tilec
