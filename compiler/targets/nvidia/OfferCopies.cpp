#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Wording.h"
#include "compiler/target/Boxes.h"
#include "compiler/targets/nvidia/Attrs.h"
#include "compiler/targets/nvidia/Fragments.h"
#include "compiler/targets/nvidia/Gpu.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

/// Whether `access` is an atomic that those of other GPUs may meet, which TMA's
/// do not allow for.
static bool mustBeAtomicAcrossGpus(tile::AccessOpInterface access) {
  if (!isa<tile::AtomicOp>(access) || !access.getSystemScope())
    return false;
  auto kernel = access->getParentOfType<func::FuncOp>();
  Value memory = access.getMemory();
  // A view that host code chooses may be of any argument.
  if (!llvm::is_contained(kernel.getArguments(), memory))
    return !memory.getDefiningOp<tile::ScratchOp>();
  return tile::isPeers(access.getMemory()) ||
         kernel->hasAttr(tile::kMayOverlapAttr);
}

/// Why TMA cannot do `access` bit for bit, or nothing if it can. A load's
/// lengths are not its concern: the positions past them arrive as they are.
static std::string refuseTma(tile::AccessOpInterface access) {
  auto load = dyn_cast<tile::LoadOp>(*access);
  int64_t rank = std::ssize(tile::getShape(access.getTile()));
  if (std::string cause = explainNarrowness(access); !cause.empty())
    return cause;
  if (access.isGather())
    return "TMA cannot gather or scatter; index with spans and scalars";
  if (access.getMask())
    return "TMA takes no mask; bound the access with a span, or use 'where'";
  if (llvm::any_of(access.getSteps(), [](int64_t step) { return step != 1; }))
    return "TMA takes no steps; pass a strided view of the tensor instead";
  if (!access.getMemory().getType().getMappable())
    return nameTensor(access.getMemory()) +
           " has a stride that is not positive, over 5 dimensions or an extent "
           "from 2^30; pass a dense tensor";
  // Stores are clipped in units of 16 bytes.
  if (!load && !hasWholeRuns(access, getContiguity(access)->width))
    return "TMA would write past the rows' ends; make their length a multiple "
           "of 16 bytes";
  if (access.getAllRanks())
    return "TMA cannot reach all ranks at once";
  if (mustBeAtomicAcrossGpus(access))
    return "TMA's additions are not atomic across GPUs";
  bool isMatrix =
      rank <= 2 || (load ? arrivesAsOneBox(load) : canMergeRows(access));
  if (!isMatrix || llvm::count_if(access.getAxes(), [](int64_t axis) {
                     return axis >= 0;
                   }) != rank)
    return "TMA moves matrices; index the other axes with scalars";
  if (load && !arrivesAsOneBox(load) &&
      !chooseBoxRows(getDeliveryBuffer(load), 1))
    return "its rows make no whole boxes; use up to 256, or a multiple of 8";
  return "";
}

static bool suitsCpAsync(tile::LoadOp load) {
  std::optional<Contiguity> contiguity = getContiguity(load);
  if (!contiguity)
    return false;
  BufferType buffer = getDeliveryBuffer(load);
  // Small tiles are dealt out in narrower runs, so as to use all of a warp.
  int64_t dealt = Layout::getBlocked(buffer.getShape(), buffer.getInner(), 16,
                                     {1, kWarpLanes})
                      .getVectorWidth(buffer.getInner());
  return contiguity->width * tile::getElementBytes(buffer) >= 4 &&
         dealt % contiguity->width == 0;
}

Offers<CopyKind> Gpu::listCopies(tile::AccessOpInterface access) const {
  MLIRContext *context = access.getContext();
  auto load = dyn_cast<tile::LoadOp>(*access);
  Offers<CopyKind> offers;
  if (hasTma()) {
    offers.cause = refuseTma(access);
    if (!offers.cause.empty())
      offers.refused = "TMA";
    else
      offers.ways.push_back(TmaAttr::get(context));
  }
  if (load && suitsCpAsync(load))
    offers.ways.push_back(CpAsyncAttr::get(context));
  offers.ways.push_back(ThreadsAttr::get(context));
  return offers;
}

} // namespace tilec::nvidia
