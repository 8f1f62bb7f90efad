#include "compiler/lower/SharedTile.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

SharedTile getSharedTile(const ThreadBuilder &b, Value buffer) {
  auto chosen = b.swizzles.find(buffer);
  return {cast<BufferType>(buffer.getType()), b.getScalar(buffer), nullptr,
          chosen == b.swizzles.end() ? nullptr : &chosen->second};
}

SharedTile SharedTile::getMatrix(ThreadBuilder &b, Value index) const {
  if (!index)
    return *this;
  Position shape(type.getShape().drop_front());
  unsigned inner = type.getInner() - 1;
  Value offset =
      b.mul(index, std::exchange(shape[1 - inner], type.getRowCount()) *
                       type.getRowBytes());
  return {
      BufferType::get(type.getContext(), shape, type.getElementType(), inner,
                      type.getRowBytes()),
      b.add(base, b.resize(offset, base.getType().getIntOrFloatBitWidth()))};
}

Value SharedTile::getOffset(ThreadBuilder &b, ValueRange coordinates) const {
  Value row = b.i32(0), column = coordinates[type.getInner()];
  for (auto [axis, size] : llvm::enumerate(type.getShape()))
    if (axis != type.getInner())
      row = b.add(b.mul(row, size), coordinates[axis]);
  Value offset = b.mul(row, type.getRowBytes());
  if (type.isSwizzled() && type.getSlabCount() > 1) {
    offset = b.add(offset, b.mul(b.udiv(column, type.getSlabWidth()),
                                 type.getSlabBytes()));
    column = b.urem(column, type.getSlabWidth());
  }
  return b.add(offset, b.mul(column, tile::getElementBytes(type)));
}

SharedCursor::SharedCursor(ThreadBuilder &b, SharedTile tile,
                           const Layout &layout)
    : b(b), tile(tile) {
  for (unsigned axis : llvm::seq(layout.getRank()))
    start.push_back(b.getThreadOffset(layout, axis));
}

/// Rows whose flips turn out the same share a register too.
Address SharedCursor::getUnderChosenSwizzle(ArrayRef<int64_t> distance) {
  BufferType type = tile.type;
  unsigned inner = type.getInner();
  Position near(2), far(distance);
  near[1 - inner] = distance[1 - inner] % tile.swizzle->getPeriod();
  near[inner] = distance[inner] % type.getSlabWidth();
  far[inner] -= near[inner];
  Value &base = bases[near];
  if (!base) {
    Fragment coordinates = start;
    coordinates[inner] = b.add(start[inner], near[inner]);
    Value flips =
        tile.swizzle->getFlips(b, b.add(start[1 - inner], near[1 - inner]));
    base = b.add(tile.base,
                 b.resize(b.bitXor(tile.getOffset(b, coordinates), flips),
                          tile.base.getType().getIntOrFloatBitWidth()));
  }
  return {base, type.getOffset(far)};
}

Address SharedCursor::getAddress(ArrayRef<int64_t> distance) {
  BufferType type = tile.type;
  if (tile.swizzle)
    return getUnderChosenSwizzle(distance);
  Position near(distance.size(), 0), far(distance);
  if (type.isSwizzled()) {
    int64_t rowsPerStep = 1;
    for (size_t axis : llvm::reverse(llvm::seq(distance.size()))) {
      bool isInner = axis == type.getInner();
      near[axis] = distance[axis] % (isInner ? type.getSlabWidth()
                                             : 8 / std::gcd(8, rowsPerStep));
      far[axis] -= near[axis];
      rowsPerStep *= isInner ? 1 : type.getShape()[axis];
    }
  }
  Value &base = bases[near];
  if (!base) {
    Fragment coordinates;
    for (auto [first, step] : llvm::zip_equal(start, near))
      coordinates.push_back(b.add(first, step));
    Value offset = tile.getOffset(b, coordinates);
    if (type.isSwizzled())
      offset =
          b.bitXor(offset, b.bitAnd(b.shr(offset, 3), type.getRowBytes() - 16));
    base = b.add(tile.base,
                 b.resize(offset, tile.base.getType().getIntOrFloatBitWidth()));
  }
  return {base, type.getOffset(far)};
}

/// Calls `move` with each vector's registers, address and predicate.
static void
forEachVector(ThreadBuilder &b, const Window &window, SharedCursor cursor,
              function_ref<void(ArrayRef<int64_t>, Address, Value)> move) {
  const Layout &layout = window.layout;
  unsigned inner = window.tile.type.getInner();
  int64_t width = std::gcd<int64_t>(
      16 / tile::getElementBytes(window.tile.type),
      std::gcd(layout.getVectorWidth(inner), window.origin[inner]));
  if (window.hasSurplus(inner))
    width = std::gcd(width, window.room[inner]);
  auto inside =
      llvm::map_to_vector(llvm::seq(layout.getRank()), [&](unsigned axis) {
        return b.areBelow(layout, axis, b.i32(window.room[axis]));
      });
  SmallVector<Position> positions = layout.getRegisterPositions();
  for (ArrayRef<int64_t> run : listRuns(layout, inner, width))
    move(run, cursor.getAddress(window.getPosition(positions[run.front()])),
         b.allHold(inside, run.front()));
}

static Window openToEnd(SharedTile tile, const Layout &layout,
                        ArrayRef<int64_t> origin) {
  Window window{tile, layout, Position(origin), Position(tile.type.getShape())};
  window.origin.resize(layout.getRank());
  for (auto [room, start] : llvm::zip_equal(window.room, window.origin))
    room -= start;
  return window;
}

static Fragment readVectors(Emitter &gpu, const Window &window,
                            const SharedCursor &cursor) {
  ThreadBuilder &b = gpu.b;
  Fragment fragment(window.layout.count(Unit::Register));
  Type element = getRegisterType(window.tile.type);
  forEachVector(b, window, cursor,
                [&](ArrayRef<int64_t> run, Address address, Value inside) {
                  Fragment loaded =
                      gpu.load(address, element, std::ssize(run), inside);
                  for (auto [index, value] : llvm::zip_equal(run, loaded))
                    fragment[index] = value;
                });
  return fragment;
}

Fragment SharedTile::read(Emitter &gpu, const Layout &layout,
                          ArrayRef<int64_t> origin) const {
  Window window = openToEnd(*this, layout, origin);
  if (Fragment fragment = gpu.readMatrices(window); !fragment.empty())
    return fragment;
  return readVectors(gpu, window, SharedCursor(gpu.b, *this, layout));
}

Fragment SharedTile::readAt(Emitter &gpu, const Layout &layout,
                            ArrayRef<int64_t> origin, unsigned axis,
                            Value start) const {
  ThreadBuilder &b = gpu.b;
  auto first =
      llvm::map_to_vector(llvm::seq(layout.getRank()), [&](unsigned along) {
        return b.getThreadOffset(layout, along);
      });
  first[axis] = b.add(first[axis], start);
  return readVectors(gpu, openToEnd(*this, layout, origin),
                     SharedCursor(b, *this, first));
}

/// Half a warp writes 8-byte vectors at once. If four lanes lie along each of
/// four rows, the swizzle sends pairs of rows to the same banks. So odd rows
/// write their two halves in the other order, at the price of a select for each
/// element.
static bool writeCrosswise(Emitter &gpu, const Window &window,
                           ValueRange fragment) {
  ThreadBuilder &b = gpu.b;
  BufferType type = window.tile.type;
  const Layout &layout = window.layout;
  constexpr int64_t kRowBytes = 128, kHalf = 16;
  if (type.getRank() != 2 || type.getInner() != 1 || !type.isSwizzled() ||
      type.getRowBytes() != kRowBytes || tile::getElementBytes(type) != 4 ||
      window.tile.swizzle || window.tile.barrier || b.lanes != 32 ||
      layout.getVectorWidth(1) != 2 || layout.getLaneSpan(1) != 8 ||
      layout.count(1, Unit::Lane) != 4 || layout.count(1, Unit::Warp) != 1 ||
      layout.getExtent(1) % (2 * kHalf) != 0 || window.hasSurplus(0) ||
      window.hasSurplus(1) || window.origin[1] != 0)
    return false;
  Value row = b.getThreadOffset(layout, 0), isOdd = b.ne(b.bitAnd(row, 1), 0);
  Value shift = b.mul(b.bitAnd(row, 1), kHalf),
        column = b.getThreadOffset(layout, 1);
  std::array cursors{
      SharedCursor(b, window.tile, {row, b.add(column, shift)}),
      SharedCursor(b, window.tile,
                   {row, b.add(column, b.bitXor(shift, kHalf))})};
  SmallVector<Position> positions = layout.getRegisterPositions();
  for (ArrayRef<int64_t> run : listRuns(layout, 1, 2)) {
    Position at = positions[run.front()];
    int64_t half = at[1] / kHalf % 2;
    at[1] -= half * kHalf;
    // Of each half, a thread holds a quarter.
    Fragment vector = llvm::map_to_vector(run, [&](int64_t index) {
      return b.select(isOdd, fragment[index ^ (kHalf / 4)], fragment[index]);
    });
    gpu.store(cursors[half].getAddress(window.getPosition(at)), vector,
              Value());
  }
  return true;
}

void SharedTile::write(Emitter &gpu, ValueRange fragment, const Layout &layout,
                       ArrayRef<int64_t> shape,
                       ArrayRef<int64_t> origin) const {
  ThreadBuilder &b = gpu.b;
  Window window = openToEnd(*this, layout, origin);
  window.room = Position(shape);
  auto gather = [&](ArrayRef<int64_t> registers) {
    return llvm::map_to_vector(registers,
                               [&](int64_t index) { return fragment[index]; });
  };
  b.ifThen(b.isFirstHolder(layout), [&] {
    if (!gpu.writeMatrices(window, fragment) &&
        !writeCrosswise(gpu, window, fragment))
      forEachVector(b, window, SharedCursor(b, *this, layout),
                    [&](ArrayRef<int64_t> run, Address address, Value inside) {
                      gpu.store(address, gather(run), inside, barrier);
                    });
  });
}

} // namespace tilec::lower
