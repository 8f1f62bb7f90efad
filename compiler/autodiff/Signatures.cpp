#include "compiler/autodiff/Signatures.h"

#include "runtime/kernel/Extents.h"
#include "tilec/Error.h"

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/STLExtras.h"

using namespace mlir;

namespace tilec::autodiff {

using Kind = Parameter::Kind;

static constexpr std::array<StringRef, 4> kSuffixes{".vjp", ".jvp", ".vmap",
                                                    ".inplace"};

std::optional<std::pair<StringRef, Derivation>>
splitDerivation(StringRef name) {
  for (auto [index, suffix] : llvm::enumerate(kSuffixes))
    if (name.consume_back(suffix))
      return std::pair(name, static_cast<Derivation>(index));
  return std::nullopt;
}

static bool mayHoldFloats(const Parameter &parameter) {
  const auto *fixed = std::get_if<ElementType>(&parameter.elementType);
  return parameter.isTensor() &&
         (!fixed || getInfo(*fixed).kind == ElementKind::Float);
}

std::string findPrefix(const Signature &original) {
  for (int order = 1;; ++order) {
    std::string prefix = order == 1 ? "d" : "d" + std::to_string(order);
    if (llvm::none_of(original.parameters, [&](const Parameter &parameter) {
          return parameter.isTensor() &&
                 original.find(prefix + parameter.name) >= 0;
        }))
      return prefix;
  }
}

std::string findUnusedName(const Signature &original, std::string name) {
  while (original.find(name) >= 0)
    name += "_";
  return name;
}

static std::vector<Parameter> differentiate(const Signature &original,
                                            bool isReverse, bool takesOutputs) {
  std::string prefix = findPrefix(original);
  std::vector<Parameter> written, given, made, outputs, implied;
  for (Parameter parameter : original.parameters) {
    if (mayHoldFloats(parameter)) {
      Parameter derivative = parameter;
      derivative.name = prefix + parameter.name;
      derivative.optional = true;
      if (isReverse)
        derivative.kind = parameter.isWritable() ? Kind::Tensor : Kind::Out;
      (derivative.kind == Kind::Out ? made : given).push_back(derivative);
      if (isReverse && parameter.kind == Kind::InOut) {
        made.push_back(derivative);
        made.back().kind = Kind::Out;
        made.back().name += kBefore;
      }
    }
    if (isReverse && parameter.kind == Kind::Out) {
      parameter.kind = Kind::Tensor;
      parameter.optional = true;
      if (takesOutputs && mayHoldFloats(parameter))
        outputs.push_back(parameter);
      continue;
    }
    if (isReverse && parameter.kind == Kind::InOut)
      parameter.kind = Kind::Tensor;
    parameter.optional |= parameter.kind == Kind::Out;
    (parameter.isImplied() ? implied : written).push_back(parameter);
  }
  if (isReverse && original.find(kDeterministic) < 0)
    made.push_back({.kind = Kind::Const,
                    .name = std::string(kDeterministic),
                    .shape = {},
                    .defaults = {false}});
  for (const std::vector<Parameter> &more : {given, made, outputs, implied})
    llvm::append_range(written, more);
  return written;
}

static std::vector<Parameter> batch(const Signature &original) {
  std::vector<Parameter> parameters = original.parameters;
  auto addExtent = [&](const std::string &name) {
    return parameters
        .emplace_back(Parameter{.kind = Kind::Extent,
                                .name = findUnusedName(original, name),
                                .shape = {},
                                .defaults = {}})
        .name;
  };
  std::string size = addExtent("batch"),
              leading = findUnusedName(original, "leading");
  for (auto [index, parameter] : llvm::enumerate(original.parameters)) {
    if (parameter.name == kLeading)
      parameters[index].name = leading;
    if (!parameter.isTensor())
      continue;
    std::string extent =
        parameter.isWritable() ? size : addExtent(parameter.name + "_batch");
    std::vector<ExtentExpr> &shape = parameters[index].shape;
    if (hasLeading(parameter))
      shape.front().name = leading;
    shape.insert(shape.begin(), {ExtentExpr::Kind::Name, 0, extent, {}});
  }
  return parameters;
}

Signature deriveSignature(const Signature &original, Derivation derivation,
                          bool takesOutputs) {
  std::string name =
      original.name + kSuffixes[static_cast<size_t>(derivation)].str();
  for (const Parameter &parameter : original.parameters)
    if (parameter.isList || parameter.isPeers)
      throw TypeError("error: there is no '" + name + "', since '" +
                      parameter.name + "' is " +
                      (parameter.isList ? "a list" : "a 'Peers'"));
  if (differentiates(derivation))
    return {name, differentiate(original, derivation == Derivation::Vjp,
                                takesOutputs)};
  if (derivation == Derivation::Vmap)
    return {name, batch(original)};
  Signature updating{name, original.parameters};
  for (Parameter &parameter : updating.parameters)
    parameter.kind = parameter.isWritable() ? Kind::InOut : parameter.kind;
  return updating;
}

/// Those of one member of a batch.
static TensorFacts dropFirstDimension(TensorFacts facts, size_t rank) {
  if (facts.unitDim <= 0)
    return {};
  return {facts.unitDim - 1, facts.alignment, facts.wholeRows && rank > 1,
          facts.mappable};
}

Specialization getOriginalVariant(const Signature &original,
                                  Derivation derivation,
                                  const Specialization &derived) {
  Specialization variant{.constants = derived.constants, .tensors = {}};
  std::string prefix = findPrefix(original);
  for (const Parameter &tensor : original.parameters) {
    if (!tensor.isTensor())
      continue;
    auto own = derived.tensors.find(tensor.name),
         derivative = derived.tensors.find(prefix + tensor.name);
    int last = static_cast<int>(tensor.shape.size()) - 1;
    if (own != derived.tensors.end())
      variant.tensors[tensor.name] =
          derivation == Derivation::Vmap
              ? dropFirstDimension(own->second, tensor.shape.size())
              : own->second;
    // A scratch will stand in for it.
    else if (tensor.kind == Kind::Out && differentiates(derivation) &&
             derivative != derived.tensors.end() &&
             derivative->second.unitDim == last)
      variant.tensors[tensor.name] = derivative->second;
    else if (tensor.kind == Kind::Out && differentiates(derivation) &&
             (!tensor.optional || derivative != derived.tensors.end()))
      variant.tensors[tensor.name] = {.unitDim = last};
  }
  variant.mayOverlap = derived.mayOverlap && derivation != Derivation::Vjp;
  return variant;
}

} // namespace tilec::autodiff
