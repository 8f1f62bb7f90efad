#include "compiler/frontend/Check.h"

#include "compiler/frontend/Attempt.h"
#include "compiler/frontend/Glossary.h"
#include "compiler/frontend/Habits.h"

using namespace mlir;

namespace tilec::frontend {

/// Two kernels may meet one fault, but a library's for different reasons.
static bool repeats(const Report &report, ArrayRef<Report> earlier) {
  SourceRange call =
      report.calls.empty() ? report.range : report.calls.back().range;
  return call.file == report.range.file &&
         llvm::any_of(earlier, [&](const Report &other) {
           return other.range == report.range;
         });
}

static constexpr auto kLikeliestFirst = [] {
  using enum ElementType;
  return std::array{F32, I32, BF16, F16,        F8E4M3,    U8,
                    I64, I8,  U32,  Bool,       F64,       F8E5M2,
                    I16, U16, U64,  F8E4M3FNUZ, F8E5M2FNUZ};
}();
static_assert(kLikeliestFirst.size() == kElementInfo.size());

namespace {

/// Looks for a kernel's faults while some of its parameters are left open.
class Checker {
public:
  Checker(MLIRContext &context, const ModuleSet &modules,
          const Signature &signature, int64_t budget, ArrayRef<Report> known)
      : context(context), modules(modules), signature(signature),
        budget(budget), known(known) {}

  std::vector<Report> check(Specialization specialization);

private:
  std::vector<Report> tryCandidates(Specialization specialization);
  /// Both searches grow exponentially, so they share a budget.
  bool isSpent() const { return steps > budget; }

  MLIRContext &context;
  const ModuleSet &modules;
  const Signature &signature;
  int64_t budget, steps = 0;
  /// What other kernels have met.
  ArrayRef<Report> known;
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
    // One that is not reached may pass the assert.
    if (!reports.empty() && isSpent()) {
      reports.clear();
      return true;
    }
    for (auto [parameter, chosen] : llvm::zip_equal(open, choice)) {
      if (!parameter->optional)
        specialization.constants[parameter->name] = parameter->defaults[chosen];
      else if (chosen == 0)
        specialization.tensors[parameter->name] = {};
      else
        specialization.tensors.erase(parameter->name);
    }
    Attempt tried = attempt(context, modules, signature.name, specialization,
                            {.isPartial = true});
    constexpr int64_t kStepsPerAttempt = 100;
    steps += kStepsPerAttempt + tried.steps;
    if (!tried.failsAssert() || reports.empty())
      reports = tried.reports;
    return !tried.failsAssert();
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
  auto isSettledBy = [&](ArrayRef<size_t> choice) {
    for (auto [type, chosen] : llvm::zip_equal(types, choice))
      specialization.constants[type] = kLikeliestFirst[chosen];
    std::vector<Report> reports = tryCandidates(specialization);
    std::erase_if(reports,
                  [&](const Report &report) { return repeats(report, known); });
    if (fewest.empty() || reports.size() < fewest.size())
      fewest = std::move(reports);
    return fewest.empty() || isSpent();
  };
  // All the combinations of the likelier types come before any with the next.
  for (size_t count = 1; count <= kLikeliestFirst.size(); ++count)
    if (findCombination(SmallVector<size_t>(types.size(), count),
                        [&](ArrayRef<size_t> choice) {
                          return llvm::is_contained(choice, count - 1) &&
                                 isSettledBy(choice);
                        }))
      break;
  // Types that were not reached may pass the assert.
  if (isSpent() && !fewest.empty() && fewest.front().isFailedAssert)
    return {};
  return fewest;
}

static std::vector<Report> checkKernel(MLIRContext &context,
                                       const ModuleSet &modules,
                                       const CheckRequest &request,
                                       ArrayRef<Report> known) {
  const Closure &kernel = *modules.findKernel(request.kernel);
  if (kernel.definition->isBroken)
    return {};
  Signature signature = *kernel.signature;
  signature.name = request.kernel;
  Specialization specialization{request.bound, {}};
  for (const Parameter &parameter : signature.parameters)
    if (parameter.isTensor())
      specialization.tensors[parameter.name] = {};
  return Checker(context, modules, signature, request.steps, known)
      .check(specialization);
}

static bool isUndefined(const syntax::Occurrence &use,
                        const ModuleSet &modules) {
  StringRef name = use.range.getText();
  return use.kind == syntax::Occurrence::Kind::Name && !use.symbol &&
         !use.isInvalid && !findWord(name) &&
         !llvm::is_contained(modules.getOptions().opaqueNames, name);
}

static Report diagnose(const syntax::Occurrence &use,
                       const syntax::Names &names) {
  if (use.context && isForeignModule(use.range.getText()))
    return diagnoseForeignMember(*cast<syntax::AttributeExpr>(use.context),
                                 use.range.getText());
  std::vector<StringRef> known;
  for (const syntax::Symbol *symbol : names.listVisible(use.owner))
    known.push_back(symbol->name.getText());
  return diagnoseUnknownName(use.range, std::move(known));
}

/// Adds those that no kernel came to.
static void addUndefinedNames(const ModuleSet &modules,
                              ArrayRef<CheckRequest> requests,
                              std::vector<Report> &reports) {
  llvm::SmallPtrSet<const syntax::Function *, 8> passedOver;
  for (const Signature &kernel : modules.getSignatures())
    passedOver.insert(modules.findKernel(kernel.name)->definition);
  for (const CheckRequest &request : requests)
    passedOver.erase(modules.findKernel(request.kernel)->definition);
  const syntax::Names &names = modules.getFiles().front().resolveNames();
  auto isPassedOver = [&](const syntax::Function *function) {
    for (; function; function = names.getParent(*function))
      if (function->isBroken || passedOver.contains(function))
        return true;
    return false;
  };
  for (const syntax::Occurrence &use : names.getOccurrences()) {
    if (reports.size() >= limits::kErrors)
      return;
    if (isUndefined(use, modules) && !isPassedOver(use.owner) &&
        llvm::none_of(reports, [&](const Report &report) {
          return report.range.contains(use.range);
        }))
      reports.push_back(diagnose(use, names));
  }
}

std::vector<Report> findFaults(MLIRContext &context, const ModuleSet &modules,
                               ArrayRef<CheckRequest> requests) {
  std::vector<Report> reports = modules.getFaults();
  for (const CheckRequest &request : requests)
    for (Report &report : checkKernel(context, modules, request, reports))
      if (reports.size() < limits::kErrors && !repeats(report, reports))
        reports.push_back(std::move(report));
  if (!modules.getFiles().empty())
    addUndefinedNames(modules, requests, reports);
  return reports;
}

} // namespace tilec::frontend
