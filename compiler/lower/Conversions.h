#ifndef TILEC_COMPILER_LOWER_CONVERSIONS_H
#define TILEC_COMPILER_LOWER_CONVERSIONS_H

#include "compiler/lower/Emitter.h"

namespace tilec::lower {

/// One element of a `tile.convert`.
Value convert(Emitter &gpu, Value value, Type from, Type to, bool isUnsigned);

/// A whole fragment, two elements to an instruction. Empty if there is none.
Fragment convertInPairs(Emitter &gpu, ValueRange source, Type from, Type to);

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_CONVERSIONS_H
