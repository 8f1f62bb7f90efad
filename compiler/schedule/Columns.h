#ifndef TILEC_COMPILER_SCHEDULE_COLUMNS_H
#define TILEC_COMPILER_SCHEDULE_COLUMNS_H

#include "compiler/schedule/KeptSums.h"

#include "llvm/ADT/MapVector.h"

/// A sum whose operands all come from the producer needs nothing of the warps
/// that compute until it is read. It takes a stage of a ring, so that the
/// issuer can run ahead: to the next item's product, or the next iteration's
/// scores. Other sums, and left operands, share the columns that are left.
namespace tilec {

/// The kind of the MMAs of `roles` that sum in columns. Null if none does.
tilegpu::MmaKind findColumnKind(tilegpu::RolesOp roles);

/// Whether `entry` must really be written. A zero that is scaled may become
/// NaN.
bool isWritten(const Sum &sum, mlir::OpOperand *entry);

inline tilegpu::ColumnsType getColumnsType(mlir::Value tile) {
  return tilegpu::ColumnsType::get(
      tile.getContext(), llvm::cast<mlir::RankedTensorType>(tile.getType()));
}

/// A sum, with the times and places that follow from it.
struct Tenant {
  Sum sum;
  tilegpu::ColumnsType type;
  /// The ops of one block between which it is written.
  mlir::Operation *first = nullptr, *last = nullptr;
  /// The tiles that other ops use, and the op before which each is read.
  llvm::SmallVector<std::pair<mlir::Value, mlir::Operation *>> reads;
  tilegpu::Lease lease{};
  int64_t column = 0;
  std::optional<size_t> ring;
};

struct SumRing {
  int64_t width, lastTime, column = 0, stages = 1;
};

/// Where things lie in a matrix unit's memory.
class ColumnMap {
public:
  /// Follows the column plan of `roles`.
  explicit ColumnMap(tilegpu::RolesOp roles);

  /// Groups that only split a sum's columns need no more than one MMA for all,
  /// which reads the left operand once.
  bool canShareIssuer() const;

  int64_t capacity, groups;
  bool fits;
  llvm::SmallVector<Tenant, 0> tenants;
  llvm::SmallVector<SumRing> rings;
  /// For the left operands and the scales that MMAs take from registers.
  llvm::MapVector<mlir::OpOperand *, int64_t> operandColumns;

private:
  Tenant describe(Sum sum, bool readsLate) const;
  void joinRing(Tenant &tenant);
  bool allocate(tilegpu::RolesOp roles);

  llvm::DenseMap<mlir::Operation *, int64_t> startTimes, endTimes;
};

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_COLUMNS_H
