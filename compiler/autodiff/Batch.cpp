#include "compiler/autodiff/Batch.h"

#include "compiler/autodiff/Nest.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec::autodiff {

template <typename T>
static SmallVector<T> prepend(T first, ArrayRef<T> rest) {
  SmallVector<T> all{first};
  all.append(rest.begin(), rest.end());
  return all;
}

static void prepend(Value first, MutableOperandRange operands) {
  operands.assign(
      prepend<Value>(first, SmallVector<Value>(OperandRange(operands))));
}

static void addDimension(Value memory, bool isDense) {
  constexpr unsigned kMappableRank = 5;
  auto type = cast<tile::MemoryType>(memory.getType());
  bool hasUnit = isDense || type.getUnitDim() >= 0;
  memory.setType(tile::MemoryType::get(
      type.getContext(), type.getRank() + 1, type.getElementType(),
      hasUnit ? type.getUnitDim() + 1 : -1, type.getAlignment(),
      type.getWholeRows(),
      type.getMappable() && type.getRank() < kMappableRank));
}

void addBatchAxis(func::FuncOp kernel, Value batch,
                  ArrayRef<BatchedTensor> tensors) {
  DenseMap<Value, Value> extents;
  for (auto [memory, extent] : tensors)
    extents[memory] = extent;
  auto batchAccess = [&](auto access) {
    Value extent = extents.lookup(access.getMemory());
    if (!extent) // It is the work item's own.
      return;
    Builder b(access);
    Value member = getLaunch(access).getBody()->getArgument(0);
    prepend(extent == batch ? member
                            : b.select(b.eq(extent, 1), b.i64(0), member),
            access.getOffsetsMutable());
    prepend(extent, access.getExtentsMutable());
    access.setAxes(prepend<int64_t>(-1, access.getAxes()));
    access.setSteps(prepend<int64_t>(1, access.getSteps()));
  };
  SmallVector<Operation *> ops;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops)
    TypeSwitch<Operation *>(op)
        .Case([&](tile::GridOp grid) {
          if (getLaunch(grid) != grid)
            return;
          prepend(batch, grid.getCountsMutable());
          grid.getBody()->insertArgument(0U, batch.getType(), grid.getLoc());
        })
        .Case([&](tile::ScratchOp scratch) {
          if (getLaunch(scratch))
            return;
          prepend(batch, scratch.getExtentsMutable());
          addDimension(scratch, /*isDense=*/true);
          extents[scratch] = batch;
        })
        .Case([&](tile::ViewOp view) {
          Builder b(view);
          Value extent = extents.lookup(view.getSource());
          prepend(tile::AddressOp::create(b, view.getSource()).getStrides()[0],
                  view.getStridesMutable());
          prepend(extent, view.getExtentsMutable());
          addDimension(view, /*isDense=*/false);
          extents[view] = extent;
        })
        .Case([&](tile::AddressOp address) {
          Builder b(address);
          auto own = tile::AddressOp::create(b, address.getMemory());
          address.replaceAllUsesWith(prepend<Value>(
              own.getAddress(),
              SmallVector<Value>(own.getStrides().drop_front())));
          address.erase();
        })
        .Case<tile::LoadOp, tile::StoreOp, tile::AtomicOp, tile::WaitOp>(
            batchAccess);
}

} // namespace tilec::autodiff
