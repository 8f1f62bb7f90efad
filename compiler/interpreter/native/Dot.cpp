#include "compiler/interpreter/native/Dot.h"

#include <algorithm>
#include <vector>

namespace tilec::interpreter {

/// Adds the product to the columns of `c` from `column` on, `Width` at a time
/// so that their sums stay in registers. Returns the first column left over.
template <size_t Width, typename T>
[[gnu::always_inline]] static inline size_t
addColumns(const Dot &dot, const T *a, const T *b, T *c, size_t column) {
  size_t m = dot.m, n = dot.n, depth = dot.k;
  for (; column + Width <= n; column += Width) {
    for (size_t row = 0; row < m; ++row) {
      T sums[Width], *place = c + (row * n) + column;
      std::copy_n(place, Width, sums);
      for (size_t k = 0; k < depth; ++k)
        for (size_t j = 0; j < Width; ++j)
          sums[j] += a[(row * depth) + k] * b[(k * n) + column + j];
      std::copy_n(sums, Width, place);
    }
  }
  return column;
}

template <typename T>
[[gnu::always_inline]] static inline void
addProducts(const Dot &dot, const T *a, const T *b, T *c) {
  for (size_t i = 0; i < dot.batch; ++i) {
    size_t column = addColumns<32>(dot, a, b, c, 0);
    column = addColumns<8>(dot, a, b, c, column);
    addColumns<1>(dot, a, b, c, column);
    a += dot.m * dot.k;
    b += dot.k * dot.n;
    c += dot.m * dot.n;
  }
}

#ifdef __x86_64__
[[gnu::target_clones("avx2", "default")]]
#endif
static void addFloatProducts(const Dot &dot, const double *a, const double *b,
                             double *c) {
  addProducts(dot, a, b, c);
}

/// Room for `count` elements, which the next call takes back.
template <typename T>
static T *borrow(size_t count) {
  thread_local std::vector<T> room;
  room.resize(std::max(room.size(), count));
  return room.data();
}

void Dot::run(const Word *a, const Word *b, const Word *acc,
              Word *result) const {
  size_t aSize = batch * m * k, bSize = batch * k * n, cSize = batch * m * n;
  if (sumType.isFloat()) {
    auto *x = borrow<double>(aSize + bSize + cSize);
    double *y = x + aSize, *sums = y + bSize;
    decode(aType, a, x, aSize);
    decode(bType, b, y, bSize);
    decode(sumType, acc, sums, cSize);
    addFloatProducts(*this, x, y, sums);
    encode(sumType, sums, result, cSize);
    return;
  }
  auto widen = [&](Word bits) -> Word {
    return isUnsigned ? bits : aType.signExtend(bits);
  };
  Word *x = borrow<Word>(aSize + bSize), *y = x + aSize;
  std::transform(a, a + aSize, x, widen);
  std::transform(b, b + bSize, y, widen);
  std::copy_n(acc, cSize, result);
  addProducts(*this, x, y, result);
  for (size_t i = 0; i < cSize; ++i)
    result[i] &= sumType.getMask();
}

} // namespace tilec::interpreter
