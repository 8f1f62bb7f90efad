#include "compiler/frontend/Frontend.h"

#include "compiler/frontend/DeadValues.h"
#include "compiler/frontend/ModuleSet.h"
#include "compiler/frontend/Render.h"
#include "dialects/tile/TileOps.h"
#include "runtime/kernel/RankArguments.h"

using namespace mlir;

namespace tilec::frontend {

using syntax::Reporter;

Program::Program(std::vector<std::string> includePaths)
    : modules(std::make_unique<ModuleSet>(std::move(includePaths))) {}
Program::Program(Program &&) noexcept = default;
Program &Program::operator=(Program &&) noexcept = default;
Program::~Program() = default;

LogicalResult Program::loadText(MLIRContext &context, StringRef name,
                                StringRef text) {
  context.loadDialect<tile::TileDialect>();
  Reporter reporter;
  modules->load(context, reporter, name, text);
  // The lexer and the parser each went through the file from its start.
  std::vector<Report> reports = reporter.takeAfter(0);
  llvm::sort(reports, [&](const Report &a, const Report &b) {
    auto getKey = [](SourceRange range) {
      return std::tuple(range ? range.file->getName() : "", range.begin,
                        range.end);
    };
    return getKey(a.range) < getKey(b.range);
  });
  return emitReports(context, reports);
}

ArrayRef<Signature> Program::getKernels() const {
  return modules->getSignatures();
}

std::vector<SourceText> Program::getSources() const {
  std::vector<SourceText> sources;
  for (const ModuleSet::File &file : modules->getFiles())
    sources.push_back({file.source.getName(), file.source.getText()});
  return sources;
}

Location Program::getLocation(MLIRContext &context, StringRef kernel,
                              StringRef parameter) const {
  const Closure *closure = modules->findKernel(kernel);
  if (!closure)
    return UnknownLoc::get(&context);
  SourceRange name = closure->definition->name;
  for (const Parameter &declared : closure->signature->parameters)
    if (declared.name == parameter)
      return FileLineColLoc::get(&context, name.file->getName(), declared.line,
                                 declared.column);
  return frontend::getLocation(context, name);
}

namespace {

/// One try at building a kernel.
struct Attempt {
  OwningOpRef<ModuleOp> module;
  std::vector<Report> reports;
  int64_t steps = 0;

  bool failsAssert() const {
    return !reports.empty() && reports.front().isFailedAssert;
  }
};

} // namespace

static Attempt attempt(MLIRContext &context, const ModuleSet &modules,
                       StringRef name, const Specialization &specialization,
                       bool isPartial) {
  const Closure *kernel = modules.findKernel(name);
  if (!kernel)
    return {nullptr,
            {Report::error(
                {}, "there is no kernel '{}'; mark a function with '@kernel'",
                name)}};
  context.loadDialect<tile::TileDialect>();
  Location location = getLocation(context, {kernel->definition->name.file,
                                            kernel->definition->name.begin,
                                            kernel->definition->name.begin});
  Attempt result{ModuleOp::create(location), {}};
  auto builder = OpBuilder::atBlockEnd(result.module->getBody());
  auto function = func::FuncOp::create(builder, location, name,
                                       builder.getFunctionType({}, {}));
  Block &body = *function.addEntryBlock();

  Reporter reporter;
  Heap heap;
  Emitter e(context, body, reporter, modules.getLastSerial());
  std::vector<StringRef> names =
      Evaluator(e, heap).runKernel(*kernel, specialization, isPartial);
  result.steps = e.getSteps();
  result.reports = reporter.takeAfter(0);
  // What goes wrong after a failed `assert` is what it was there to prevent.
  auto guard = llvm::find_if(result.reports, [](const Report &report) {
    return report.isFailedAssert;
  });
  if (guard != result.reports.end())
    result.reports.erase(guard + 1, result.reports.end());
  if (isPartial || !result.reports.empty()) {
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
  removeDeadValues(body);
  return result;
}

BuildResult Program::build(MLIRContext &context, StringRef kernel,
                           const Specialization &specialization,
                           BuildOptions options) const {
  Attempt built =
      attempt(context, *modules, kernel, specialization, /*isPartial=*/false);
  if (!(options.quietAsserts && built.failsAssert()))
    (void)emitReports(context, built.reports);
  return {std::move(built.module), built.failsAssert()};
}

namespace {

/// Looks for a kernel's faults while some of its parameters are left open.
class Checker {
public:
  Checker(MLIRContext &context, const ModuleSet &modules,
          const Signature &signature)
      : context(context), modules(modules), signature(signature) {}

  std::vector<Report> check(Specialization specialization);

private:
  std::vector<Report> tryCandidates(Specialization specialization);
  /// Both searches grow exponentially, so they share a budget.
  bool isSpent() const { return steps > limits::kSteps / 2; }

  MLIRContext &context;
  const ModuleSet &modules;
  const Signature &signature;
  int64_t steps = 0;
};

} // namespace

/// The faults under the first `tune` candidates, and the first choice of
/// optional tensors, that pass the asserts.
std::vector<Report> Checker::tryCandidates(Specialization specialization) {
  SmallVector<const Parameter *> open;
  for (const Parameter &parameter : signature.parameters)
    if (parameter.optional ||
        (parameter.kind == Parameter::Kind::Const &&
         !parameter.defaults.empty() &&
         !specialization.constants.contains(parameter.name)))
      open.push_back(&parameter);
  std::vector<Report> reports;
  auto counts = llvm::map_to_vector(open, [](const Parameter *parameter) {
    return parameter->optional ? 2 : parameter->defaults.size();
  });
  findCombination(counts, [&](ArrayRef<size_t> choice) {
    for (auto [parameter, chosen] : llvm::zip_equal(open, choice)) {
      if (!parameter->optional)
        specialization.constants[parameter->name] = parameter->defaults[chosen];
      else if (chosen == 0)
        specialization.tensors[parameter->name] = {};
      else
        specialization.tensors.erase(parameter->name);
    }
    Attempt tried = attempt(context, modules, signature.name, specialization,
                            /*isPartial=*/true);
    constexpr int64_t kStepsPerAttempt = 100;
    steps += kStepsPerAttempt + tried.steps;
    if (!tried.failsAssert() || reports.empty())
      reports = tried.reports;
    return !tried.failsAssert() || isSpent();
  });
  return reports;
}

std::vector<Report> Checker::check(Specialization specialization) {
  std::vector<Report> certain = tryCandidates(specialization);
  SmallVector<std::string> types;
  for (const Parameter &parameter : signature.parameters)
    if (parameter.kind == Parameter::Kind::Type &&
        !specialization.constants.contains(parameter.name))
      types.push_back(parameter.name);
  if (!certain.empty() || types.empty())
    return certain;

  // Little can be said of a tile of no known type. But a kernel that no types
  // suit is faulty, and the types that suit it best show how.
  std::vector<Report> fewest;
  bool isCleared = findCombination(
      SmallVector<size_t>(types.size(), kElementInfo.size()),
      [&](ArrayRef<size_t> choice) {
        for (auto [type, chosen] : llvm::zip_equal(types, choice)) {
          // From f32 down to bool, and last f64.
          size_t number = (static_cast<size_t>(ElementType::F32) +
                           kElementInfo.size() - chosen) %
                          kElementInfo.size();
          specialization.constants[type] = static_cast<ElementType>(number);
        }
        std::vector<Report> reports = tryCandidates(specialization);
        if (fewest.empty() || reports.size() < fewest.size())
          fewest = std::move(reports);
        return fewest.empty() || isSpent();
      });
  return isCleared ? std::vector<Report>() : fewest;
}

LogicalResult
Program::check(MLIRContext &context, StringRef kernel,
               const std::map<std::string, Constant> &bound) const {
  const Closure *closure = modules->findKernel(kernel);
  if (!closure)
    return emitReports(
        context,
        attempt(context, *modules, kernel, {}, /*isPartial=*/true).reports);
  Signature signature = *closure->signature;
  signature.name = kernel.str();
  Specialization specialization{bound, {}};
  for (const Parameter &parameter : signature.parameters)
    if (parameter.isTensor())
      specialization.tensors[parameter.name] = {};
  return emitReports(
      context, Checker(context, *modules, signature).check(specialization));
}

std::string Program::render(const Diagnostic &diagnostic) const {
  return renderDiagnostic(
      diagnostic, [&](StringRef name) -> const syntax::SourceFile * {
        for (const ModuleSet::File &file : modules->getFiles())
          if (file.source.getName() == name)
            return &file.source;
        return nullptr;
      });
}

} // namespace tilec::frontend
