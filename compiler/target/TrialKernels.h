#ifndef TILEC_COMPILER_TARGET_TRIALKERNELS_H
#define TILEC_COMPILER_TARGET_TRIALKERNELS_H

#include "compiler/target/Tools.h"

/// The kernels from which targets make up their trials.
namespace tilec::trials {

/// A matmul. `bindings` give the types `A` and `B`, the sizes `BM`, `BN` and
/// `BK`, and may set `turn_a` or `turn_b`.
Trial multiply(const char *name, const char *schedule,
               std::vector<std::string> bindings);
/// A dot whose left operand comes of another.
Trial chain(const std::string &type);
/// A matmul in "mxfp8", "mxfp4" or "nvfp4".
Trial scale(const std::string &format);
/// The library's attention, with `rows` as its binding of `BM`.
Trial attend(const char *name, const char *rows);

} // namespace tilec::trials

#endif // TILEC_COMPILER_TARGET_TRIALKERNELS_H
