#ifndef TILEC_RUNTIME_KERNEL_BINDER_H
#define TILEC_RUNTIME_KERNEL_BINDER_H

#include "runtime/kernel/TensorView.h"

namespace tilec {

/// An optional tensor that is left out.
struct None {};

using TensorList = std::span<const TensorView>;

using ArgumentValue =
    std::variant<None, TensorView, bool, int64_t, uint64_t, double,
                 std::string_view, ElementType, TensorList>;

struct NamedValue {
  /// Empty for an argument that is passed by position.
  std::string_view name;
  ArgumentValue value;
};

/// A word that tells `value` from others of its kind, but for a string's text.
uint64_t fingerprint(const ArgumentValue &value);

/// A signature whose names have been looked up.
class Binder {
public:
  explicit Binder(Signature signature);

  const Signature &getSignature() const { return signature; }

  /// Words that tell apart any two lists of arguments, unless they differ only
  /// in their scalars' values, or in addresses that are aligned alike. They
  /// follow `head`, and are kept in `room`.
  std::span<const uint64_t> outline(std::array<uint64_t, 2> head,
                                    std::span<const NamedValue> arguments,
                                    std::vector<uint64_t> &room) const;

private:
  friend class Call;

  /// The parameters that an annotation names, or -1 where it has a fixed type
  /// or an expression.
  struct Annotation {
    int type = -1;
    std::vector<int> extents;
    bool hasExpression = false;
    /// A scalar that no shape depends on.
    bool isFreeScalar = false;
    bool isPerMember = false;
  };

  Signature signature;
  std::vector<Annotation> annotations;
  /// The parameters that a warm call must visit for each purpose.
  std::vector<int> tensors, writables, scalars, defaulted, keyed;
  /// Those of the `tensors` that are lists.
  std::vector<int> lists;
  /// How many parameters can be passed by position.
  size_t written = 0;
};

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_BINDER_H
