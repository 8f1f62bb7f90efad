#ifndef TILEC_COMPILER_TARGETS_NVIDIA_CURSOR_H
#define TILEC_COMPILER_TARGETS_NVIDIA_CURSOR_H

#include "compiler/lower/ThreadBuilder.h"

namespace tilec::nvidia {

/// One thread's place in a ring or a queue, in variables.
class Cursor {
public:
  Cursor() = default;
  Cursor(lower::ThreadBuilder &b, int64_t stages);

  mlir::Value getNext(lower::ThreadBuilder &b) const;
  /// Moves on, and gives the stage that was next and the parity of its lap.
  std::pair<mlir::Value, mlir::Value> take(lower::ThreadBuilder &b) const;
  /// The stage that was taken last.
  mlir::Value getNewest(lower::ThreadBuilder &b) const;
  /// The oldest stage that has not been given back.
  mlir::Value getOldest(lower::ThreadBuilder &b) const;
  /// The same, and moves on by `count`, which is 0 or 1.
  mlir::Value giveBack(lower::ThreadBuilder &b,
                       TileBuilder::Operand count = 1) const;

private:
  /// Says whether that began a lap.
  mlir::Value advance(lower::ThreadBuilder &b, mlir::Value variable,
                      TileBuilder::Operand count) const;

  int64_t stages = 0;
  mlir::Value next, parity, newest, oldest;
};

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_CURSOR_H
