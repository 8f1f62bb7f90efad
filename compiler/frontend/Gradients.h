#ifndef TILEC_COMPILER_FRONTEND_GRADIENTS_H
#define TILEC_COMPILER_FRONTEND_GRADIENTS_H

#include "compiler/frontend/Emitter.h"

namespace tilec::frontend {

/// `object`, whose floats are constants to the differentiation with this
/// `order`, or with 0 to all.
Object hold(Emitter &e, const Object &object, int64_t order);

/// Whether the names in `function` lead to a plain function with a `@gradient`.
bool reachesDeclaredGradient(const Closure &function);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_GRADIENTS_H
