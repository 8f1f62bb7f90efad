#ifndef TILEC_COMPILER_LOWER_EXCHANGES_H
#define TILEC_COMPILER_LOWER_EXCHANGES_H

#include "compiler/lower/Emitter.h"

namespace tilec::lower {

/// How warps trade the totals of a reduction or scan. Without a mailbox they
/// write, meet at a barrier and read, and another barrier must keep the next
/// write away from those reads. A mailbox has two sides that alternate, and
/// needs none. In a cluster each side has a barrier that counts the bytes as
/// they arrive, so that CTAs never wait for each other's global stores.
class Exchanges {
public:
  explicit Exchanges(Emitter &gpu) : b(gpu.b), gpu(gpu) {}

  /// Comes before the program's first op.
  void initializeMailboxes();
  /// The address of the next side of a buffer that has two.
  Value takeSide(tilegpu::AllocOp buffer);
  /// Passes the `totals` of `op`, one for each source, between warps.
  SmallVector<Fragment> exchange(mlir::Operation *op, ArrayRef<Fragment> totals,
                                 const Layout &from, const Layout &to);

private:
  ThreadBuilder &b;
  Emitter &gpu;
  /// For each op with a mailbox, the variable that counts its uses. Buffers
  /// share one, under null.
  llvm::DenseMap<mlir::Operation *, Value> rounds;
};

/// The address of the barrier of one side of the mailbox of `op`.
Value getMailboxBarrier(ThreadBuilder &b, mlir::Operation *op, Value side);

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_EXCHANGES_H
