#include "compiler/explain/Advice.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/schedule/ScalarSlice.h"
#include "compiler/schedule/Tma.h"
#include "compiler/tuning/Resources.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::explain {

/// Smaller tiles, such as a bias, take too little time to matter.
constexpr int64_t kWorthwhileElements = 1024;

std::string nameTensor(Value memory) {
  auto argument = dyn_cast<BlockArgument>(memory);
  return argument ? formatv("'{0}'", tile::getArgumentName(argument)).str()
                  : "scratch";
}

const TensorView *findTensor(Value memory, const Call &call) {
  auto argument = dyn_cast<BlockArgument>(memory);
  return argument ? call.getTensor(call.getSignature().find(
                        tile::getArgumentName(argument)))
                  : nullptr;
}

static bool feedsDot(Value tile) {
  return llvm::any_of(tile.getUsers(), [](Operation *user) {
    return isa<tile::DotOp>(user) ||
           (isa<tile::PermuteOp, tile::ReshapeOp>(user) &&
            feedsDot(user->getResult(0)));
  });
}

/// What keeps `access` from moving 16 bytes at a time.
static std::string findNarrowness(tile::AccessOpInterface access) {
  tile::MemoryType memory = access.getMemory().getType();
  std::string name = nameTensor(access.getMemory());
  int64_t elementBytes = tile::getElementBytes(memory.getElementType());
  std::optional<Contiguity> contiguity = getContiguity(access);
  if (memory.getUnitDim() < 0)
    return formatv("{0} has no dimension of stride 1; pass a contiguous tensor",
                   name);
  if (!contiguity)
    return formatv("the tile does not run along dimension {0} of {1}, which is "
                   "the contiguous one; index that with a span of step 1",
                   memory.getUnitDim(), name);
  if (memory.getAlignment() < 16)
    return formatv("{0} and its rows are aligned to only {1} bytes; pad its "
                   "rows to a multiple of {2} elements",
                   name, memory.getAlignment(), 16 / elementBytes);
  if (contiguity->width * elementBytes < 16)
    return formatv("the span along dimension {0} of {1} may start anywhere; "
                   "start it at a constant multiple of {2}",
                   memory.getUnitDim(), name, 16 / elementBytes);
  return "";
}

/// What else keeps TMA from `access`.
static std::string findTmaObstacle(tile::AccessOpInterface access) {
  std::string name = nameTensor(access.getMemory());
  if (access.isGather())
    return "TMA cannot gather or scatter; index with spans and scalars";
  if (access.getMask())
    return "TMA takes no mask; bound the access with a span, or use 'where'";

  if (llvm::any_of(access.getSteps(), [](int64_t step) { return step != 1; }))
    return "TMA takes no steps; pass a strided view of the tensor instead";
  if (!access.getMemory().getType().getMappable())
    return formatv(
        "{0} has a stride that is not positive, over 5 dimensions or "
        "an extent from 2^30; pass a dense tensor",
        name);
  if (!isa<tile::LoadOp>(access) &&
      !hasWholeRuns(access,
                    16 / tile::getElementBytes(access.getTile().getType())))
    return "TMA would write past the rows' ends; make their length a multiple "
           "of 16 bytes";
  if (!canUseTma(access, kTargets.front()))
    return "TMA moves matrices; index the other axes with scalars";
  return "";
}

/// What keeps a producer from fetching `load` ahead of its use.
static std::string findRingObstacle(tile::LoadOp load, tile::GridOp grid) {
  if (isWrittenIn(grid, load.getMemory()))
    return formatv(
        "this grid may write {0}; write to another tensor, which does "
        "not overlap it",
        nameTensor(load.getMemory()));
  if (load.getOther())
    return "it has an 'other'; load plainly, and use 'where'";
  ScalarSlice slice(grid);
  slice.add(load);
  if (!slice.canRunAhead())
    return "its place or its loop depends on a tile, or on memory that this "
           "grid writes; work them out from scalars that it only reads";
  return "it does not fit in shared memory beside the other loads; use smaller "
         "tiles";
}

static std::string findStoreObstacle(tile::AccessOpInterface store) {
  if (store->hasAttr(kStoreSlotsAttr))
    return "a warp's part of the tile makes no whole boxes; store a dot's "
           "result whose rows are a multiple of 32 bytes";
  return "another access may reach the same place, or shared memory is full; "
         "store each place once, to a tensor of its own, from smaller tiles";
}

std::string adviseOnAccess(tile::AccessOpInterface access, tile::GridOp grid,
                           const Target &target, bool isBulk) {
  auto staging = access->getAttrOfType<StagingAttr>(kStagingAttr);
  if (isBulk || (staging && staging.getEngine() == CopyEngine::Tma) ||
      !isa<tile::LoadOp, tile::StoreOp>(access) ||
      llvm::product_of(tile::getShape(access.getTile())) < kWorthwhileElements)
    return "";
  auto load = dyn_cast<tile::LoadOp>(*access);
  if (std::string cause = findNarrowness(access); !cause.empty())
    return formatv("this {0} moves less than 16 bytes at a time: {1}",
                   load ? "load" : "store", cause);

  // Without dots, 16 bytes at a time is all that memory needs.
  bool hasProducer =
      grid->getAttrOfType<ScheduleAttr>(kScheduleAttr).getProducerWarps() > 0;
  if (load ? !feedsDot(load) : !hasProducer || !target.isHopper)
    return "";
  std::string cause = target.isHopper ? findTmaObstacle(access) : "";
  if (!load)
    return "this store does not use TMA: " +
           (cause.empty() ? findStoreObstacle(access) : cause);
  if (staging)
    return cause.empty() ? "" : "this load does not use TMA: " + cause;
  return "the dot waits for this load, which cannot run ahead: " +
         (cause.empty() ? findRingObstacle(load, grid) : cause);
}

std::string adviseOnRows(tile::AccessOpInterface load, const Call &call) {
  constexpr int64_t kLineBytes = 128;
  const TensorView *tensor = findTensor(load.getMemory(), call);
  std::optional<Contiguity> contiguity = getContiguity(load);
  ArrayRef<int64_t> shape = tile::getShape(load.getTile());
  if (!tensor || !contiguity ||
      shape[contiguity->axis] * tensor->getElementBytes() < kLineBytes)
    return "";
  for (auto [dim, axis] : llvm::enumerate(load.getAxes())) {
    int64_t gap = tensor->strides[dim] * tensor->getElementBytes();
    if (axis >= 0 && axis != contiguity->axis && gap > kLineBytes &&
        gap % kLineBytes != 0)
      return formatv(
          "TMA needs up to twice the requests for this load: the rows "
          "of {0} are {1} bytes apart; pad them to a multiple of {2} "
          "elements",
          nameTensor(load.getMemory()), gap,
          kLineBytes / tensor->getElementBytes());
  }
  return "";
}

static std::string findWgmmaObstacle(tile::DotOp dot, int64_t warps) {
  ArrayRef<int64_t> shape = dot.getType().getShape();
  int64_t columnStep = getElementTypeOrSelf(dot.getA()).isInteger() ? 16 : 8,
          depthStep = 32 / tile::getElementBytes(dot.getA().getType());
  if (shape[0] % 64 != 0)
    return formatv("it has {0} rows; use a multiple of 64, or transpose the "
                   "product so that the long side gives the rows",
                   shape[0]);
  if (shape[1] % columnStep != 0)
    return formatv("it has {0} columns; use a multiple of {1}", shape[1],
                   columnStep);
  if (tile::getShape(dot.getA())[1] % depthStep != 0)
    return formatv("it contracts {0} positions; use a multiple of {1}",
                   tile::getShape(dot.getA())[1], depthStep);
  if (warps % kGroupWarps != 0)
    return formatv("the grid has {0} warps; use a multiple of 4", warps);
  return "its result does not fit in registers; use smaller tiles";
}

std::string adviseOnDot(tile::DotOp dot, tile::GridOp grid,
                        const Target &target) {
  DotEngine engine = dot->getAttrOfType<DotPlanAttr>(kDotPlanAttr).getEngine();
  Type element = getElementTypeOrSelf(dot.getA());
  if (engine == DotEngine::Fma) {
    StringRef cause = "they take 8-bit integers and floats of up to 32 bits; "
                      "convert the operands with '.to'";
    if (dot.getType().getRank() > 2)
      cause = "it has a batch axis; make that an axis of the grid";
    else if (element.isF32())
      cause = "an f32 dot is exact; use 16-bit operands, or 'dot(a, b, "
              "precision=\"tf32\")'";
    return ("this dot does not use the tensor cores: " + cause).str();
  }
  if (engine == DotEngine::MmaSync && target.isHopper)
    return "this dot uses mma.sync, and not WGMMA: " +
           findWgmmaObstacle(
               dot,
               grid->getAttrOfType<ScheduleAttr>(kScheduleAttr).getWarps());
  for (Value operand : tuning::listWrittenOperands(dot)) {
    while (auto permute = operand.getDefiningOp<tile::PermuteOp>())
      operand = permute.getSource();
    if (auto load = operand.getDefiningOp<tile::LoadOp>();
        load && load->hasAttr(kStagingAttr))
      return formatv("threads transpose each tile of {0} for this dot: tensor "
                     "cores transpose only 16-bit elements; store {0} with the "
                     "contracted dimension contiguous",
                     nameTensor(load.getMemory()));
  }
  return "";
}

} // namespace tilec::explain
