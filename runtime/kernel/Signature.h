#ifndef TILEC_RUNTIME_KERNEL_SIGNATURE_H
#define TILEC_RUNTIME_KERNEL_SIGNATURE_H

#include "runtime/kernel/ElementType.h"

#include <string>
#include <variant>
#include <vector>

namespace tilec {

/// The value of a `const` parameter, or of a run-time scalar.
using Constant = std::variant<bool, int64_t, double, std::string, ElementType>;

/// One dimension of a tensor's annotation, such as `K` or `cdiv(K, 2) + 1`.
/// Division floors, and a zero divisor gives 0.
struct ExtentExpr {
  enum class Kind : uint8_t {
    Literal,
    Name,
    Add,
    Subtract,
    Multiply,
    FloorDiv,
    Mod,
    CeilDiv,
    Minimum,
    Maximum
  };
  Kind kind = Kind::Literal;
  int64_t literal = 0;
  /// The parameter that a `Name` reads.
  std::string name;
  std::vector<ExtentExpr> operands;
};

/// A kernel for several ranks gets what `rank()` and `world()` give as a
/// `Scalar` and a `Const`, with names that no other parameter can have.
inline constexpr std::string_view kRank = "rank()", kWorld = "world()";

struct Parameter {
  enum class Kind : uint8_t {
    Tensor,
    Out,
    InOut,
    /// A run-time scalar.
    Scalar,
    /// A compile-time value.
    Const,
    /// A name that an annotation uses as an element type.
    Type,
    /// A name that an annotation uses as a run-time extent.
    Extent,
  };
  Kind kind = Kind::Tensor;
  std::string name;
  /// Of a tensor or scalar: a fixed type, or the name of a `Type` or `Const`.
  std::variant<ElementType, std::string> elementType = ElementType::I64;
  std::vector<ExtentExpr> shape;
  /// A tensor that may be `None`.
  bool optional = false;
  /// The default value if there is one, or all the candidates of a `tune`.
  std::vector<Constant> defaults;
  /// Where it is declared, from 1.
  uint32_t line = 0, column = 0;
  /// An `InOut` that holds every rank's copy, along its first dimension.
  bool isPeers = false;
  /// It takes any count of such tensors.
  bool isList = false;

  bool isTensor() const { return kind <= Kind::InOut; }
  bool isWritable() const { return kind == Kind::Out || kind == Kind::InOut; }
  /// Not in the parameter list, and so passed only by name.
  bool isImplied() const { return kind >= Kind::Type || name.ends_with(')'); }
};

/// How a kernel is called, before anything is bound. The written parameters
/// come first, in order, and then those that they imply.
struct Signature {
  std::string name;
  std::vector<Parameter> parameters;

  /// The index of the parameter with this name, or -1.
  int find(std::string_view parameter) const;
};

/// As written in source.
std::string formatConstant(const Constant &constant);
std::string formatExtent(const ExtentExpr &extent);
/// Of an operation, such as `//` or `cdiv`.
const char *getSpelling(ExtentExpr::Kind kind);

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_SIGNATURE_H
