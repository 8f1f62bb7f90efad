#include "compiler/autodiff/Tensors.h"

#include "compiler/autodiff/Nest.h"
#include "compiler/transforms/Coverage.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilec::autodiff {

Place Tensor::getWholePlace(Builder &b) const {
  Place place;
  for (auto [axis, extent] : llvm::enumerate(extents))
    place.add(b.i64(0), extent, static_cast<int64_t>(axis));
  return place;
}

/// What holds of narrow elements holds of wider ones in the same places.
static tile::MemoryType withElement(Type type, Type element) {
  auto memory = cast<tile::MemoryType>(type);
  return tile::MemoryType::get(
      type.getContext(), memory.getRank(), element, memory.getUnitDim(),
      std::max<int>(memory.getAlignment(), tile::getElementBytes(element)),
      memory.getWholeRows(), memory.getMappable());
}

/// A scratch with all the facts of `type`, on which views rely.
static Value createAlike(Builder &b, tile::MemoryType type,
                         const SmallVector<Value> &extents, bool isZeroed) {
  int last = static_cast<int>(type.getRank()) - 1,
      unit = type.getUnitDim() < 0 ? last : type.getUnitDim();
  SmallVector<Value> stored = extents;
  if (unit != last)
    std::rotate(stored.begin() + unit, stored.begin() + unit + 1, stored.end());
  Value scratch = tile::ScratchOp::create(
      b,
      b.getType<tile::MemoryType>(type.getRank(), type.getElementType(), last,
                                  type.getAlignment(), type.getWholeRows(),
                                  type.getMappable()),
      stored, isZeroed);
  if (unit == last)
    return scratch;
  SmallVector<Value> strides(tile::AddressOp::create(b, scratch).getStrides());
  std::rotate(strides.begin() + unit, strides.end() - 1, strides.end());
  return tile::ViewOp::create(b, type, scratch, b.i64(0), extents, strides,
                              /*whole=*/true);
}

Twin::Twin(const Tensor &original, Value memory)
    : tensor{memory, original.extents}, twins{{original.memory, memory}} {}

Twin::Twin(Builder &b, const Tensor &original, Type element, bool isZeroed)
    : Twin(original,
           original.hasViews()
               ? createAlike(b, withElement(original.memory.getType(), element),
                             original.extents, isZeroed)
               : b.scratch(element, original.extents, isZeroed)) {
  if (!original.hasViews())
    return;
  // A reshape asks things of the strides.
  Value(original.memory).getParentRegion()->walk([&](tile::AssertOp check) {
    if (Value own = get(check.getCondition()); own != check.getCondition())
      OpBuilder(check).clone(*check)->setOperand(0, own);
  });
}

Value Twin::get(Value value) {
  if (Value known = twins.lookup(value))
    return known;
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumRegions() > 0 || getLaunch(op))
    return value;
  auto operands = llvm::map_to_vector(op->getOperands(),
                                      [&](Value each) { return get(each); });
  Operation *own = op;
  if (!llvm::equal(operands, op->getOperands())) {
    own = OpBuilder(op->getNextNode()).clone(*op);
    own->setOperands(operands);
    if (auto view = dyn_cast<tile::ViewOp>(own))
      view.getMemory().setType(
          withElement(view.getType(), tensor.getElement()));
  }
  for (auto [result, twin] : llvm::zip(op->getResults(), own->getResults()))
    twins[result] = twin;
  return twins[value];
}

/// The size of a copy's tile in each dimension.
static SmallVector<int64_t> chooseSizes(const Tensor &target) {
  constexpr int64_t kElements = 2048, kUsualRow = 256;
  int64_t rank = std::ssize(target.extents), left = kElements;
  SmallVector<int64_t> sizes(rank, 1);
  auto order = llvm::to_vector(llvm::reverse(llvm::seq(rank)));
  int unit = cast<tile::MemoryType>(target.memory.getType()).getUnitDim();
  if (auto *found = llvm::find(order, unit); found != order.end())
    std::rotate(order.begin(), found, found + 1);
  for (int64_t dim : ArrayRef(order).take_front(2)) {
    int64_t extent = getConstantIntValue(target.extents[dim])
                         .value_or(rank > 1 ? kUsualRow : kElements);
    sizes[dim] = std::clamp<int64_t>(llvm::PowerOf2Ceil(extent), 1, left);
    left /= sizes[dim];
  }
  return sizes;
}

tile::StoreOp copy(Builder &b, Value source, const Tensor &target, Slot from,
                   Slot to) {
  SmallVector<int64_t> sizes = chooseSizes(target), shape;
  SmallVector<Value> counts;
  for (auto [extent, size] : llvm::zip_equal(target.extents, sizes))
    counts.push_back(b.apply<arith::CeilDivSIOp>(extent, size));
  if (counts.empty())
    counts.push_back(b.i64(1));
  auto grid = tile::GridOp::create(b, counts);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  Place read, written;
  if (from.index)
    read.add(from.index, from.count);
  if (to.index)
    written.add(to.index, to.count);
  for (auto [index, extent, size] :
       llvm::zip(grid.getBody()->getArguments(), target.extents, sizes)) {
    Value start = b.mul(index, size);
    for (Place *place : {&read, &written})
      place->add(start, extent, size > 1 ? std::ssize(shape) : -1);
    if (size > 1)
      shape.push_back(size);
  }
  return b.store(source ? b.load(source, read, shape)
                        : b.zero(tile::getTileType(shape, target.getElement())),
                 target.memory, written);
}

void zeroUnlessStored(Builder &b, const Tensor &tensor) {
  auto branch =
      scf::IfOp::create(b, b.bitXor(buildIsStoredFirst(b, tensor.memory), 1));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  copy(b, nullptr, tensor);
}

} // namespace tilec::autodiff
