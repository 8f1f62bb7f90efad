#ifndef TILEGPU_PROGRAM_OPS_TD
#define TILEGPU_PROGRAM_OPS_TD

include "dialects/tilegpu/Plans.td"

def TileGPU_ProgramOp : TileGPU_Op<"program", [SingleBlock, NoTerminator, RecursiveMemoryEffects]> {
  let summary = "What each CTA of one launch does";
  let description = [{
    `clusters` is how many clusters could find work. The block's arguments are
    this cluster's index, the count that was launched, and this CTA's rank in
    its cluster. Host values that the body uses become parameters.

    Buffers that do not fit in shared memory live in `spill`, which has a row of
    bytes for each CTA. The `schedule` stays until the ops have taken their parts
    of it. One that is stealing or claiming keeps its replies at `reply_offset` in
    shared memory.
  }];
  let arguments = (ins I64:$clusters, Optional<Tile_Memory>:$spill,
                       TileGPU_GridPlanAttr:$plan, OptionalAttr<TileGPU_ScheduleAttr>:$schedule,
                       DefaultValuedAttr<I64Attr, "0">:$shared_bytes,
                       DefaultValuedAttr<I64Attr, "0">:$reply_offset);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `on` $clusters (`spill` $spill^ `:` qualified(type($spill)))? `with` $plan
    attr-dict-with-keyword $region
  }];
  let extraClassDeclaration = [{
    ::mlir::Value getClusterIndex() { return getBody()->getArgument(0); }
    ::mlir::Value getClusterCount() { return getBody()->getArgument(1); }
    ::mlir::Value getRank() { return getBody()->getArgument(2); }
  }];
  let hasRegionVerifier = 1;
}

def TileGPU_RolesOp : TileGPU_Op<"roles", [
    SingleBlock, NoTerminator, RecursiveMemoryEffects, HasParent<"ProgramOp">]> {
  let summary = "Runs its regions at once, on different warps";
  let description = [{
    They meet only through rings and queues. There are as many `issuers` as
    groups of warps that compute, or one for all, or none. The address of their
    columns is kept at `address_offset` in shared memory.
  }];
  let arguments = (ins DefaultValuedAttr<I64Attr, "0">:$issuers,
                       DefaultValuedAttr<I64Attr, "0">:$address_offset,
                       OptionalAttr<TileGPU_ColumnPlanAttr>:$columns);
  let regions = (region SizedRegion<1>:$producer, SizedRegion<1>:$consumer,
                        MaxSizedRegion<1>:$issuer);
  let assemblyFormat = [{
    attr-dict-with-keyword `producer` $producer `consumer` $consumer (`issuer` $issuer^)?
  }];
}

def TileGPU_ClaimOp : TileGPU_Op<"claim", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Counts one more item as taken, and gives the count before that";
  let arguments = (ins Tile_Memory:$counter);
  let results = (outs I64:$number);
  let assemblyFormat = "$counter attr-dict `:` qualified(type($counter))";
}

def TileGPU_RelayOp : TileGPU_Op<"relay", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Gives each role the position of the item that the producer has claimed";
  let description = [{
    Only the producer has the operands, and does what comes before it in its
    block. That block is the test of the loop over items.
  }];
  let arguments = (ins Variadic<I64>:$sent);
  let results = (outs Variadic<I64>:$position);
  let assemblyFormat = "`[` $sent `]` attr-dict `->` type($position)";
  let hasVerifier = 1;
}

def TileGPU_BarrierOp : TileGPU_Op<"barrier", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Orders the memory accesses of all the warps that compute";
  let assemblyFormat = "attr-dict";
}

def TileGPU_TakeTurnOp : TileGPU_Op<"take_turn", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits until the group of warps before this one has passed the turn on";
  let description = [{
    In a ping-pong, the turn goes round the groups of warps that issue MMAs
    together, from the first. One that has it must not wait for another.
  }];
  let assemblyFormat = "attr-dict";
}

def TileGPU_PassTurnOp : TileGPU_Op<"pass_turn", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Gives the turn to the next group of warps";
  let assemblyFormat = "attr-dict";
}

def TileGPU_ProxyFenceOp : TileGPU_Op<"proxy_fence", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Orders ordinary accesses to shared memory before those of bulk copies and MMAs in flight";
  let assemblyFormat = "attr-dict";
}

#endif // TILEGPU_PROGRAM_OPS_TD
