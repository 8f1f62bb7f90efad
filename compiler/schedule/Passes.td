include "mlir/Pass/PassBase.td"

// In the order in which they run.

def ChooseSchedule : Pass<"tilegpu-choose-schedule"> {
  let summary = "Decides how each grid runs, and records it in attributes";
  let options = [
    Option<"target", "target", "std::string", [{"sm_90a"}], "The GPU to schedule for">,
    Option<"overrides", "overrides", "std::string", [{""}], "Such as stages=3,warps=4">,
  ];
  let dependentDialects = ["tilegpu::TileGPUDialect"];
}

def DistributeItems : Pass<"tilegpu-distribute-items"> {
  let summary = "Turns each grid into a program whose clusters stride over the work items";
}

def StageOperands : Pass<"tilegpu-stage-operands"> {
  let summary = "Sends loads through rings, and gives dots their operands in shared memory";
}

def SplitRoles : Pass<"tilegpu-split-roles"> {
  let summary = "Splits a program with rings into a producer and a consumer";
  let dependentDialects = ["mlir::ub::UBDialect"];
}

def ExpandShapeOps : Pass<"tilegpu-expand-shape-ops"> {
  let summary = "Sends the ops that move elements between threads through shared memory";
}

def AssignLayouts : Pass<"tilegpu-assign-layouts"> {
  let summary = "Gives every tile a layout, and converts where two meet";
}

def FormBulkStores : Pass<"tilegpu-form-bulk-stores"> {
  let summary = "Stores accumulators by TMA";
}

def AllocateShared : Pass<"tilegpu-allocate-shared"> {
  let summary = "Places buffers in shared memory, and gives the rings what is left";
}

def PipelineMma : Pass<"tilegpu-pipeline-mma"> {
  let summary = "Makes WGMMAs asynchronous, and keeps them in flight across iterations";
}

def InsertBarriers : Pass<"tilegpu-insert-barriers"> {
  let summary = "Derives barriers and proxy fences from memory effects";
}
