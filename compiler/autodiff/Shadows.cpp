#include "compiler/autodiff/Shadows.h"

#include "compiler/autodiff/Overlap.h"

using namespace mlir;

namespace tilec::autodiff {

using Access = tile::AccessOpInterface;

/// On the store of a copy from a shadow to an argument.
static constexpr StringLiteral kDeliveryAttr = "diff.delivers";

/// Whether each element has one last write that is known: its one store, or all
/// its atomic adds.
static bool isWrittenOnce(Value storage) {
  SmallVector<Access> writes = listAccesses(storage);
  llvm::erase_if(writes, llvm::IsaPred<tile::LoadOp>);
  return llvm::none_of(writes, llvm::IsaPred<tile::StoreOp>) ||
         (llvm::all_of(writes, llvm::IsaPred<tile::StoreOp>) &&
          reachOnce(writes, storage.getParentRegion()));
}

Shadows::Shadow &Shadows::make(Builder &b, const Tensor &primal,
                               bool isZeroed) {
  Value storage = tile::getStorage(primal.memory);
  auto shadow = std::make_unique<Shadow>(
      Twin(b, primal, getWideType(primal.getElement()), isZeroed),
      !isWrittenOnce(storage));
  return *(byStorage[storage] = std::move(shadow));
}

Shadows::Shadows(Builder &b, const Activity &activity,
                 ArrayRef<TensorPair> tensors) {
  for (const auto &[primal, before, after] : tensors) {
    Value storage = tile::getStorage(primal.memory);
    bool isRead = before || llvm::any_of(listAccesses(storage),
                                         llvm::IsaPred<tile::LoadOp>);
    byStorage[storage] = nullptr;
    if (!activity.isActive(storage) || (!isRead && !after))
      continue;
    if (!isRead && !primal.hasViews() && isWrittenOnce(storage)) {
      byStorage[storage] = std::make_unique<Shadow>(Twin(primal, after), false);
      continue;
    }
    Shadow &shadow = make(b, primal, /*isZeroed=*/!after);
    shadow.needsClearing |= before != nullptr;
    if (after)
      copy(b, after, shadow.twin.getTensor());
  }
}

void Shadows::add(Builder &b, tile::ScratchOp primal, ValueRange extents) {
  if (!byStorage.contains(primal))
    make(b, {primal, extents}, /*isZeroed=*/true);
}

Shadows::Shadow *Shadows::find(Value memory) const {
  auto found = byStorage.find(tile::getStorage(memory));
  return found == byStorage.end() ? nullptr : found->second.get();
}

Value Shadows::get(Value memory) {
  Shadow *shadow = find(memory);
  return shadow ? shadow->twin.get(memory) : nullptr;
}

bool Shadows::needsClearing(Value memory) const {
  Shadow *shadow = find(memory);
  return shadow && shadow->needsClearing;
}

void Shadows::deliver(Builder &b, ArrayRef<TensorPair> tensors) {
  for (const TensorPair &pair : tensors)
    if (pair.before)
      copy(b, get(pair.primal.memory), {pair.before, pair.primal.extents})
          ->setAttr(kDeliveryAttr, b.getUnitAttr());
}

/// Returns whether `sums` starts as zeros, and is left with no atomic.
static bool storeIfAddedOnce(tile::ScratchOp sums) {
  SmallVector<Access> writes = listAccesses(sums);
  llvm::erase_if(writes, llvm::IsaPred<tile::LoadOp>);
  if (!sums.getZeroed() || !llvm::all_of(writes, isPlainAdd) ||
      !reachOnce(writes, sums->getParentRegion()))
    return false;
  for (Access add : writes) {
    Builder(add).store(add.getTile(), add.getMemory(), Place::of(add));
    add.erase();
  }
  return true;
}

/// Has the writes to the source of a copy go to its target.
static void bypass(tile::StoreOp delivery, tile::ScratchOp sums) {
  Tensor target{delivery.getMemory(), sums.getExtents()};
  getLaunch(delivery).erase();
  for (Access write : listAccesses(sums)) {
    Builder b(write);
    if (isa<tile::StoreOp>(write))
      b.store(write.getTile(), target.memory, Place::of(write));
    else
      b.atomic(tile::AtomicKind::Add, write.getTile(), target.memory,
               Place::of(write));
    write.erase();
  }
  Builder b(sums);
  zeroUnlessStored(b, target);
}

void shortenDeliveries(func::FuncOp kernel) {
  DenseSet<Value> stored;
  for (tile::ScratchOp scratch : collect<tile::ScratchOp>(kernel))
    if (storeIfAddedOnce(scratch))
      stored.insert(scratch);
  for (tile::StoreOp delivery : llvm::filter_to_vector(
           collect<tile::StoreOp>(kernel),
           [](tile::StoreOp store) { return store->hasAttr(kDeliveryAttr); })) {
    delivery->removeAttr(kDeliveryAttr);
    auto source = *getLaunch(delivery).getOps<tile::LoadOp>().begin();
    auto sums = source.getMemory().getDefiningOp<tile::ScratchOp>();
    if (!sums || Tensor::of(sums).hasViews())
      continue;
    bool isOnlyAddedTo = llvm::all_of(listAccesses(sums), [&](Access access) {
      return access == source || stored.contains(sums) || isPlainAdd(access);
    });
    if (sums.getZeroed() && isOnlyAddedTo &&
        (stored.contains(sums) || delivery.getTile() == source.getTile()))
      bypass(delivery, sums);
  }
}

} // namespace tilec::autodiff
