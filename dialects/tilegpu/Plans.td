#ifndef TILEGPU_PLANS_TD
#define TILEGPU_PLANS_TD

include "dialects/tilegpu/Base.td"

class TileGPU_Attr<string name, string attrMnemonic, list<Trait> traits = []>
    : AttrDef<TileGPU_Dialect, name, traits> {
  let mnemonic = attrMnemonic;
}

class TileGPU_Plan<string name, string attrMnemonic> : TileGPU_Attr<name, attrMnemonic> {
  let assemblyFormat = "`<` struct(params) `>`";
}

defvar Flag = DefaultValuedParameter<"bool", "false">;
class Count<int usual> : DefaultValuedParameter<"int64_t", !cast<string>(usual)>;

// The kinds that every GPU has.

def TileGPU_FmaAttr : TileGPU_Attr<"Fma", "fma", [TileGPU_MmaKind]> {
  let summary = "A dot by each thread's own multiplications";
  let extraClassDeclaration = [{
    ::llvm::StringRef getName() const { return "FMA"; }
    bool usesMatrixUnit() const { return false; }
  }];
}

def TileGPU_ThreadsAttr : TileGPU_Attr<"Threads", "threads", [TileGPU_CopyKind]> {
  let summary = "A copy by way of each thread's registers";
  let extraClassDeclaration = [{
    ::llvm::StringRef getName() const { return "threads"; }
    bool isAsynchronous() const { return false; }
  }];
}

// The parts of a schedule.

def TileGPU_RolesAttr : TileGPU_Plan<"Roles", "roles"> {
  let summary = "The warps of a work item, and the registers of their threads";
  let description = [{
    `warps` compute, `producer_warps` only load, and `issuer_warps` are there to
    start MMAs. All start with `registers`, and those that compute then gain what
    the others give up. A producer that is `only_bulk` has enough for no other
    copies. A work item whose tiles are too large for one SM spreads
    its warps over a cluster of `item_ctas` CTAs. A CTA takes no more registers
    and shared memory than leave room for `resident` of them on an SM.
  }];
  let parameters = (ins
    "int64_t":$warps, Count<0>:$producer_warps, Flag:$only_bulk, Count<1>:$item_ctas,
    "int64_t":$registers, Count<0>:$given_up, Count<0>:$gained, Count<1>:$resident,
    Count<0>:$issuer_warps);
  let extraClassDeclaration = [{
    int64_t getHelperWarps() const { return getProducerWarps() + getIssuerWarps(); }
    int64_t getProducerRegisters() const { return getRegisters() - getGivenUp(); }
    int64_t getConsumerRegisters() const { return getRegisters() + getGained(); }
  }];
}

def TileGPU_GridPlanAttr : TileGPU_Plan<"GridPlan", "grid_plan"> {
  let summary = "The choices that hold for a whole grid";
  let description = [{
    A cluster's CTAs take neighbouring items along the innermost grid's axis
    `cluster_axis`. They may form `lines` such lines, side by side along
    `cross_axis`, and are then ranked line by line.

    Clusters walk the last two axes in bands of `band` rows, so
    that those that run together share operands in L2. If items shrink along
    `uneven_axis`, or it `grows` them, each cluster takes them in pairs, one from
    each end. If it is `claiming`, each instead takes the next from a counter
    whenever it is ready for one, and the shortest come last.

    With `ping_pong` the groups of warps that compute issue their MMAs one after
    the other. With `head_start` the producer asks L2 for its first tiles while
    the launch before is ending. In a `paired` cluster of two, one CTA issues the
    MMAs of both, and each holds only half of what would be multicast.

    If it is `stealing`, there is a cluster for each item. One that has done its
    work takes over that of one that has not started. One in every
    `polynomial_period` pairs of a thread's exponentials is left to the ALUs.
  }];
  let parameters = (ins
    "GpuAttr":$gpu, "RolesAttr":$roles, Count<1>:$cluster, Count<0>:$cluster_axis,
    Count<1>:$band, Flag:$persistent, Count<-1>:$uneven_axis, Flag:$ping_pong, Flag:$head_start,
    Flag:$paired, Flag:$stealing, Count<0>:$polynomial_period, Flag:$grows, Flag:$claiming,
    Count<1>:$lines, Count<0>:$cross_axis);
  let extraClassDeclaration = [{
    int64_t getWarps() const { return getRoles().getWarps(); }
    int64_t getProducerWarps() const { return getRoles().getProducerWarps(); }
    int64_t getItemCtas() const { return getRoles().getItemCtas(); }
    /// How many of a cluster's CTAs lie along a line, or `across` the lines.
    int64_t getClusterSide(bool across) const {
      return across ? getLines() : getCluster() / getLines();
    }
    /// The same for an axis of the innermost grid.
    int64_t countCtasAlong(int64_t axis) const {
      return (axis == getClusterAxis() ? getClusterSide(false) : 1) *
             (axis == getCrossAxis() ? getLines() : 1);
    }
    /// The threads that compute, and those that load.
    Threads getThreads() const { return {getWarps(), getGpu().getLanes()}; }
    Threads getProducerThreads() const {
      return getProducerWarps() > 0 ? Threads{getProducerWarps(), getGpu().getLanes()} : getThreads();
    }
  }];
}

def TileGPU_RingPlanAttr : TileGPU_Plan<"RingPlan", "ring_plan"> {
  let summary = "What fills a ring, and how deep it is at least and at most";
  let parameters = (ins "CopyKind":$by, "int64_t":$min_stages, "int64_t":$max_stages);
}

def TileGPU_LoadPlanAttr : TileGPU_Plan<"LoadPlan", "load_plan"> {
  let summary = "The ring through which the producer delivers a load";
  let description = [{ It is `multicast` along a line of the cluster, or `across` the lines. }];
  let parameters = (ins "int64_t":$ring, Flag:$multicast, Flag:$across);
}

def TileGPU_FetchAheadAttr : TileGPU_Attr<"FetchAhead", "fetch_ahead"> {
  let summary = "A load that the warps that compute start an iteration early, into registers";
}

def TileGPU_PrefetchAttr : TileGPU_Attr<"Prefetch", "prefetch"> {
  let summary = "A load that also asks a cache for the tile of the next iteration, or of the next item";
}

def TileGPU_OnChipAttr : TileGPU_Attr<"OnChip", "on_chip"> {
  let summary = "An item's scratch that lies in shared memory";
}

def TileGPU_StorePlanAttr : TileGPU_Plan<"StorePlan", "store_plan"> {
  let summary = "A store or an add that goes by bulk copies, from `slots` buffers for each warp";
  let description = [{
    A bulk copy stops only at a tensor's far edges. So threads take over at run
    time if the store `may_be_cut`, and does start below zero or end inside. Each
    copy moves one `piece`, a buffer that suits the tile's layout once it has one.
  }];
  let parameters = (ins "CopyKind":$by, "int64_t":$slots, Flag:$may_be_cut,
                        OptionalParameter<"::mlir::Type">:$piece);
}

def TileGPU_ProducerWaitsAttr : TileGPU_Attr<"ProducerWaits", "producer_waits"> {
  let summary = "A wait that the producer does for the whole work item";
}

def TileGPU_DotPlanAttr : TileGPU_Plan<"DotPlan", "dot_plan"> {
  let summary = "A dot's instruction, its layout, where `a` lives, and when it runs";
  let description = [{
    A dot of `stage` 1 is issued an iteration late. One that is `in_flight` is
    waited for only once the next iteration's has been issued.
  }];
  let parameters = (ins
    "MmaKind":$by, "LayoutAttr":$layout, Flag:$a_in_registers, Count<0>:$stage, Flag:$in_flight);
}

def TileGPU_LoopPlanAttr : TileGPU_Plan<"LoopPlan", "loop_plan"> {
  let summary = "What becomes of a loop, or of the loop over a grid's `items`";
  let description = [{
    `unroll` iterations run as one, with their loads first. A loop that is
    `never_empty` runs an iteration that changes nothing in place of none. Items
    that would be claimed are dealt out in advance, in a call in which the loop has
    at most `dealt_up_to` iterations.
  }];
  let parameters = (ins Flag:$items, Count<1>:$unroll, Flag:$never_empty, Count<0>:$dealt_up_to);
}

def TileGPU_ColumnPlanAttr : TileGPU_Plan<"ColumnPlan", "column_plan"> {
  let summary = "How sums use the memory of a matrix unit";
  let description = [{
    With `rings`, the issuer may run ahead of their readers. With `late_reads`, a
    tile leaves its columns only when it is needed. A sum that is `staying` keeps
    them from one MMA to the next.
  }];
  let parameters = (ins Flag:$rings, Flag:$late_reads, Flag:$staying);
}

def TileGPU_StepAttr : TileGPU_Plan<"Step", "step"> {
  let summary = "The plan for one op, and why it has no better one";
  let description = [{ `op` counts the grid's ops that can have a plan, in order. }];
  let parameters = (ins "int64_t":$op, OptionalParameter<"::mlir::Attribute">:$plan,
                        OptionalParameter<"::mlir::StringAttr">:$refusal);
}

def TileGPU_ScheduleAttr : TileGPU_Attr<"Schedule", "schedule"> {
  let summary = "Every choice for one grid: a `Schedule`, as it stands in the IR";
  let parameters = (ins "GridPlanAttr":$grid, OptionalArrayRefParameter<"RingPlanAttr">:$rings,
                        OptionalArrayRefParameter<"StepAttr">:$steps);
  let assemblyFormat = [{
    `<` $grid (`rings` `[` $rings^ `]`)? (`steps` `[` $steps^ `]`)? `>`
  }];
}

def TileGPU_PlaceAttr : TileGPU_Plan<"Place", "place"> {
  let summary = "Where the memory that an op owns starts";
  let description = [{
    That is in shared memory, or if it is `spilled` in the CTA's row of the
    program's `spill`. A reduction or scan with a `mailbox` keeps two sets of
    exchange buffers throughout, and a dot's operand two sides, and uses them
    alternately, so that no barrier need protect them.
  }];
  let parameters = (ins Count<0>:$offset, Flag:$spilled, Flag:$mailbox);
}

#endif // TILEGPU_PLANS_TD
