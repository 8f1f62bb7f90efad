#ifndef TILEC_COMPILER_EXPAND_CHOOSELAYOUTS_H
#define TILEC_COMPILER_EXPAND_CHOOSELAYOUTS_H

#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec {

/// The layouts that ops work in, and that loops and branches carry tiles in.
///
/// An op works in the layout of its result, or of its source if it reduces or
/// stores. That fixes the layouts of all its operands and results, so any
/// choice is right once conversions are inserted; choosing well avoids them.
class LayoutChoice {
public:
  /// Chooses for all of `program` but its cheap ops, which are recomputed in
  /// whatever layouts their users want.
  explicit LayoutChoice(tilegpu::ProgramOp program);

  bool isCheap(mlir::Operation *op) const { return cheap.contains(op); }
  void setLayout(mlir::Operation *op, const tilegpu::Layout &layout) {
    layouts[op] = layout;
  }

  /// The layout in which a tile is made.
  tilegpu::Layout getProduced(mlir::Value tile) const;
  /// The layout in which an op needs a tile. There is none for a reshape,
  /// slice or concatenation that must move elements between threads.
  std::optional<tilegpu::Layout> getRequired(mlir::OpOperand &use) const;

private:
  llvm::DenseSet<mlir::Operation *> cheap;
  /// By op, or by the opaque pointer of a value of a loop or branch.
  llvm::DenseMap<void *, tilegpu::Layout> layouts;
};

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_CHOOSELAYOUTS_H
