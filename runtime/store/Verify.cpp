#include "runtime/store/Verify.h"

#include "runtime/kernel/Extents.h"
#include "runtime/kernel/Numbers.h"

#include <algorithm>
#include <bit>
#include <set>

namespace tilec {
namespace {

using namespace plan;
using Kind = Parameter::Kind;
using std::ranges::all_of;

bool isValid(ElementType type) {
  return static_cast<size_t>(type) < kElementInfo.size();
}

bool isValid(const Constant &constant) {
  const auto *type = std::get_if<ElementType>(&constant);
  return !type || isValid(*type);
}

/// Whether `name` is a `Const`, or else of `kind`.
bool canName(const Signature &signature, const std::string &name, Kind kind) {
  int index = signature.find(name);
  return index >= 0 && (signature.parameters[index].kind == kind ||
                        signature.parameters[index].kind == Kind::Const);
}

bool isValid(const Signature &signature, const ExtentExpr &extent) {
  if (extent.kind == ExtentExpr::Kind::Literal)
    return extent.operands.empty();
  if (extent.kind == ExtentExpr::Kind::Name)
    return extent.operands.empty() &&
           (canName(signature, extent.name, Kind::Extent) ||
            canName(signature, extent.name, Kind::Scalar));
  return extent.kind <= ExtentExpr::Kind::Maximum &&
         extent.operands.size() == 2 &&
         isValid(signature, extent.operands[0]) &&
         isValid(signature, extent.operands[1]);
}

bool hasLength(const Signature &signature) {
  int index = signature.find(kLength);
  return index >= 0 && signature.parameters[index].kind == Kind::Extent;
}

bool isValid(const Signature &signature, const Parameter &parameter) {
  const auto *type = std::get_if<ElementType>(&parameter.elementType);
  return parameter.kind <= Kind::Extent && !parameter.name.empty() &&
         (type
              ? isValid(*type)
              : canName(signature, std::get<std::string>(parameter.elementType),
                        Kind::Type)) &&
         (!parameter.isPeers || !parameter.shape.empty()) &&
         (!parameter.isList || hasLength(signature)) &&
         (!parameter.isList || (parameter.isTensor() && !parameter.isPeers)) &&
         (parameter.isTensor()
              ? parameter.defaults.empty()
              : parameter.shape.empty() && !parameter.optional) &&
         all_of(parameter.shape,
                [&](auto &extent) { return isValid(signature, extent); }) &&
         all_of(parameter.defaults, [](auto &value) { return isValid(value); });
}

bool isValid(const Signature &signature) {
  std::set<std::string_view> names;
  return all_of(signature.parameters, [&](const Parameter &parameter) {
    return names.insert(parameter.name).second && isValid(signature, parameter);
  });
}

bool isValid(const Signature &signature, const Specialization &specialization) {
  return all_of(specialization.constants,
                [&](const auto &entry) {
                  return canName(signature, entry.first, Kind::Type) &&
                         isValid(entry.second);
                }) &&
         all_of(specialization.tensors, [&](const auto &entry) {
           int index = signature.find(entry.first);
           return index >= 0 && signature.parameters[index].isTensor();
         });
}

class PlanChecker {
public:
  PlanChecker(const Signature &signature, const Variant &variant)
      : signature(signature), variant(variant) {}

  bool check() const {
    return all_of(variant.plan.inputs,
                  [&](const Input &input) { return check(input); }) &&
           all_of(variant.plan.steps, [&](const Step &step) {
             return std::visit([&](auto &held) { return check(held); }, step);
           });
  }

private:
  bool has(Register first, uint64_t count = 1) const {
    return first + std::max<uint64_t>(count, 1) <=
           variant.plan.registers.size();
  }
  bool hasAll(std::span<const Register> registers) const {
    return all_of(registers, [&](Register one) { return has(one); });
  }

  bool check(const Input &input) const {
    if (static_cast<size_t>(input.parameter) >= signature.parameters.size())
      return false;
    const Parameter &parameter = signature.parameters[input.parameter];
    return has(input.first, 1 + parameter.shape.size()) && !parameter.isList &&
           (parameter.kind == Kind::Scalar || parameter.kind == Kind::Extent ||
            variant.specialization.tensors.contains(parameter.name));
  }
  bool check(const Compute &step) const {
    bool needsFloats = step.opcode >= Opcode::Fma;
    return step.opcode <= Opcode::Erf && isValid(step.type) &&
           (step.opcode <= Opcode::Abs || needsFloats == isFloat(step.type)) &&
           has(step.result) && hasAll(step.operands);
  }
  bool check(const Compare &step) const {
    return isValid(step.type) && has(step.result) && has(step.a) && has(step.b);
  }
  bool check(const Convert &step) const {
    return isValid(step.from) && isValid(step.to) && has(step.result) &&
           has(step.source);
  }
  bool check(const Copy &step) const {
    return has(step.result, step.count) && has(step.source, step.count);
  }
  bool check(const JumpUnless &step) const {
    return has(step.condition) && step.target <= variant.plan.steps.size();
  }
  bool check(const GetProcessors &step) const { return has(step.result); }
  bool check(const Assert &step) const { return has(step.condition); }
  bool check(const Print &step) const {
    return step.text.size() == step.values.size() + 1 &&
           all_of(step.values, [&](const auto &value) {
             return has(value.first) && isValid(value.second);
           });
  }
  bool check(const Scratch &step) const {
    return isValid(step.type) && step.extents.size() <= TensorView::kMaxRank &&
           has(step.result, 1 + step.extents.size()) && hasAll(step.extents) &&
           std::has_single_bit(step.alignment);
  }
  bool check(const MakeTensorMap &step) const {
    const TensorMap &map = step.map;
    return map.rank <= TensorMap::kMaxRank && map.elementBytes > 0 &&
           step.extents.size() == map.rank && step.strides.size() == map.rank &&
           has(step.result, kTensorMapRegisters) && has(step.address) &&
           hasAll(step.extents) && hasAll(step.strides);
  }
  bool check(const Launch &step) const {
    return step.shape.clusterSize > 0 && has(step.clusters) &&
           hasAll(step.parameters);
  }
  bool check(const ZeroOutput &step) const {
    return static_cast<size_t>(step.parameter) < signature.parameters.size() &&
           signature.parameters[step.parameter].kind == Kind::Out;
  }
  bool check(const GetMember &step) const {
    if (static_cast<size_t>(step.parameter) >= signature.parameters.size())
      return false;
    const Parameter &list = signature.parameters[step.parameter];
    return list.isList && has(step.index) &&
           has(step.result, 1 + (2 * list.shape.size()));
  }
  bool check(const ZeroScratch &step) const {
    return has(step.address) && has(step.bytes);
  }

  const Signature &signature;
  const Variant &variant;
};

} // namespace

const char *findFlaw(const CompiledKernel &kernel) {
  if (!isValid(kernel.signature))
    return "a signature makes no sense";
  if (kernel.variants.empty())
    return "a kernel has no code";
  for (const Variant &variant : kernel.variants) {
    if (!isValid(kernel.signature, variant.specialization))
      return "a variant does not fit its signature";
    if (!PlanChecker(kernel.signature, variant).check())
      return "a launch plan makes no sense";
  }
  return nullptr;
}

} // namespace tilec
