/// How a Triton kernel is called. For `scale(x, n)` the signature is
///
///   x: InOut[f32, x_size]    all the memory that the pointer `x` points into
///   n: i32
///   x_start: i64 = 0         how many elements of that come before the pointer
///   axes: const = 3          how many axes of the grid may be longer than 1
///   forms: const = ""        see raise/Raise.h
///   checked: const = False   whether an access outside its memory is an error
///   survey: InOut[i8, accesses] | None
///   grid_x = 1, grid_y = 1, grid_z = 1, x_size, accesses: extents
///
/// A name that the kernel has taken gets an underscore.

#ifndef TILEC_COMPILER_TRITON_INTERFACE_H
#define TILEC_COMPILER_TRITON_INTERFACE_H

#include "runtime/kernel/Signature.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::triton {

/// On an argument of TTIR: a number that divides it, or its address.
inline constexpr llvm::StringLiteral kDivisibilityAttr = "tt.divisibility";
/// On an integer argument of TTIR: each value is to have its own variant.
inline constexpr llvm::StringLiteral kConstantAttr = "tilec.constant";

struct Interface {
  /// The first parameters are the arguments of the TTIR, in order.
  Signature signature;
  /// By argument, the names of a pointer's `_start` and `_size`.
  std::vector<std::string> starts, sizes;
  std::array<std::string, 3> grid;
  std::string axes, forms, checked, survey, accesses;
};

mlir::FailureOr<Interface> deriveInterface(mlir::func::FuncOp kernel);

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_INTERFACE_H
