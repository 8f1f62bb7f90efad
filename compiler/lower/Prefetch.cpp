// A load whose plan says so also asks a cache for what it will
// want in the next iteration.

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/lower/GlobalTile.h"
#include "compiler/lower/Lowering.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

void Lowering::prefetchNextIteration(tile::LoadOp load) {
  auto loop = dyn_cast<scf::ForOp>(load->getParentOp());
  if (!loop || !getPlan<PrefetchAttr>(load) || !getContiguity(load))
    return;
  std::optional<SetVector<Operation *>> addressing = findAddressing(load, loop);
  if (!addressing)
    return;

  auto lowerIteration = [&](Value counter) {
    b.set(loop.getInductionVar(), {counter});
    for (Operation *op : *addressing)
      lowerOp(*op);
    b.setLoc(load.getLoc());
  };
  Value counter = b.getScalar(loop.getInductionVar()),
        next = b.add(counter, b.getScalar(loop.getStep()));
  lowerIteration(next);
  Value comes = b.slt(next, b.getScalar(loop.getUpperBound()));
  GlobalTile tile(b, load, getLayout(load.getType()));
  for (ArrayRef<int64_t> run : tile.listVectors()) {
    Address address = tile.getAddress(run.front());
    gpu.prefetch(address, b.bitAnd(tile.isActive(run.front()), comes));
  }
  lowerIteration(counter);
}

} // namespace tilec::lower
