#ifndef TILEC_COMPILER_TRITON_RAISE_POLYNOMIAL_H
#define TILEC_COMPILER_TRITON_RAISE_POLYNOMIAL_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <map>
#include <optional>

namespace tilec::triton {

/// A product of symbols, by their numbers in rising order.
using Monomial = llvm::SmallVector<unsigned, 3>;

/// A polynomial whose coefficients wrap at 64 bits.
class Polynomial {
  /// By degree first, which multiplication preserves.
  struct Order {
    bool operator()(const Monomial &a, const Monomial &b) const {
      return a.size() != b.size() ? a.size() < b.size() : a < b;
    }
  };

public:
  using Terms = std::map<Monomial, int64_t, Order>;

  Polynomial(int64_t coefficient = 0, const Monomial &monomial = {}) {
    add(monomial, coefficient);
  }

  const Terms &getTerms() const { return terms; }
  bool isZero() const { return terms.empty(); }
  std::optional<int64_t> getConstant() const;
  bool operator==(const Polynomial &) const = default;

  Polynomial &operator+=(const Polynomial &other);
  Polynomial &operator-=(const Polynomial &other) {
    return *this += other * -1;
  }
  friend Polynomial operator+(Polynomial a, const Polynomial &b) {
    return a += b;
  }
  friend Polynomial operator-(Polynomial a, const Polynomial &b) {
    return a -= b;
  }
  friend Polynomial operator*(const Polynomial &a, const Polynomial &b);

  /// Nothing unless it leaves no remainder.
  std::optional<Polynomial> divide(const Polynomial &divisor) const;
  /// The terms that have a symbol for which `test` holds.
  Polynomial select(llvm::function_ref<bool(unsigned)> test) const;
  /// Whether each term of `part` is one of these.
  bool contains(const Polynomial &part) const;

private:
  void add(const Monomial &monomial, uint64_t coefficient);

  /// None has the coefficient 0.
  Terms terms;
};

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_RAISE_POLYNOMIAL_H
