#ifndef TILEC_COMPILER_TARGETS_NVIDIA_DESCRIPTORS_H
#define TILEC_COMPILER_TARGETS_NVIDIA_DESCRIPTORS_H

#include "compiler/lower/SharedTile.h"

namespace tilec::nvidia {

/// Makes the matrix descriptors of one warpgroup's part of an operand.
class Descriptors {
public:
  /// `sum` is the result's layout, which says where that part begins along the
  /// axes that are not contracted. Blackwell wants a `version` of 1.
  Descriptors(lower::ThreadBuilder &b, lower::SharedTile tile,
              llvm::ArrayRef<int64_t> origin, unsigned depthAxis,
              const tilegpu::Layout &sum, uint64_t version = 0);

  /// Whether the contraction runs across rows, not along them.
  bool isTransposed() const { return type.getInner() != depthAxis; }

  mlir::Value getBase() const { return low; }

  /// PTX that puts a descriptor in the register `name`, from the operand
  /// `base`. Were they values, LLVM would move them all out of the loop, where
  /// they would exhaust the uniform registers. `position` is in the result.
  std::string define(llvm::StringRef name, llvm::StringRef base,
                     tilegpu::Position position, int64_t depth) const;

private:
  tilegpu::BufferType type;
  tilegpu::Position origin;
  unsigned depthAxis;
  uint64_t version;
  mlir::Value low;
};

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_DESCRIPTORS_H
