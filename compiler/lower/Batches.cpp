#include "compiler/lower/Batches.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

void multiplyEachMatrix(ThreadBuilder &b, MmaOp op, MultiplyMatrix multiply) {
  Layout layout = getLayout(op.getType());
  Fragment left = isa<BufferType>(op.getA().getType()) ? Fragment()
                                                       : b.get(op.getA()),
           sums = b.get(op.getAcc());
  if (layout.getRank() == 2) {
    multiply(layout, /*matrix=*/nullptr, left, sums);
    return b.set(op, sums);
  }
  SmallVector<int64_t> matrices = layout.getRegisterOffsets(0);
  Fragment results;
  for (auto [number, offset] : llvm::enumerate(matrices)) {
    auto takeOwn = [&](ArrayRef<Value> all) {
      return Fragment(all.slice(number * all.size() / matrices.size(),
                                all.size() / matrices.size()));
    };
    Fragment own = takeOwn(sums);
    multiply(layout.dropAxis(0), b.add(b.getThreadOffset(layout, 0), offset),
             takeOwn(left), own);
    results.append(own);
  }
  b.set(op, results);
}

} // namespace tilec::lower
