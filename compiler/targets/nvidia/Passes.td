include "mlir/Pass/PassBase.td"

def LowerToThreads : Pass<"tilegpu-lower-to-threads", "mlir::ModuleOp"> {
  let summary = "Turns each program into a launch of what one of its threads does";
  let description = [{
    The functions go in a nested module, and are written in `llvm`, `nvvm`, and
    scalar `arith` and `scf`. A tile becomes the scalars of its fragment.
  }];
  let dependentDialects = ["mlir::LLVM::LLVMDialect", "mlir::NVVM::NVVMDialect"];
}
