include "compiler/target/Interfaces.td"
include "mlir/IR/AttrTypeBase.td"

def Nvidia_Dialect : Dialect {
  let name = "nvidia";
  let cppNamespace = "::tilec::nvidia";
  let summary = "The GPUs and instructions that NVIDIA brings to `tilegpu`";
  let useDefaultAttributePrinterParser = 1;
}

class Nvidia_Attr<string name, string attrMnemonic, list<Trait> traits>
    : AttrDef<Nvidia_Dialect, name, traits> {
  let mnemonic = attrMnemonic;
}

def Nvidia_ChipAttr : Nvidia_Attr<"Chip", "chip", [TargetAttr]> {
  let parameters = (ins StringRefParameter<>:$name);
  let assemblyFormat = "`<` $name `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t getLanes() const;
    const Target &getTarget() const;
  }];
}

class Nvidia_TensorCores<string name, string attrMnemonic, code own>
    : Nvidia_Attr<name, attrMnemonic, [TileGPU_MmaKind]> {
  let extraClassDeclaration = own # [{
    std::string describe(const tilegpu::Layout &layout, ::mlir::Type operand) const;
    bool canTranspose(::mlir::Type operand) const { return operand.isFloat(16) || operand.isF64(); }
    int64_t getSumDepth(::mlir::Type operand) const {
      return operand.isFloat(8) && getColumns() == 0 ? 128 : 0;
    }
    std::optional<tilegpu::Layout> getLeftLayout(const tilegpu::Layout &layout, int64_t depth,
                                                 ::mlir::Type operand) const;
  }];
}

def Nvidia_MmaSyncAttr : Nvidia_TensorCores<"MmaSync", "mma_sync", [{
  ::llvm::StringRef getName() const { return "mma.sync"; }
}]>;

def Nvidia_ScaledMmaSyncAttr : Nvidia_TensorCores<"ScaledMmaSync", "scaled_mma_sync", [{
  ::llvm::StringRef getName() const { return "mma.sync"; }
  std::optional<tilegpu::Layout> getScaleLayout(const tilegpu::Layout &layout, unsigned axis,
                                                int64_t words) const;
}]> {
  let summary = "The `mma.sync` of `sm_120`'s family, which applies the scales of blocks";
}

def Nvidia_WgmmaAttr : Nvidia_TensorCores<"Wgmma", "wgmma", [{
  ::llvm::StringRef getName() const { return "WGMMA"; }
  bool isAsynchronous() const { return true; }
  int64_t getIssuingWarps() const;
  double countRightReads(const tilegpu::Layout &layout) const;
  ::mlir::Attribute getForSpills() const;
}]>;

def Nvidia_Tcgen05Attr : Nvidia_TensorCores<"Tcgen05", "tcgen05", [{
  ::llvm::StringRef getName() const { return "tcgen05"; }
  bool isAsynchronous() const { return true; }
  int64_t getColumns() const;
  std::optional<tilegpu::Layout> getScaleLayout(const tilegpu::Layout &layout, unsigned axis,
                                                int64_t words) const;
  int64_t getIssuingWarps() const;
  double countRightReads(const tilegpu::Layout &layout) const;
  ::mlir::Attribute getForSpills() const;
}]> {
  let summary = "Blackwell's MMA, whose tensor memory is shared out among `groups` of warps";
  let parameters = (ins "int64_t":$groups);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Nvidia_CpAsyncAttr : Nvidia_Attr<"CpAsync", "cp_async", [TileGPU_CopyKind]> {
  let extraClassDeclaration = [{
    ::llvm::StringRef getName() const { return "cp.async"; }
  }];
}

def Nvidia_TmaAttr : Nvidia_Attr<"Tma", "tma", [TileGPU_CopyKind]> {
  let extraClassDeclaration = [{
    ::llvm::StringRef getName() const { return "TMA"; }
    bool isBulk() const { return true; }
  }];
}
