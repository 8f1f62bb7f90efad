#ifndef TILE_SHAPE_OPS_TD
#define TILE_SHAPE_OPS_TD

include "dialects/tile/Base.td"

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "The integers from 0, as a tile of rank 1";
  let results = (outs StaticShapeTensorOf<[AnySignlessInteger]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_TableOp : Tile_Op<"table", [Pure]> {
  let summary = "A tile of rank 1 whose elements are constants that differ";
  let arguments = (ins ElementsAttr:$elements);
  let extraClassDeclaration = "::llvm::SmallVector<::llvm::APInt> getBits();";
  let results = (outs Tile_Tile:$result);
  let hasVerifier = 1;
  let assemblyFormat = "$elements attr-dict `->` type($result)";
}

def Tile_BroadcastOp : Tile_Op<"broadcast", [Pure]> {
  let summary = "Adds axes, and stretches axes of size 1";
  let description = [{
    Axis `i` of the source becomes axis `axes[i]` of the result, in rising
    order. A scalar source has no axes.
  }];
  let arguments = (ins Tile_Value:$source, DenseI64ArrayAttr:$axes);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source `to` $axes attr-dict `:` type($source) `->` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Tile_PermuteOp : Tile_Op<"permute", [Pure]> {
  let summary = "Makes axis `order[i]` of the source axis `i` of the result";
  let arguments = (ins Tile_Tile:$source, DenseI64ArrayAttr:$order);
  let results = (outs Tile_Tile:$result);
  let builders = [OpBuilder<(ins "::mlir::Value":$source, "::llvm::ArrayRef<int64_t>":$order)>];
  let assemblyFormat = "$source $order attr-dict `:` type($source) `->` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Tile_ReshapeOp : Tile_Op<"reshape", [Pure]> {
  let summary = "Regroups elements in row-major order; the result may be a scalar";
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Tile_SliceOp : Tile_Op<"slice", [Pure]> {
  let summary = "Takes the positions `start + step * i` of one axis";
  let description = [{ A negative step flips the axis. }];
  let arguments = (ins Tile_Tile:$source, I64Attr:$axis, I64Attr:$start, I64Attr:$step);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source `along` $axis `from` $start `step` $step attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_ConcatOp : Tile_Op<"concat", [Pure]> {
  let summary = "Joins tiles along an axis";
  let arguments = (ins Variadic<Tile_Tile>:$sources, I64Attr:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$sources `along` $axis attr-dict `:` type($sources) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_GatherOp : Tile_Op<"gather", [Pure]> {
  let summary = "Picks along an axis; an index outside it gives zero";
  let description = [{
    The result has the shape of `index`, which is the source's but for `axis`.
  }];
  let arguments = (ins Tile_Tile:$source, StaticShapeTensorOf<[I64]>:$index, I64Attr:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source `[` $index `]` `along` $axis attr-dict `:` type($source) `,` type($index) `->` type($result)
  }];
  let hasVerifier = 1;
}

#endif // TILE_SHAPE_OPS_TD
