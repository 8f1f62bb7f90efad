#ifndef TILEC_COMPILER_TRITON_RAISE_PATTERN_H
#define TILEC_COMPILER_TRITON_RAISE_PATTERN_H

#include "compiler/triton/raise/Reader.h"

namespace tilec::triton {

/// A part of a mask: `less < greater`, in which neither side wraps.
struct Comparison {
  Polynomial less, greater;
};

/// Where a flat access goes. Its position `i` is the element
///
///   rest + Σ strides[a] * i[a]     over the axes `a` in `spans`
///
/// if all of `comparisons` and `conditions` hold there.
struct Pattern {
  /// Nothing depends on the axes that are not `kept`.
  Axes kept = 0, spans = 0;
  /// Host code knows them.
  llvm::SmallVector<Polynomial> strides;
  /// It varies along no span.
  Polynomial rest;
  /// A span whose stride is 1, or -1.
  int64_t unitAxis = -1;
  llvm::SmallVector<Comparison> comparisons;
  llvm::SmallVector<std::pair<mlir::Value, Frame>> conditions;
};

Pattern readPattern(tile::AccessOpInterface access, Symbols &symbols,
                    Reader &reader);

/// That of the access's own tile.
Frame getFrame(tile::AccessOpInterface access);

/// The one scalar that a load gives where it is masked off. Null if there are
/// several, or if it has no `other`.
mlir::Value findFill(tile::LoadOp load);

/// If `comparison` says `i[axis] < limit` or `i[axis] >= limit` for a scalar
/// `limit`, that limit.
std::optional<Polynomial> findUpperLimit(const Symbols &symbols,
                                         const Comparison &comparison,
                                         int64_t axis);
std::optional<Polynomial> findLowerLimit(const Symbols &symbols,
                                         const Comparison &comparison,
                                         int64_t axis);

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_RAISE_PATTERN_H
