include "mlir/Pass/PassBase.td"

def CanonicalizeDots : Pass<"tile-canonicalize-dots"> {
  let summary = "Turns dots with a vector into sums, and loads batches of matrices batch first";
}

def CanonicalizeIndices : Pass<"tile-canonicalize-indices"> {
  let summary = "Writes shifted, narrowed and carried indices as sums and products of counters";
}

def CombineAtomics : Pass<"tile-combine-atomics"> {
  let summary = "Runs as one the items whose atomics meet in a few places, and combines those first";
}

def DeferAsserts : Pass<"tile-defer-asserts"> {
  let summary = "Reports the failed asserts of a grid with dots just after it";
}

def DropUnitAxes : Pass<"tile-drop-unit-axes"> {
  let summary = "Takes the axes of size 1 from the tiles of a grid whose dots have a batch of 1";
}

def ExpandSorts : Pass<"tile-expand-sorts"> {
  let summary = "Turns each sort into a bitonic network, or a selection of the few that are used";
}

def FormSpans : Pass<"tile-form-spans"> {
  let summary = "Turns evenly spaced indices into spans, and masks on them into lengths";
}

def FormTables : Pass<"tile-form-tables"> {
  let summary = "Turns small gathers, and costly functions of a few bits, into lookups in a tile";
}

def FuseAccumulators : Pass<"tile-fuse-accumulators"> {
  let summary = "Folds `x + dot(a, b)`, and in loops `x - dot(a, b)`, into the dot";
}

def HoistLoads : Pass<"tile-hoist-loads"> {
  let summary = "Moves the loads that are the same in every iteration to before their loop";
}

def JoinInterleaved : Pass<"tile-join-interleaved"> {
  let summary = "Turns accesses that take steps of 2 or 4 into ones of whole runs";
}

def NarrowDivisions : Pass<"tile-narrow-divisions"> {
  let summary = "Divides in 32 bits the 64-bit integers that are known to fit";
}

def RecordIndexFacts : Pass<"tile-record-index-facts"> {
  let summary = "Leaves in each access what is known of the alignment and sign of its spans";
}

def ReduceBeforeReshape : Pass<"tile-reduce-before-reshape"> {
  let summary = "Reduces first along the axes that a reshape leaves alone";
}

def ResizeTiles : Pass<"tile-resize-tiles"> {
  let summary = "Gives the dots of each grid another shape, along the axes on which no result depends on it";
  let options = [ListOption<"shape", "shape", "int64_t", "The batch, rows, columns and depth; the first may be left out">];
}

def ResolveMeanings : Pass<"tile-resolve-meanings"> {
  let summary = "Keeps only the meaning of inline PTX and block scales, if the target has no use for them";
  let options = [
    Option<"runsPtx", "runs-ptx", "bool", "true", "Whether the target runs PTX">,
    Option<"scalesBlocks", "scales-blocks", "bool", "false", "Whether its matrix unit may apply scales">];
}

def RelaxFunctions : Pass<"tile-relax-functions"> {
  let summary = "Gives divisions and functions their fast forms where nothing can tell";
}

def RepackOperands : Pass<"tile-repack-operands"> {
  let summary = "Copies into scratch the operands and results of dots that no fast path can reach";
}

def SimplifyMasks : Pass<"tile-simplify-masks"> {
  let summary = "Removes the masks and lengths that loads and tensor edges make idle";
}

def SkipIdleSelects : Pass<"tile-skip-idle-selects"> {
  let summary = "Branches round a select on positions in the tiles where it changes nothing";
}

def SplitSums : Pass<"tile-split-sums"> {
  let summary = "Deals the summing loop of a grid out to the items of another";
  let options = [Option<"itemsPerProcessor", "items-per-processor", "int64_t", "8",
                        "How many items of that other grid each SM should get">,
                 Option<"clusterCtas", "cluster-ctas", "int64_t", "1", "The most CTAs that one item may have">];
}

def SpreadSums : Pass<"tile-spread-sums"> {
  let summary = "Splits the summing loop of a grid without dots among the CTAs of a cluster";
  let options = [Option<"ctas", "ctas", "int64_t", "8", "How many">];
}

def UseMulticast : Pass<"tile-use-multicast"> {
  let summary = "Sends through the switch the accesses that treat all ranks alike";
}

def WidenOperands : Pass<"tile-widen-operands"> {
  let summary = "Widens to 16 bits the 8-bit floats of dots that the target cannot multiply";
  let options = [
    Option<"multipliesFnuz", "multiplies-fnuz", "bool", "false", "Whether its dots take the FNUZ types">,
    Option<"lacksOcpDots", "lacks-ocp-dots", "bool", "false", "Whether its dots do not take the OCP types">];
}

def ZeroUnstored : Pass<"tile-zero-unstored"> {
  let summary = "Zeroes each output and zeroed scratch, unless all of it is stored first";
}
