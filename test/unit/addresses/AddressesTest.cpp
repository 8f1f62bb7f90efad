/// Every path to memory, at any base, strides and size, touches just the right
/// bytes.

#include "test/unit/addresses/Rig.h"

#include <gtest/gtest.h>

namespace tilec::test {
namespace {

constexpr llvm::StringLiteral kKernel = R"(
@kernel
def paths(x: Tensor[f16, R, C], twice: Tensor[f16, 64, 64], table: Tensor[i32, R, 1],
          copied: InOut[f16, R, C], picked: InOut[f16, R, C], added: InOut[f16, R, C],
          product: InOut[f16, R, C], start: int):
    for r, c in grid(tiles(R, 32), tiles(start, C, 64)):
        copied[r, c] = x[r, c]
        picked[table[r, 0], c] = x[table[r, 0], c]
        atomic_add(added[r, c], x[r, c])
    for r in grid(tiles(R, 64)):
        for c in tiles(start, C, 64):
            product[r, c] = trim(x[r, c] @ twice[:, :], [r, c]).to(f16)
)";

struct Layout {
  std::array<int64_t, 2> shape, strides;
  int64_t offset = 0;
  /// The first column that the kernel touches.
  int64_t start = 0;
};

template <typename Element>
SparseMatrix makeMatrix(ElementType type, const Layout &layout,
                        Element element) {
  SparseMatrix matrix(type, layout.shape, layout.strides, layout.offset);
  for (int64_t row = 0; row < layout.shape[0]; ++row)
    for (int64_t column = 0; column < layout.shape[1]; ++column)
      matrix.set(row, column, element(row, column));
  return matrix;
}

/// Gives `layout` to the input, and to the outputs too unless it repeats
/// elements.
void checkPaths(const Layout &layout) {
  static Rig rig(kKernel);
  auto [rows, columns] = layout.shape;
  auto [rowStride, columnStride] = layout.strides;
  SCOPED_TRACE(
      llvm::formatv("{0}x{1}, strides {2} and {3}, offset {4}, start {5}", rows,
                    columns, rowStride, columnStride, layout.offset,
                    layout.start)
          .str());
  Layout written = layout;
  if (rowStride == 0 || columnStride == 0)
    written.strides = {columns, 1};
  auto input = [&](int64_t row, int64_t column) {
    return ((rowStride ? row : 0) * 37 + (columnStride ? column : 0)) % 499;
  };
  auto makeOutput = [&](auto fromInput) {
    return makeMatrix(ElementType::F16, written, [&](auto row, auto column) {
      return column < layout.start ? -5 : fromInput(input(row, column));
    });
  };

  SparseMatrix x = makeMatrix(ElementType::F16, layout, input);
  SparseMatrix twice =
      makeMatrix(ElementType::F16, {{64, 64}, {64, 1}},
                 [](auto row, auto column) { return row == column ? 2 : 0; });
  SparseMatrix table =
      makeMatrix(ElementType::I32, {{rows, 1}, {1, 1}},
                 [&](auto row, auto) { return rows - 1 - row; });
  SparseMatrix copied = makeOutput([](auto) { return -5; });
  SparseMatrix picked = copied, added = copied, product = copied;
  ASSERT_NO_THROW(rig.run(
      {&x, &twice, &table, &copied, &picked, &added, &product}, layout.start));

  SparseMatrix same = makeOutput([](auto value) { return value; });
  EXPECT_EQ(copied.findDifference(same), "");
  EXPECT_EQ(picked.findDifference(same), "");
  EXPECT_EQ(added.findDifference(makeOutput([](auto v) { return v - 5; })), "");
  EXPECT_EQ(product.findDifference(makeOutput([](auto v) { return v * 2; })),
            "");
}

TEST(Addresses, EveryBaseWithEveryKindOfStride) {
  constexpr int64_t kRows = 40, kColumns = 72;
  const std::array<int64_t, 2> kinds[] = {{kColumns, 1},
                                          {kColumns + 8, 1},
                                          {kColumns + 3, 1},
                                          {1, kRows},
                                          {0, 1},
                                          {1, 0},
                                          {-kColumns, 1},
                                          {kColumns, -1},
                                          {2 * kColumns, 2}};
  for (auto strides : kinds)
    for (int64_t offset = 0; offset <= 16; ++offset)
      checkPaths({{kRows, kColumns}, strides, offset});
}

TEST(Addresses, RowsOfAnyLengthFromAnyStart) {
  for (int64_t columns : {1, 7, 8, 9, 63, 64, 65, 68, 128})
    for (int64_t start : {-8, -3, 0, 1, 4, 8, 64})
      checkPaths({{67, columns}, {136, 1}, 0, start});
}

TEST(Addresses, EmptyAndSingleRows) {
  for (auto shape : {std::array<int64_t, 2>{0, 64}, {64, 0}, {0, 0}, {1, 64}})
    checkPaths({shape, {64, 1}});
  // The stride of a single row may be past what a tensor map can hold.
  checkPaths({{1, 64}, {int64_t{1} << 45, 1}});
}

TEST(Addresses, OffsetsAroundThePowersOfTwo) {
  // The last row starts this many elements, or twice as many bytes, away.
  for (int bits : {30, 31, 32}) {
    for (int64_t beyond : {-128, 0, 8, 1}) {
      int64_t stride = ((int64_t{1} << bits) / 4) + beyond;
      checkPaths({{5, 64}, {stride, 1}});
      checkPaths({{5, 64}, {-stride, 1}});
      checkPaths({{64, 5}, {1, stride}});
    }
  }
}

} // namespace
} // namespace tilec::test
