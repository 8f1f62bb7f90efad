#ifndef TILE_COMPUTE_OPS_TD
#define TILE_COMPUTE_OPS_TD

include "dialects/tile/Base.td"
include "dialects/tile/Enums.td"

def Tile_MaskOp : Tile_Op<"mask", [
    Pure, AllTypesMatch<["source", "result"]>,
    TypesMatchWith<"fill is an element of the source", "source", "fill",
                   "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "Puts `fill` in the positions past the lengths";
  let arguments = (ins Tile_Tile:$source, Variadic<I64>:$lengths,
                       DenseI64ArrayAttr:$length_axes, Tile_Scalar:$fill);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source `` custom<Lengths>($lengths, $length_axes) `fill` $fill attr-dict `:` type($source)
  }];
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Tile_ConvertOp : Tile_Op<"convert", [Pure, Elementwise]> {
  let summary = "Converts to or from a float type";
  let description = [{
    Rounds once, to nearest even. To an integer it truncates and saturates, and
    NaN gives 0. To an 8-bit float it saturates, but `f8E5M2` keeps infinities.
    `is_unsigned` describes the integer side, which is never `i1`.
  }];
  let arguments = (ins Tile_Value:$source, UnitAttr:$is_unsigned);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Tile_PtxOp : Tile_Op<"ptx", [Pure, Elementwise, AttrSizedOperandSegments]> {
  let summary = "The user's own PTX, on each element";
  let description = [{
    In `text`, `$0` is the result and the rest are the operands. The `meaning`
    is the same result, worked out by ordinary ops for whatever runs no PTX.
  }];
  let arguments = (ins Optional<Tile_Value>:$meaning, Variadic<Tile_Value>:$inputs, StrAttr:$text);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = "$text `(` $inputs `)` (`means` $meaning^)? attr-dict `:` type($inputs) (`means` type($meaning)^)? `->` type($result)";
}

def Tile_ScaledOp : Tile_Op<"scaled", [Pure]> {
  let summary = "A matrix in a block-scaled format that matrix units may read as it is";
  let description = [{
    A row of `codes` has 8-bit floats, or bytes with two e2m1 each. A row of
    `scales` has one for each block of those: an e4m3, or a byte that is a power
    of two. The `meaning` is the same matrix, worked out by ordinary ops. Only one
    of the two is left once a grid has its schedule.
  }];
  let arguments = (ins Tile_Tile:$codes, Tile_Tile:$scales, Optional<Tile_Tile>:$meaning);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $codes `by` $scales (`means` $meaning^)? attr-dict `:` type($codes) `,` type($scales)
    (`means` type($meaning)^)? `->` type($result)
  }];
}

def Tile_DotOp : Tile_Op<"dot", [Pure, AllTypesMatch<["acc", "result"]>]> {
  let summary = "Computes `acc + a @ b`";
  let description = [{
    All three have rank 2, or rank 3 with a leading batch axis. The operands
    have one type or are both 8-bit floats, and sum in `acc`'s type.
  }];
  let arguments = (ins
    Tile_Tile:$a, Tile_Tile:$b, Tile_Tile:$acc,
    DefaultValuedAttr<Tile_Precision, "::tilec::tile::Precision::Full">:$precision,
    UnitAttr:$is_unsigned);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $a `,` $b `,` $acc (`precision` $precision^)? attr-dict `:` type($a) `,` type($b) `->` type($acc)
  }];
  let hasVerifier = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure, SingleBlock, SameVariadicOperandSize]> {
  let summary = "Folds one axis of some tiles together";
  let description = [{
    The block takes a scalar from each source for the earlier side, then the
    same for the later side, and yields their combination. It is associative,
    and need not commute unless `commutative` says so.
  }];
  let arguments = (ins Variadic<Tile_Tile>:$sources, Variadic<Tile_Scalar>:$identities,
                       I64Attr:$axis, UnitAttr:$commutative);
  let results = (outs Variadic<Tile_Value>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $sources `along` $axis `from` $identities attr-dict `:` `(` type($sources) `)` `,`
    `(` type($identities) `)` `->` type($results) $combiner
  }];
  let hasRegionVerifier = 1;
}

def Tile_ScanOp : Tile_Op<"scan", [
    Pure, SingleBlock, AttrSizedOperandSegments]> {
  let summary = "Gives the running combinations along an axis, inclusive";
  let description = [{
    The block is as for `tile.reduce`. With `reverse` the scan runs downward,
    and "earlier" means the higher position. Positions past `length` take no
    part, and are unspecified in the results.
  }];
  let arguments = (ins Variadic<Tile_Tile>:$sources, Optional<I64>:$length, I64Attr:$axis,
                       UnitAttr:$reverse);
  let results = (outs Variadic<Tile_Tile>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $sources `along` $axis (`length` $length^)? attr-dict `:` type($sources) `->` type($results)
    $combiner
  }];
  let hasRegionVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [
    Pure, ReturnLike, Terminator, ParentOneOf<["ReduceOp", "ScanOp"]>]> {
  let summary = "Ends a combiner";
  let arguments = (ins Variadic<Tile_Scalar>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Tile_SortOp : Tile_Op<"sort", [Pure, AttrSizedOperandSegments]> {
  let summary = "Sorts tiles along an axis by the first, stably";
  let description = [{
    NaN is greatest, and -0 equals +0. Equal keys keep their order, also when
    `descending`. `length` is as for `tile.scan`.
  }];
  let arguments = (ins Variadic<Tile_Tile>:$sources, Optional<I64>:$length, I64Attr:$axis,
                       UnitAttr:$descending, UnitAttr:$is_unsigned);
  let results = (outs Variadic<Tile_Tile>:$results);
  let assemblyFormat = [{
    $sources `along` $axis (`length` $length^)? attr-dict `:` type($sources) `->` type($results)
  }];
  let hasVerifier = 1;
}

#endif // TILE_COMPUTE_OPS_TD
