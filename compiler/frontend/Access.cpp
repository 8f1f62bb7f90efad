#include "compiler/frontend/Access.h"

#include "compiler/frontend/HostViews.h"
#include "compiler/frontend/Lists.h"
#include "compiler/frontend/Rearrange.h"
#include "compiler/frontend/Untyped.h"
#include "compiler/frontend/ViewBuilder.h"

using namespace mlir;

namespace tilec::frontend {

std::pair<int64_t, int64_t> Index::resolve(int64_t size) const {
  int64_t lowest = step < 0 ? -1 : 0, highest = size + lowest;
  auto clip = [&](std::optional<int64_t> bound, int64_t absent) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, lowest,
                              highest)
                 : absent;
  };
  int64_t first = clip(start, step < 0 ? highest : lowest);
  int64_t last = clip(stop, step < 0 ? lowest : highest);
  return {first,
          std::max<int64_t>(llvm::divideCeilSigned(last - first, step), 0)};
}

View makeView(Value memory, ElementType type, bool isWritable, SourceRange name,
              std::vector<View::Dim> dims) {
  auto all = llvm::seq<unsigned>(dims.size());
  return {memory,          type,
          isWritable,      name,
          std::move(dims), {all.begin(), all.end()}};
}

View createScratch(Emitter &e, ElementType type, std::vector<View::Dim> dims,
                   bool isZeroed, SourceRange name) {
  constexpr int kMappableRank = 5;
  auto extents = llvm::map_to_vector(
      dims, [](const View::Dim &dim) { return dim.extent; });
  int rank = static_cast<int>(dims.size());
  std::optional<int64_t> row =
      rank > 1 ? matchInteger(extents.back()) : std::nullopt;
  bool hasWholeRows = row && *row % (kFullAlignment / getInfo(type).bytes) == 0;
  auto memory = tile::MemoryType::get(
      e.builder.getContext(), rank, e.getType(type), rank - 1, kFullAlignment,
      hasWholeRows, rank >= 1 && rank <= kMappableRank);
  return makeView(e.create<tile::ScratchOp>(memory, extents, isZeroed), type,
                  /*isWritable=*/true, name, std::move(dims));
}

Object getExtent(const View::Dim &dim) {
  if (std::optional<int64_t> size = matchInteger(dim.extent);
      size && dim.isConstant)
    return makeInteger(*size);
  return Tile{dim.extent, ElementType::I64};
}

FailureOr<std::vector<Index>> expandIndices(Emitter &e, const Operand &base,
                                            size_t rank,
                                            ArrayRef<Index> indices) {
  size_t used = llvm::count_if(indices, [](const Index &index) {
    return index.kind != Index::Kind::Ellipsis && !index.isNewAxis();
  });
  if (used > rank)
    return e.error(e.site, "'{}' takes {}, but has {} here; remove the rest",
                   base.range, syntax::countOf(rank, "index", "indices"), used);
  std::vector<Index> expanded;
  bool hasEllipsis = false;
  for (const Index &index : indices) {
    if (index.kind != Index::Kind::Ellipsis) {
      expanded.push_back(index);
      continue;
    }
    if (std::exchange(hasEllipsis, true))
      return e.error(index.object.range,
                     "an index may have one '...'; write ':' for each "
                     "axis instead");
    expanded.insert(expanded.end(), rank - used, Index{.object = index.object});
  }
  if (!hasEllipsis)
    expanded.insert(expanded.end(), rank - used,
                    Index{.object = {None{}, base.range}});
  return expanded;
}

static LogicalResult checkNotNegative(Emitter &e, bool isNegative,
                                      SourceRange range) {
  if (!isNegative)
    return success();
  return e.error(range,
                 "a tensor's indices do not count from its end; subtract from "
                 "the extent, as in 'x[N - 1]'");
}

FailureOr<Value> expectScalarIndex(Emitter &e, const Operand &index) {
  const auto *constant = index.as<Integer>();
  if (failed(
          checkNotNegative(e, constant && constant->isNegative(), index.range)))
    return failure();
  return expectIndex(e, index, "an index");
}

LogicalResult checkForwards(Emitter &e, const Index &slice) {
  if (failed(checkNotNegative(
          e, slice.start.value_or(0) < 0 || slice.stop.value_or(0) < 0,
          slice.object.range)))
    return failure();
  if (slice.step > 0)
    return success();
  return e.error(
      slice.object.range,
      "a tensor cannot be sliced backwards; 'flip' the tile instead");
}

/// The span that `slice` takes of dimension `position` of `tensor`.
static FailureOr<Span> locateSlice(Emitter &e, const Operand &tensor,
                                   size_t position, const Index &slice) {
  const View &view = *tensor.as<View>();
  SourceRange range = slice.object.range;
  int64_t start = slice.start.value_or(0);
  if (failed(checkForwards(e, slice)))
    return failure();
  const View::Dim &dim = view.dims[view.free[position]];
  std::optional<int64_t> stop = slice.stop;
  if (!stop && dim.isConstant)
    stop = matchInteger(dim.extent);
  if (!stop)
    return e
        .error(
            range,
            "this takes all of dimension {} of '{}', but a tile's capacity is "
            "constant and that extent is known only at run time",
            position, tensor.range)
        .note(view.name,
              "declare the extent 'const', or index with the spans of "
              "'tiles(extent, size)'");
  if (*stop <= start)
    return e.error(
        range,
        "this takes no position of dimension {} of '{}', and a tile has "
        "at least one; guard it with an 'if'",
        position, tensor.range);
  return Span{e.createIndex(start),
              slice.step,
              {llvm::divideCeilSigned(*stop - start, slice.step)}};
}

FailureOr<Place> locate(Emitter &e, const Operand &tensor,
                        ArrayRef<Index> indices, SourceRange range) {
  const View &view = *tensor.as<View>();
  if (!e.isOnDevice)
    return e.error(
        range,
        "host code cannot touch the elements of '{}'; move this into a "
        "'grid' loop, such as 'for n in grid(tiles(N, 1024))'",
        view.name);
  FailureOr<std::vector<Index>> expanded =
      expandIndices(e, tensor, view.free.size(), indices);
  if (failed(expanded))
    return failure();

  Place place{view, range};
  for (const View::Dim &dim : view.dims) {
    place.offsets.push_back(dim.index);
    place.extents.push_back(dim.extent);
  }
  place.axes.assign(view.dims.size(), -1);
  place.steps.assign(view.dims.size(), 1);

  // The axes of the index tiles go in once all of them have met.
  SmallVector<std::pair<unsigned, Tile>> gathers;
  Shape gathered;
  int64_t gatheredAt = 0;
  size_t position = 0;
  for (const Index &index : *expanded) {
    if (index.isNewAxis()) {
      place.shape.push_back({1});
      continue;
    }
    unsigned dim = view.free[position++];
    const Operand &object = index.object;
    if (index.kind == Index::Kind::Slice || object.is<Span>()) {
      FailureOr<Span> span = index.kind == Index::Kind::Slice
                                 ? locateSlice(e, tensor, position - 1, index)
                                 : *object.as<Span>();
      if (failed(span))
        return failure();
      place.offsets[dim] = span->start;
      place.steps[dim] = span->step;
      place.axes[dim] = std::ssize(place.shape);
      place.shape.push_back(span->axis);
      continue;
    }
    const auto *given = object.as<Tile>();
    if (!object.is<View>() && (!given || given->shape.empty())) {
      FailureOr<Value> offset = expectScalarIndex(e, object);
      if (failed(offset))
        return failure();
      place.offsets[dim] = *offset;
      continue;
    }
    FailureOr<Tile> tile = expectTile(e, object);
    if (failed(tile) || failed(meetShape(e, gathered, *tile, object.range)))
      return failure();
    if (!isInteger(tile->type))
      return e.error(object.range,
                     "an index tile holds integers, but '{}' is {}; convert it "
                     "with '.to(i64)', or give a mask to 'load' or 'store'",
                     object.range, describe(*tile));
    if (gathers.empty())
      gatheredAt = std::ssize(place.shape);
    gathers.emplace_back(dim, convert(e, *tile, ElementType::I64));
  }

  place.shape.insert(place.shape.begin() + gatheredAt, gathered.begin(),
                     gathered.end());
  if (failed(checkShape(e, place.shape)))
    return failure();
  int64_t gatheredEnd = gatheredAt + std::ssize(gathered);
  for (int64_t &axis : place.axes)
    axis += axis >= gatheredAt ? std::ssize(gathered) : 0;
  for (auto &[dim, tile] : gathers) {
    auto axes =
        llvm::to_vector(llvm::seq(gatheredEnd - tile.getRank(), gatheredEnd));
    place.offsets[dim] =
        axes.empty() ? tile.value : broadcast(e, tile, place.shape, axes).value;
  }
  return place;
}

FailureOr<SmallVector<Value>> fitToPlace(Emitter &e, Place &place,
                                         ArrayRef<const Operand *> operands) {
  SmallVector<Value> values;
  for (const Operand *operand : operands) {
    if (!operand) {
      values.emplace_back();
      continue;
    }
    const auto *tile = operand->as<Tile>();
    if (!tile || failed(fitShape(e, place.shape, *tile, operand->range)))
      return failure();
    values.push_back(broadcast(e, *tile, place.shape).value);
  }
  return values;
}

LogicalResult checkWritable(Emitter &e, const Place &place) {
  if (place.view.isWritable)
    return success();
  return e.error(place.range, "'{}' is read-only", place.view.name)
      .note(place.view.name,
            "declare it 'Out' if it is a result, or 'InOut' to update it");
}

Tile load(Emitter &e, const Place &place, Value mask, Value other) {
  // `x[None, n]` is built as `x[n][None]`, so that later passes meet one form.
  bool isPlain = !mask && !other &&
                 llvm::none_of(ValueRange(place.offsets).getTypes(),
                               llvm::IsaPred<TensorType>);
  for (int64_t axis = 0; isPlain && axis < std::ssize(place.shape); ++axis) {
    if (llvm::is_contained(place.axes, axis))
      continue;
    Place thinner = place;
    thinner.shape.erase(thinner.shape.begin() + axis);
    for (int64_t &along : thinner.axes)
      along -= along > axis ? 1 : 0;
    return insertAxis(e, load(e, thinner), axis);
  }
  Lengths lengths(e, place.shape);
  return {e.create<tile::LoadOp>(e.getType(place.view.type, place.shape),
                                 place.view.memory, place.offsets,
                                 place.extents, place.axes, place.steps,
                                 lengths.values, lengths.axes, mask, other),
          place.view.type, place.shape};
}

LogicalResult store(Emitter &e, Place place, const Operand &value,
                    const Operand *mask) {
  if (failed(checkWritable(e, place)))
    return failure();
  Operand stored(coerce(e, value, place.view.type), value.range);
  FailureOr<SmallVector<Value>> values = fitToPlace(e, place, {&stored, mask});
  if (failed(values))
    return failure();
  Lengths lengths(e, place.shape);
  e.create<tile::StoreOp>((*values)[0], place.view.memory, place.offsets,
                          place.extents, place.axes, place.steps,
                          lengths.values, lengths.axes, (*values)[1]);
  return success();
}

static Object subscriptTensor(Emitter &e, const Operand &tensor,
                              ArrayRef<Index> indices) {
  View view = *tensor.as<View>();
  auto isScalar = [](const Index &index) {
    const auto *tile = index.object.as<Tile>();
    return index.kind == Index::Kind::Object &&
           (index.object.isNumber() || (tile && tile->shape.empty()));
  };
  if (!e.isOnDevice && !llvm::all_of(indices, isScalar))
    return sliceTensor(e, tensor, indices);
  if (indices.size() >= view.free.size() || !llvm::all_of(indices, isScalar)) {
    FailureOr<Place> place = locate(e, tensor, indices, e.site);
    return succeeded(place) ? load(e, *place) : Object();
  }
  for (const Index &index : indices) {
    FailureOr<Value> offset = expectScalarIndex(e, index.object);
    if (failed(offset))
      return failure();
    view.dims[view.free.front()].index = *offset;
    view.free.erase(view.free.begin());
  }
  return view;
}

static Object subscriptTuple(Emitter &e, const Operand &tuple,
                             ArrayRef<Index> indices) {
  ArrayRef<Object> members = tuple.as<Tuple>()->get();
  int64_t size = std::ssize(members);
  FailureOr<std::vector<Index>> expanded = expandIndices(e, tuple, 1, indices);
  if (failed(expanded))
    return failure();
  const Index &index = expanded->size() == 1
                           ? expanded->front()
                           : *llvm::find_if(*expanded, [](const Index &entry) {
                               return entry.isNewAxis();
                             });
  if (index.kind == Index::Kind::Slice) {
    auto [first, count] = index.resolve(size);
    std::vector<Object> part;
    part.reserve(count);
    for (int64_t i = 0; i < count; ++i)
      part.push_back(members[first + (i * index.step)]);
    return makeTuple(e, std::move(part));
  }
  FailureOr<int64_t> position =
      expectInteger(e, index.object, "an index into a tuple");
  if (failed(position))
    return failure();
  if (*position < -size || *position >= size)
    return e.error(index.object.range,
                   "'{}' has no member {}; it has {}, counted from 0",
                   tuple.range, *position, size);
  return members[*position < 0 ? *position + size : *position];
}

Object subscript(Emitter &e, const Operand &base, ArrayRef<Index> indices) {
  if (base.is<View>())
    return subscriptTensor(e, base, indices);
  if (base.is<List>())
    return subscriptList(e, base, indices);
  if (base.is<Tuple>())
    return subscriptTuple(e, base, indices);
  return computeWithTwin(e, base, [&](ArrayRef<Operand> tile) {
    return subscriptTile(e, tile.front(), indices);
  });
}

} // namespace tilec::frontend
