#ifndef TILEC_COMPILER_SCHEDULE_REGISTERS_H
#define TILEC_COMPILER_SCHEDULE_REGISTERS_H

#include "compiler/schedule/Schedule.h"

/// The registers that a thread needs, foreseen from the schedule. Laying out
/// every candidate to know for sure would take many times as long.
///
/// Only loads, dots, reductions and what loops carry take registers of their
/// own. Anything else is worked out an element at a time where it is needed, so
/// it just keeps its sources alive.
namespace tilec {

/// A count of registers may be too high by so many, as it holds each value in
/// its widest form.
inline constexpr int64_t kCountedTooMany = 16;

/// What a thread needs for addresses, counters and the totals of rows.
inline constexpr int64_t kSpareRegisters = 24;

/// Whether registers hold `tile`, or a reshape of it, for a `tilegpu.mma`.
bool isLeftOperand(mlir::Value tile);

/// The registers that a thread's tiles take, from op to op. A tile that has no
/// layout yet is taken to be spread evenly.
class Pressure {
public:
  /// Of `schedule` it needs only the plans of the dots and loads in `item`.
  /// Arithmetic is taken to be done again for each use, from what was loaded,
  /// unless it `keepsShared` results.
  Pressure(mlir::Block &item, int64_t threads, const Schedule &schedule = {},
           bool keepsShared = false);

  int64_t getPeak() const { return countWords(peak); }
  int64_t getBefore(mlir::Operation *op) const {
    return countWords(before.lookup(op));
  }
  int64_t getSize(mlir::Value tile) const {
    return countWords(countBytes(tile));
  }

private:
  struct Live {
    llvm::DenseSet<mlir::Value> tiles;
    int64_t bytes = 0;
  };
  /// Bytes are those of all threads together.
  int64_t countBytes(mlir::Value tile) const;
  int64_t countWords(int64_t bytes) const {
    return llvm::divideCeilSigned(bytes, 4 * threads);
  }
  void findSources(mlir::Block &block);
  void use(mlir::Value value, Live &live) const;
  void end(mlir::ValueRange made, Live &live) const;
  /// Goes backward, from what is `live` at the end.
  void visit(mlir::Block &block, Live &live);

  /// Only while the constructor meets dots and loads.
  const Schedule &schedule;
  int64_t threads, peak = 0;
  bool keepsShared;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value, 4>> sources;
  llvm::DenseMap<mlir::Operation *, int64_t> before;
  /// The sums that a matrix unit holds.
  llvm::DenseSet<mlir::Value> kept;
};

/// The most that the tiles of `grid` take at one time, in all threads together.
int64_t countTileRegisters(tile::GridOp grid, const Schedule &schedule);

/// The most that one thread holds at one time.
int64_t countRegisters(tile::GridOp grid, const Schedule &schedule);

/// What a thread holds while all the dots of `block` run at once.
int64_t countRegistersInFlight(mlir::Block &block, const Schedule &schedule);

/// What a thread holds of a dot's left operand, if registers hold it.
int64_t countLeftRegisters(tile::DotOp dot, tilegpu::DotPlanAttr plan);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_REGISTERS_H
