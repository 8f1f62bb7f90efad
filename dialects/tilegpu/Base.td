#ifndef TILEGPU_BASE_TD
#define TILEGPU_BASE_TD

include "dialects/tile/Base.td"
include "dialects/tilegpu/Enums.td"
include "mlir/IR/BuiltinTypeInterfaces.td"

def TileGPU_Dialect : Dialect {
  let name = "tilegpu";
  let cppNamespace = "::tilec::tilegpu";
  let summary = "How a kernel runs on a GPU";
  let description = [{
    Adds to `tile` what a schedule needs: a layout on every tile's type, buffers
    in shared memory, rings of them between warp roles, asynchronous MMAs, and
    barriers. Ops are still collective: all the threads of a role run each one.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = ["::tilec::tile::TileDialect"];
}

class TileGPU_Op<string mnemonic, list<Trait> traits = []>
    : Op<TileGPU_Dialect, mnemonic, traits>;

def TileGPU_LayoutAttr : AttrDef<TileGPU_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "The encoding of a tile's type: which thread holds what";
  let parameters = (ins AttrParameter<"::tilec::tilegpu::Layout", "",
                                      "const ::tilec::tilegpu::Layout &">:$value);
  let hasCustomAssemblyFormat = 1;
}

def TileGPU_ScheduleAttr : AttrDef<TileGPU_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "The choices that hold for a whole grid";
  let description = [{
    `warps` compute, and `producer_warps` only load. A cluster's CTAs take
    neighbouring items along the grid's axis `cluster_axis`. Clusters walk
    the last two axes in bands of `band` rows, so that those that run together
    share operands in L2. If items grow or shrink along `uneven_axis`, each
    cluster takes them in pairs, one from each end. With `take_turns` the
    warpgroups that compute issue their WGMMAs one after the other. A work item
    whose tiles are too large for one SM spreads its `warps` over a cluster of
    `item_ctas` CTAs.
  }];
  let parameters = (ins
    "::mlir::StringAttr":$target, "int64_t":$warps,
    DefaultValuedParameter<"int64_t", "0">:$producer_warps,
    DefaultValuedParameter<"int64_t", "1">:$cluster,
    DefaultValuedParameter<"int64_t", "0">:$cluster_axis,
    DefaultValuedParameter<"int64_t", "1">:$band,
    DefaultValuedParameter<"bool", "false">:$persistent,
    DefaultValuedParameter<"int64_t", "-1">:$uneven_axis,
    DefaultValuedParameter<"bool", "false">:$take_turns,
    DefaultValuedParameter<"int64_t", "1">:$item_ctas);
  let assemblyFormat = "`<` struct(params) `>`";
}

def TileGPU_StagingAttr : AttrDef<TileGPU_Dialect, "Staging"> {
  let mnemonic = "staging";
  let summary = "On a load: the ring through which the producer delivers it";
  let parameters = (ins
    "int64_t":$ring, EnumParameter<TileGPU_CopyEngine>:$engine, "int64_t":$min_stages,
    "int64_t":$stages, DefaultValuedParameter<"bool", "false">:$multicast);
  let assemblyFormat = "`<` struct(params) `>`";
}

def TileGPU_DotPlanAttr : AttrDef<TileGPU_Dialect, "DotPlan"> {
  let mnemonic = "dot_plan";
  let summary = "On a dot: its instruction, its layout, and where `a` lives";
  let description = [{ A `deferred` dot runs in its loop's next iteration. }];
  let parameters = (ins
    EnumParameter<TileGPU_DotEngine>:$engine, "::tilec::tilegpu::LayoutAttr":$layout,
    DefaultValuedParameter<"bool", "false">:$a_in_registers,
    DefaultValuedParameter<"bool", "false">:$deferred);
  let assemblyFormat = "`<` struct(params) `>`";
}

def TileGPU_Buffer : TypeDef<TileGPU_Dialect, "Buffer", [ShapedTypeInterface]> {
  let mnemonic = "buffer";
  let summary = "tile in shared memory";
  let description = [{
    The axis `inner` is contiguous, and is cut into slabs of `row_bytes`. A slab
    has a row for each position of the other axes. From rank 2, rows of 32, 64
    or 128 bytes are swizzled as TMA and WGMMA expect, so a slab is one box.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "::mlir::Type":$elementType,
                        "unsigned":$inner, "int64_t":$row_bytes);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// A buffer for a tile, with the widest rows that waste little.
    static BufferType getFor(::mlir::Type tile, unsigned inner);

    bool hasRank() const { return true; }
    ::mlir::ShapedType cloneWith(std::optional<::llvm::ArrayRef<int64_t>> shape,
                                 ::mlir::Type element) const;

    bool isSwizzled() const;
    /// The elements in one row of a slab.
    int64_t getSlabWidth() const;
    int64_t getSlabCount() const;
    int64_t getRowCount() const;
    int64_t getSlabBytes() const;
    int64_t getBytes() const { return getSlabCount() * getSlabBytes(); }
    int64_t getAlignment() const;
    /// The byte offset of an element, before the swizzle.
    int64_t getOffset(::llvm::ArrayRef<int64_t> position) const;
    /// The same bytes, seen with the two axes swapped.
    BufferType getTransposed() const;
  }];
}

def TileGPU_Ring : TypeDef<TileGPU_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "queue of stages, each with these buffers";
  let parameters = (ins OptionalArrayRefParameter<"::mlir::Type">:$buffers);
  let assemblyFormat = "`<` (`>`) : ($buffers^ `>`)?";
  let extraClassDeclaration = [{
    /// Where a buffer starts in its stage. One past the last gives the size.
    int64_t getBufferOffset(size_t index) const;
    int64_t getStageBytes() const { return getBufferOffset(getBuffers().size()); }
    int64_t getAlignment() const;
  }];
}

def TileGPU_Pending : TypeDef<TileGPU_Dialect, "Pending"> {
  let mnemonic = "pending";
  let summary = "accumulator that MMAs in flight may be writing";
  let description = [{ It has one use: another MMA, a loop, a yield or a wait. }];
  let parameters = (ins "::mlir::RankedTensorType":$tile);
  let assemblyFormat = "`<` $tile `>`";
}

def TileGPU_TensorMap : TypeDef<TileGPU_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "descriptor through which TMA reaches a tensor";
}

#endif // TILEGPU_BASE_TD
