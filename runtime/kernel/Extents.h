/// The expressions that stand as extents in annotations.

#ifndef TILEC_RUNTIME_KERNEL_EXTENTS_H
#define TILEC_RUNTIME_KERNEL_EXTENTS_H

#include "runtime/kernel/Signature.h"

#include <functional>
#include <optional>

namespace tilec {

/// Whether `extent` reads the parameter `name`.
bool mentions(const ExtentExpr &extent, const std::string &name);

using ExtentLookup = std::function<std::optional<int64_t>(const std::string &)>;

/// Nothing if `lookUp` has no value for one of its names.
std::optional<int64_t> evaluateExtent(const ExtentExpr &extent,
                                      const ExtentLookup &lookUp);

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_EXTENTS_H
