#ifndef TILEC_RUNTIME_KERNEL_ELEMENTTYPE_H
#define TILEC_RUNTIME_KERNEL_ELEMENTTYPE_H

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tilec {

/// What a tensor may hold. A `Bool` takes one byte.
enum class ElementType : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F8E4M3,
  F8E5M2,
  F16,
  BF16,
  F32,
  F64,
  F8E4M3FNUZ,
  F8E5M2FNUZ
};

enum class ElementKind : uint8_t { Bool, Signed, Unsigned, Float };

struct ElementInfo {
  /// As written in source.
  std::string_view name;
  ElementKind kind;
  int bytes;
};

/// In the order of `ElementType`.
inline constexpr std::array<ElementInfo, 17> kElementInfo{{
    {"bool", ElementKind::Bool, 1},
    {"i8", ElementKind::Signed, 1},
    {"i16", ElementKind::Signed, 2},
    {"i32", ElementKind::Signed, 4},
    {"i64", ElementKind::Signed, 8},
    {"u8", ElementKind::Unsigned, 1},
    {"u16", ElementKind::Unsigned, 2},
    {"u32", ElementKind::Unsigned, 4},
    {"u64", ElementKind::Unsigned, 8},
    {"f8e4m3", ElementKind::Float, 1},
    {"f8e5m2", ElementKind::Float, 1},
    {"f16", ElementKind::Float, 2},
    {"bf16", ElementKind::Float, 2},
    {"f32", ElementKind::Float, 4},
    {"f64", ElementKind::Float, 8},
    {"f8e4m3fnuz", ElementKind::Float, 1},
    {"f8e5m2fnuz", ElementKind::Float, 1},
}};

constexpr const ElementInfo &getInfo(ElementType type) {
  return kElementInfo[static_cast<size_t>(type)];
}

/// These have no infinity, and their one NaN has the bits of a negative zero.
constexpr bool isFnuz(ElementType type) {
  return type == ElementType::F8E4M3FNUZ || type == ElementType::F8E5M2FNUZ;
}

constexpr std::optional<ElementType> parseElementType(std::string_view name) {
  for (size_t i = 0; i < kElementInfo.size(); ++i)
    if (kElementInfo[i].name == name)
      return static_cast<ElementType>(i);
  return std::nullopt;
}

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_ELEMENTTYPE_H
