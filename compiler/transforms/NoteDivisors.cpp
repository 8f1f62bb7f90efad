// A tensor whose rows are whole vectors shows that their length is a multiple
// of the vector's. That then holds for every tensor with the same extent, such
// as a bias or a scratch, of which the launcher knows no such thing.

#include "compiler/analysis/Accesses.h"
#include "compiler/transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_NOTEDIVISORS
#include "compiler/transforms/Passes.h.inc"

static void noteDivisor(tile::AccessOpInterface access) {
  tile::MemoryType memory = access.getMemory().getType();
  if (!memory.getWholeRows())
    return;
  auto kernel = access->getParentOfType<func::FuncOp>();
  auto extent =
      dyn_cast<BlockArgument>(access.getExtents()[memory.getUnitDim()]);
  int64_t divisor =
      memory.getAlignment() / tile::getElementBytes(memory.getElementType());
  if (extent && extent.getOwner() == &kernel.front() &&
      divisor > getKnownDivisor(extent))
    kernel.setArgAttr(extent.getArgNumber(), tile::kDivisorAttr,
                      Builder(kernel).getI64IntegerAttr(divisor));
}

namespace {
struct NoteDivisors : impl::NoteDivisorsBase<NoteDivisors> {
  void runOnOperation() override { getOperation()->walk(noteDivisor); }
};
} // namespace
} // namespace tilec
