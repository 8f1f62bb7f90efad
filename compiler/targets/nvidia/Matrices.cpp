#include "compiler/lower/SharedTile.h"
#include "compiler/targets/nvidia/PtxEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

namespace {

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

Fragment PtxEmitter::readMatrices(const Window &window) {
  SmallVector<MatrixAccess> matrices = planMatrices(b, window);
  if (matrices.empty())
    return {};
  BufferType type = window.tile.type;
  Fragment fragment(window.layout.count(Unit::Register));
  for (const MatrixAccess &access : matrices) {
    int64_t count = std::ssize(access.registers),
            words = count * tile::getElementBytes(type) / 4;
    Fragment loaded = ptx(
        b,
        llvm::formatv("ldmatrix.{0} {1}, [${2}+{3}];", access.getSuffix(words),
                      listOperands(0, words), words, access.address.offset),
        access.address.base, SmallVector<Type>(words, b.getI32Type()));
    for (auto [index, element] : llvm::zip_equal(
             access.registers, b.unpack(loaded, getRegisterType(type), count)))
      fragment[index] = element;
  }
  return fragment;
}

bool PtxEmitter::writeMatrices(const Window &window, ValueRange fragment) {
  if (!target.hasTma() || b.ctas > 1)
    return false;
  SmallVector<MatrixAccess> matrices = planMatrices(b, window);
  for (const MatrixAccess &access : matrices) {
    Fragment operands = b.pack(llvm::map_to_vector(
        access.registers, [&](int64_t index) { return fragment[index]; }));
    int64_t words = std::ssize(operands);
    operands.push_back(access.address.base);
    ptx(b,
        llvm::formatv("stmatrix.{0} [${1}+{2}], {3};", access.getSuffix(words),
                      words, access.address.offset, listOperands(0, words)),
        operands);
  }
  return !matrices.empty();
}

} // namespace tilec::nvidia
