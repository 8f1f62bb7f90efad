#ifndef TILEC_COMPILER_EXPLAIN_GRIDS_H
#define TILEC_COMPILER_EXPLAIN_GRIDS_H

#include "compiler/driver/Source.h"
#include "compiler/explain/Report.h"
#include "compiler/target/Tools.h"
#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec::explain {

/// One grid, as each stage of the compiler sees it.
struct GridViews {
  /// With its schedule chosen, and then applied.
  tile::GridOp grid;
  tilegpu::ProgramOp program;
  const cost::GridCosts &costs;
  const cost::GridEstimate &estimate;
  /// Null if the target's assembler, which has this name, is not installed.
  const FunctionReport *assembled;
  llvm::StringRef assembler;
};

/// Adds a grid and its advice to `report`.
void reportOnGrid(GridViews views, const driver::Source &source,
                  const Call &call, uint32_t processors, Report &report);

} // namespace tilec::explain

#endif // TILEC_COMPILER_EXPLAIN_GRIDS_H
