#include "compiler/driver/Pipeline.h"
#include "compiler/expand/Passes.h"
#include "compiler/lower/LowerToThreads.h"
#include "compiler/search/Search.h"
#include "compiler/search/fit/Passes.h"
#include "compiler/transforms/Passes.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace tilec;

namespace {
struct SearchOptions : PassPipelineOptions<SearchOptions> {
  Option<std::string> target{*this, "target", llvm::cl::init("sm_90a")};
  Option<std::string> overrides{*this, "overrides"};
};
} // namespace

static LogicalResult
addSearch(OpPassManager &pm, StringRef text,
          function_ref<LogicalResult(const Twine &)> fail) {
  SearchOptions options;
  if (failed(options.parseFromString(text)))
    return failure();
  const Target *target = driver::findTarget(options.target);
  if (!target)
    return fail("unknown target '" + options.target.getValue() + "'");
  llvm::Expected<ScheduleOverrides> overrides =
      parseScheduleOverrides(options.overrides);
  if (!overrides)
    return fail(toString(overrides.takeError()));
  pm.addPass(createSearch(*target, *overrides));
  return success();
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<ub::UBDialect, arith::ArithDialect, func::FuncDialect,
                  math::MathDialect, scf::SCFDialect, tile::TileDialect,
                  tilegpu::TileGPUDialect>();
  for (const Target *target : driver::listTargets())
    target->addDialects(registry);
  registerCanonicalizerPass();
  registerCSEPass();
  registerTilePasses();
  registerPassPipeline("tilegpu-search", "Gives each grid its schedule",
                       addSearch, [](auto handle) { handle(SearchOptions()); });
  registerFitPasses();
  registerTileGPUPasses();
  registerPass([] { return createLowerToThreads(driver::listTargets()); });
  return asMainReturnCode(
      MlirOptMain(argc, argv, "Runs tilec's passes on MLIR text\n", registry));
}
