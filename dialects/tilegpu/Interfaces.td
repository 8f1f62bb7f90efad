#ifndef TILEGPU_INTERFACES_TD
#define TILEGPU_INTERFACES_TD

include "mlir/IR/OpBase.td"

// What a target brings to the dialect.

class TileGPU_AttrInterface<string name> : AttrInterface<name> {
  let cppNamespace = "::tilec::tilegpu";
}

def TileGPU_Gpu : TileGPU_AttrInterface<"GpuAttr"> {
  let description = [{ A kind of GPU. }];
  let methods = [InterfaceMethod<"The threads of one warp.", "int64_t", "getLanes">];
}

def TileGPU_MmaKind : TileGPU_AttrInterface<"MmaKind"> {
  let description = [{ An instruction that multiplies matrices. }];
  let methods = [
    InterfaceMethod<"As its vendor spells it.", "::llvm::StringRef", "getName">,
    InterfaceMethod<"Its name and shape, for a result in `layout`.", "std::string", "describe",
                    (ins "const Layout &":$layout, "::mlir::Type":$operand), "",
                    [{ return $_attr.getName().str(); }]>,
    InterfaceMethod<"False if the ordinary ALUs do the work.", "bool", "usesMatrixUnit",
                    (ins), "", [{ return true; }]>,
    InterfaceMethod<[{
      Whether the warps go on while it runs, and wait for it in counted groups.
      It then reads its buffers as a bulk copy does, behind a proxy fence.
    }], "bool", "isAsynchronous", (ins), "", [{ return false; }]>,
    InterfaceMethod<[{
      The columns of its own memory that each group of warps has, or 0 if it sums
      in registers. With columns, an issuer starts it on the group's behalf.
    }], "int64_t", "getColumns", (ins), "", [{ return 0; }]>,
    InterfaceMethod<"The warps that issue one together, or for which one is issued.", "int64_t", "getIssuingWarps",
                    (ins), "", [{ return 1; }]>,
    InterfaceMethod<"Whether it reads a buffer whose contracted axis is not the contiguous one.",
                    "bool", "canTranspose", (ins "::mlir::Type":$operand), "", [{ return true; }]>,
    InterfaceMethod<"The positions that it can sum at full precision, or 0 for any number.",
                    "int64_t", "getSumDepth", (ins "::mlir::Type":$operand), "", [{ return 0; }]>,
    InterfaceMethod<"How often each warp reads its columns of the right operand.", "double",
                    "countRightReads", (ins "const Layout &":$layout), "", [{ return 1; }]>,
    InterfaceMethod<"How registers hold its left operand; none if they cannot.",
                    "std::optional<Layout>", "getLeftLayout",
                    (ins "const Layout &":$layout, "int64_t":$depth, "::mlir::Type":$operand), "",
                    [{ return std::nullopt; }]>,
    InterfaceMethod<[{
      How registers hold `words` of scales for each position along `axis` of a
      result in `layout`; none if it takes no scales.
    }], "std::optional<Layout>", "getScaleLayout",
    (ins "const Layout &":$layout, "unsigned":$axis, "int64_t":$words), "", [{ return std::nullopt; }]>,
    InterfaceMethod<"A kind that takes its layouts and can read buffers in global memory.",
                    "::mlir::Attribute", "getForSpills", (ins), "", [{ return $_attr; }]>,
  ];
}

def TileGPU_CopyKind : TileGPU_AttrInterface<"CopyKind"> {
  let description = [{ A way to move a tile between a tensor and a buffer. }];
  let methods = [
    InterfaceMethod<"As its vendor spells it.", "::llvm::StringRef", "getName">,
    InterfaceMethod<"Whether one thread moves whole boxes through a tensor map.", "bool", "isBulk",
                    (ins), "", [{ return false; }]>,
    InterfaceMethod<"Whether the threads that start it go on at once.", "bool", "isAsynchronous",
                    (ins), "", [{ return true; }]>,
  ];
}

#endif // TILEGPU_INTERFACES_TD
