include "compiler/target/Interfaces.td"
include "mlir/IR/AttrTypeBase.td"

def Amd_Dialect : Dialect {
  let name = "amd";
  let cppNamespace = "::tilec::amd";
  let summary = "The GPUs and instructions that AMD brings to `tilegpu`";
  let useDefaultAttributePrinterParser = 1;
}

class Amd_Attr<string name, string attrMnemonic, list<Trait> traits>
    : AttrDef<Amd_Dialect, name, traits> {
  let mnemonic = attrMnemonic;
}

def Amd_ChipAttr : Amd_Attr<"Chip", "chip", [TargetAttr]> {
  let parameters = (ins StringRefParameter<>:$name);
  let assemblyFormat = "`<` $name `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t getLanes() const;
    const Target &getTarget() const;
  }];
}

def Amd_MfmaAttr : Amd_Attr<"Mfma", "mfma", [TileGPU_MmaKind]> {
  let summary = "An MFMA of 16 rows and columns";
  let description = [{
    It contracts `depth` stored elements, of which each lane holds runs of `run`
    neighbours. If it `transposes`, its narrow operands may lie either way round
    in their buffers.
  }];
  let parameters = (ins StringRefParameter<>:$opcode, "int64_t":$depth, "int64_t":$run,
                        DefaultValuedParameter<"bool", "false">:$transposes,
                        DefaultValuedParameter<"bool", "false">:$scales);
  let assemblyFormat = "`<` $opcode `,` struct($depth, $run, $transposes, $scales) `>`";
  let extraClassDeclaration = [{
    /// What one read of each operand contracts.
    int64_t getStepDepth() const;

    ::llvm::StringRef getName() const { return "MFMA"; }
    std::string describe(const tilegpu::Layout &layout, ::mlir::Type operand) const;
    bool canTranspose(::mlir::Type operand) const {
      return getTransposes() || operand.getIntOrFloatBitWidth() >= 32;
    }
    std::optional<tilegpu::Layout> getLeftLayout(const tilegpu::Layout &layout, int64_t depth,
                                                 ::mlir::Type operand) const;
    std::optional<tilegpu::Layout> getScaleLayout(const tilegpu::Layout &layout, unsigned axis,
                                                  int64_t words) const;
  }];
}

def Amd_ToLdsAttr : Amd_Attr<"ToLds", "to_lds", [TileGPU_CopyKind]> {
  let summary = "Loads of 16 bytes for each lane, straight to LDS";
  let extraClassDeclaration = [{
    ::llvm::StringRef getName() const { return "loads to LDS"; }
  }];
}
