#ifndef TILE_MEMORY_OPS_TD
#define TILE_MEMORY_OPS_TD

include "dialects/tile/Base.td"
include "dialects/tile/Enums.td"
include "dialects/tile/Interfaces.td"

class Tile_AccessOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits # [AttrSizedOperandSegments, Tile_AccessOpInterface]> {
  dag place = (ins
    Variadic<Tile_Index>:$offsets, Variadic<I64>:$extents,
    DenseI64ArrayAttr:$axes, DenseI64ArrayAttr:$steps,
    Variadic<I64>:$lengths, DenseI64ArrayAttr:$length_axes,
    Optional<Tile_Predicate>:$mask);
  dag multicast = (ins UnitAttr:$all_ranks, UnitAttr:$aliased_before, UnitAttr:$aliased_after);
  string placeFormat = [{
    $memory `` custom<Indices>($offsets, type($offsets), $extents, $axes, $steps)
    `` custom<Lengths>($lengths, $length_axes) (`mask` $mask^ `:` type($mask))?
  }];
}

def Tile_LoadOp : Tile_AccessOp<"load"> {
  let summary = "Reads a tile from a tensor";
  let description = [{
    Positions that are outside the tensor or masked off give `other`, or zero.
    Positions past a length are unspecified, unless `zero_padded` makes them
    zero. With `all_ranks` it combines the ranks' copies by `combiner`.
  }];
  let arguments = !con((ins Arg<Tile_Memory, "", [MemRead]>:$memory), place,
                       (ins Optional<Tile_Value>:$other, UnitAttr:$zero_padded), multicast,
                       (ins DefaultValuedAttr<Tile_AtomicKind, "AtomicKind::Add">:$combiner),
                       Tile_SpanFacts);
  let results = (outs Tile_Value:$tile);
  let assemblyFormat = placeFormat # [{
    (`other` $other^ `:` type($other))? attr-dict `:` qualified(type($memory)) `->` type($tile)
  }];
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_AccessOp<"store"> {
  let summary = "Writes a tile to a tensor";
  let description = [{
    Skips positions that are outside the tensor, masked off or past a length.
  }];
  let arguments = !con((ins Tile_Value:$tile, Arg<Tile_Memory, "", [MemWrite]>:$memory), place,
                       multicast, Tile_SpanFacts);
  let assemblyFormat = "$tile `,`" # placeFormat # [{
    attr-dict `:` type($tile) `->` qualified(type($memory))
  }];
}

def Tile_AtomicOp : Tile_AccessOp<"atomic", [AllTypesMatch<["tile", "old"]>]> {
  let summary = "Updates each element atomically";
  let description = [{
    Skips the positions that a store would, and gives zero for them. `expected`
    belongs to `cas`, which compares bits. On floats `max` and `min` propagate
    NaN and order -0 below +0. `order` covers the whole work item. A `signal`
    is an `add` of one with `release` order.
  }];
  let arguments = !con(
    (ins Tile_AtomicKind:$kind, Tile_MemoryOrder:$order, Tile_Value:$tile,
         Arg<Tile_Memory, "", [MemRead, MemWrite]>:$memory),
    place, (ins Optional<Tile_Value>:$expected, UnitAttr:$system_scope), multicast,
    Tile_SpanFacts);
  let results = (outs Tile_Value:$old);
  let assemblyFormat = "$kind $order $tile `,`" # placeFormat # [{
    (`expected` $expected^ `:` type($expected))? attr-dict `:` type($tile) `->`
    qualified(type($memory))
  }];
  let hasVerifier = 1;
}

def Tile_WaitOp : Tile_AccessOp<"wait", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Blocks until flags reach their counts, and acquires";
  let description = [{
    A flag has reached its count when `flag - count` is not negative as an
    `i32`. Skips the positions that a store would.
  }];
  let arguments = !con((ins Tile_Value:$tile, Tile_Memory:$memory), place,
                       (ins UnitAttr:$system_scope), Tile_SpanFacts);
  let assemblyFormat = "$tile `,`" # placeFormat # [{
    attr-dict `:` type($tile) `->` qualified(type($memory))
  }];
}

def Tile_ScratchOp : Tile_Op<"scratch"> {
  let summary = "Makes a temporary tensor";
  let description = [{
    It is row-major, with rows padded to the type's alignment. In host code it
    lives for the call. In a grid its extents are constants and it is private to
    the work item. A negative extent is an error at launch.
  }];
  let arguments = (ins Variadic<I64>:$extents, UnitAttr:$zeroed);
  let results = (outs Res<Tile_Memory, "", [MemAlloc]>:$memory);
  let assemblyFormat = "`[` $extents `]` attr-dict `:` qualified(type($memory))";
  let hasVerifier = 1;
}

def Tile_ZeroOp : Tile_Op<"zero"> {
  let summary = "Fills a new tensor with zeros; host code only";
  let description = [{
    A scratch comes with its extents. An argument comes with none, and is left
    alone unless it was allocated for this call.
  }];
  let arguments = (ins Arg<Tile_Memory, "", [MemWrite]>:$memory, Variadic<I64>:$extents);
  let assemblyFormat = "$memory `[` $extents `]` attr-dict `:` qualified(type($memory))";
}

def Tile_ViewOp : Tile_Op<"view", [Pure, AttrSizedOperandSegments]> {
  let summary = "Gives some elements of a tensor other indices; host code only";
  let description = [{
    `offset` and `strides` count the view's elements, which may have another
    type than the source's. Unless it `overlaps`, different indices within
    `extents` stand for different indices of the source, and with `whole` for
    all of them.

    ```mlir
    tile.view %x at %offset [%rows, %columns] strides [%pitch, %one]
    ```
  }];
  let arguments = (ins Tile_Memory:$source, I64:$offset, Variadic<I64>:$extents,
                       Variadic<I64>:$strides, UnitAttr:$whole, UnitAttr:$overlaps);
  let results = (outs Tile_Memory:$memory);
  let assemblyFormat = [{
    $source `at` $offset ` ` `[` $extents `]` `strides` `[` $strides `]` attr-dict `:`
    qualified(type($source)) `->` qualified(type($memory))
  }];
  let hasVerifier = 1;
}

def Tile_MemberOp : Tile_Op<"member", [Pure]> {
  let summary = "Takes one tensor of a list, with its extents; host code only";
  let description = [{
    A list is an argument with the type of its members, and has no other use. An
    index outside it gives an empty tensor.
  }];
  let arguments = (ins Tile_Memory:$list, I64:$index);
  let results = (outs Tile_Memory:$memory, Variadic<I64>:$extents);
  let builders = [OpBuilder<(ins "::mlir::Value":$list, "::mlir::Value":$index)>];
  let assemblyFormat = [{
    $list `[` $index `]` attr-dict `:` qualified(type($list)) `->` qualified(type($memory))
    `[` type($extents) `]`
  }];
  let hasVerifier = 1;
}

def Tile_AddressOp : Tile_Op<"address", [Pure]> {
  let summary = "Where a tensor lies, with its strides in elements; host code only";
  let arguments = (ins Tile_Memory:$memory);
  let results = (outs I64:$address, Variadic<I64>:$strides);
  let builders = [OpBuilder<(ins "::mlir::Value":$memory)>];
  let assemblyFormat = "$memory attr-dict `:` qualified(type($memory)) `->` `[` type($strides) `]`";
  let hasVerifier = 1;
}

#endif // TILE_MEMORY_OPS_TD
