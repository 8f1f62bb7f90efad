include "compiler/target/Interfaces.td"
include "mlir/IR/AttrTypeBase.td"

def Wide_Dialect : Dialect {
  let name = "wide";
  let cppNamespace = "::tilec::wide";
  let useDefaultAttributePrinterParser = 1;
}

def Wide_ChipAttr : AttrDef<Wide_Dialect, "Chip", [TargetAttr]> {
  let mnemonic = "chip";
  let extraClassDeclaration = [{
    int64_t getLanes() const { return getTarget().getLimits().lanes; }
    const Target &getTarget() const { return wide::getTarget(); }
  }];
}

def Wide_BlockMmaAttr : AttrDef<Wide_Dialect, "BlockMma", [TileGPU_MmaKind]> {
  let mnemonic = "block_mma";
  let extraClassDeclaration = [{
    ::llvm::StringRef getName() const { return "block MMA"; }
  }];
}
