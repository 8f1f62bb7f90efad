// A dot with a batch of 1 is a product of matrices. So that its operands, its
// sum and all that follows from them are matrices too, every tile in its grid
// loses its axes of size 1. Those come back, by a broadcast, only for the ops
// that need them.

#include "compiler/transforms/DropUnitAxes.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_DROPUNITAXES
#include "compiler/transforms/Passes.h.inc"

static bool hasUnitAxis(Type type) {
  return llvm::is_contained(tile::getShape(type), 1);
}

static Type dropUnitAxes(Type type) {
  return tile::getTileType(
      llvm::filter_to_vector(tile::getShape(type),
                             [](int64_t size) { return size != 1; }),
      getElementTypeOrSelf(type));
}

/// What `axis` of `tile` becomes, or -1 if it goes.
static int64_t renumber(int64_t axis, Value tile) {
  ArrayRef<int64_t> shape = tile::getShape(tile);
  return axis < 0 || shape[axis] == 1
             ? -1
             : axis - llvm::count(shape.take_front(axis), 1);
}

/// What those of `axes` that stay become.
static SmallVector<int64_t> renumber(ArrayRef<int64_t> axes, Value tile) {
  SmallVector<int64_t> kept;
  for (int64_t axis : axes)
    if (renumber(axis, tile) >= 0)
      kept.push_back(renumber(axis, tile));
  return kept;
}

static bool hasBatchOfOne(tile::DotOp dot) {
  return dot.getType().getRank() == 3 && dot.getType().getDimSize(0) == 1;
}

namespace {

class AxisDropper {
public:
  /// What gives `op` its operands must have been rewritten.
  void rewrite(Operation *op);

private:
  Value squeeze(TileBuilder &b, Value tile);
  Value expand(TileBuilder &b, Value tile, Type type);
  void retype(Value value, Type type);
  void squeezeAll(Operation *op);
  void replace(Operation *op, function_ref<Value(TileBuilder &, Type)> build);
  void rewriteDot(tile::DotOp dot);
  void rewriteAccess(auto op);

  /// The source of each broadcast that only puts unit axes back.
  DenseMap<Value, Value> squeezed;
};

} // namespace

Value AxisDropper::squeeze(TileBuilder &b, Value tile) {
  if (!hasUnitAxis(tile.getType()))
    return tile;
  Value known = squeezed.lookup(tile);
  return known ? known
               : b.createOrFold<tile::ReshapeOp>(dropUnitAxes(tile.getType()),
                                                 tile);
}

/// `tile`, which has no unit axes, with those of `type`.
Value AxisDropper::expand(TileBuilder &b, Value tile, Type type) {
  if (tile.getType() == type)
    return tile;
  SmallVector<int64_t> axes;
  for (auto [axis, size] : llvm::enumerate(tile::getShape(type)))
    if (size != 1)
      axes.push_back(static_cast<int64_t>(axis));
  Value expanded = tile::BroadcastOp::create(b, type, tile, axes);
  squeezed[expanded] = tile;
  return expanded;
}

/// Gives `value` a type with fewer unit axes. Its users see the old one.
void AxisDropper::retype(Value value, Type type) {
  Type old = value.getType();
  auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
  value.setType(type);
  TileBuilder b(value.getLoc(), value.getContext());
  b.setInsertionPointAfterValue(value);
  Value expanded = expand(b, squeeze(b, value), old);
  for (OpOperand *use : uses)
    use->set(expanded);
}

void AxisDropper::squeezeAll(Operation *op) {
  TileBuilder b(op);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(squeeze(b, operand.get()));
  SmallVector<Value> defined(op->getResults());
  for (Region &region : op->getRegions())
    if (!region.empty())
      llvm::append_range(defined, region.getArguments());
  for (Value value : defined)
    if (hasUnitAxis(value.getType()))
      retype(value, dropUnitAxes(value.getType()));
}

/// `build` makes the result of `op` without its unit axes.
void AxisDropper::replace(Operation *op,
                          function_ref<Value(TileBuilder &, Type)> build) {
  TileBuilder b(op);
  Value old = op->getResult(0);
  old.replaceAllUsesWith(
      expand(b, build(b, dropUnitAxes(old.getType())), old.getType()));
}

void AxisDropper::rewriteDot(tile::DotOp dot) {
  auto getMatrix = [](Value tile) {
    return tile::getTileType(tile::getShape(tile).drop_front(),
                             getElementTypeOrSelf(tile));
  };
  if (!hasBatchOfOne(dot))
    return;
  TileBuilder b(dot);
  for (OpOperand &operand : dot->getOpOperands())
    operand.set(expand(b, squeeze(b, operand.get()), getMatrix(operand.get())));
  retype(dot, getMatrix(dot));
}

void AxisDropper::rewriteAccess(auto op) {
  tile::AccessOpInterface access = op;
  Value tile = access.getTile();
  TileBuilder b(op);
  SmallVector<Value> offsets(access.getOffsets()), lengths;
  for (auto [axis, length] :
       llvm::zip_equal(access.getLengthAxes(), access.getLengths())) {
    if (renumber(axis, tile) >= 0) {
      lengths.push_back(length);
      continue;
    }
    // A position that is missing may be read, but is written outside.
    if (isa<tile::LoadOp>(access))
      continue;
    std::optional<unsigned> dim = access.getDimAlong(axis);
    if (!dim)
      return;
    Value &offset = offsets[*dim], extent = access.getExtents()[*dim];
    auto span = length.getDefiningOp<tile::LengthOp>();
    if (!span || span.getStart() != offset || span.getStop() != extent)
      offset = b.select(b.sgt(length, 0), offset, extent);
  }
  SmallVector<int64_t> axes(access.getAxes()), steps(access.getSteps());
  for (auto [axis, step] : llvm::zip_equal(axes, steps)) {
    axis = renumber(axis, tile);
    step = axis < 0 ? 1 : step;
  }
  op.setAxes(axes);
  op.setSteps(steps);
  op.setLengthAxes(renumber(access.getLengthAxes(), tile));
  op.getOffsetsMutable().assign(offsets);
  op.getLengthsMutable().assign(lengths);
  squeezeAll(op);
}

/// Whether `axis` stays in each tile that `op` takes, and in `result`.
static bool keepsAxis(Operation *op, int64_t axis, Value result) {
  auto keeps = [&](Value value) {
    return tile::getShape(value).empty() || renumber(axis, value) >= 0;
  };
  return llvm::all_of(op->getOperands(), keeps) && keeps(result);
}

void AxisDropper::rewrite(Operation *op) {
  if (llvm::none_of(op->getOperandTypes(), hasUnitAxis) &&
      llvm::none_of(op->getResultTypes(), hasUnitAxis))
    return;
  if (op->hasTrait<OpTrait::Elementwise>() ||
      isa<scf::SCFDialect>(op->getDialect()))
    return squeezeAll(op);
  Value source = op->getNumOperands() ? op->getOperand(0) : nullptr;
  // An op that only moves elements has none left to move if the shapes agree.
  auto rearrange = [&]<typename Op>(Op, auto... axes) {
    replace(op, [&](TileBuilder &b, Type type) {
      Value from = squeeze(b, source);
      return isa<RankedTensorType>(from.getType()) || from.getType() != type
                 ? b.createOrFold<Op>(type, from, ArrayRef(axes)...)
                 : from;
    });
  };
  if (auto slice = dyn_cast<tile::SliceOp>(op);
      slice && renumber(slice.getAxisAttr().getInt(), source) < 0)
    return replace(op,
                   [&](TileBuilder &b, Type) { return squeeze(b, source); });
  TypeSwitch<Operation *>(op)
      .Case([&](tile::DotOp dot) { rewriteDot(dot); })
      .Case<tile::LoadOp, tile::StoreOp, tile::AtomicOp, tile::WaitOp>(
          [&](auto access) { rewriteAccess(access); })
      .Case([&](tile::IotaOp) {
        replace(op, [](TileBuilder &b, Type type) { return b.zero(type); });
      })
      .Case([&](tile::ReshapeOp reshape) { rearrange(reshape); })
      .Case([&](tile::PermuteOp permute) {
        rearrange(permute, renumber(permute.getOrder(), source));
      })
      .Case([&](tile::BroadcastOp broadcast) {
        SmallVector<int64_t> axes;
        for (auto [axis, size] :
             llvm::zip_equal(broadcast.getAxes(), tile::getShape(source)))
          if (size != 1)
            axes.push_back(renumber(axis, broadcast));
        rearrange(broadcast, axes);
      })
      .Case([&](tile::MaskOp mask) {
        SmallVector<int64_t> axes = renumber(mask.getLengthAxes(), source);
        if (axes.empty() || axes.size() < mask.getLengths().size())
          return;
        mask.setLengthAxes(axes);
        squeezeAll(op);
      })
      .Case<tile::ReduceOp, tile::ScanOp, tile::SliceOp, tile::ConcatOp,
            tile::GatherOp>([&](auto along) {
        int64_t axis = along.getAxisAttr().getInt();
        if (!keepsAxis(op, axis,
                       isa<tile::ReduceOp>(op) ? source : op->getResult(0)))
          return;
        along.setAxis(renumber(axis, source));
        squeezeAll(op);
      });
}

void dropUnitAxes(tile::GridOp grid) {
  SmallVector<Operation *> ops;
  grid.walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
  AxisDropper dropper;
  for (Operation *op : ops)
    dropper.rewrite(op);
}

namespace {
struct DropUnitAxes : impl::DropUnitAxesBase<DropUnitAxes> {
  void runOnOperation() override {
    auto findBatchOfOne = [](tile::DotOp dot) {
      return WalkResult(failure(hasBatchOfOne(dot)));
    };
    for (tile::GridOp grid : listOutermostGrids(getOperation()))
      if (grid.walk(findBatchOfOne).wasInterrupted())
        dropUnitAxes(grid);
  }
};
} // namespace
} // namespace tilec
