// An access that treats every rank's copy alike loses its rank axis, and goes
// once through the switch: a store or an atomic of the same values to all, and
// a load that only a reduction over the ranks reads.

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"
#include "runtime/kernel/RankArguments.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using tilec::tile::AtomicKind;

namespace tilec {
#define GEN_PASS_DEF_USEMULTICAST
#include "compiler/transforms/Passes.h.inc"

/// The switch moves nothing smaller.
constexpr int64_t kWordBytes = 4;

/// `list` without its entry at `position`.
static SmallVector<int64_t> dropEntry(ArrayRef<int64_t> list, size_t position) {
  SmallVector<int64_t> rest(list);
  rest.erase(rest.begin() + position);
  return rest;
}

/// What `axes` become in a tile that loses `dropped`, which becomes -1.
static SmallVector<int64_t> renumber(ArrayRef<int64_t> axes, int64_t dropped) {
  return llvm::map_to_vector(axes, [&](int64_t axis) {
    return axis == dropped ? -1 : axis - (axis > dropped ? 1 : 0);
  });
}

static Type dropAxis(Type tile, int64_t axis) {
  return tile::getTileType(dropEntry(tile::getShape(tile), axis),
                           getElementTypeOrSelf(tile));
}

/// Whether `value`, which may be a scalar, is the same all along `axis`.
static bool isUniform(Value value, int64_t axis) {
  ArrayRef<int64_t> shape = tile::getShape(value);
  if (shape.empty() || shape[axis] == 1 || matchPattern(value, m_Constant()))
    return true;
  auto broadcast = value.getDefiningOp<tile::BroadcastOp>();
  if (!broadcast)
    return false;
  ArrayRef<int64_t> axes = broadcast.getAxes();
  const int64_t *own = llvm::find(axes, axis);
  return own == axes.end() ||
         isUniform(broadcast.getSource(), own - axes.begin());
}

/// One slice across `axis` of a value that is uniform along it.
static Value takeSlice(TileBuilder &b, Value value, int64_t axis) {
  if (tile::getShape(value).empty())
    return value;
  Type type = dropAxis(value.getType(), axis);
  if (SplatElementsAttr splat; matchPattern(value, m_Constant(&splat))) {
    auto shaped = dyn_cast<ShapedType>(type);
    return arith::ConstantOp::create(b, shaped
                                            ? splat.resizeSplat(shaped)
                                            : splat.getSplatValue<TypedAttr>());
  }
  auto broadcast = value.getDefiningOp<tile::BroadcastOp>();
  if (!broadcast)
    return tile::ReshapeOp::create(b, type, value);
  Value source = broadcast.getSource();
  SmallVector<int64_t> axes = renumber(broadcast.getAxes(), axis);
  if (int64_t *own = llvm::find(axes, -1); own != axes.end()) {
    source = takeSlice(b, source, own - axes.begin());
    axes.erase(own);
  }
  return source.getType() == type
             ? source
             : tile::BroadcastOp::create(b, type, source, axes);
}

/// The axis along which `access` covers all the ranks, if it has one and its
/// operands do not vary along it.
static std::optional<int64_t> findRankAxis(tile::AccessOpInterface access) {
  if (!tile::isPeers(access.getMemory()))
    return std::nullopt;
  int64_t axis = access.getAxes().front();
  std::optional<Contiguity> contiguity = getContiguity(access);
  int64_t width =
      contiguity && contiguity->axis != axis ? contiguity->width : 1;
  if (axis < 0 || !isZero(access.getOffsets().front()) ||
      access.getSteps().front() != 1 || access.getLength(axis) ||
      getConstantIntValue(access.getExtents().front()) !=
          tile::getShape(access.getTile())[axis] ||
      width * tile::getElementBytes(access.getTile().getType()) < kWordBytes ||
      !llvm::all_of(
          access->getOperands(),
          [&](Value operand) { return isUniform(operand, axis); }))
    return std::nullopt;
  return axis;
}

/// Turns `op` into an access to this rank's copy that stands for all.
template <typename Op>
static void collapse(Op op, int64_t axis) {
  TileBuilder b(op);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(takeSlice(b, operand.get(), axis));
  for (Value result : op->getResults())
    result.setType(dropAxis(result.getType(), axis));
  op.getOffsetsMutable()[0].set(tile::findArgument(op, kRank));
  op.setAxes(renumber(op.getAxes(), axis));
  op.setLengthAxes(renumber(op.getLengthAxes(), axis));
  op.setAllRanks(true);
}

/// How `reduce` combines elements, if the switch can do the same. Its `min` and
/// `max` of floats would not propagate NaN.
static std::optional<AtomicKind> findKind(tile::ReduceOp reduce) {
  Block &body = reduce.getCombiner().front();
  Operation *op = body.getTerminator()->getOperand(0).getDefiningOp();
  if (reduce.getSources().size() != 1 || !op ||
      !std::ranges::is_permutation(
          llvm::to_vector(op->getOperands()),
          llvm::to_vector_of<Value>(body.getArguments())))
    return std::nullopt;
  return TypeSwitch<Operation *, std::optional<AtomicKind>>(op)
      .Case<arith::AddFOp, arith::AddIOp>([](auto) { return AtomicKind::Add; })
      .Case([](arith::MaxSIOp) { return AtomicKind::Max; })
      .Case([](arith::MinSIOp) { return AtomicKind::Min; })
      .Case([](arith::MaxUIOp) { return AtomicKind::UMax; })
      .Case([](arith::MinUIOp) { return AtomicKind::UMin; })
      .Default(std::nullopt);
}

template <typename Op>
static Op getOnlyUser(Operation *op) {
  return op && op->hasOneUse() ? dyn_cast<Op>(*op->user_begin()) : nullptr;
}

/// The switch sums 16-bit floats in `f32`, but gives the sum in 16 bits. So it
/// serves only a source that rounds the sum at once.
static void reduceInSwitch(tile::LoadOp load, int64_t axis) {
  Type element = getElementTypeOrSelf(load.getType());
  bool isNarrow = tile::getElementBytes(element) < kWordBytes;
  Operation *source = isNarrow ? getOnlyUser<tile::ConvertOp>(load) : load;
  auto reduce = getOnlyUser<tile::ReduceOp>(source);
  Operation *last = isNarrow ? getOnlyUser<tile::ConvertOp>(reduce) : reduce;
  if (!last || load.getOther() || reduce.getAxisAttr().getInt() != axis ||
      getElementTypeOrSelf(last->getResult(0)) != element ||
      (isNarrow && !(element.isFloat(16) &&
                     getElementTypeOrSelf(source->getResult(0)).isF32())))
    return;
  std::optional<AtomicKind> kind = findKind(reduce);
  if (!kind)
    return;
  collapse(load, axis);
  load.setCombiner(*kind);
  last->replaceAllUsesWith(load);
  last->erase();
  if (isNarrow) {
    reduce.erase();
    source->erase();
  }
}

static bool canUpdateInSwitch(tile::AtomicOp atomic) {
  Type element = getElementTypeOrSelf(atomic.getType());
  return atomic->use_empty() && !acquires(atomic) &&
         atomic.getKind() < AtomicKind::Exchange &&
         tile::getElementBytes(element) >= kWordBytes &&
         (element.isInteger() || atomic.getKind() == AtomicKind::Add);
}

/// Whether the two may reach the same bytes by different addresses, and one of
/// them writes. The narrow ends of rows go by the ordinary address.
static bool mayMixAddresses(tile::AccessOpInterface multicast,
                            tile::AccessOpInterface other) {
  if (multicast == other ||
      !mayAlias(multicast.getMemory(), other.getMemory()) ||
      areApart(multicast, other) ||
      (isa<tile::LoadOp>(multicast) && isa<tile::LoadOp, tile::WaitOp>(other)))
    return false;
  if (!other.getAllRanks() || multicast.getMemory() != other.getMemory())
    return true;
  return tile::getElementBytes(other.getTile().getType()) < kWordBytes &&
         !llvm::equal(multicast.getOffsets(), other.getOffsets());
}

static void useMulticast(tile::GridOp grid) {
  SmallVector<tile::AccessOpInterface> accesses;
  grid.walk(
      [&](tile::AccessOpInterface access) { accesses.push_back(access); });
  for (tile::AccessOpInterface access : accesses) {
    std::optional<int64_t> axis = findRankAxis(access);
    if (!axis)
      continue;
    TypeSwitch<Operation *>(access)
        .Case([&](tile::LoadOp load) { reduceInSwitch(load, *axis); })
        .Case([&](tile::StoreOp store) { collapse(store, *axis); })
        .Case([&](tile::AtomicOp atomic) {
          if (canUpdateInSwitch(atomic))
            collapse(atomic, *axis);
        });
  }

  for (tile::AccessOpInterface access : accesses) {
    if (!access.getAllRanks())
      continue;
    bool before = false, after = false;
    for (tile::AccessOpInterface other : accesses) {
      if (!mayMixAddresses(access, other))
        continue;
      before |= mayPrecede(other, access);
      after |= mayPrecede(access, other);
    }
    TypeSwitch<Operation *>(access)
        .Case<tile::LoadOp, tile::StoreOp, tile::AtomicOp>([&](auto op) {
          op.setAliasedBefore(before);
          op.setAliasedAfter(after);
        });
  }
}

namespace {
struct UseMulticast : impl::UseMulticastBase<UseMulticast> {
  void runOnOperation() override {
    getOperation()->walk([](func::FuncOp kernel) {
      if (!kernel->hasAttr(tile::kMulticastAttr))
        return;
      kernel.walk<WalkOrder::PreOrder>([](tile::GridOp grid) {
        useMulticast(grid);
        return WalkResult::skip();
      });
      // Without it, acquires need no fence between addresses.
      if (!anyWithin(kernel, [](Operation *op) {
            auto access = dyn_cast<tile::AccessOpInterface>(op);
            return access && access.getAllRanks();
          }))
        kernel->removeAttr(tile::kMulticastAttr);
    });
  }
};
} // namespace
} // namespace tilec
