#ifndef TILEC_COMPILER_INTERPRETER_NATIVE_DOT_H
#define TILEC_COMPILER_INTERPRETER_NATIVE_DOT_H

#include "compiler/interpreter/native/Numbers.h"

namespace tilec::interpreter {

/// A batch of products of an MxK and a KxN matrix, all row-major.
struct Dot {
  size_t batch, m, n, k;
  NumberType aType, bType, sumType;
  bool isUnsigned;

  /// Writes `acc + a @ b`. Floats are summed as `double` and rounded at the
  /// end.
  void run(const Word *a, const Word *b, const Word *acc, Word *result) const;
};

} // namespace tilec::interpreter

#endif // TILEC_COMPILER_INTERPRETER_NATIVE_DOT_H
