include "mlir/Pass/PassBase.td"

class TileGPUPass<string name> : Pass<"tilegpu-" # name> {
  let dependentDialects = ["tilegpu::TileGPUDialect", "mlir::ub::UBDialect"];
}

// In the order in which they run. None weighs alternatives: the schedule has.

def DistributeItems : TileGPUPass<"distribute-items"> {
  let summary = "Verifies each schedule, and turns its grid into a loop over work items";
}

def StageOperands : TileGPUPass<"stage-operands"> {
  let summary = "Sends loads through rings, and gives dots their operands in shared memory";
}

def PipelineLoops : TileGPUPass<"pipeline-loops"> {
  let summary = "Moves the dots of stage 1 into their loop's next iteration";
}

def SplitRoles : TileGPUPass<"split-roles"> {
  let summary = "Splits a program with rings into a producer and a consumer";
}

def FillRings : TileGPUPass<"fill-rings"> {
  let summary = "Has the warps that compute run their own copies ahead, where there is no producer";
}

def LoadAhead : TileGPUPass<"load-ahead"> {
  let summary = "Starts loads an iteration early, or runs several iterations as one with their loads first";
}

def VersionLoops : TileGPUPass<"version-loops"> {
  let summary = "Gives a loop with dots a second body, for iterations that need no mask";
}

def ExpandShapeOps : TileGPUPass<"expand-shape-ops"> {
  let summary = "Sends the ops that move elements between threads through shared memory";
}

def AssignLayouts : TileGPUPass<"assign-layouts"> {
  let summary = "Gives every tile a layout, and converts where two meet";
}

def DeferReductions : TileGPUPass<"defer-reductions"> {
  let summary = "Keeps the sums of a loop in their threads until it ends";
}

def MergeReductions : TileGPUPass<"merge-reductions"> {
  let summary = "Lets reductions share their exchanges between warps";
}

def FormBulkStores : TileGPUPass<"form-bulk-stores"> {
  let summary = "Stores accumulators by bulk copies";
}

def AllocateShared : TileGPUPass<"allocate-shared"> {
  let summary = "Gives each buffer and ring its offset";
}

def PlaceSums : TileGPUPass<"place-sums"> {
  let summary = "Keeps sums in the columns of a matrix unit that has its own memory";
}

def SplitIssuer : TileGPUPass<"split-issuer"> {
  let summary = "Moves the MMAs on columns to warps of their own, which take them as jobs";
}

def IssueMmas : TileGPUPass<"issue-mmas"> {
  let summary = "Parts each asynchronous MMA into an issue and a wait";
}

def InsertBarriers : TileGPUPass<"insert-barriers"> {
  let summary = "Derives barriers and proxy fences from memory effects";
}

def PingPong : TileGPUPass<"ping-pong"> {
  let summary = "Makes groups of warps take turns at the matrix unit";
}

def VerifyPrograms : TileGPUPass<"verify-programs"> {
  let summary = "Checks the rings' protocol and the buffers' places, even where no verifier runs";
}
