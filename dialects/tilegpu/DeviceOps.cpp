#include "dialects/tilegpu/Verify.h"

using namespace mlir;

namespace tilec::tilegpu {

using tile::getShape;

/// Checks that `type`'s layout, if it has one yet, covers it with `threads`.
static LogicalResult verifyLayout(Operation *op, Type type, Threads threads) {
  auto tile = dyn_cast<RankedTensorType>(type);
  if (!tile || !tile.getEncoding())
    return success();
  Layout layout = getLayout(tile);
  auto covers = [&](unsigned axis) {
    return layout.getExtent(axis) >= tile.getDimSize(axis);
  };
  if (layout.getRank() != tile.getRank() ||
      !llvm::all_of(llvm::seq(layout.getRank()), covers) ||
      !layout.isValid(threads))
    return op->emitOpError("has a layout that does not spread its tile over ")
           << threads.warps << " warps";
  return success();
}

/// A cluster runs its roles again for each that it steals from, and only a loop
/// over items has the barriers for that.
static LogicalResult verifyRepeatable(ProgramOp program) {
  for (RolesOp roles : program.getOps<RolesOp>())
    for (Region &role : roles->getRegions())
      for (Operation &op : role.getOps())
        if (!isMemoryEffectFree(&op) && !getLoopPlan(&op).getItems())
          return op.emitOpError(
              "stands outside the items of a program that is stealing");
  return success();
}

LogicalResult ProgramOp::verifyRegions() {
  if (getBody()->getNumArguments() != 3)
    return emitOpError(
        "needs a cluster index, a cluster count and a rank as arguments");
  WalkResult result = getBody()->walk([&](Operation *op) -> WalkResult {
    for (Value value : op->getOperands())
      if (isa<PendingType>(value.getType()) && !value.hasOneUse())
        return op->emitOpError(
            "shares an accumulator in flight with another op");
    auto roles = op->getParentOfType<RolesOp>();
    Threads threads =
        roles && roles.getProducer().isAncestor(op->getParentRegion())
            ? getPlan().getProducerThreads()
            : getPlan().getThreads();
    for (Type type : op->getResultTypes())
      if (failed(verifyLayout(op, type, threads)))
        return failure();
    return success();
  });
  return failure(result.wasInterrupted() || failed(verifyProtocol(*this)) ||
                 failed(verifyPlaces(*this)) ||
                 (getPlan().getStealing() && failed(verifyRepeatable(*this))));
}

LogicalResult RelayOp::verify() {
  if (std::cmp_greater(getNumResults(), kMostRelayed) ||
      (getNumOperands() > 0 && getNumOperands() != getNumResults()))
    return emitOpError("must give all its operands, which are at most ")
           << kMostRelayed;
  return success();
}

static LogicalResult verifyWindow(Operation *op, Value tile, Value buffer,
                                  ArrayRef<int64_t> origin) {
  ArrayRef<int64_t> inner = getShape(tile), outer = getShape(buffer);
  auto fits = [&](size_t axis) {
    int64_t start = origin.empty() ? 0 : origin[axis];
    return start >= 0 && start + inner[axis] <= outer[axis];
  };
  if (inner.size() != outer.size() ||
      (!origin.empty() && origin.size() != outer.size()) ||
      !llvm::all_of(llvm::seq(outer.size()), fits))
    return op->emitOpError("reaches outside its buffer");
  return success();
}

LogicalResult WriteOp::verify() {
  return verifyWindow(*this, getTile(), getBuffer(), getOrigin());
}

LogicalResult ReadOp::verify() {
  return verifyWindow(*this, getTile(), getBuffer(), getOrigin());
}

LogicalResult PickOp::verify() {
  if (getIndices().size() != getShape(getBuffer()).size() ||
      llvm::any_of(getIndices(), [&](Value index) {
        return getShape(index) != getShape(getTile());
      }))
    return emitOpError(
        "needs an index of the result's shape for each axis of the buffer");
  return success();
}

LogicalResult BulkStoreOp::verify() {
  if (getAxes().size() != getOffsets().size() ||
      getPiece().getSlabCount() != 1 || getPiece().getRank() != 2)
    return emitOpError(
        "needs an axis for each offset, and a piece that is a matrix of one "
        "slab");
  return success();
}

LogicalResult RingOp::verify() {
  if (getMinStages() < 1 || getStages() < getMinStages())
    return emitOpError(
        "needs at least one stage, and no fewer than its minimum");
  if (getMulticast() && !getBy().isBulk())
    return emitOpError("can multicast only by bulk copies");
  return success();
}

static LogicalResult verifyFill(Operation *op, Value buffer, bool isBulk) {
  auto acquire = buffer.getDefiningOp<AcquireOp>();
  auto ring = acquire ? acquire.getRing().getDefiningOp<RingOp>() : nullptr;
  if (!ring || ring.getBy().isBulk() != isBulk)
    return op->emitOpError(
        "must fill an acquired stage of a ring that has its kind of copy");
  return success();
}

LogicalResult BulkLoadOp::verify() {
  return verifyFill(*this, getBuffer(), /*isBulk=*/true);
}

LogicalResult CopyOp::verify() {
  return verifyFill(*this, getTile(), /*isBulk=*/false);
}

LogicalResult ButterflyOp::verify() {
  ArrayRef<int64_t> shape = getShape(getSource());
  if (getAxis() >= shape.size() || !llvm::isPowerOf2_64(shape[getAxis()]) ||
      std::cmp_greater_equal(getMask(), shape[getAxis()]))
    return emitOpError(
        "needs an axis whose size is a power of two above its mask");
  if (getType().getEncoding() &&
      !getLayout(getType()).splitMask(getAxis(), getMask()))
    return emitOpError("cannot trade elements between warps");
  return success();
}

template <typename Op>
static LogicalResult verifyMma(Op op, ArrayRef<int64_t> acc) {
  size_t rank = acc.size();
  auto holds = [&](Value operand, bool transposed, ArrayRef<int64_t> origin,
                   size_t depthAxis) {
    Position room(getShape(operand)), needed(acc);
    if (rank < 2 || room.size() != rank ||
        (!origin.empty() && origin.size() != rank))
      return false;
    if (transposed)
      std::swap(room[rank - 2], room[rank - 1]);
    auto program = op->template getParentOfType<ProgramOp>();
    if (program && program.getPlan().getPaired())
      needed.back() /= 2;
    needed[depthAxis] = op.getFirst() + op.getDepth();
    for (auto [size, start] : llvm::zip(needed, origin))
      size += start;
    return std::ranges::equal(needed, room, std::less_equal());
  };
  if (!holds(op.getA(), op.getTransposeA(), op.getOriginA(), rank - 1) ||
      !holds(op.getB(), op.getTransposeB(), op.getOriginB(), rank - 2))
    return op.emitOpError(
        "needs the shapes MxK, KxN and MxN, and to contract within K");
  return success();
}

LogicalResult MmaOp::verify() { return verifyMma(*this, getShape(getAcc())); }

LogicalResult MmaAsyncOp::verify() {
  return verifyMma(*this, getType().getTile().getShape());
}

LogicalResult MmaStartOp::verify() {
  if (getInitial() && getInitial().getType() != getType().getTile())
    return emitOpError("must keep its accumulator's type");
  return success();
}

static SmallVector<Type> getTileTypes(ValueRange pending) {
  return llvm::map_to_vector(pending.getTypes(), [](Type type) -> Type {
    return cast<PendingType>(type).getTile();
  });
}

void MmaWaitOp::build(OpBuilder &builder, OperationState &state,
                      ValueRange pending, int64_t keep) {
  build(builder, state, getTileTypes(pending), pending,
        builder.getI64IntegerAttr(keep));
}

LogicalResult MmaWaitOp::verify() {
  if (!llvm::equal(getTileTypes(getPending()), getResultTypes()))
    return emitOpError("must give back each accumulator in its own type");
  return success();
}

bool isUnorderedAdd(Operation *op) {
  auto atomic = dyn_cast<tile::AtomicOp>(op);
  return atomic && atomic.getKind() == tile::AtomicKind::Add &&
         atomic->use_empty() && atomic.getOrder() == tile::MemoryOrder::Relaxed;
}

} // namespace tilec::tilegpu
