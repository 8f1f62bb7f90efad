/// The rules of element types.

#ifndef TILEC_COMPILER_FRONTEND_TYPES_H
#define TILEC_COMPILER_FRONTEND_TYPES_H

#include "runtime/kernel/ElementType.h"

#include "mlir/IR/BuiltinTypes.h"

namespace tilec::frontend {

inline llvm::StringRef getName(ElementType type) { return getInfo(type).name; }
inline bool isFloat(ElementType type) {
  return getInfo(type).kind == ElementKind::Float;
}
inline bool isSigned(ElementType type) {
  return getInfo(type).kind == ElementKind::Signed;
}
inline bool isUnsigned(ElementType type) {
  return getInfo(type).kind == ElementKind::Unsigned;
}
inline bool isInteger(ElementType type) {
  return isSigned(type) || isUnsigned(type);
}
inline unsigned getBits(ElementType type) {
  return type == ElementType::Bool ? 1 : getInfo(type).bytes * 8;
}
inline bool isFloat8(ElementType type) {
  return isFloat(type) && getBits(type) == 8;
}

ElementType getUnsignedType(unsigned bits);
mlir::Type getIRType(mlir::MLIRContext *context, ElementType type);

/// Whether `to` is of the same kind as `from` and holds all of its values.
bool widensTo(ElementType from, ElementType to);
/// The type in which two operands meet, if they may.
std::optional<ElementType> promote(ElementType a, ElementType b);
/// The type in which sums, products and dots of `type` are taken.
ElementType getAccumulatorType(ElementType type);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_TYPES_H
