/// The expressions that stand as extents in annotations.

#ifndef TILEC_RUNTIME_KERNEL_EXTENTS_H
#define TILEC_RUNTIME_KERNEL_EXTENTS_H

#include "runtime/kernel/Signature.h"

#include <functional>
#include <optional>

namespace tilec {

/// The `Extent` that a first `...` stands for. A call merges the dimensions
/// that it covers, so the kernel sees one.
inline constexpr std::string_view kLeading = "...";

inline bool hasLeading(const Parameter &tensor) {
  return !tensor.shape.empty() && tensor.shape.front().name == kLeading;
}

/// The `Extent` that holds the one length of a kernel's lists.
inline constexpr std::string_view kLength = "len()";

/// Whether `parameter` is an `Extent` that only lists use. It then has a value
/// for each position in them.
bool isPerMember(const Signature &signature, const Parameter &parameter);

/// Whether `extent` reads the parameter `name`.
bool mentions(const ExtentExpr &extent, const std::string &name);

/// Works out `extent` in any kind of `numbers`, such as a tracer's symbols. All
/// that they give is optional, and so is the result.
template <typename Numbers>
auto evaluateExtentIn(const Numbers &numbers, const ExtentExpr &extent)
    -> decltype(numbers.make(0)) {
  using Kind = ExtentExpr::Kind;
  if (extent.kind == Kind::Literal)
    return numbers.make(extent.literal);
  if (extent.kind == Kind::Name)
    return numbers.lookUp(extent.name);
  auto a = evaluateExtentIn(numbers, extent.operands[0]),
       b = evaluateExtentIn(numbers, extent.operands[1]);
  if (!a || !b)
    return {};
  bool divides = extent.kind >= Kind::FloorDiv && extent.kind <= Kind::CeilDiv;
  return divides && numbers.isZero(*b) ? numbers.make(0)
                                       : numbers.apply(extent.kind, *a, *b);
}

using ExtentLookup = std::function<std::optional<int64_t>(const std::string &)>;

/// Nothing if `lookUp` has no value for one of its names.
std::optional<int64_t> evaluateExtent(const ExtentExpr &extent,
                                      const ExtentLookup &lookUp);

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_EXTENTS_H
