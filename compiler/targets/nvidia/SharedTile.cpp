#include "compiler/targets/nvidia/SharedTile.h"

#include "compiler/targets/nvidia/Fragments.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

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

Address SharedCursor::getAddress(ArrayRef<int64_t> distance) {
  BufferType type = tile.type;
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

SmallVector<SmallVector<int64_t>> listRuns(const Layout &layout, unsigned axis,
                                           int64_t width) {
  if (layout.getRank() == 0)
    return {{0}};
  Position shape = layout.getFragmentShape();
  int64_t stride = llvm::product_of(ArrayRef(shape).drop_front(axis + 1));
  SmallVector<SmallVector<int64_t>> runs;
  for (int64_t first : llvm::seq(layout.count(Unit::Register)))
    if (first / stride % width == 0)
      runs.push_back(llvm::map_to_vector(
          llvm::seq(width), [&](int64_t i) { return first + (i * stride); }));
  return runs;
}

Value allHold(ThreadBuilder &b, ArrayRef<Fragment> predicates, int64_t index) {
  Value all;
  for (const Fragment &along : llvm::reverse(predicates)) {
    Value one = along[index % along.size()];
    all = all ? b.bitAnd(all, one) : one;
    index /= std::ssize(along);
  }
  return all ? all : b.boolean(true);
}

namespace {

/// A part of a buffer, and the layout of the tile that is moved to or from it.
struct Window {
  SharedTile tile;
  const Layout &layout;
  Position origin;
  /// How far the tile may reach from the origin.
  Position room;

  Position getPosition(Position inTile) const {
    for (auto [coordinate, start] : llvm::zip_equal(inTile, origin))
      coordinate += start;
    return inTile;
  }
  bool hasSurplus(unsigned axis) const {
    return layout.getExtent(axis) > room[axis];
  }
};

/// One `ldmatrix` or `stmatrix`.
struct MatrixAccess {
  Address address;
  bool transposed;
  /// The registers of the fragment that it moves, word by word.
  SmallVector<int64_t> registers;

  std::string getSuffix(int64_t words) const {
    return llvm::formatv("sync.aligned.m8n8.x{0}{1}.shared.b16", words,
                         transposed ? ".trans" : "");
  }
};

} // namespace

/// The accesses that move `window` as matrices of 8 rows of 16 bytes; none if
/// its layout is not made of those.
static SmallVector<MatrixAccess> planMatrices(ThreadBuilder &b,
                                              const Window &window) {
  const Layout &layout = window.layout;
  BufferType type = window.tile.type;
  int64_t elementBytes = tile::getElementBytes(type);
  MatrixForm form = getMatrixForm(layout, type);
  unsigned inner = type.getInner();
  if (form == MatrixForm::None || !window.tile.base.getType().isInteger(32) ||
      window.hasSurplus(0) || window.hasSurplus(1) ||
      window.origin[inner] * elementBytes % 16 != 0)
    return {};
  bool transposed = form == MatrixForm::Transposed;
  unsigned quadAxis = transposed ? 1 - inner : inner;
  int64_t perWord = 4 / elementBytes;

  // Matrices go in blocks, rows first, which is the order that MMAs want them
  // in.
  Position fragment = layout.getFragmentShape(), counts = fragment, step{1, 1};
  counts[quadAxis] /= perWord;
  step[quadAxis] = perWord;
  Position block{std::gcd<int64_t>(counts[0], 2), 1};
  block[1] = std::gcd(counts[1], 4 / block[0]);
  SmallVector<Position> positions = layout.getRegisterPositions();

  std::map<SmallVector<Position>, SharedCursor> cursors;
  SmallVector<MatrixAccess> accesses;
  for (const Position &corner :
       listPositions({counts[0] / block[0], counts[1] / block[1]})) {
    MatrixAccess access{{}, transposed, {}};
    SmallVector<Position> gaps;
    for (const Position &member : listPositions({block[1], block[0]})) {
      Position index{((corner[0] * block[0]) + member[1]) * step[0],
                     ((corner[1] * block[1]) + member[0]) * step[1]};
      int64_t first = flatten(index, fragment);
      for (int64_t i = 0; i < perWord; ++i, ++index[quadAxis])
        access.registers.push_back(flatten(index, fragment));
      const Position &start = positions[access.registers.front()];
      gaps.push_back(
          {positions[first][0] - start[0], positions[first][1] - start[1]});
    }
    if (!cursors.contains(gaps)) {
      // Lane 8j + i points at row i of matrix j.
      Value matrix = b.urem(b.udiv(b.lane, 8), std::ssize(gaps));
      Fragment start;
      for (unsigned axis : {0, 1}) {
        Value gap = b.i32(0);
        for (auto [j, distance] : llvm::enumerate(gaps))
          gap = b.select(b.eq(matrix, j), b.i32(distance[axis]), gap);
        start.push_back(
            b.add(b.getThreadOffset(layout, axis, Unit::Warp), gap));
      }
      start[1 - inner] = b.add(start[1 - inner], b.urem(b.lane, 8));
      cursors.try_emplace(gaps, b, window.tile, start);
    }
    access.address = cursors.at(gaps).getAddress(
        window.getPosition(positions[access.registers.front()]));
    accesses.push_back(access);
  }
  return accesses;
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
         allHold(b, inside, run.front()));
}

static Window openToEnd(SharedTile tile, const Layout &layout,
                        ArrayRef<int64_t> origin) {
  Window window{tile, layout, Position(origin), Position(tile.type.getShape())};
  window.origin.resize(layout.getRank());
  for (auto [room, start] : llvm::zip_equal(window.room, window.origin))
    room -= start;
  return window;
}

static void scatter(Fragment &fragment, ArrayRef<int64_t> registers,
                    ValueRange values) {
  for (auto [index, value] : llvm::zip_equal(registers, values))
    fragment[index] = value;
}

static Fragment readVectors(ThreadBuilder &b, const Window &window,
                            const SharedCursor &cursor) {
  Fragment fragment(window.layout.count(Unit::Register));
  Type element = getRegisterType(window.tile.type);
  forEachVector(b, window, cursor,
                [&](ArrayRef<int64_t> run, Address address, Value inside) {
                  scatter(fragment, run,
                          b.load(address, element, std::ssize(run), inside));
                });
  return fragment;
}

Fragment SharedTile::read(ThreadBuilder &b, const Layout &layout,
                          ArrayRef<int64_t> origin) const {
  Window window = openToEnd(*this, layout, origin);
  SmallVector<MatrixAccess> matrices = planMatrices(b, window);
  if (matrices.empty())
    return readVectors(b, window, SharedCursor(b, *this, layout));
  Fragment fragment(layout.count(Unit::Register));
  for (const MatrixAccess &access : matrices) {
    int64_t count = std::ssize(access.registers),
            words = count * tile::getElementBytes(type) / 4;
    Fragment loaded = b.ptx(
        llvm::formatv("ldmatrix.{0} {1}, [${2}+{3}];", access.getSuffix(words),
                      b.listOperands(0, words), words, access.address.offset),
        access.address.base, SmallVector<Type>(words, b.getI32Type()));
    scatter(fragment, access.registers,
            b.unpack(loaded, getRegisterType(type), count));
  }
  return fragment;
}

Fragment SharedTile::readAt(ThreadBuilder &b, const Layout &layout,
                            unsigned axis, Value start) const {
  auto first =
      llvm::map_to_vector(llvm::seq(layout.getRank()), [&](unsigned along) {
        return b.getThreadOffset(layout, along);
      });
  first[axis] = b.add(first[axis], start);
  return readVectors(b, openToEnd(*this, layout, {}),
                     SharedCursor(b, *this, first));
}

void SharedTile::write(ThreadBuilder &b, ValueRange fragment,
                       const Layout &layout, ArrayRef<int64_t> shape,
                       ArrayRef<int64_t> origin) const {
  Window window = openToEnd(*this, layout, origin);
  window.room = Position(shape);
  auto gather = [&](ArrayRef<int64_t> registers) {
    return llvm::map_to_vector(registers,
                               [&](int64_t index) { return fragment[index]; });
  };
  b.ifThen(b.isFirstHolder(layout), [&] {
    SmallVector<MatrixAccess> matrices;
    if (b.target.isHopper() && b.ctas == 1)
      matrices = planMatrices(b, window);
    for (const MatrixAccess &access : matrices) {
      Fragment operands = b.pack(gather(access.registers));
      int64_t words = std::ssize(operands);
      operands.push_back(access.address.base);
      b.ptx(llvm::formatv("stmatrix.{0} [${1}+{2}], {3};",
                          access.getSuffix(words), words, access.address.offset,
                          b.listOperands(0, words)),
            operands);
    }
    if (matrices.empty())
      forEachVector(b, window, SharedCursor(b, *this, layout),
                    [&](ArrayRef<int64_t> run, Address address, Value inside) {
                      b.store(address, gather(run), inside, barrier);
                    });
  });
}

} // namespace tilec::nvidia
