// Nothing but this back end's own addresses depends on how a buffer is
// swizzled. So each matrix gets the swizzle under which its accesses meet in
// the fewest banks.

#include "compiler/targets/amd/Banks.h"
#include "compiler/targets/amd/RocdlEmitter.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::amd {

/// Each doubles the rows after which a swizzle repeats, and so the registers
/// that hold addresses.
constexpr int64_t kMostRowBits = 6;

static std::optional<LdsAccess> describeAccess(OpOperand &use) {
  auto buffer = cast<BufferType>(use.get().getType());
  Operation *op = use.getOwner();
  if (auto write = dyn_cast<WriteOp>(op))
    return LdsAccess{getLayout(write.getTile()), buffer, /*isWrite=*/true};
  if (auto read = dyn_cast<ReadOp>(op))
    return LdsAccess{getLayout(read.getType()), buffer, /*isWrite=*/false};
  auto mma = dyn_cast<MmaOp>(op);
  auto kind = mma ? dyn_cast<MfmaAttr>(mma.getPlan().getBy()) : nullptr;
  if (!kind)
    return std::nullopt;
  bool isLeft = use.getOperandNumber() == 0;
  return LdsAccess{
      (isLeft ? getLeftOperand : getRightOperand)(
          getLayout(mma.getType()), kind.getStepDepth(), kind.getRun()),
      (isLeft ? mma.getTransposeA() : mma.getTransposeB())
          ? buffer.getTransposed()
          : buffer,
      /*isWrite=*/false};
}

static Swizzle findSwizzle(const Gpu &gpu, BufferType buffer,
                           ArrayRef<LdsAccess> accesses, bool maySwapHalves) {
  auto rate = [&](const Swizzle &swizzle) {
    int64_t conflicts = 0;
    // Each takes a register for its address.
    DenseSet<std::pair<const LdsAccess *, int64_t>> flips;
    for (const LdsAccess &access : accesses) {
      conflicts += countTraffic(gpu, access, swizzle).conflicts;
      for (int64_t row :
           access.layout.getRegisterOffsets(1 - access.buffer.getInner()))
        flips.insert({&access, swizzle.getFlips(row)});
    }
    return std::tuple(conflicts, flips.size(), swizzle.getPeriod());
  };
  Swizzle best = getUsualSwizzle(buffer);
  auto least = rate(best);
  // Each bit is flipped by one bit of the row, or by that and the usual one.
  SmallVector<Swizzle> starts{{SmallVector<int64_t, 3>(best.masks.size(), 0)},
                              best};
  // Where 16 rows are read together, 8 bytes of each, chunks are too few.
  if (maySwapHalves)
    starts.push_back({best.masks, /*halvesMask=*/8});
  for (const Swizzle &start : starts) {
    if (std::get<0>(least) == 0)
      break;
    for (const Position &choice :
         listPositions(Position(best.masks.size(), kMostRowBits + 1))) {
      Swizzle other = start;
      for (auto [mask, bit] : llvm::zip_equal(other.masks, choice))
        mask ^= (int64_t{1} << bit) / 2;
      if (auto rating = rate(other); rating < least)
        std::tie(best, least) = std::pair(other, rating);
    }
  }
  return best;
}

void RocdlEmitter::chooseSwizzles() {
  // All that name one buffer of a ring must agree.
  llvm::MapVector<std::pair<Operation *, unsigned>, SmallVector<Value>> names;
  b.program.walk([&](Operation *op) {
    for (OpResult result : op->getResults())
      if (auto type = dyn_cast<BufferType>(result.getType());
          type && type.getRank() == 2 && type.isSwizzled())
        names[{isa<AllocOp>(op) ? op : getRing(op), result.getResultNumber()}]
            .push_back(result);
  });
  for (ArrayRef<Value> buffers : llvm::make_second_range(names)) {
    SmallVector<LdsAccess> accesses;
    bool areNarrow = true;
    for (Value buffer : buffers) {
      for (OpOperand &use : buffer.getUses()) {
        std::optional<LdsAccess> access = describeAccess(use);
        if (access)
          accesses.push_back(getAsIssued(target, *access));
        areNarrow &= access && accesses.back().getLaneBytes() < kChunkBytes;
      }
    }
    Swizzle best =
        findSwizzle(target, cast<BufferType>(buffers.front().getType()),
                    accesses, areNarrow);
    for (Value buffer : buffers)
      b.swizzles[buffer] = best;
  }
}

} // namespace tilec::amd
