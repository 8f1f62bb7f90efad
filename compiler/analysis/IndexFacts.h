#ifndef TILEC_COMPILER_ANALYSIS_INDEXFACTS_H
#define TILEC_COMPILER_ANALYSIS_INDEXFACTS_H

#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace tilec {

/// What each element of a tile is more than the one before it along an axis, in
/// the wrapping arithmetic of its type, if that is a constant.
using Step = std::optional<int64_t>;

/// What is known of an integer scalar or tile, of any width. With `i` below 10,
/// and `ids` loaded:
///
///                                    range      divisor  steps
///   i << 6                           0 to 576   64
///   (i << 6) + arange(32)            0 to 607   64       [1]
///   ((i << 6) + arange(32)) % 256    0 to 255   64       [1]
///   ids[:, None] * 8 + arange(8)     any        8        [?, 1]
///
/// All of it holds where arithmetic wraps, which is why divisors are powers of
/// two.
struct IndexFacts {
  mlir::ConstantIntRanges range;
  /// The low bits that are zero in each element that is first along all the
  /// axes that have a step.
  unsigned zeros = 0;
  /// An axis of size 1 has the step 0.
  llvm::SmallVector<Step, 3> steps = {};

  static IndexFacts getUnknown(mlir::Type type);
  /// What holds for both.
  static IndexFacts join(const IndexFacts &first, const IndexFacts &second);
  bool operator==(const IndexFacts &) const = default;

  unsigned getWidth() const { return range.umin().getBitWidth(); }
  /// The value of every element, as a signed number.
  std::optional<int64_t> getConstant() const;
  bool isNonNegative() const { return range.smin().isNonNegative(); }
  bool hasAllSteps() const { return !llvm::is_contained(steps, std::nullopt); }
  /// `zeros`, for elements anywhere along the axes that have no step in `kept`.
  unsigned getZeros(llvm::ArrayRef<Step> kept) const;
  /// The low bits that are zero in every element.
  unsigned getCommonZeros() const;

  /// How far the steps lead below and above the first element of a tile of
  /// `shape`, unless that is half of the type's range or more.
  struct Reach {
    int64_t below = 0, above = 0;
  };
  std::optional<Reach> getReach(llvm::ArrayRef<int64_t> shape) const;
  /// Whether the steps change only the low `bits` of an element.
  bool staysInBlock(llvm::ArrayRef<int64_t> shape, unsigned bits) const;

  void print(llvm::raw_ostream &stream) const;
};

/// The facts of `result`, from those of its op's operands, which are null for
/// what is not an integer.
IndexFacts inferIndexFacts(mlir::OpResult result,
                           llvm::ArrayRef<const IndexFacts *> operands);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_INDEXFACTS_H
