#ifndef TILEC_COMPILER_SCHEDULE_SHAREDMAP_H
#define TILEC_COMPILER_SCHEDULE_SHAREDMAP_H

#include "compiler/schedule/Arena.h"

/// Where things lie in the shared memory of a program whose tiles have layouts.
/// It holds, in order: buffers, which share bytes when their lives do not meet;
/// what has its bytes throughout, by alignment; rings' barriers; and replies.
namespace tilec {

/// The buffers that share bytes, in the order in which they are placed: largest
/// first, but those that MMAs read before all others.
llvm::SmallVector<tilegpu::Lease> listPassingLeases(tilegpu::ProgramOp program);

/// All that follows those buffers.
struct SharedMap {
  SharedMap(tilegpu::ProgramOp program, int64_t passingBytes);

  /// Ops that take turns with their bytes have one offset.
  llvm::SmallVector<std::pair<mlir::Operation *, int64_t>> offsets;
  llvm::SmallVector<std::pair<tilegpu::RingOp, int64_t>> barriers;
  /// 0 if there are none.
  int64_t replies = 0;
  int64_t end = 0;
};

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_SHAREDMAP_H
