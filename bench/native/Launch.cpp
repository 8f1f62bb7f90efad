/// What a warm call from C++ adds to the bare `cuLaunchKernelEx` that it makes.
///
///   tilec examples/matmul.tile T=bf16 && bench-launch matmul.tilebin
///
/// The kernel must launch once. Every run-time extent is 256.

#include "runtime/cuda/CudaDevice.h"
#include "runtime/store/Artifact.h"
#include "runtime/store/Files.h"
#include "tilec/Kernel.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdio>
#include <functional>

using namespace tilec;

namespace {

constexpr int64_t kExtent = 256;
/// The driver's queue holds this many without making the host wait.
constexpr int kBurst = 400, kRounds = 101;

/// The arguments of the latest launch that went through the driver's table.
struct {
  cuda::LaunchConfig config;
  cuda::Handle function;
  void *const *parameters;
} latest;

cuda::Result recordLaunch(const cuda::LaunchConfig *config,
                          cuda::Handle function, void *const *parameters,
                          void **) {
  latest = {*config, function, parameters};
  return 0;
}

/// Binds dense tensors of bf16, with room to move them by `slack` bytes.
Call bindTensors(const Binder &binder, Device &device, size_t slack) {
  const Signature &signature = binder.getSignature();
  std::vector<NamedValue> values;
  for (const Parameter &parameter : signature.parameters)
    if (parameter.kind == Parameter::Kind::Extent)
      values.push_back({parameter.name, kExtent});
  Call call;
  call.bind(binder, values);
  for (int i = 0; i < std::ssize(signature.parameters); ++i) {
    if (!signature.parameters[i].isTensor() || call.isBound(i))
      continue;
    TensorView tensor = call.describe(i);
    if (tensor.type != ElementType::BF16)
      throw Error("error: the kernel's tensors must hold bf16");
    tensor.address = device.allocate(*tensor.makeRowMajor() + slack, nullptr);
    values.push_back({signature.parameters[i].name, tensor});
  }
  call.bind(binder, values);
  call.complete();
  return call;
}

struct Arm {
  const char *name;
  std::function<void()> call;
  std::vector<double> nanoseconds = {};
};

/// The arms take turns, and the GPU is idle when each burst starts.
void race(Device &device, std::vector<Arm> arms) {
  for (int round = 0; round < kRounds; ++round) {
    for (Arm &arm : arms) {
      arm.call();
      device.synchronize(nullptr);
      auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < kBurst; ++i)
        arm.call();
      std::chrono::duration<double, std::nano> time =
          std::chrono::steady_clock::now() - start;
      arm.nanoseconds.push_back(time.count() / kBurst);
    }
  }
  for (Arm &arm : arms) {
    std::ranges::sort(arm.nanoseconds);
    double median = arm.nanoseconds[kRounds / 2];
    std::printf("%-32s %6.0f ns %+6.0f\n", arm.name, median,
                median - arms.front().nanoseconds[kRounds / 2]);
  }
}

void measure(const std::string &path) {
  constexpr size_t kPlaces = 4096, kApart = 256;
  CompiledKernel compiled = readArtifact(path, readProgram(path)).front();
  cuda::CudaDevice &device = cuda::CudaDevice::get(0);
  const cuda::Driver &driver = cuda::getDriver();
  cuda::ContextScope scope(driver, device.getContext());
  Binder binder(compiled.signature);
  Call call = bindTensors(binder, device, kPlaces * kApart);

  // The library has its own copy of the runtime, so this one can be watched.
  Executable executable(device, compiled.findVariant(call, &device));
  auto &launch = const_cast<cuda::Driver &>(driver).launch;
  auto real = std::exchange(launch, recordLaunch);
  executable.run(call, nullptr);
  launch = real;

  std::vector<TensorView> views;
  for (int i = 0; i < std::ssize(compiled.signature.parameters); ++i)
    if (const TensorView *view = call.getTensor(i))
      views.push_back(*view);
  std::vector<DLTensor> tensors;
  tensors.reserve(views.size());
  for (TensorView &view : views)
    tensors.push_back({std::bit_cast<void *>(view.address),
                       {kDLCUDA, 0},
                       view.rank,
                       {kDLBfloat, 16, 1},
                       view.shape.data(),
                       view.strides.data(),
                       0});
  std::vector<Argument> arguments(tensors.begin(), tensors.end());
  Kernel kernel = Kernel::load(path);

  std::printf("%s on %s\n", path.c_str(), device.getName().c_str());
  size_t place = 0;
  race(device, {{"cuLaunchKernelEx",
                 [&] {
                   driver.check(launch(&latest.config, latest.function,
                                       latest.parameters, nullptr),
                                "launch the kernel");
                 }},
                {"a call", [&] { kernel.call(arguments); }},
                {"a call on new addresses", [&] {
                   for (DLTensor &tensor : tensors)
                     tensor.byte_offset = ++place % kPlaces * kApart;
                   kernel.call(arguments);
                 }}});
}

} // namespace

int main(int argc, char **argv) try {
  for (const char *path : std::span(argv + 1, argc - 1))
    measure(path);
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
