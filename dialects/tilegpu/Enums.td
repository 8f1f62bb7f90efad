#ifndef TILEGPU_ENUMS_TD
#define TILEGPU_ENUMS_TD

include "mlir/IR/EnumAttr.td"

let cppNamespace = "::tilec::tilegpu" in {

def TileGPU_CopyEngine : I32EnumAttr<"CopyEngine", "what fills a ring", [
  I32EnumAttrCase<"Tma", 0, "tma">, I32EnumAttrCase<"CpAsync", 1, "cp_async">,
  I32EnumAttrCase<"Plain", 2, "plain">
]>;

def TileGPU_DotEngine : I32EnumAttr<"DotEngine", "what computes a dot", [
  I32EnumAttrCase<"Wgmma", 0, "wgmma">, I32EnumAttrCase<"MmaSync", 1, "mma_sync">,
  I32EnumAttrCase<"Fma", 2, "fma">
]>;

}

#endif // TILEGPU_ENUMS_TD
