#ifndef TILE_KERNEL_OPS_TD
#define TILE_KERNEL_OPS_TD

include "dialects/tile/Base.td"

def Tile_GridOp : Tile_Op<"grid", [SingleBlock, NoTerminator, RecursiveMemoryEffects]> {
  let summary = "Runs its body once for each work item, in any order";
  let description = [{
    The block has an argument for each count, which runs from 0 below it. A
    count below 1 makes the grid empty. A grid whose last op is another grid is
    ragged: the inner grid's bodies are the work items. The attributes are the
    author's overrides of the schedule.

    ```mlir
    tile.grid (%i in %rows, %j in %columns) attributes {stages = 3} { ... }
    ```
  }];
  let arguments = (ins
    Variadic<I64>:$counts, OptionalAttr<I64Attr>:$warps, OptionalAttr<I64Attr>:$stages,
    OptionalAttr<I64Attr>:$cluster, OptionalAttr<BoolAttr>:$persistent);
  let regions = (region SizedRegion<1>:$region);
  let builders = [OpBuilder<(ins "::mlir::ValueRange":$counts)>];
  let skipDefaultBuilders = 1;
  let extraClassDeclaration = [{
    /// The grid that ends this one's body, or null.
    GridOp getInnerGrid();
  }];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Tile_ProcessorsOp : Tile_Op<"processors", [Pure]> {
  let summary = "The count of SMs that the call may use; host code only";
  let results = (outs I64:$count);
  let assemblyFormat = "attr-dict";
}

def Tile_LengthOp : Tile_Op<"length", [Pure]> {
  let summary = "The length of a span";
  let description = [{
    `stop - start`, taken exactly and clamped to [0, capacity]. It stays an op
    of its own so that passes can see what bounds a span.
  }];
  let arguments = (ins I64:$start, I64:$stop, ConfinedAttr<I64Attr, [IntPositive]>:$capacity);
  let results = (outs I64:$length);
  let assemblyFormat = "$start `to` $stop `capacity` $capacity attr-dict";
  let hasFolder = 1;
}

def Tile_AssertOp : Tile_Op<"assert", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call unless a condition holds";
  let description = [{
    With `blames_arguments`, the caller hears that an argument is at fault.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, UnitAttr:$blames_arguments);
  let assemblyFormat = "$condition `,` $message attr-dict";
}

def Tile_PrintOp : Tile_Op<"print", [MemoryEffects<[MemWrite]>]> {
  let summary = "Prints one line";
  let description = [{
    Each value stands between two pieces of `text`. `is_unsigned` has an entry
    for each value.
  }];
  let arguments = (ins StrArrayAttr:$text, Variadic<Tile_Value>:$values,
                       DenseBoolArrayAttr:$is_unsigned);
  let assemblyFormat = "$text ($values^ `:` type($values))? attr-dict";
  let hasVerifier = 1;
}

#endif // TILE_KERNEL_OPS_TD
