#ifndef TILEC_TEST_UNIT_RUNTIME_HELPERS_H
#define TILEC_TEST_UNIT_RUNTIME_HELPERS_H

#include "runtime/kernel/Call.h"

#include <algorithm>

namespace tilec::test {

/// Row-major unless there are `strides`.
inline TensorView makeView(ElementType type, const std::vector<int64_t> &shape,
                           const std::vector<int64_t> &strides = {},
                           uint64_t address = 0x10000) {
  TensorView view{address, type, static_cast<int>(shape.size())};
  std::ranges::copy(shape, view.shape.begin());
  view.makeRowMajor();
  std::ranges::copy(strides, view.strides.begin());
  return view;
}

inline ExtentExpr name(const std::string &text) {
  return {ExtentExpr::Kind::Name, 0, text, {}};
}

inline Parameter
declare(Parameter::Kind kind, const std::string &text,
        decltype(Parameter::elementType) type = ElementType::I64,
        std::vector<ExtentExpr> shape = {}) {
  return {kind, text, std::move(type), std::move(shape), false, {}};
}

/// The message of the `Error` that `action` throws.
inline std::string catchError(const auto &action) {
  try {
    action();
  } catch (const Error &error) {
    return error.what();
  }
  return "no error";
}

} // namespace tilec::test

#endif // TILEC_TEST_UNIT_RUNTIME_HELPERS_H
