#include "compiler/schedule/Passes.h"
#include "compiler/targets/nvidia/Passes.h"
#include "compiler/transforms/Passes.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<mlir::ub::UBDialect, mlir::arith::ArithDialect,
                  mlir::func::FuncDialect, mlir::math::MathDialect,
                  mlir::scf::SCFDialect, tilec::tile::TileDialect,
                  tilec::tilegpu::TileGPUDialect>();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  tilec::registerTilePasses();
  tilec::registerTileGPUPasses();
  tilec::registerNvidiaPasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      argc, argv, "Runs tilec's passes on MLIR text\n", registry));
}
