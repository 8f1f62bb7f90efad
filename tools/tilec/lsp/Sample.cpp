#include "tools/tilec/lsp/Sample.h"

#include "compiler/frontend/Attempt.h"

using namespace mlir;

namespace tilec::lsp {

using frontend::Object;
using syntax::SourceRange;

/// A kernel with a fault fails with every choice, and the author is waiting.
constexpr int64_t kMostSteps = 100'000, kStepsPerAttempt = 1000;

static std::string describeForEditor(const Object &object) {
  const auto *view = object.as<frontend::View>();
  std::string text = describe(object);
  if (view)
    text += llvm::formatv(", of {0}{1}", frontend::getName(view->type),
                          view->isWritable ? "" : ", read-only");
  return text;
}

/// Builds the sample's kernel, and returns how far that is from having no
/// fault.
static size_t run(MLIRContext &context, const frontend::ModuleSet &modules,
                  Sample &sample, int64_t &steps) {
  const syntax::SourceFile *main = &modules.getFiles().front().source;
  size_t unknowns = 0;
  auto observe = [&](SourceRange range, const Object &object,
                     SourceRange call) {
    unknowns += object.isUnknown();
    if (range.file != main || object.isUnknown() ||
        object.is<frontend::Unreadable>())
      return;
    std::vector<Observation> &known =
        sample.observations[{range.begin, range.end}];
    // A loop's body may be built again, and only the last time counts.
    std::erase_if(known,
                  [&](const Observation &each) { return each.call == call; });
    constexpr size_t kMostCalls = 8;
    if (known.size() < kMostCalls)
      known.push_back(
          {describeForEditor(object), object.is<frontend::Span>(), call});
  };
  frontend::Attempt tried =
      frontend::attempt(context, modules, sample.kernel, sample.specialization,
                        {.isPartial = true, .observer = observe});
  steps += kStepsPerAttempt + tried.steps;
  sample.isWhole = tried.reports.empty() && unknowns == 0 &&
                   !modules.findKernel(sample.kernel)->definition->isBroken;
  // A failed `assert` ends the kernel, so it hides the most.
  return tried.failsAssert() ? SIZE_MAX - 1 : tried.reports.size() + unknowns;
}

static std::vector<Constant> listUsualValues(const Parameter &parameter) {
  using enum ElementType;
  if (!parameter.defaults.empty())
    return parameter.defaults;
  if (parameter.kind == Parameter::Kind::Type)
    return {BF16, F32, I32, F8E4M3};
  return {int64_t{64}, int64_t{128}, int64_t{2}, false};
}

Sample findSample(MLIRContext &context, const frontend::ModuleSet &modules,
                  const Signature &kernel,
                  const std::map<std::string, Constant> &given) {
  // The last changes fastest, and the types come last in a signature.
  SmallVector<std::pair<std::string, std::vector<Constant>>> open;
  SmallVector<size_t> counts;
  for (const Parameter &parameter : kernel.parameters)
    if ((parameter.kind == Parameter::Kind::Const ||
         parameter.kind == Parameter::Kind::Type) &&
        !given.contains(parameter.name))
      counts.push_back(
          open.emplace_back(parameter.name, listUsualValues(parameter))
              .second.size());
  // All the optional tensors show the most code, but none may be what is valid.
  counts.push_back(
      llvm::any_of(kernel.parameters, std::mem_fn(&Parameter::optional)) ? 2
                                                                         : 1);

  Sample best{kernel.name};
  size_t fewest = SIZE_MAX;
  int64_t steps = 0;
  frontend::findCombination(counts, [&](ArrayRef<size_t> choice) {
    Sample sample{kernel.name, {given, {}}};
    for (auto [each, chosen] : llvm::zip(open, choice))
      sample.specialization.constants[each.first] = each.second[chosen];
    for (const Parameter &parameter : kernel.parameters)
      if (parameter.isTensor() && (!parameter.optional || choice.back() == 0))
        sample.specialization.tensors[parameter.name] = {};
    if (size_t faults = run(context, modules, sample, steps); faults < fewest) {
      fewest = faults;
      best = std::move(sample);
    }
    return fewest == 0 || steps > kMostSteps;
  });
  return best;
}

std::string formatChoices(const Signature &kernel,
                          const std::map<std::string, Constant> &constants) {
  SmallVector<std::string> words;
  for (const Parameter &parameter : kernel.parameters)
    if (auto found = constants.find(parameter.name);
        found != constants.end() &&
        parameter.defaults != std::vector{found->second})
      words.push_back(parameter.name + "=" + formatConstant(found->second));
  return llvm::join(words, " ");
}

} // namespace tilec::lsp
