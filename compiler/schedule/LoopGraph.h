#ifndef TILEC_COMPILER_SCHEDULE_LOOPGRAPH_H
#define TILEC_COMPILER_SCHEDULE_LOOPGRAPH_H

#include "compiler/schedule/Graph.h"
#include "compiler/schedule/Schedule.h"

namespace tilec {

/// The graph of a block that a loop runs, and the ops that its nodes stand for.
///
/// A dot is a node, and so is a load that a ring delivers. Other ops on tiles
/// form one node if the same dots come before them and after.
struct LoopGraph : Graph {
  LoopGraph(mlir::Block &block, const Schedule &schedule);

  /// The stages that the schedule gives the nodes.
  Pipeline getPipeline(const Schedule &schedule) const;

  mlir::Block &block;
  llvm::SmallVector<llvm::SmallVector<mlir::Operation *>> ops;
};

/// For each loop of `grid` that can be pipelined, the block of its dots. Such a
/// loop has no inner loop, and all its dots stand in one block, which branches
/// may guard.
llvm::SmallVector<mlir::Block *> listPipelinedBlocks(tile::GridOp grid);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_LOOPGRAPH_H
