#ifndef TILEC_COMPILER_INTERPRETER_NATIVE_ELEMENTWISE_H
#define TILEC_COMPILER_INTERPRETER_NATIVE_ELEMENTWISE_H

#include "compiler/interpreter/native/Numbers.h"

#include <array>
#include <string_view>

namespace tilec::interpreter {

/// One use of an elementwise function.
struct ElementwiseCall {
  /// The types of the first operand and of the result.
  NumberType from, to;
  std::array<const Word *, 3> operands{};
  Word *result = nullptr;
  size_t count = 0;
};

using Elementwise = void (*)(const ElementwiseCall &);

/// The function of an `arith` or `math` op, or null. `name` is the op's without
/// the dialect, then any predicate ("cmpi slt"), or "high" for a second result.
/// Where the op is undefined, as in a division by zero, it gives poison.
Elementwise findElementwise(std::string_view name);

} // namespace tilec::interpreter

#endif // TILEC_COMPILER_INTERPRETER_NATIVE_ELEMENTWISE_H
