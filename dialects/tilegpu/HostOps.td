#ifndef TILEGPU_HOST_OPS_TD
#define TILEGPU_HOST_OPS_TD

include "dialects/tilegpu/Base.td"

def TileGPU_TensorMapOp : TileGPU_Op<"tensor_map", [Pure]> {
  let summary = "Describes a tensor and a box for bulk copies; host code only";
  let description = [{
    Dimension `i` of the map, innermost first, is dimension `order[i]` of the
    tensor, and has the extent `extents[i]` and the box size `box[i]`. If any
    extent is below 1, loads through the map give zeros, and stores through it
    (it is then `for_stores`) reach no tensor.
  }];
  let arguments = (ins
    Tile_Memory:$memory, Variadic<I64>:$extents, DenseI64ArrayAttr:$order,
    DenseI64ArrayAttr:$box, I64Attr:$swizzle_bytes, UnitAttr:$for_stores);
  let results = (outs TileGPU_TensorMap:$map);
  let assemblyFormat = [{
    $memory `[` $extents `]` `order` $order `box` $box `swizzle` $swizzle_bytes attr-dict
    `:` qualified(type($memory))
  }];
  let hasVerifier = 1;
}

def TileGPU_LaunchOp : TileGPU_Op<"launch"> {
  let summary = "Runs a device function; host code only";
  let description = [{
    `clusters` is how many could find work, and below 1 nothing runs. Fewer may
    be launched, since the function strides over its work: a `persistent` one
    gets no more than can be resident, unless it is `stealing`, and no launch has
    2^31 CTAs. The CTAs of a `cooperative` one may wait for each other, so all
    must be resident.

    A scalar argument is one parameter, with `i1` in a byte. A tensor map is one
    parameter of 128 bytes. A tensor is its address, then the stride in elements
    of each dimension but its `unit_dim`, each in 8 bytes.
  }];
  let arguments = (ins
    StrAttr:$function, I64:$clusters, Variadic<AnyType>:$arguments, I64Attr:$threads,
    I64Attr:$cluster_size, I64Attr:$shared_bytes, UnitAttr:$persistent,
    UnitAttr:$overlaps_previous, UnitAttr:$cooperative, UnitAttr:$stealing);
  let assemblyFormat = [{
    $function `on` $clusters (`(` $arguments^ `:` type($arguments) `)`)? attr-dict
  }];
}

#endif // TILEGPU_HOST_OPS_TD
