#ifndef TILEC_COMPILER_ANALYSIS_INDEXANALYSIS_H
#define TILEC_COMPILER_ANALYSIS_INDEXANALYSIS_H

#include "compiler/analysis/IndexFacts.h"

#include "mlir/Analysis/DataFlowFramework.h"

namespace tilec {

/// Finds the facts of every integer in a kernel or a module, by sparse dataflow
/// through its loops and branches.
///
/// A pass may go on asking while it adds ops, of which nothing is known, but
/// not once it has erased one. The passes that schedule and lower do not ask:
/// they read what `tile-record-index-facts` has left in each access.
class IndexAnalysis {
public:
  explicit IndexAnalysis(mlir::Operation *root);

  /// `value` is an integer scalar or tile.
  IndexFacts get(mlir::Value value) const;

private:
  mlir::DataFlowSolver solver;
};

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_INDEXANALYSIS_H
