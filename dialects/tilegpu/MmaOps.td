#ifndef TILEGPU_MMA_OPS_TD
#define TILEGPU_MMA_OPS_TD

include "dialects/tilegpu/Plans.td"

defvar TileGPU_MmaOperands = (ins
  Arg<AnyTypeOf<[TileGPU_Buffer, Tile_Tile]>, "", [MemRead]>:$a,
  Arg<TileGPU_Buffer, "", [MemRead]>:$b, UnitAttr:$transpose_a, UnitAttr:$transpose_b,
  I64Attr:$first, I64Attr:$depth, UnitAttr:$is_unsigned);

defvar TileGPU_MmaOrigins = (ins
  DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$origin_a,
  DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$origin_b);

def TileGPU_MmaOp : TileGPU_Op<"mma", [AllTypesMatch<["acc", "result"]>]> {
  let summary = "A `tile.dot` whose operands are in place";
  let description = [{
    It contracts `depth` positions from `first`. A buffer may hold its operand
    transposed, and may hold more: the operand then starts at its origin, whose
    axes are the operand's. A matrix unit takes `f32` operands as tf32.

    With `scales` the operands are the codes of a `tile.scaled`. Those of each
    come as [word, row, byte], with four to a word.
  }];
  let arguments = !con(TileGPU_MmaOperands, (ins Tile_Tile:$acc, TileGPU_DotPlanAttr:$plan),
                       TileGPU_MmaOrigins, (ins Variadic<Tile_Tile>:$scales));
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $a `,` $b `,` $acc `over` $depth `from` $first $plan (`by` $scales^ `:` type($scales))?
    attr-dict `:` qualified(type($a)) `,` qualified(type($b)) `->` type($acc)
  }];
  let hasVerifier = 1;
}

def TileGPU_MmaStartOp : TileGPU_Op<"mma_start", [MemoryEffects<[MemAlloc]>]> {
  let summary = "Hands an accumulator to the matrix unit; without one, garbage";
  let arguments = (ins Optional<Tile_Tile>:$initial);
  let results = (outs TileGPU_Pending:$pending);
  let assemblyFormat = [{
    ($initial^ `:` type($initial))? attr-dict `->` qualified(type($pending))
  }];
  let hasVerifier = 1;
}

def TileGPU_MmaAsyncOp : TileGPU_Op<"mma_async", [
    AllTypesMatch<["acc", "result"]>, MemoryEffects<[MemWrite]>]> {
  let summary = "Starts a `tilegpu.mma` as one group of asynchronous MMAs";
  let description = [{
    Its operands are in use until a wait covers it. If `accumulate` is false the
    old accumulator counts as zero.
  }];
  let arguments = !con(TileGPU_MmaOperands, (ins TileGPU_Pending:$acc, I1:$accumulate),
                       TileGPU_MmaOrigins);
  let results = (outs TileGPU_Pending:$result);
  let assemblyFormat = [{
    $a `,` $b `,` $acc `if` $accumulate `over` $depth `from` $first attr-dict `:`
    qualified(type($a)) `,` qualified(type($b)) `->` qualified(type($acc))
  }];
  let hasVerifier = 1;
}

def TileGPU_MmaWaitOp : TileGPU_Op<"mma_wait", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits for all but the newest `keep` groups, and gives back accumulators";
  let arguments = (ins Variadic<TileGPU_Pending>:$pending, I64Attr:$keep);
  let results = (outs Variadic<Tile_Tile>:$tiles);
  let builders = [OpBuilder<(ins "::mlir::ValueRange":$pending, "int64_t":$keep)>];
  let assemblyFormat = [{
    `keep` $keep ($pending^ `:` qualified(type($pending)) `->` type($tiles))? attr-dict
  }];
  let hasVerifier = 1;
}

#endif // TILEGPU_MMA_OPS_TD
