/// Any bytes are either refused, or kernels that can be called without harm.

#include "test/fuzz/Artifact.h"

#include "runtime/store/Artifact.h"
#include "runtime/store/Envelope.h"
#include "test/unit/runtime/IdleDevice.h"

namespace tilec::test {
namespace {

/// A sound plan may still loop for ever, or print.
void tame(plan::LaunchPlan &plan) {
  for (uint32_t i = 0; i < plan.steps.size(); ++i) {
    if (auto *jump = std::get_if<plan::JumpUnless>(&plan.steps[i]))
      jump->target = std::max(jump->target, i + 1);
    if (std::holds_alternative<plan::Print>(plan.steps[i]))
      plan.steps[i] = plan::Copy{};
  }
}

void call(const CompiledKernel &kernel, const Specialization &wanted) {
  constexpr int64_t kExtent = 16;
  Binder binder(kernel.signature);
  std::vector<NamedValue> arguments;
  for (const Parameter &parameter : kernel.signature.parameters)
    if (parameter.kind == Parameter::Kind::Extent ||
        parameter.kind == Parameter::Kind::Scalar)
      arguments.push_back({parameter.name, kExtent});
  Call call;
  call.bind(binder, arguments);
  for (const auto &[name, facts] : wanted.tensors) {
    TensorView tensor = call.describe(kernel.signature.find(name));
    tensor.address = arguments.size() << 32 | 256;
    arguments.push_back({name, tensor});
  }
  call.bind(binder, arguments);
  call.complete();
  IdleDevice device;
  Variant variant = kernel.findVariant(call, &device);
  tame(variant.plan);
  Executable(device, variant).run(call, nullptr);
}

} // namespace

bool tryPayload(std::string_view payload) {
  std::vector<CompiledKernel> kernels;
  try {
    kernels = readArtifact("", seal({"\x89TILEBIN", "", 1}, payload));
    for (const CompiledKernel &kernel : kernels)
      for (const Variant &variant : kernel.variants)
        call(kernel, variant.specialization);
  } catch (const Error &) { // NOLINT(bugprone-empty-catch)
  }
  return !kernels.empty();
}

} // namespace tilec::test

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  tilec::test::tryPayload({data, size});
  return 0;
}
