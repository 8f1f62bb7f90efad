#include "compiler/expand/ExpandShapeOps.h"

#include "compiler/analysis/Gathers.h"
#include "compiler/expand/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_EXPANDSHAPEOPS
#include "compiler/expand/Passes.h.inc"

/// A buffer that holds `tile`: one that this block has already filled, if any.
static Value getBuffer(TileBuilder &b, Value tile) {
  for (Operation *user : tile.getUsers())
    if (auto write = dyn_cast<WriteOp>(user))
      if (write.getOrigin().empty() &&
          write.getBuffer().getDefiningOp<AllocOp>() &&
          write->getBlock() == b.getInsertionBlock() &&
          write->isBeforeInBlock(&*b.getInsertionPoint()))
        return write.getBuffer();
  return stash(b, tile, tile::getShape(tile).size() - 1);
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
                        getBuffer(b, source), indices);
}

static void expand(tile::GatherOp gather) {
  TileBuilder b(gather);
  int64_t axis = gather.getAxisAttr().getInt();
  if (std::optional<int64_t> mask = findButterflyMask(gather))
    return replace(gather,
                   ButterflyOp::create(b, gather.getSource(), axis, *mask));
  Value index =
      b.resize(b.apply<arith::MinUIOp>(
                   gather.getIndex(), tile::getShape(gather.getSource())[axis]),
               32);
  Value table = findTable(gather);
  if (!table || table == gather.getSource())
    return replace(gather, pickAlong(b, gather.getSource(), index, axis));
  // It is written once, however many loops lie between.
  b.setInsertionPointAfterValue(table);
  Value buffer = stash(b, table, 0);
  b.setInsertionPoint(gather);
  replace(gather, PickOp::create(b, gather.getType(), buffer, index));
}

/// Rows of a buffer are swizzled, so that a thread's neighbours lie in other
/// banks.
static void expand(ButterflyOp butterfly) {
  TileBuilder b(butterfly);
  ArrayRef<int64_t> shape = butterfly.getType().getShape();
  int64_t axis = butterfly.getAxisAttr().getInt(),
          row = 128 / tile::getElementBytes(butterfly.getType());
  Value partner = b.bitXor(b.coordinates(shape, axis, b.getI32Type()),
                           butterfly.getMaskAttr().getInt());
  if (shape.size() > 1 || shape[0] <= row)
    return replace(butterfly,
                   pickAlong(b, butterfly.getSource(), partner, axis));
  Value rows = tile::ReshapeOp::create(
      b, butterfly.getType().clone({shape[0] / row, row}),
      butterfly.getSource());
  replace(butterfly, PickOp::create(b, butterfly.getType(), stash(b, rows, 1),
                                    ValueRange{b.udiv(partner, row),
                                               b.urem(partner, row)}));
}

/// One position of an axis is the only one that is not cleared before a
/// reduction.
static void expandByReducing(tile::SliceOp slice) {
  TileBuilder b(slice);
  SmallVector<int64_t> shape(tile::getShape(slice.getSource()));
  int64_t axis = slice.getAxisAttr().getInt();
  Type word = b.getIntegerType(slice.getType().getElementTypeBitWidth());
  Value bits = b.createOrFold<arith::BitcastOp>(tile::getTileType(shape, word),
                                                slice.getSource());
  bits = b.select(b.eq(b.coordinates(shape, axis, b.getI32Type()),
                       slice.getStartAttr().getInt()),
                  bits, 0);
  shape.erase(shape.begin() + axis);
  auto reduce =
      tile::ReduceOp::create(b, tile::getTileType(shape, word), bits,
                             b.zero(word), axis, /*commutative=*/true);
  auto others = llvm::to_vector(llvm::seq(slice.getType().getRank()));
  llvm::erase(others, axis);
  bits = tile::BroadcastOp::create(b, slice.getType().clone(word),
                                   reduce.getResult(0), others);
  Value result = b.createOrFold<arith::BitcastOp>(slice.getType(), bits);
  Block *combiner = b.createBlock(&reduce.getCombiner(), {}, {word, word},
                                  {b.getLoc(), b.getLoc()});
  tile::YieldOp::create(
      b, b.bitOr(combiner->getArgument(0), combiner->getArgument(1)));
  replace(slice, result);
}

static void expand(tile::SliceOp slice) {
  TileBuilder b(slice);
  ArrayRef<int64_t> shape = slice.getType().getShape();
  int64_t axis = slice.getAxisAttr().getInt(),
          start = slice.getStartAttr().getInt();
  if (shape[axis] == 1 &&
      llvm::count_if(slice.getSource().getUsers(),
                     llvm::IsaPred<tile::SliceOp, WriteOp>) == 1)
    return expandByReducing(slice);
  if (slice.getStep() == 1) {
    Position origin(shape.size(), 0);
    origin[axis] = start;
    return replace(slice,
                   ReadOp::create(b, slice.getType(),
                                  getBuffer(b, slice.getSource()), origin));
  }
  Value steps = b.mul(b.coordinates(shape, axis, b.getI32Type()),
                      slice.getStepAttr().getInt());
  replace(slice, pickAlong(b, slice.getSource(), b.add(steps, start), axis));
}

static void expand(tile::ConcatOp concat) {
  TileBuilder b(concat);
  Value buffer = AllocOp::create(
      b, BufferType::getFor(concat.getType(), concat.getType().getRank() - 1));
  Position origin(concat.getType().getRank(), 0);
  for (Value source : concat.getSources()) {
    WriteOp::create(b, source, buffer, origin);
    origin[concat.getAxis()] += tile::getShape(source)[concat.getAxis()];
  }
  replace(concat, ReadOp::create(b, concat.getType(), buffer));
}

static void expand(tile::ReshapeOp reshape) {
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
                                  getBuffer(b, reshape.getSource()), indices));
}

void expandThroughShared(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case<tile::ConcatOp, tile::ReshapeOp, tile::SliceOp, ButterflyOp>(
          [](auto shapeOp) { expand(shapeOp); });
}

void widenToTile(tile::AccessOpInterface access) {
  TileBuilder b(access);
  auto widen = [&](MutableOperandRange operands) {
    for (OpOperand &operand : operands)
      operand.set(b.splat(operand.get(), 1));
  };
  if (auto load = dyn_cast<tile::LoadOp>(*access)) {
    widen(load.getMaskMutable());
    widen(load.getOtherMutable());
  } else {
    auto atomic = cast<tile::AtomicOp>(*access);
    widen(atomic.getMaskMutable());
    widen(atomic.getTileMutable());
    widen(atomic.getExpectedMutable());
  }
  Value result = access->getResult(0);
  Type element = result.getType();
  result.setType(tile::getTileType(1, element));
  b.setInsertionPointAfter(access);
  auto scalar = tile::ReshapeOp::create(b, element, result);
  result.replaceAllUsesExcept(scalar, scalar);
}

/// Reads only the part that `slice` wants of a tile that is in a buffer.
static void narrowRead(tile::SliceOp slice) {
  auto read = slice.getSource().getDefiningOp<ReadOp>();
  if (!read || slice.getStep() != 1)
    return;
  Position origin(read.getOrigin());
  origin.resize(slice.getType().getRank());
  origin[slice.getAxis()] += slice.getStartAttr().getInt();
  // The buffer may be released before the slice.
  TileBuilder b(read);
  replace(slice, ReadOp::create(b, slice.getType(), read.getBuffer(), origin));
}

namespace {
struct ExpandShapeOps : impl::ExpandShapeOpsBase<ExpandShapeOps> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case([](tile::GatherOp gather) { expand(gather); })
          .Case([](tile::SliceOp slice) { narrowRead(slice); })
          .Case([](tile::AtomicOp atomic) {
            // One thread does a scalar atomic, and all need its result.
            if (!isa<ShapedType>(atomic.getType()) && !atomic->use_empty())
              widenToTile(atomic);
          });
    });
  }
};
} // namespace
} // namespace tilec
