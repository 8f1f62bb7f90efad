#include "compiler/schedule/ExpandShapeOps.h"

#include "compiler/schedule/Passes.h"
#include "compiler/transforms/TileBuilder.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_EXPANDSHAPEOPS
#include "compiler/schedule/Passes.h.inc"

static Value allocateFor(TileBuilder &b, Value tile) {
  return AllocOp::create(
      b, BufferType::getFor(tile.getType(), tile::getShape(tile).size() - 1));
}

static Value stash(TileBuilder &b, Value tile) {
  Value buffer = allocateFor(b, tile);
  WriteOp::create(b, tile, buffer);
  return buffer;
}

static void replace(Operation *op, Value value) {
  op->getResult(0).replaceAllUsesWith(value);
  op->erase();
}

/// Picks `index` along `axis`, and the same position along the other axes.
static Value pickAlong(TileBuilder &b, Value source, Value index,
                       int64_t axis) {
  ArrayRef<int64_t> shape = tile::getShape(index);
  auto indices =
      llvm::map_to_vector(llvm::seq<int64_t>(shape.size()), [&](int64_t other) {
        return other == axis ? index
                             : b.coordinates(shape, other, b.getI32Type());
      });
  return PickOp::create(b,
                        tile::getTileType(shape, getElementTypeOrSelf(source)),
                        stash(b, source), indices);
}

static void expand(tile::GatherOp gather) {
  TileBuilder b(gather);
  int64_t axis = gather.getAxisAttr().getInt();
  Value index = b.apply<arith::MinUIOp>(
      gather.getIndex(), tile::getShape(gather.getSource())[axis]);
  replace(gather, pickAlong(b, gather.getSource(), b.resize(index, 32), axis));
}

static void expand(tile::SliceOp slice) {
  TileBuilder b(slice);
  ArrayRef<int64_t> shape = slice.getType().getShape();
  int64_t axis = slice.getAxisAttr().getInt(),
          start = slice.getStartAttr().getInt();
  if (slice.getStep() == 1) {
    Position origin(shape.size(), 0);
    origin[axis] = start;
    return replace(slice, ReadOp::create(b, slice.getType(),
                                         stash(b, slice.getSource()), origin));
  }
  Value steps = b.mul(b.coordinates(shape, axis, b.getI32Type()),
                      slice.getStepAttr().getInt());
  replace(slice, pickAlong(b, slice.getSource(), b.add(steps, start), axis));
}

static void expand(tile::ConcatOp concat) {
  TileBuilder b(concat);
  Value buffer = allocateFor(b, concat);
  Position origin(concat.getType().getRank(), 0);
  for (Value source : concat.getSources()) {
    WriteOp::create(b, source, buffer, origin);
    origin[concat.getAxis()] += tile::getShape(source)[concat.getAxis()];
  }
  replace(concat, ReadOp::create(b, concat.getType(), buffer));
}

/// One thread does a scalar atomic and all need its result, which is what
/// happens to a tile of one element.
static void expand(tile::AtomicOp atomic) {
  Type element = atomic.getType();
  if (isa<ShapedType>(element) || atomic->use_empty())
    return;
  TileBuilder b(atomic);
  atomic.getTileMutable().assign(b.splat(atomic.getTile(), 1));
  if (atomic.getExpected())
    atomic.getExpectedMutable().assign(b.splat(atomic.getExpected(), 1));
  if (atomic.getMask())
    atomic.getMaskMutable().assign(b.splat(atomic.getMask(), 1));
  atomic.getOld().setType(atomic.getTile().getType());
  b.setInsertionPointAfter(atomic);
  auto old = tile::ReshapeOp::create(b, element, atomic.getOld());
  atomic.getOld().replaceAllUsesExcept(old, old);
}

void expandReshape(tile::ReshapeOp reshape) {
  TileBuilder b(reshape);
  ArrayRef<int64_t> from = tile::getShape(reshape.getSource()),
                    to = tile::getShape(reshape.getType());
  Value flat = b.coordinates(to, 0, b.getI32Type());
  for (int64_t axis : llvm::seq<int64_t>(1, to.size()))
    flat =
        b.add(b.mul(flat, to[axis]), b.coordinates(to, axis, b.getI32Type()));
  SmallVector<Value> indices(from.size());
  for (size_t axis : llvm::reverse(llvm::seq(from.size()))) {
    indices[axis] = b.urem(flat, from[axis]);
    flat = b.udiv(flat, from[axis]);
  }
  replace(reshape, PickOp::create(b, reshape.getType(),
                                  stash(b, reshape.getSource()), indices));
}

namespace {
struct ExpandShapeOps : impl::ExpandShapeOpsBase<ExpandShapeOps> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<tile::AtomicOp, tile::ConcatOp, tile::GatherOp, tile::SliceOp>(
              [](auto shapeOp) { expand(shapeOp); });
    });
  }
};
} // namespace
} // namespace tilec
