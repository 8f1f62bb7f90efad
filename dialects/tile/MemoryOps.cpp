#include "dialects/tile/Syntax.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::tile {

Value AccessOpInterface::getLength(int64_t axis) {
  for (auto [bounded, length] : llvm::zip_equal(getLengthAxes(), getLengths()))
    if (bounded == axis)
      return length;
  return nullptr;
}

std::optional<unsigned> AccessOpInterface::getDimAlong(int64_t axis) {
  ArrayRef<int64_t> axes = getAxes();
  const int64_t *found = llvm::find(axes, axis);
  if (found == axes.end())
    return std::nullopt;
  return found - axes.begin();
}

bool AccessOpInterface::isGather() {
  return llvm::any_of(getOffsets().getTypes(), llvm::IsaPred<RankedTensorType>);
}

LogicalResult detail::verifyAccess(Operation *op) {
  auto access = cast<AccessOpInterface>(op);
  MemoryType memory = access.getMemory().getType();
  ArrayRef<int64_t> shape = getShape(access.getTile()), axes = access.getAxes();
  if (!llvm::all_equal({size_t{memory.getRank()}, access.getOffsets().size(),
                        access.getExtents().size(), axes.size(),
                        access.getSteps().size()}))
    return op->emitOpError("needs one index for each dimension of the tensor");
  if (getElementTypeOrSelf(access.getTile()) != memory.getElementType())
    return op->emitOpError("moves elements of another type than the tensor's");
  for (auto [offset, axis, step] :
       llvm::zip(access.getOffsets(), axes, access.getSteps())) {
    if (axis < -1 || axis >= std::ssize(shape) || step < 1 ||
        (axis >= 0 && llvm::count(axes, axis) > 1))
      return op->emitOpError(
          "needs a distinct axis and a positive step for each span");
    if (isa<RankedTensorType>(offset.getType()) &&
        (axis >= 0 || getShape(offset) != shape))
      return op->emitOpError(
          "needs index tiles of the tile's shape, along no axis");
  }
  if (access.getMask() && getShape(access.getMask()) != shape)
    return op->emitOpError("needs a mask of the tile's shape");
  if (access.getAllRanks() &&
      (!isPeers(access.getMemory()) || axes.front() >= 0 ||
       !getShape(access.getOffsets().front()).empty()))
    return op->emitOpError("needs one copy of a 'tile.peers' for 'all_ranks'");
  if ((access.getAliasedBefore() || access.getAliasedAfter()) &&
      !access.getAllRanks())
    return op->emitOpError("has no other address to alias without 'all_ranks'");
  return verifyLengths(op, access.getLengths(), access.getLengthAxes(),
                       shape.size());
}

LogicalResult LoadOp::verify() {
  if (getOther() && getOther().getType() != getType())
    return emitOpError("needs 'other' to have the result's type");
  if (getOther() && getZeroPadded())
    return emitOpError("cannot both pad with zeros and have 'other'");
  if (getCombiner() != AtomicKind::Add && !getAllRanks())
    return emitOpError("has no copies to combine without 'all_ranks'");
  if (getCombiner() >= AtomicKind::Exchange)
    return emitOpError("cannot combine copies by an exchange");
  return success();
}

LogicalResult AtomicOp::verify() {
  Value expected = getExpected();
  if ((getKind() == AtomicKind::CompareExchange) != static_cast<bool>(expected))
    return emitOpError("takes 'expected' for 'cas', and for nothing else");
  if (expected && expected.getType() != getType())
    return emitOpError("needs 'expected' to have the result's type");
  if (getAllRanks() && getKind() >= AtomicKind::Exchange)
    return emitOpError("cannot exchange with 'all_ranks'");
  return success();
}

LogicalResult ScratchOp::verify() {
  if (getExtents().size() != getType().getRank())
    return emitOpError("needs one extent for each dimension");
  return success();
}

LogicalResult ViewOp::verify() {
  if (getExtents().size() != getType().getRank() ||
      getStrides().size() != getType().getRank())
    return emitOpError("needs one extent and one stride for each dimension");
  if (getWhole() &&
      getSource().getType().getElementType() != getType().getElementType())
    return emitOpError("cannot change the element type of a 'whole' view");
  return success();
}

void MemberOp::build(OpBuilder &builder, OperationState &state, Value list,
                     Value index) {
  state.addOperands({list, index});
  state.addTypes(list.getType());
  state.types.append(cast<MemoryType>(list.getType()).getRank(),
                     builder.getI64Type());
}

LogicalResult MemberOp::verify() {
  if (!isa<BlockArgument>(getList()))
    return emitOpError("needs a list, which is an argument");
  if (getMemory().getType() != getList().getType() ||
      getExtents().size() != getList().getType().getRank())
    return emitOpError(
        "gives the list's type, and one extent for each dimension");
  return success();
}

Value getStorage(Value memory) {
  while (isa_and_present<ViewOp, MemberOp>(memory.getDefiningOp()))
    memory = memory.getDefiningOp()->getOperand(0);
  return memory;
}

SmallVector<Value> listViews(Value memory) {
  SmallVector<Value> views{memory};
  for (size_t next = 0; next < views.size(); ++next)
    for (Operation *user : views[next].getUsers())
      if (isa<ViewOp, MemberOp>(user))
        views.push_back(user->getResult(0));
  return views;
}

void AddressOp::build(OpBuilder &builder, OperationState &state, Value memory) {
  state.addOperands(memory);
  state.types.append(1 + cast<MemoryType>(memory.getType()).getRank(),
                     builder.getI64Type());
}

LogicalResult AddressOp::verify() {
  if (getStrides().size() != getMemory().getType().getRank())
    return emitOpError("gives one stride for each dimension");
  return success();
}

} // namespace tilec::tile
