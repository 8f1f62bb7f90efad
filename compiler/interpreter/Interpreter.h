/// The reference interpreter: what a kernel means, with no regard to how a GPU
/// would compute it. It shares nothing with the lowering, so that each checks
/// the other.
///
/// Work items run one at a time, in row-major order. Wherever the dialect
/// leaves a value unspecified (past a length, in fresh scratch) the interpreter
/// puts NaN or a conspicuous integer, so that a missing mask shows.

#ifndef TILEC_COMPILER_INTERPRETER_INTERPRETER_H
#define TILEC_COMPILER_INTERPRETER_INTERPRETER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/raw_ostream.h"

#include <cstdint>
#include <variant>

namespace tilec::interpreter {

/// A tensor in host memory. It needs no alignment, and a `bool` takes a byte.
struct Tensor {
  /// The element whose indices are all zero.
  void *data = nullptr;
  /// In elements, one for each dimension, of any sign.
  llvm::SmallVector<int64_t, 5> strides;
};

/// The bits of a scalar or extent in its own type, from bit 0: 1.0 as an `f32`
/// is 0x3f800000. Higher bits are ignored.
struct Scalar {
  uint64_t bits = 0;
};

struct Member {
  Tensor tensor;
  llvm::SmallVector<int64_t, 5> extents;
};
using List = std::vector<Member>;

using Argument = std::variant<Tensor, Scalar, List>;

class Turn;

struct Options {
  /// What `processors()` gives.
  int64_t processors = 132;
  /// Where `print` writes; null means standard output.
  llvm::raw_ostream *output = nullptr;
  /// If there is one, it is set when an `assert` that blames arguments fails.
  bool *blamesArguments = nullptr;
  /// Set by `interpretRanks`.
  Turn *turn = nullptr;
};

/// Runs `kernel`, which is in the `tile` dialect, with one of `arguments` for
/// each of its own. A failed `assert`, a `wait` that cannot end and a scratch
/// tensor that cannot be made are reported as errors at their locations.
mlir::LogicalResult interpret(mlir::func::FuncOp kernel,
                              llvm::ArrayRef<Argument> arguments,
                              const Options &options = {});

/// Runs `kernel` once for each of `ranks`. One runs at a time, until it ends or
/// has to wait, and then the next.
mlir::LogicalResult
interpretRanks(mlir::func::FuncOp kernel,
               llvm::ArrayRef<llvm::SmallVector<Argument>> ranks,
               const Options &options = {});

} // namespace tilec::interpreter

#endif // TILEC_COMPILER_INTERPRETER_INTERPRETER_H
