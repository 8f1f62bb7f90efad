// The reverse of the ops that move elements or combine them.

#include "compiler/analysis/Tiling.h"
#include "compiler/autodiff/Adjoint.h"
#include "compiler/autodiff/Combiners.h"
#include "compiler/autodiff/Partials.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilec::autodiff {

static Lengths keepAxes(Lengths lengths, ArrayRef<int64_t> axes) {
  llvm::erase_if(lengths, [&](const auto &length) {
    return !llvm::is_contained(axes, length.first);
  });
  return lengths;
}

Value Adjoint::getPadded(Value result, ArrayRef<int64_t> axes) {
  return mask(b.orZero(cotangents.lookup(result), result),
              keepAxes(launch.demand.get(result), axes));
}

static Value reshape(Builder &b, Value value, ArrayRef<int64_t> shape) {
  if (tile::getShape(value) == shape)
    return value;
  if (tile::getShape(value).empty())
    return b.splat(value, shape);
  return tile::ReshapeOp::create(
      b, tile::getTileType(shape, getElementTypeOrSelf(value)), value);
}

void Adjoint::transpose(tile::BroadcastOp op) {
  ArrayRef<int64_t> shape = tile::getShape(op.getSource());
  auto summed = llvm::to_vector(llvm::seq(op.getType().getRank()));
  for (auto [axis, size] : llvm::zip_equal(op.getAxes(), shape))
    if (size == op.getType().getDimSize(axis))
      llvm::erase(summed, axis);
  Value total = getPadded(op, summed);
  for (int64_t axis : llvm::reverse(summed))
    total = b.sum(total, axis);
  add(op.getSourceMutable(), reshape(b, total, shape));
}

void Adjoint::transpose(tile::PermuteOp op) {
  add(op.getSourceMutable(),
      b.createOrFold<tile::PermuteOp>(cotangents.lookup(op),
                                      invertPermutationVector(op.getOrder())));
}

void Adjoint::transpose(tile::ReshapeOp op) {
  ArrayRef<int64_t> from = tile::getShape(op.getSource()),
                    to = tile::getShape(op.getResult());
  auto regrouped =
      llvm::filter_to_vector(llvm::seq(std::ssize(to)), [&](int64_t axis) {
        return !findSameAxis(to, axis, from);
      });
  add(op.getSourceMutable(), reshape(b, getPadded(op, regrouped), from));
}

void Adjoint::transpose(tile::SliceOp op) {
  int64_t axis = op.getAxisAttr().getInt(), start = op.getStartAttr().getInt(),
          step = op.getStepAttr().getInt(),
          count = op.getType().getDimSize(axis);
  Value part = getPadded(op, axis);
  if (step < 0) {
    part = b.slice(part, axis, count - 1, count, -1);
    start += (count - 1) * step;
    step = -step;
  }
  auto shape = llvm::to_vector(tile::getShape(op.getSource()));
  Type element = getElementTypeOrSelf(part);
  if (step > 1 && count > 1) {
    // What lies before the start wraps round to an index that is outside.
    Value distance = b.sub(b.coordinates(shape, axis, b.getI64Type()), start),
          index = b.select(b.eq(b.urem(distance, step), 0),
                           b.udiv(distance, step), -1);
    return add(op.getSourceMutable(),
               tile::GatherOp::create(b, tile::getTileType(shape, element),
                                      part, index, axis));
  }
  int64_t size = shape[axis];
  SmallVector<Value> parts;
  auto pad = [&](int64_t zeros) {
    shape[axis] = zeros;
    if (zeros > 0)
      parts.push_back(b.zero(tile::getTileType(shape, element)));
  };
  pad(start);
  parts.push_back(part);
  pad(size - start - count);
  add(op.getSourceMutable(), b.concat(parts, axis));
}

void Adjoint::transpose(tile::ConcatOp op) {
  int64_t axis = op.getAxisAttr().getInt(), start = 0;
  Value whole = getPadded(op, axis);
  for (OpOperand &use : op->getOpOperands()) {
    int64_t size = tile::getShape(use.get())[axis];
    add(use, b.slice(whole, axis, std::exchange(start, start + size), size));
  }
}

/// Registers cannot be scattered to, but the work item's own memory can.
void Adjoint::transpose(tile::GatherOp op) {
  int64_t axis = op.getAxisAttr().getInt();
  ArrayRef<int64_t> shape = tile::getShape(op.getSource()),
                    picked = op.getType().getShape();
  Value terms = getPadded(op, axis), index = launch.replay.get(op.getIndex());
  if (picked[axis] == 1) {
    auto stretch = [&](Value tile) -> Value {
      return tile::BroadcastOp::create(
          b, tile::getTileType(shape, getElementTypeOrSelf(tile)), tile,
          llvm::to_vector(llvm::seq(std::ssize(shape))));
    };
    return add(op.getSourceMutable(),
               b.where(b.eq(b.coordinates(shape, axis, b.getI64Type()),
                            stretch(index)),
                       stretch(terms)));
  }
  Tensor sums{nullptr, llvm::map_to_vector(
                           shape, [&](int64_t size) { return b.i64(size); })};
  sums.memory =
      b.scratch(getElementTypeOrSelf(terms), sums.extents, /*isZeroed=*/true);
  Place scattered = sums.getWholePlace(b);
  scattered.offsets[axis] = index;
  scattered.axes[axis] = -1;
  b.atomic(tile::AtomicKind::Add, terms, sums.memory, scattered);
  add(op.getSourceMutable(), b.load(sums.memory, sums.getWholePlace(b), shape));
}

void Adjoint::transpose(tile::MaskOp op) {
  add(op.getSourceMutable(), cotangents.lookup(op));
  if (!isActive(op.getFill()))
    return;
  ArrayRef<int64_t> shape = op.getType().getShape();
  Lengths lengths;
  for (auto [axis, length] :
       llvm::zip_equal(op.getLengthAxes(), op.getLengths()))
    lengths.emplace_back(axis, length);
  Value isKept = mask(b.splat(b.boolean(true), shape), lengths);
  Value total =
      b.where(isKept, nullptr,
              getPadded(op, llvm::to_vector(llvm::seq(std::ssize(shape)))));
  while (!tile::getShape(total).empty())
    total = b.sum(total, 0);
  add(op.getFill(), total);
}

/// Rows and columns become the depth, along which both operands need zeros.
void Adjoint::transpose(tile::DotOp op) {
  add(op.getAccMutable(), cotangents.lookup(op));
  int64_t columns = op.getType().getRank() - 1, rows = columns - 1;
  // Narrowed before it is masked, it can serve both products.
  Value given = b.convert(cotangents.lookup(op), getOperandType(op));
  auto pad = [&](Value tile, int64_t axis) {
    return mask(tile, keepAxes(launch.demand.get(op), axis));
  };
  if (isActive(op.getA()))
    add(op.getAMutable(),
        multiplyAs(b, op, pad(given, columns),
                   b.transpose(pad(launch.replay.get(op.getB()), columns))));
  if (isActive(op.getB()))
    add(op.getBMutable(),
        multiplyAs(b, op, b.transpose(pad(launch.replay.get(op.getA()), rows)),
                   pad(given, rows)));
}

/// Sorting by where each came from takes it back there.
void Adjoint::transpose(tile::SortOp op) {
  int64_t axis = op.getAxisAttr().getInt();
  Value keys = launch.replay.get(op.getSources().front()),
        length = op.getLength() ? launch.replay.get(op.getLength()) : nullptr;
  SmallVector<Value> sources{
      keys, b.coordinates(tile::getShape(keys), axis, b.getI32Type())};
  sources = {tile::SortOp::create(b, ValueRange(sources).getTypes(), sources,
                                  length, axis, op.getDescending(),
                                  op.getIsUnsigned())
                 .getResult(1)};
  auto needed = llvm::filter_to_vector(op.getResults(), [&](Value result) {
    return cotangents.contains(result);
  });
  SmallVector<Value> given = getShared(op, axis);
  for (OpResult result : needed)
    sources.push_back(given[result.getResultNumber()]);
  auto back = tile::SortOp::create(b, ValueRange(sources).getTypes(), sources,
                                   length, axis);
  for (auto [result, cotangent] :
       llvm::zip_equal(needed, back.getResults().drop_front()))
    add(op->getOpOperand(cast<OpResult>(result).getResultNumber()), cotangent);
}

void Adjoint::transpose(tile::ReduceOp op) {
  Cotangents given = getShared(op, {});
  auto replayed = cast<tile::ReduceOp>(launch.replay.mapping.lookup(&*op));
  for (auto [use, cotangent] :
       llvm::zip(op->getOpOperands(), reverseReduce(b, replayed, given)))
    add(use, cotangent);
}

void Adjoint::transpose(tile::ScanOp op) {
  Cotangents given = getShared(op, op.getAxisAttr().getInt());
  auto replayed = cast<tile::ScanOp>(launch.replay.mapping.lookup(&*op));
  for (auto [use, cotangent] :
       llvm::zip(op->getOpOperands(), reverseScan(b, replayed, given)))
    add(use, cotangent);
}

SmallVector<Value> Adjoint::getShared(Operation *op, ArrayRef<int64_t> padded) {
  Lengths common = launch.demand.getCommon(op->getResults());
  llvm::erase_if(common, [&](const auto &length) {
    return llvm::is_contained(padded, length.first);
  });
  return llvm::map_to_vector(op->getResults(), [&](Value result) -> Value {
    if (!isActive(result))
      return nullptr;
    return mask(b.orZero(cotangents.lookup(result), result),
                launch.demand.get(result), common);
  });
}

} // namespace tilec::autodiff
