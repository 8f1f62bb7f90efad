#ifndef TILEC_COMPILER_HOST_C_EMITVARIANT_H
#define TILEC_COMPILER_HOST_C_EMITVARIANT_H

#include "runtime/plan/Executable.h"

namespace tilec::c {

/// A C string literal, in lines of moderate length.
std::string quote(std::string_view bytes);

/// Defines the variant's code, and its plan as the function `name`.
std::string emitVariant(const Signature &signature, const Variant &variant,
                        const std::string &name);

/// Whether that calls any function of libm.
bool needsLibm(const Variant &variant);

} // namespace tilec::c

#endif // TILEC_COMPILER_HOST_C_EMITVARIANT_H
