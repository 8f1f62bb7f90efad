#ifndef TILEGPU_RING_OPS_TD
#define TILEGPU_RING_OPS_TD

include "dialects/tile/Interfaces.td"
include "dialects/tilegpu/Plans.td"

def TileGPU_RingOp : TileGPU_Op<"ring", [HasParent<"ProgramOp">]> {
  let summary = "A queue of stages from the producer to the consumer";
  let description = [{
    A stage goes round `acquire`, `publish`, `await` and `release`, and each of
    these takes the stages in order, across work items too. The search lowers
    `stages` as far as `min_stages` to fit. A `multicast` ring's stages are free
    only when every CTA of the cluster has released them. Each stage has a
    full and an empty barrier, from `barrier_offset` in shared memory.
  }];
  let arguments = (ins TileGPU_CopyKind:$by, I64Attr:$min_stages, I64Attr:$stages,
                       UnitAttr:$multicast, OptionalAttr<TileGPU_PlaceAttr>:$place,
                       DefaultValuedAttr<I64Attr, "0">:$barrier_offset);
  let results = (outs Res<TileGPU_Ring, "", [MemAlloc]>:$ring);
  let assemblyFormat = [{
    $by `stages` $min_stages `to` $stages attr-dict `:` qualified(type($ring))
  }];
  let hasVerifier = 1;
}

class TileGPU_RingStepOp<string mnemonic, list<Trait> traits = []>
    : TileGPU_Op<mnemonic, traits # [MemoryEffects<[MemRead, MemWrite]>]> {
  let arguments = (ins TileGPU_Ring:$ring);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

class TileGPU_TakeStageOp<string mnemonic> : TileGPU_RingStepOp<mnemonic, [
    RangedTypesMatchWith<"gives the ring's buffers", "ring", "buffers",
                         "::llvm::cast<::tilec::tilegpu::RingType>($_self).getBuffers()">]> {
  let results = (outs Variadic<TileGPU_Buffer>:$buffers);
}

def TileGPU_AcquireOp : TileGPU_TakeStageOp<"acquire"> {
  let summary = "Waits for the next stage to be free";
}

def TileGPU_PublishOp : TileGPU_RingStepOp<"publish"> {
  let summary = "Hands the acquired stage over, once its copies have landed";
}

def TileGPU_AwaitOp : TileGPU_TakeStageOp<"await"> {
  let summary = "Waits for the next stage to be full";
  let description = [{
    With `again` it waits for nothing, and gives the buffers of the oldest stage
    that was awaited and has not been released.
  }];
  let arguments = (ins TileGPU_Ring:$ring, UnitAttr:$again);
  let assemblyFormat = "$ring (`again` $again^)? attr-dict `:` qualified(type($ring))";
}

def TileGPU_ReleaseOp : TileGPU_RingStepOp<"release"> {
  let summary = "Frees the oldest stage that was awaited";
  let description = [{
    The condition stands here because an assembler may serialise MMAs that are in
    flight across a branch at a loop's end.
  }];
  let arguments = (ins TileGPU_Ring:$ring, Optional<I1>:$condition);
  let assemblyFormat = "$ring (`if` $condition^)? attr-dict `:` qualified(type($ring))";
}

def TileGPU_BulkLoadOp : TileGPU_Op<"bulk_load", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Starts to fill a buffer of an acquired stage by a bulk copy";
  let description = [{
    `offsets` are in the map's order. With `multicast` each CTA along a line of
    the cluster, or `across` its lines, fetches a share of the boxes for all those.
  }];
  let arguments = (ins TileGPU_TensorMap:$map, Variadic<I64>:$offsets, TileGPU_Buffer:$buffer,
                       UnitAttr:$multicast, UnitAttr:$across);
  let assemblyFormat = "$map `[` $offsets `]` `,` $buffer attr-dict `:` qualified(type($buffer))";
  let hasVerifier = 1;
}

def TileGPU_CopyOp : TileGPU_Op<"copy", [
    AttrSizedOperandSegments, Tile_AccessOpInterface, MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Starts to fill a buffer of an acquired stage by the producer's threads";
  let description = [{ Reads as a `tile.load` that is `zero_padded`. }];
  let arguments = !con((ins
    Tile_Memory:$memory, Variadic<Tile_Index>:$offsets, Variadic<I64>:$extents,
    DenseI64ArrayAttr:$axes, DenseI64ArrayAttr:$steps, Variadic<I64>:$lengths,
    DenseI64ArrayAttr:$length_axes, TileGPU_Buffer:$tile), Tile_SpanFacts);
  let assemblyFormat = [{
    $memory `` custom<Indices>($offsets, type($offsets), $extents, $axes, $steps)
    `` custom<Lengths>($lengths, $length_axes) `,` $tile attr-dict `:`
    qualified(type($memory)) `->` qualified(type($tile))
  }];
  let extraClassDeclaration = [{
    ::mlir::Value getMask() { return nullptr; }
  }];
  let hasVerifier = 1;
}

// Without a producer, the warps that compute take all four steps, and none of
// those waits. Barriers and these do.

def TileGPU_CopyWaitOp : TileGPU_Op<"copy_wait", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits for this warp's share of all copies but the newest, of `keep` bytes in all";
  let arguments = (ins I64Attr:$keep);
  let assemblyFormat = "`keep` $keep attr-dict";
}

def TileGPU_StaggerOp : TileGPU_Op<"stagger", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Puts the upper half of the warps one barrier behind, until the `end`";
  let description = [{
    Meanwhile an MMA reads all its operands, and multiplies between two barriers.
    So each half multiplies while the other reads.
  }];
  let arguments = (ins UnitAttr:$end);
  let assemblyFormat = "(`end` $end^)? attr-dict";
}

#endif // TILEGPU_RING_OPS_TD
