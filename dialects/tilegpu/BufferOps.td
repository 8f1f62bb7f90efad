#ifndef TILEGPU_BUFFER_OPS_TD
#define TILEGPU_BUFFER_OPS_TD

include "dialects/tilegpu/Plans.td"

def TileGPU_AllocOp : TileGPU_Op<"alloc"> {
  let summary = "Makes a buffer, which lives until its last use";
  let arguments = (ins OptionalAttr<TileGPU_PlaceAttr>:$place);
  let builders = [OpBuilder<(ins "::mlir::Type":$buffer), [{ $_state.addTypes(buffer); }]>];
  let results = (outs Res<TileGPU_Buffer, "", [MemAlloc]>:$buffer);
  let assemblyFormat = "attr-dict `:` qualified(type($buffer))";
}

def TileGPU_WriteOp : TileGPU_Op<"write", [AllElementTypesMatch<["tile", "buffer"]>]> {
  let summary = "Writes a tile to a buffer, from the position `origin`";
  let description = [{
    Of the threads that hold copies of an element, only the first writes it. An
    empty `origin` is the buffer's start.
  }];
  let arguments = (ins Tile_Tile:$tile, Arg<TileGPU_Buffer, "", [MemWrite]>:$buffer,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$origin);
  let assemblyFormat = [{
    $tile `,` $buffer (`at` $origin^)? attr-dict `:` type($tile) `->` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def TileGPU_ReadOp : TileGPU_Op<"read", [AllElementTypesMatch<["tile", "buffer"]>]> {
  let summary = "Reads a tile from a buffer, from the position `origin`";
  let arguments = (ins Arg<TileGPU_Buffer, "", [MemRead]>:$buffer,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$origin);
  let results = (outs Tile_Tile:$tile);
  let assemblyFormat = [{
    $buffer (`at` $origin^)? attr-dict `:` qualified(type($buffer)) `->` type($tile)
  }];
  let hasVerifier = 1;
}

def TileGPU_PickOp : TileGPU_Op<"pick", [AllElementTypesMatch<["tile", "buffer"]>]> {
  let summary = "Reads the elements at given positions; outside the buffer, zero";
  let arguments = (ins Arg<TileGPU_Buffer, "", [MemRead]>:$buffer,
                       Variadic<StaticShapeTensorOf<[I32]>>:$indices);
  let results = (outs Tile_Tile:$tile);
  let assemblyFormat = [{
    $buffer `[` $indices `:` type($indices) `]` attr-dict `:` qualified(type($buffer)) `->`
    type($tile)
  }];
  let hasVerifier = 1;
}

def TileGPU_ButterflyOp : TileGPU_Op<"butterfly", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Gives position `i` of an axis the element at `i ^ mask`";
  let description = [{
    The axis's size is a power of two. Once there is a layout, the mask must lie
    in digits of registers and lanes.
  }];
  let arguments = (ins Tile_Tile:$source, I64Attr:$axis, I64Attr:$mask);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source `along` $axis `by` $mask attr-dict `:` type($source)";
  let hasVerifier = 1;
}

def TileGPU_BulkStoreOp : TileGPU_Op<"bulk_store", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Stores a tile by bulk copies, and does not wait for it to arrive";
  let description = [{
    Each warp sends its own share, one box of the map at a time, through `slots`
    buffers of its own, so warps never wait for each other. `offsets` and `axes`
    are as for `tile.store`, in the map's order. With `adds` the tile is added to
    the tensor, atomically.
  }];
  let arguments = (ins Tile_Tile:$tile, TileGPU_TensorMap:$map, Variadic<I64>:$offsets,
                       DenseI64ArrayAttr:$axes, TypeAttrOf<TileGPU_Buffer>:$piece,
                       ConfinedAttr<I64Attr, [IntPositive]>:$slots, UnitAttr:$adds,
                       OptionalAttr<TileGPU_PlaceAttr>:$place);
  let assemblyFormat = [{
    $tile `,` $map `[` $offsets `]` `along` $axes `through` $slots `of` $piece attr-dict `:`
    type($tile)
  }];
  let hasVerifier = 1;
}

#endif // TILEGPU_BUFFER_OPS_TD
