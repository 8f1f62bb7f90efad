#ifndef TILEC_COMPILER_TARGETS_NVIDIA_INLINEPTX_H
#define TILEC_COMPILER_TARGETS_NVIDIA_INLINEPTX_H

#include "compiler/lower/ThreadBuilder.h"

namespace tilec::nvidia {

using namespace lower;

/// Inline PTX, which stays in order with all memory accesses. `$n` counts the
/// outputs and then the inputs. It runs only if `predicate` holds, which is for
/// single instructions.
Fragment ptx(ThreadBuilder &b, const llvm::Twine &text, ValueRange inputs = {},
             mlir::TypeRange outputs = {}, Value predicate = {});
/// The same, with outputs that start as `initial`.
Fragment updatePtx(ThreadBuilder &b, const llvm::Twine &text,
                   ValueRange initial, ValueRange inputs = {},
                   Value predicate = {});
/// One instruction with no effect but its result.
Value purePtx(ThreadBuilder &b, const llvm::Twine &text, Type output,
              ValueRange inputs);

/// `{$first, ..., $(first + count - 1)}`
std::string listOperands(size_t first, size_t count);

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_INLINEPTX_H
