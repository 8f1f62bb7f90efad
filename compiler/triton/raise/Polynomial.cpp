#include "compiler/triton/raise/Polynomial.h"

#include <algorithm>

namespace tilec::triton {

void Polynomial::add(const Monomial &monomial, uint64_t coefficient) {
  int64_t &sum = terms[monomial];
  sum = static_cast<int64_t>(sum + coefficient);
  if (sum == 0)
    terms.erase(monomial);
}

std::optional<int64_t> Polynomial::getConstant() const {
  if (isZero())
    return 0;
  const auto &[monomial, coefficient] = *terms.rbegin();
  return monomial.empty() ? std::optional(coefficient) : std::nullopt;
}

Polynomial &Polynomial::operator+=(const Polynomial &other) {
  for (const auto &[monomial, coefficient] : other.terms)
    add(monomial, coefficient);
  return *this;
}

Polynomial operator*(const Polynomial &a, const Polynomial &b) {
  Polynomial product;
  for (const auto &[left, x] : a.terms) {
    for (const auto &[right, y] : b.terms) {
      Monomial both;
      std::ranges::merge(left, right, std::back_inserter(both));
      product.add(both, static_cast<uint64_t>(x) * y);
    }
  }
  return product;
}

std::optional<Polynomial> Polynomial::divide(const Polynomial &divisor) const {
  if (divisor.isZero())
    return std::nullopt;
  const auto &[leading, scale] = *divisor.terms.rbegin();
  Polynomial quotient;
  for (Polynomial rest = *this; !rest.isZero();) {
    const auto &[monomial, coefficient] = *rest.terms.rbegin();
    if (coefficient == INT64_MIN || coefficient % scale != 0 ||
        !std::ranges::includes(monomial, leading))
      return std::nullopt;
    Monomial left;
    std::ranges::set_difference(monomial, leading, std::back_inserter(left));
    Polynomial term(coefficient / scale, left);
    quotient += term;
    rest -= term * divisor;
  }
  return quotient;
}

Polynomial Polynomial::select(llvm::function_ref<bool(unsigned)> test) const {
  Polynomial part;
  for (const auto &[monomial, coefficient] : terms)
    if (llvm::any_of(monomial, test))
      part.add(monomial, coefficient);
  return part;
}

bool Polynomial::contains(const Polynomial &part) const {
  return llvm::all_of(part.terms, [&](const auto &term) {
    auto found = terms.find(term.first);
    return found != terms.end() && found->second == term.second;
  });
}

} // namespace tilec::triton
