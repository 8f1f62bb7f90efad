#include "compiler/targets/nvidia/Pipeline.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

void tilec::addSchedulePasses(OpPassManager &pm,
                              const BackendOptions &options) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

void tilec::addLoweringPasses(OpPassManager &pm) {
  pm.addPass(createCSEPass());
}
