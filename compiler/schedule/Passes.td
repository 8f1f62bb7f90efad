include "mlir/Pass/PassBase.td"

class TileGPUPass<string name> : Pass<"tilegpu-" # name> {
  let dependentDialects = ["tilegpu::TileGPUDialect", "mlir::ub::UBDialect"];
}

// In the order in which they run.

def ChooseSchedule : TileGPUPass<"choose-schedule"> {
  let summary = "Decides how each grid runs, and records it in attributes";
  let options = [
    Option<"target", "target", "std::string", [{"sm_90a"}], "The GPU to schedule for">,
    Option<"overrides", "overrides", "std::string", [{""}], "Such as stages=3,warps=4">,
  ];
}

def DistributeItems : TileGPUPass<"distribute-items"> {
  let summary = "Turns each grid into a program whose clusters stride over the work items";
}

def StageOperands : TileGPUPass<"stage-operands"> {
  let summary = "Sends loads through rings, and gives dots their operands in shared memory";
}

def DeferDots : TileGPUPass<"defer-dots"> {
  let summary = "Moves a loop's last dots into its next iteration, beside the first ones";
}

def SplitRoles : TileGPUPass<"split-roles"> {
  let summary = "Splits a program with rings into a producer and a consumer";
}

def VersionLoops : TileGPUPass<"version-loops"> {
  let summary = "Gives a loop with dots a second body, for iterations that need no mask";
}

def LoadAhead : TileGPUPass<"load-ahead"> {
  let summary = "Runs several turns of a short loop as one, with their loads first";
}

def ExpandShapeOps : TileGPUPass<"expand-shape-ops"> {
  let summary = "Sends the ops that move elements between threads through shared memory";
}

def AssignLayouts : TileGPUPass<"assign-layouts"> {
  let summary = "Gives every tile a layout, and converts where two meet";
}

def FormBulkStores : TileGPUPass<"form-bulk-stores"> {
  let summary = "Stores accumulators by TMA";
}

def AllocateShared : TileGPUPass<"allocate-shared"> {
  let summary = "Places buffers in shared memory, and gives the rings what is left";
}

def PipelineMma : TileGPUPass<"pipeline-mma"> {
  let summary = "Makes WGMMAs asynchronous, and keeps them in flight across iterations";
}

def InsertBarriers : TileGPUPass<"insert-barriers"> {
  let summary = "Derives barriers and proxy fences from memory effects";
}

def InsertTurns : TileGPUPass<"insert-turns"> {
  let summary = "Makes warpgroups take turns at the tensor cores";
}
