#ifndef TILEGPU_BASE_TD
#define TILEGPU_BASE_TD

include "dialects/tile/Base.td"
include "dialects/tilegpu/Interfaces.td"
include "mlir/IR/BuiltinTypeInterfaces.td"

def TileGPU_Dialect : Dialect {
  let name = "tilegpu";
  let cppNamespace = "::tilec::tilegpu";
  let summary = "How a kernel runs on a GPU";
  let description = [{
    Adds to `tile` what a schedule needs: a layout on every tile's type, buffers
    in shared memory, rings of them between warp roles, asynchronous MMAs, and
    barriers. Ops are still collective: all the threads of a role run each one.

    Instructions come from a target, as attributes. Ops of other dialects have no
    fields for a schedule, so they may carry three attributes, which this dialect
    verifies: `tilegpu.schedule`, `tilegpu.plan` and `tilegpu.place`.
  }];
  let hasOperationAttrVerify = 1;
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

def TileGPU_Buffer : TypeDef<TileGPU_Dialect, "Buffer", [ShapedTypeInterface]> {
  let mnemonic = "buffer";
  let summary = "tile in shared memory";
  let description = [{
    The axis `inner` is contiguous, and is cut into slabs of `row_bytes`. A slab
    has a row for each position of the other axes. From rank 2, rows of 32, 64
    or 128 bytes are swizzled, and a slab is one box of a bulk copy.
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
    /// The same bytes, seen with the last two axes swapped, of which one is `inner`.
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

def TileGPU_Columns : TypeDef<TileGPU_Dialect, "Columns"> {
  let mnemonic = "columns";
  let summary = "tile in a matrix unit's own memory";
  let parameters = (ins "::mlir::RankedTensorType":$tile);
  let assemblyFormat = "`<` $tile `>`";
  let extraClassDeclaration = [{
    /// For one group of warps.
    int64_t count() const;
  }];
}

def TileGPU_Queue : TypeDef<TileGPU_Dialect, "Queue"> {
  let mnemonic = "queue";
  let summary = "jobs for an issuer";
}

def TileGPU_TensorMap : TypeDef<TileGPU_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "descriptor through which a bulk copy reaches a tensor";
}

#endif // TILEGPU_BASE_TD
