#ifndef TILEGPU_BASE_TD
#define TILEGPU_BASE_TD

include "dialects/tile/Base.td"

def TileGPU_Dialect : Dialect {
  let name = "tilegpu";
  let cppNamespace = "::tilec::tilegpu";
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = ["::tilec::tile::TileDialect"];
}

class TileGPU_Op<string mnemonic, list<Trait> traits = []>
    : Op<TileGPU_Dialect, mnemonic, traits>;

def TileGPU_TensorMap : TypeDef<TileGPU_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "descriptor through which TMA reaches a tensor";
}

#endif // TILEGPU_BASE_TD
