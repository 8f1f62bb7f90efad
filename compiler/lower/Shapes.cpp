// The ops that only rename a thread's registers, or trade them within a warp.
// Their layouts see to that.

#include "compiler/lower/Lowering.h"
#include "dialects/tilegpu/Slice.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

/// The fragment of `result` in which axis `axes[i]` runs along axis `i` of
/// `source`'s fragment.
static Fragment rearrange(const Fragment &from, Value source, Value result,
                          ArrayRef<int64_t> axes) {
  Position shape = getLayout(source).getFragmentShape();
  return llvm::map_to_vector(
      listPositions(getLayout(result).getFragmentShape()),
      [&](const Position &at) {
        Position position;
        for (auto [axis, size] : llvm::zip_equal(axes, shape))
          position.push_back(at[axis] % size);
        return from[flatten(position, shape)];
      });
}

void Lowering::lower(tile::BroadcastOp op) {
  b.set(op, rearrange(b.get(op.getSource()), op.getSource(), op, op.getAxes()));
}

void Lowering::lower(tile::PermuteOp op) {
  b.set(op, rearrange(b.get(op.getSource()), op.getSource(), op,
                      invertPermutationVector(op.getOrder())));
}

void Lowering::lower(tile::ReshapeOp op) { b.set(op, b.get(op.getSource())); }

void Lowering::lower(tile::SliceOp op) {
  Fragment whole = b.get(op.getSource()), part;
  for (int64_t index :
       Slice::get(op.getSourceMutable())
           .pairRegisters(getLayout(op.getSource()), getLayout(op.getType())))
    part.push_back(index == Slice::kSurplus ? whole.front() : whole[index]);
  b.set(op, part);
}

void Lowering::lower(ButterflyOp op) {
  Layout layout = getLayout(op.getType());
  Layout::Flips flips =
      *layout.splitMask(op.getAxis(), op.getMaskAttr().getInt());
  Position shape = layout.getFragmentShape();
  Fragment source = b.get(op.getSource());
  b.set(op, llvm::map_to_vector(listPositions(shape), [&](Position at) {
          at[op.getAxis()] ^= flips.registers;
          Value own = source[flatten(at, shape)];
          return flips.lanes == 0
                     ? own
                     : gpu.shuffle(own, Shuffle::Xor, b.i32(flips.lanes));
        }));
}

void Lowering::lower(tile::ConcatOp op) {
  Layout layout = getLayout(op.getType());
  Fragment whole(layout.count(Unit::Register), b.getScalar(op.getOperand(0)));
  for (OpOperand &use : op->getOpOperands())
    for (auto [index, element] : llvm::zip_equal(
             Slice::get(use).pairRegisters(layout, getLayout(use.get())),
             b.get(use.get())))
      if (index != Slice::kSurplus)
        whole[index] = element;
  b.set(op, whole);
}

} // namespace tilec::lower
