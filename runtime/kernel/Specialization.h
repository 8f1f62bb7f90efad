#ifndef TILEC_RUNTIME_KERNEL_SPECIALIZATION_H
#define TILEC_RUNTIME_KERNEL_SPECIALIZATION_H

#include "runtime/kernel/Signature.h"

#include <map>

namespace tilec {

/// What the launcher has checked about a tensor. The defaults promise nothing.
struct TensorFacts {
  /// A dimension whose stride is 1, or -1.
  int unitDim = -1;
  /// A power of two up to 16 that divides the address, and the stride in bytes
  /// of every dimension but `unitDim`.
  int alignment = 1;
  /// `alignment` also divides the bytes along `unitDim`. Never set at rank 1,
  /// where it would make the length part of a variant's key.
  bool wholeRows = false;
  /// A tensor map can describe it: there is a `unitDim`, `alignment` is 16,
  /// the rank is 1 to 5, extents are below 2^30, and the other strides are
  /// positive and below 2^40 bytes.
  bool mappable = false;

  bool operator==(const TensorFacts &) const = default;
};

/// All that one compiled variant of a kernel depends on.
struct Specialization {
  /// Every `Const` and `Type` parameter.
  std::map<std::string, Constant> constants;
  /// Every tensor that is not `None`.
  std::map<std::string, TensorFacts> tensors;
  /// Whether a writable tensor may share memory with another tensor.
  bool mayOverlap = false;

  bool operator==(const Specialization &) const = default;
};

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_SPECIALIZATION_H
