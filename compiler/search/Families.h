#ifndef TILEC_COMPILER_SEARCH_FAMILIES_H
#define TILEC_COMPILER_SEARCH_FAMILIES_H

#include "dialects/tile/TileOps.h"

#include "llvm/ADT/MapVector.h"

namespace tilec {

/// The matrices of a grid that come of dots, in families that must all lie the
/// same way round: elementwise ops, masks, scans, accumulators, loops and
/// branches tie a matrix to its family. Attention has two, the scores with
/// their weights, and the sums.
///
/// Any family can be transposed as a whole, since `a @ b` is `(b.T @ a.T).T`.
class Families {
public:
  explicit Families(tile::GridOp grid);

  /// The families are numbered from 0 below this.
  unsigned size() const { return count; }

  /// A matrix of a family, or one that comes of a transpose of such a one.
  struct Kin {
    unsigned family;
    /// It lies the other way round from the family's dots.
    bool isTransposed = false;
  };
  std::optional<Kin> find(mlir::Value value) const {
    auto found = kin.find(value);
    return found == kin.end() ? std::nullopt : std::optional(found->second);
  }

  /// Leaves transposes where the family meets other ops. Some may fold.
  void transpose(unsigned family);

private:
  tile::GridOp grid;
  llvm::MapVector<mlir::Value, unsigned> numbers;
  llvm::DenseMap<mlir::Value, Kin> kin;
  unsigned count = 0;
};

} // namespace tilec

#endif // TILEC_COMPILER_SEARCH_FAMILIES_H
