#include "compiler/target/Optimize.h"

#include "llvm/Linker/Linker.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/IPO/Internalize.h"

using namespace llvm;

namespace tilec {

/// Loop rotation takes the square of a chain of loops, and stops here.
constexpr unsigned kManyBlocks = 512;

void linkLibrary(Module &module, std::unique_ptr<Module> library) {
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  Linker::linkModules(module, std::move(library), Linker::LinkOnlyNeeded,
                      [](Module &linked, const StringSet<> &added) {
                        internalizeModule(
                            linked, [&](const GlobalValue &value) {
                              return !added.contains(value.getName());
                            });
                      });
}

void optimize(Module &module, TargetMachine &machine) {
  // The lowering has already chosen what to unroll and to pack.
  PipelineTuningOptions tuning;
  tuning.LoopUnrolling = tuning.LoopInterleaving = false;
  tuning.LoopVectorization = tuning.SLPVectorization = false;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraph;
  ModuleAnalysisManager modules;
  PassInstrumentationCallbacks callbacks;
  if (any_of(module, [](const Function &function) {
        return function.size() > kManyBlocks;
      }))
    callbacks.registerShouldRunOptionalPassCallback(
        [](StringRef pass, const Any &) { return pass != "LoopRotatePass"; });
  PassBuilder builder(&machine, tuning, std::nullopt, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O3)
      .run(module, modules);
}

} // namespace tilec
