#include "compiler/schedule/RunAhead.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/analysis/Views.h"
#include "compiler/analysis/Wording.h"

using namespace mlir;

namespace tilec {

/// Whether a loop gathers whole vectors with `load`, straight for a dot.
static bool gathersRowsForDot(tile::LoadOp load, tile::GridOp grid) {
  auto loop = load->getParentOfType<LoopLikeOpInterface>();
  return loop && grid->isAncestor(loop) && movesWholeRows(load) &&
         llvm::all_of(getUsersPastViews(load), llvm::IsaPred<tile::DotOp>);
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
  if (isWrittenIn(grid, load.getMemory()) && !view.seesWrites(access) &&
      !view.isUpdatedInPlace(access))
    return "this grid may write " + nameTensor(load.getMemory()) +
           "; write to another tensor, which does not overlap it";
  ScalarSlice slice(grid);
  slice.add(load);
  if (access.isGather() ? slice.canRunAheadWithIndices() : slice.canRunAhead())
    return "";
  return "its place or its loop depends on a tile, or on memory that this grid "
         "writes; work them out from scalars that it only reads";
}

bool canFillOwnRing(tile::LoadOp load, tile::GridOp grid) {
  auto loop = dyn_cast<scf::ForOp>(load->getParentOp());
  return loop && findAddressing(load, loop) &&
         !isWrittenIn(grid, load.getMemory());
}

bool canFetchAhead(tile::LoadOp load, tile::GridOp grid,
                   const Schedule &schedule) {
  // A producer's warps work out the indices of its gathers in place.
  ScalarSlice produced(grid);
  grid.walk([&](tile::LoadOp other) {
    if (schedule.getRing(other))
      produced.add(other);
  });
  auto loop = dyn_cast<scf::ForOp>(load->getParentOp());
  return loop && findAddressing(load, loop) &&
         !isWrittenIn(grid, load.getMemory()) && !schedule.getRing(load) &&
         (tile::getShape(load.getType()).empty() ||
          !produced.contains(load.getTile()));
}

} // namespace tilec
