#ifndef TILEC_COMPILER_LOWER_CURSOR_H
#define TILEC_COMPILER_LOWER_CURSOR_H

#include "compiler/lower/ThreadBuilder.h"

namespace tilec::lower {

/// One thread's place in a ring or a queue, in variables.
class Cursor {
public:
  Cursor() = default;
  Cursor(ThreadBuilder &b, int64_t stages);

  Value getNext(ThreadBuilder &b) const;
  /// Moves on, and gives the stage that was next and the parity of its lap.
  std::pair<Value, Value> take(ThreadBuilder &b) const;
  /// The stage that was taken last.
  Value getNewest(ThreadBuilder &b) const;
  /// The oldest stage that has not been given back.
  Value getOldest(ThreadBuilder &b) const;
  /// The same, and moves on by `count`, which is 0 or 1.
  Value giveBack(ThreadBuilder &b, TileBuilder::Operand count = 1) const;

private:
  /// Says whether that began a lap.
  Value advance(ThreadBuilder &b, Value variable,
                TileBuilder::Operand count) const;

  int64_t stages = 0;
  Value next, parity, newest, oldest;
};

/// Gives the results of an acquire or an await the addresses of `stage`.
void bindBuffers(ThreadBuilder &b, mlir::Operation *op, Value stage);

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_CURSOR_H
