// Some matrix units keep sums in a memory of their own, which has a row for each
// thread of a group of warps and is addressed by columns. Other warps, the
// *issuers*, start their MMAs.

#ifndef TILEGPU_ISSUER_OPS_TD
#define TILEGPU_ISSUER_OPS_TD

include "dialects/tilegpu/MmaOps.td"

def TileGPU_ColumnsOp : TileGPU_Op<"columns", [Pure]> {
  let summary = "Names the columns in which this group of warps has a tile";
  let description = [{
    They start at `first + group * group_step + stage * stage_step`. An issuer
    counts as the group that it serves.
  }];
  let arguments = (ins I64Attr:$first, I64Attr:$group_step, Optional<I32>:$stage,
                       DefaultValuedAttr<I64Attr, "0">:$stage_step);
  let results = (outs TileGPU_Columns:$columns);
  let assemblyFormat = [{
    `from` $first `by` $group_step (`stage` $stage^)? attr-dict `:` qualified(type($columns))
  }];
}

class TileGPU_HoldsTile<string tile> : TypesMatchWith<
    "has the columns' type", "columns", tile,
    "::llvm::cast<::tilec::tilegpu::ColumnsType>($_self).getTile()">;

def TileGPU_ReadColumnsOp : TileGPU_Op<"read_columns", [
    TileGPU_HoldsTile<"tile">, MemoryEffects<[MemRead]>]> {
  let arguments = (ins TileGPU_Columns:$columns);
  let results = (outs Tile_Tile:$tile);
  let assemblyFormat = "$columns attr-dict `:` qualified(type($columns))";
}

def TileGPU_WriteColumnsOp : TileGPU_Op<"write_columns", [
    TileGPU_HoldsTile<"tile">, MemoryEffects<[MemWrite]>]> {
  let arguments = (ins TileGPU_Columns:$columns, Tile_Tile:$tile);
  let assemblyFormat = "$tile `,` $columns attr-dict `:` qualified(type($columns))";
}

def TileGPU_ScaleColumnsOp : TileGPU_Op<"scale_columns", [
    TileGPU_HoldsTile<"factors">, MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Multiplies a tile where it lies, with few registers";
  let arguments = (ins TileGPU_Columns:$columns, Tile_Tile:$factors);
  let assemblyFormat = "$columns `by` $factors attr-dict `:` qualified(type($columns))";
}

def TileGPU_IssueOp : TileGPU_Op<"issue", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Starts a `tilegpu.mma` whose sum is in columns";
  let description = [{
    Its operands are in use until a `release` or a `complete` after it takes
    effect. If `accumulate` is false the old sum counts as zero.
  }];
  let arguments = (ins
    AnyTypeOf<[TileGPU_Buffer, TileGPU_Columns]>:$a, TileGPU_Buffer:$b, UnitAttr:$transpose_a,
    UnitAttr:$transpose_b, I64Attr:$first, I64Attr:$depth, TileGPU_Columns:$sum, I1:$accumulate,
    DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$origin_a,
    DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$origin_b, Variadic<TileGPU_Columns>:$scales);
  let assemblyFormat = [{
    $a `,` $b `,` $sum `if` $accumulate `over` $depth `from` $first
    (`by` $scales^ `:` qualified(type($scales)))? attr-dict `:` qualified(type($a)) `,` qualified(type($b)) `->` qualified(type($sum))
  }];
}

def TileGPU_QueueOp : TileGPU_Op<"queue", [HasParent<"ProgramOp">]> {
  let summary = "Up to `depth` jobs that groups of warps have given to their issuer";
  let description = [{
    A job goes round `submit`, `accept`, `complete` and `collect`, and each of
    these takes the jobs in order. A queue that runs `ahead` starts with all its
    jobs submitted. It is a ring of sums, of which a `submit` frees a stage.

    Each issuer has two barriers for each job, from `barrier_offset` in shared
    memory.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$depth, UnitAttr:$ahead,
                       DefaultValuedAttr<I64Attr, "0">:$barrier_offset);
  let results = (outs Res<TileGPU_Queue, "", [MemAlloc]>:$queue);
  let assemblyFormat = "`depth` $depth (`ahead` $ahead^)? attr-dict";
}

class TileGPU_QueueStepOp<string mnemonic>
    : TileGPU_Op<mnemonic, [MemoryEffects<[MemRead, MemWrite]>]> {
  let arguments = (ins TileGPU_Queue:$queue);
  let assemblyFormat = "$queue attr-dict";
}

def TileGPU_SubmitOp : TileGPU_QueueStepOp<"submit"> {
  let summary = "Lets the issuer have a job's columns, and read `buffers`";
  let arguments = (ins TileGPU_Queue:$queue, Variadic<TileGPU_Buffer>:$buffers);
  let assemblyFormat = "$queue (`with` $buffers^ `:` qualified(type($buffers)))? attr-dict";
}

def TileGPU_AcceptOp : TileGPU_QueueStepOp<"accept"> {
  let summary = "Waits for the next job to be submitted, and gives its place in the queue";
  let results = (outs I32:$stage);
}

def TileGPU_CompleteOp : TileGPU_QueueStepOp<"complete"> {
  let summary = "Hands the accepted job back, once all MMAs so far have ended";
}

def TileGPU_CollectOp : TileGPU_QueueStepOp<"collect"> {
  let summary = "Waits for the oldest job to be complete, and gives its place in the queue";
  let description = [{ It is the `last` if no other job then holds a buffer. }];
  let arguments = (ins TileGPU_Queue:$queue, UnitAttr:$last);
  let results = (outs I32:$stage);
  let assemblyFormat = "$queue (`last` $last^)? attr-dict";
}

#endif // TILEGPU_ISSUER_OPS_TD
