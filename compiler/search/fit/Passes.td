include "mlir/Pass/PassBase.td"

// The search's second round. It settles what only layouts show, and writes that
// down for the passes of the expansion that follow.

class FitPass<string name> : Pass<"tilegpu-fit-" # name> {
  let dependentDialects = ["tilegpu::TileGPUDialect"];
}

def FitStores : FitPass<"stores"> {
  let summary = "Picks the piece of each bulk store, or leaves the store to threads";
}

def FitMemory : FitPass<"memory"> {
  let summary = "Picks what gets a second side, what spills, each ring's depth, and how sums use columns";
}

def FitIssues : FitPass<"issues"> {
  let summary = "Picks where each asynchronous MMA is issued, and how many stay in flight";
}
