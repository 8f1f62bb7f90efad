#include "compiler/frontend/Attempt.h"

#include "compiler/frontend/Render.h"
#include "dialects/diff/DiffOps.h"
#include "dialects/tile/DeadValues.h"
#include "runtime/kernel/RankArguments.h"

using namespace mlir;

namespace tilec::frontend {

Attempt attempt(MLIRContext &context, const ModuleSet &modules, StringRef name,
                const Specialization &specialization, AttemptOptions options) {
  const Closure *kernel = modules.findKernel(name);
  if (!kernel)
    return {nullptr,
            {Report::error(
                {}, "there is no kernel '{}'; mark a function with '@kernel'",
                name)}};
  context.loadDialect<tile::TileDialect, diff::DiffDialect>();
  Location location = getLocation(context, kernel->definition->name.getStart());
  Attempt result{ModuleOp::create(location), {}};
  auto builder = OpBuilder::atBlockEnd(result.module->getBody());
  auto function = func::FuncOp::create(builder, location, name,
                                       builder.getFunctionType({}, {}));
  Block &body = *function.addEntryBlock();

  syntax::Reporter reporter;
  Heap heap;
  Emitter e(context, body, reporter, modules.getLastSerial());
  e.calledCandidate = options.calledCandidate;
  e.differentiations = options.differentiations;
  e.observer = options.observer;
  std::vector<StringRef> names =
      Evaluator(e, heap).runKernel(*kernel, specialization, options.isPartial);
  result.steps = e.getSteps();
  result.hasLaterCandidates = e.hasLaterCandidates;
  result.reports = reporter.takeAfter(0);
  // What goes wrong after a failed `assert` is what it was there to prevent.
  auto guard = llvm::find_if(result.reports, [](const Report &report) {
    return report.isFailedAssert;
  });
  if (guard != result.reports.end())
    result.reports.erase(guard + 1, result.reports.end());
  if (options.isPartial || !result.reports.empty()) {
    result.module = nullptr;
    return result;
  }

  builder.setInsertionPointToEnd(&body);
  func::ReturnOp::create(builder, location);
  function.setType(builder.getFunctionType(body.getArgumentTypes(), {}));
  function.setAllArgAttrs(llvm::map_to_vector(names, [&](StringRef argument) {
    return builder.getDictionaryAttr(
        builder.getNamedAttr(tile::kNameAttr, builder.getStringAttr(argument)));
  }));
  const Signature &signature = *kernel->signature;
  for (auto [i, argument] : llvm::enumerate(names)) {
    const Parameter &parameter = signature.parameters[signature.find(argument)];
    if (parameter.isPeers)
      function.setArgAttr(i, tile::kPeersAttr, builder.getUnitAttr());
    else if (parameter.kind == Parameter::Kind::Out)
      function.setArgAttr(i, tile::kOutAttr, builder.getUnitAttr());
  }
  if (hasMulticast(specialization))
    function->setAttr(tile::kMulticastAttr, builder.getUnitAttr());
  if (specialization.mayOverlap)
    function->setAttr(tile::kMayOverlapAttr, builder.getUnitAttr());
  // Joins pass every name that might be read, and most never are.
  tile::removeDeadValues(body);
  return result;
}

} // namespace tilec::frontend
