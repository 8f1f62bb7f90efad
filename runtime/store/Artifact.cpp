#include "runtime/store/Artifact.h"

#include "runtime/kernel/RankArguments.h"
#include "runtime/store/Envelope.h"
#include "runtime/store/PlanRecords.h"
#include "runtime/store/Verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace tilec {

/// Released files must open for ever. So fields, steps and enumerators are only
/// ever added at the end, with a default that means what older files meant, and
/// a release that adds any raises the version.
static constexpr FileFormat kTilebin{"\x89TILEBIN", ".tilebin", 2};

static_assert(static_cast<int>(ElementType::F8E5M2FNUZ) == 16 &&
              static_cast<int>(Opcode::Erf) == 32 &&
              static_cast<int>(Parameter::Kind::Extent) == 6 &&
              static_cast<int>(ExtentExpr::Kind::Maximum) == 9 &&
              static_cast<int>(TensorMap::Kind::BFloat) == 3);
static_assert(
    std::is_same_v<std::variant_alternative_t<10, plan::Step>, plan::Launch> &&
    std::is_same_v<std::variant_alternative_t<4, Constant>, ElementType>);

namespace records {

TILEC_RECORD(ExtentExpr, kind, literal, name, operands)
TILEC_RECORD(Parameter, kind, name, type, shape, optional, defaults, line,
             column, isPeers, isList)
TILEC_RECORD(Signature, name, parameters)
TILEC_RECORD(TensorFacts, unitDim, alignment, wholeRows, mappable)
TILEC_RECORD(Specialization, constants, tensors, mayOverlap)
TILEC_RECORD(Variant, specialization, target, plan, ptx, cubin, remarks,
             figures, warnings)
TILEC_RECORD(CompiledKernel, signature, variants)

} // namespace records

bool isArtifact(std::string_view name, std::string_view bytes) {
  return name.ends_with(kTilebin.noun) || bytes.starts_with(kTilebin.magic);
}

std::string writeArtifact(const std::vector<CompiledKernel> &kernels) {
  records::Writer writer;
  writer(kernels);
  return seal(kTilebin, writer.getBytes());
}

/// Version 1 did not say which launches wait. All that do are persistent, and
/// nothing but a wait reads the clock.
static void markWaitingLaunches(Variant &variant) {
  if (variant.ptx.find("%globaltimer") == std::string::npos)
    return;
  for (plan::Step &step : variant.plan.steps)
    if (auto *launch = std::get_if<plan::Launch>(&step))
      launch->shape.isCooperative = launch->persistent;
}

/// Version 1 zeroed no output, and did not say which ones it stores whole.
static void zeroAllOutputs(const Signature &signature, plan::LaunchPlan &plan) {
  std::vector<plan::Step> fills;
  for (int i = 0; i < std::ssize(signature.parameters); ++i)
    if (signature.parameters[i].kind == Parameter::Kind::Out)
      fills.emplace_back(plan::ZeroOutput{i});
  for (plan::Step &step : plan.steps)
    if (auto *jump = std::get_if<plan::JumpUnless>(&step))
      jump->target += fills.size();
  plan.steps.insert(plan.steps.begin(), fills.begin(), fills.end());
}

std::vector<CompiledKernel> readArtifact(std::string_view name,
                                         std::string_view bytes) {
  std::vector<CompiledKernel> kernels;
  try {
    records::Reader reader(unseal(kTilebin, name, bytes));
    reader(kernels);
  } catch (const records::Malformed &error) {
    refuseDamaged(name, error.what());
  }
  if (kernels.empty())
    refuseDamaged(name, "it holds no kernel");
  for (const CompiledKernel &kernel : kernels)
    if (const char *flaw = findFlaw(kernel))
      refuseDamaged(name, flaw);
  if (getVersion(bytes) < 2) {
    for (CompiledKernel &kernel : kernels) {
      for (Variant &variant : kernel.variants) {
        markWaitingLaunches(variant);
        zeroAllOutputs(kernel.signature, variant.plan);
      }
    }
  }
  return kernels;
}

size_t findKernel(std::string_view file, std::span<const std::string> names,
                  std::string_view name) {
  std::string all;
  for (size_t i = 0; i < names.size(); ++i) {
    if (name.empty() ? names.size() == 1 : names[i] == name)
      return i;
    all += (i ? ", " : "") + names[i];
  }
  if (names.empty())
    throw CompileError(fmt::format("{}: error: there is no kernel here; put "
                                   "'@kernel' on the line before a 'def'",
                                   file));
  throw ValueError(fmt::format(
      "{}: error: {}; name one of these (with --kernel, on the command line): "
      "{}",
      file,
      name.empty() ? "there are several kernels"
                   : fmt::format("there is no kernel '{}'", name),
      all));
}

static bool implies(const TensorFacts &known, const TensorFacts &needed) {
  return (needed.unitDim < 0 || known.unitDim == needed.unitDim) &&
         known.alignment >= needed.alignment &&
         known.wholeRows >= needed.wholeRows &&
         known.mappable >= needed.mappable;
}

/// Floats go by their bits, since -0.0 and 0.0 compile differently.
static bool isSame(const Constant &a, const Constant &b) {
  const auto *x = std::get_if<double>(&a), *y = std::get_if<double>(&b);
  return x && y ? std::bit_cast<uint64_t>(*x) == std::bit_cast<uint64_t>(*y)
                : a == b;
}

/// Why code compiled for `needed` cannot run `call`, unless it can.
static std::optional<ArgumentError> findMisfit(const Call &call,
                                               const Specialization &known,
                                               const Specialization &needed) {
  using Fault = ArgumentError::Fault;
  const Signature &signature = call.getSignature();
  auto misfit = [&](const std::string &name, const std::string &is,
                    const std::string &was, Fault fault) {
    return ArgumentError(
        fmt::format("{}, but '{}' was compiled {}", is, signature.name, was),
        signature.find(name), fault);
  };
  // A variant that does without multicast also serves a call that has it.
  for (const auto &[name, value] : needed.constants)
    if (auto given = known.constants.find(name);
        given != known.constants.end() && !isSame(given->second, value) &&
        (name != kMulticast || hasMulticast(needed)))
      return misfit(name, call.explainBinding(signature.find(name)),
                    fmt::format("for {}={}", name, formatConstant(value)),
                    std::holds_alternative<ElementType>(value) ? Fault::Type
                                                               : Fault::Value);
  for (const Parameter &parameter : signature.parameters)
    if (bool isGiven = known.tensors.contains(parameter.name);
        isGiven != needed.tensors.contains(parameter.name))
      return misfit(
          parameter.name,
          fmt::format("'{}' is {}", parameter.name, isGiven ? "given" : "None"),
          isGiven ? "without it" : "with it", Fault::Type);
  for (const auto &[name, facts] : needed.tensors)
    if (!implies(known.tensors.at(name), facts))
      return misfit(name, fmt::format("'{}' has one layout", name),
                    "for another", Fault::Value);
  if (known.mayOverlap && !needed.mayOverlap)
    return misfit("", "the tensors overlap", "for separate ones", Fault::Value);
  return std::nullopt;
}

void CompiledKernel::makeConstantsDefault() {
  for (Parameter &parameter : signature.parameters) {
    std::vector<Constant> values;
    for (const Variant &variant : variants)
      if (auto found = variant.specialization.constants.find(parameter.name);
          found != variant.specialization.constants.end() &&
          (values.empty() ||
           formatConstant(values.back()) != formatConstant(found->second)))
        values.push_back(found->second);
    if (!values.empty() && parameter.name != kMulticast)
      parameter.defaults = values;
  }
}

const Variant &CompiledKernel::findVariant(const Call &call,
                                           const Device *device) const {
  Specialization known = call.getSpecialization();
  auto getMerit = [&](const Variant &variant) {
    int rating = device ? device->rateTarget(variant.target) : 0;
    return std::tuple(rating > 0,
                      !device || variant.plan.getSharedBytes() <=
                                     device->getMostSharedBytes(),
                      rating, hasMulticast(variant.specialization));
  };
  const Variant *best = nullptr;
  std::optional<ArgumentError> first;
  for (const Variant &variant : variants) {
    std::optional<ArgumentError> misfit =
        findMisfit(call, known, variant.specialization);
    if (!misfit && (!best || getMerit(variant) > getMerit(*best)))
      best = &variant;
    if (!first)
      first = misfit;
  }
  if (!best)
    throw ArgumentError(*first);
  return *best;
}

} // namespace tilec
