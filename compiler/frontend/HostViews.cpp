#include "compiler/frontend/HostViews.h"

#include "compiler/frontend/ViewBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using arith::CmpIPredicate;

namespace tilec::frontend {

/// The other ranks' copies are found by the parameter's own layout.
static LogicalResult checkNotPeers(Emitter &e, const View &view) {
  if (!view.isPeers)
    return success();
  return e.error(e.site,
                 "'{}' is a 'Peers', which host code cannot slice or reshape; "
                 "index it with spans in the 'grid' loop",
                 view.name);
}

static void require(TileBuilder &b, Value condition, const Twine &message) {
  if (matchInteger(condition).value_or(0) == 0)
    tile::AssertOp::create(b, condition, message.str(),
                           /*blames_arguments=*/true);
}

/// A constant extent is the emitter's own, as one of a signature is.
static View::Dim makeDim(Emitter &e, Value extent, bool isConstant) {
  std::optional<int64_t> size = matchInteger(extent);
  return {size ? e.createIndex(*size) : extent, size && isConstant};
}

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

namespace {
struct Slice {
  Value start;
  /// Null for the end of the dimension.
  Value stop;
  int64_t step;
  bool isConstant;
};
} // namespace

static FailureOr<Slice> readSlice(Emitter &e, const Index &index) {
  if (const auto *span = index.object.as<Span>()) {
    Value length = span->axis.isFull() ? e.createIndex(span->axis.capacity)
                                       : getLength(e, span->axis);
    return Slice{
        span->start,
        e.add(span->start, e.multiply(length, e.createIndex(span->step))),
        span->step, false};
  }
  if (failed(checkForwards(e, index)))
    return failure();
  return Slice{index.movingStart ? index.movingStart
                                 : e.createIndex(index.start.value_or(0)),
               index.stop ? e.createIndex(*index.stop) : index.movingStop,
               index.step, !index.movingStart && !index.movingStop};
}

static void applySlice(ViewBuilder &built, unsigned number, Slice slice,
                       SourceRange range) {
  TileBuilder &b = built.b;
  View::Dim &dim = built.view.dims[number];
  Value &stride = built.strides[number];
  require(
      b,
      b.compare(CmpIPredicate::sge,
                b.smin(slice.start, slice.stop ? slice.stop : slice.start), 0),
      llvm::formatv("a bound of '{}' is negative, and a tensor's indices do "
                    "not count from its end",
                    range));
  Value stop = slice.stop ? b.smin(slice.stop, dim.extent) : dim.extent;
  Value count = b.smax(b.sub(stop, slice.start), 0);
  if (slice.step > 1)
    count = b.udiv(b.add(count, slice.step - 1), slice.step);
  dim = makeDim(built.e, count, dim.isConstant && slice.isConstant);
  // An empty slice may start anywhere, but its address stays in the tensor.
  built.offset = b.add(
      built.offset, b.mul(b.select(b.sgt(count, 0), slice.start, 0), stride));
  if (slice.step > 1)
    stride = b.mul(stride, b.select(b.sgt(count, 1), b.i64(slice.step), 1));
  if (std::cmp_not_equal(number, built.unitDim))
    return;
  built.alignment = std::min(
      built.alignment, findAlignment(built.e, slice.start, built.view.type));
  if (slice.step > 1)
    built.unitDim = -1;
}

Object sliceTensor(Emitter &e, const Operand &tensor, ArrayRef<Index> indices) {
  const View &source = *tensor.as<View>();
  FailureOr<std::vector<Index>> expanded =
      expandIndices(e, tensor, source.free.size(), indices);
  if (failed(expanded))
    return failure();
  ViewBuilder built(e, source);
  built.view.free.clear();
  bool isMoved = false, isWhole = true;
  size_t position = 0;
  for (const Index &index : *expanded) {
    if (index.isNewAxis()) {
      built.view.free.push_back(built.addIdleDim());
      isMoved = true;
      continue;
    }
    unsigned number = source.free[position++];
    if (index.kind == Index::Kind::Object && !index.object.is<Span>()) {
      FailureOr<Value> fixed = expectScalarIndex(e, index.object);
      if (failed(fixed))
        return failure();
      built.view.dims[number].index = *fixed;
      continue;
    }
    built.view.free.push_back(number);
    FailureOr<Slice> slice = readSlice(e, index);
    if (failed(slice))
      return failure();
    if (matchInteger(slice->start) == 0 && !slice->stop && slice->step == 1)
      continue;
    applySlice(built, number, *slice, index.object.range);
    isMoved = true;
    isWhole = false;
  }
  if (!isMoved)
    return built.view;
  return succeeded(checkNotPeers(e, source)) ? built.finish(isWhole) : Object();
}

//===----------------------------------------------------------------------===//
// Reshapes
//===----------------------------------------------------------------------===//

namespace {

/// Leaves out extents of 1, and those at either end that stay as they are. The
/// rest are regrouped.
class Reshape {
public:
  Reshape(Emitter &e, const Operand &tensor)
      : e(e), b(e.getLocation(), e.builder), tensor(tensor),
        source(*tensor.as<View>()) {}

  LogicalResult read(const Operand &shape);
  LogicalResult checkCount(SourceRange shape);
  View build(StringRef advice);

private:
  Value getOld(unsigned dim) const { return source.dims[dim].extent; }
  Value hasZero(ArrayRef<View::Dim> dims);
  void unpadScratch() const;
  SmallVector<Value> findStrides(ViewBuilder &built, bool keepsUnit,
                                 StringRef advice);

  Emitter &e;
  TileBuilder b;
  const Operand &tensor;
  const View &source;
  std::vector<View::Dim> wanted;
  /// For each of those, the dimension of the source that it is, if any.
  SmallVector<std::optional<unsigned>> kept;
  /// What is regrouped: dimensions of the source, and places in `wanted`.
  SmallVector<unsigned> from, to;
  std::optional<unsigned> open;
  Value isEmpty;
};

} // namespace

LogicalResult Reshape::read(const Operand &shape) {
  const auto *tuple = shape.as<Tuple>();
  for (const Object &entry : tuple ? tuple->get() : ArrayRef<Object>(shape)) {
    FailureOr<Value> extent =
        expectIndex(e, {entry, shape.range}, "each extent of a shape");
    if (failed(extent))
      return failure();
    int64_t size = entry.is<Integer>() ? *matchInteger(*extent) : 0;
    if (size < -1 || (size == -1 && open))
      return e.error(shape.range,
                     "a shape may have one -1, for what the others leave, and "
                     "no other negative extent");
    if (size == -1)
      open = wanted.size();
    if (size != 1)
      to.push_back(wanted.size());
    wanted.push_back({*extent, entry.is<Integer>()});
  }
  for (unsigned dim : source.free)
    if (matchInteger(getOld(dim)) != 1)
      from.push_back(dim);

  kept.resize(wanted.size());
  auto keep = [&](unsigned *dim, unsigned *place) {
    if (!isEqualConstantIntOrValue(getOld(*dim), wanted[*place].extent))
      return false;
    kept[*place] = *dim;
    from.erase(dim);
    to.erase(place);
    return true;
  };
  while (!from.empty() && !to.empty() &&
         (keep(&from.back(), &to.back()) || keep(from.begin(), to.begin())))
    ;
  return success();
}

Value Reshape::hasZero(ArrayRef<View::Dim> dims) {
  Value result = b.boolean(false);
  for (const View::Dim &dim : dims)
    result = b.bitOr(result, b.eq(dim.extent, 0));
  return result;
}

LogicalResult Reshape::checkCount(SourceRange shape) {
  Value rest = b.i64(1), divides = b.boolean(true), isSound = divides;
  bool isConstant = true;
  for (unsigned dim : from) {
    rest = b.mul(rest, getOld(dim));
    isConstant &= source.dims[dim].isConstant;
  }
  // Dividing cannot overflow, as a product of the new extents could.
  for (unsigned place : to) {
    if (place == open)
      continue;
    Value extent = wanted[place].extent, divisor = b.smax(extent, 1);
    isSound = b.bitAnd(isSound, b.compare(CmpIPredicate::sge, extent, 0));
    divides = b.bitAnd(
        divides, b.bitAnd(b.sgt(extent, 0), b.eq(b.urem(rest, divisor), 0)));
    rest = b.udiv(rest, divisor);
    isConstant &= wanted[place].isConstant;
  }
  if (open)
    wanted[*open] = makeDim(e, rest, isConstant);
  else
    divides = b.bitAnd(divides, b.eq(rest, 1));
  isEmpty = hasZero(llvm::map_to_vector(
      source.free, [&](unsigned dim) { return source.dims[dim]; }));
  Value agrees = b.bitAnd(isSound, b.select(isEmpty, hasZero(wanted), divides));
  if (matchInteger(agrees) == 0)
    return e.error(shape, "this shape must hold as many elements as '{}'",
                   tensor.range);
  require(b, agrees,
          llvm::formatv("the shape '{}' does not hold as many elements as '{}'",
                        shape, tensor.range));
  return success();
}

/// A scratch pads its rows for speed, which must not keep them from merging.
void Reshape::unpadScratch() const {
  auto scratch =
      tile::getStorage(source.memory).getDefiningOp<tile::ScratchOp>();
  if (!scratch || scratch.getExtents().size() < 2 || from.size() < 2)
    return;
  Value row = scratch.getExtents().back();
  int unit = cast<tile::MemoryType>(source.memory.getType()).getUnitDim();
  int alignment = findAlignment(e, row, source.type);
  bool keepsRows = unit >= 0 && getOld(unit) == row &&
                   (source.dims[unit].index ||
                    llvm::is_contained(kept, static_cast<unsigned>(unit)));
  if (keepsRows || alignment == kFullAlignment)
    return;
  for (Value view : tile::listViews(scratch)) {
    auto type = cast<tile::MemoryType>(view.getType());
    view.setType(tile::MemoryType::get(type.getContext(), type.getRank(),
                                       type.getElementType(), type.getUnitDim(),
                                       std::min(type.getAlignment(), alignment),
                                       false, false));
  }
}

/// The old dimensions fall into runs, in which each steps over the next. A new
/// dimension must lie within a run, and takes its stride from the run's first.
SmallVector<Value> Reshape::findStrides(ViewBuilder &built, bool keepsUnit,
                                        StringRef advice) {
  // How many elements each new dimension steps over.
  SmallVector<Value> steps(to.size(), b.i64(1));
  for (size_t i = to.size() - 1; i > 0; --i)
    steps[i - 1] = b.mul(steps[i], b.smax(wanted[to[i]].extent, 1));
  Value dense =
      from.empty() ? b.i64(kFullAlignment) : built.strides[from.back()];
  auto strides = llvm::map_to_vector(
      steps, [&](Value step) { return b.mul(dense, step); });

  Value step = b.i64(1), isViewable = b.boolean(true);
  for (size_t i = from.size(); i-- > 1;) {
    Value inner = b.smax(getOld(from[i]), 1),
          stride = built.strides[from[i - 1]];
    step = b.mul(step, inner);
    dense = b.mul(dense, inner);
    Value startsRun =
        b.bitAnd(b.ne(getOld(from[i - 1]), 1), b.ne(stride, dense));
    Value isSound = b.bitXor(startsRun, 1);
    for (size_t j = 0; j + keepsUnit < to.size(); ++j) {
      isSound = b.bitOr(isSound, b.eq(steps[j], step));
      strides[j] = b.select(
          b.bitAnd(startsRun, b.compare(CmpIPredicate::sge, steps[j], step)),
          b.mul(stride, b.udiv(steps[j], b.smax(step, 1))), strides[j]);
    }
    isViewable = b.bitAnd(isViewable, isSound);
    dense = b.select(startsRun, stride, dense);
  }
  require(
      b, b.bitOr(isViewable, isEmpty),
      llvm::formatv("the strides of '{}' do not let its dimensions merge{}; "
                    "pass a contiguous copy",
                    tensor.range, advice));
  return strides;
}

View Reshape::build(StringRef advice) {
  unpadScratch();
  ViewBuilder built(e, source);
  bool keepsUnit = !from.empty() && std::cmp_equal(from.back(), built.unitDim);
  SmallVector<Value> strides;
  if (!to.empty())
    strides = findStrides(built, keepsUnit, advice);
  built.view.free.clear();
  for (auto [place, dim] : llvm::enumerate(wanted)) {
    if (const unsigned *found = llvm::find(to, place); found != to.end()) {
      built.view.free.push_back(built.addDim(dim, strides[found - to.begin()]));
    } else if (std::optional<unsigned> old = kept[place]) {
      built.view.dims[*old].isConstant |= dim.isConstant;
      built.view.free.push_back(*old);
    } else {
      built.view.free.push_back(built.addIdleDim());
    }
  }
  if (keepsUnit && !to.empty()) {
    built.unitDim = static_cast<int>(built.view.free[to.back()]);
    if (to.size() > 1)
      built.alignment =
          std::min(built.alignment,
                   findAlignment(e, wanted[to.back()].extent, source.type));
  }
  // Only the address of a flattened tensor counts, and it may be longer than a
  // tensor map allows.
  if (wanted.size() == 1 && from.size() > 1) {
    built.isMappable = false;
    if (source.memory.getDefiningOp<tile::ScratchOp>() &&
        source.free.size() == source.dims.size())
      built.alignment = kFullAlignment;
  }
  return built.finish(/*isWhole=*/true);
}

Object reshapeTensor(Emitter &e, const Operand &tensor, const Operand &shape,
                     StringRef advice) {
  Reshape reshape(e, tensor);
  if (failed(checkNotPeers(e, *tensor.as<View>())) ||
      failed(reshape.read(shape)) || failed(reshape.checkCount(shape.range)))
    return failure();
  return reshape.build(advice);
}

} // namespace tilec::frontend
