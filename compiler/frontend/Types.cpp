#include "compiler/frontend/Types.h"

using namespace mlir;

namespace tilec::frontend {

ElementType getUnsignedType(unsigned bits) {
  return *parseElementType("u" + std::to_string(bits));
}

Type getIRType(MLIRContext *context, ElementType type) {
  switch (type) {
  case ElementType::F8E4M3:
    return Float8E4M3FNType::get(context);
  case ElementType::F8E5M2:
    return Float8E5M2Type::get(context);
  case ElementType::F8E4M3FNUZ:
    return Float8E4M3FNUZType::get(context);
  case ElementType::F8E5M2FNUZ:
    return Float8E5M2FNUZType::get(context);
  case ElementType::F16:
    return Float16Type::get(context);
  case ElementType::BF16:
    return BFloat16Type::get(context);
  case ElementType::F32:
    return Float32Type::get(context);
  case ElementType::F64:
    return Float64Type::get(context);
  default:
    return IntegerType::get(context, getBits(type));
  }
}

bool widensTo(ElementType from, ElementType to) {
  bool sameKind = getInfo(from).kind == getInfo(to).kind ||
                  (isUnsigned(from) && isSigned(to));
  return from == to || (sameKind && getBits(from) < getBits(to));
}

std::optional<ElementType> promote(ElementType a, ElementType b) {
  auto becomes = [](ElementType from, ElementType to) {
    return from == ElementType::Bool || widensTo(from, to) ||
           (isInteger(from) && isFloat(to) && getBits(to) >= 32);
  };
  if (becomes(a, b))
    return b;
  if (becomes(b, a))
    return a;
  return std::nullopt;
}

ElementType getAccumulatorType(ElementType type) {
  if (getBits(type) >= 32)
    return type;
  return isFloat(type) ? ElementType::F32 : ElementType::I32;
}

} // namespace tilec::frontend
