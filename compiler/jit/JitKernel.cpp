#include "compiler/jit/JitKernel.h"

#include "runtime/cuda/CudaDevice.h"

namespace tilec::jit {

JitKernel::JitKernel(driver::Source source, llvm::StringRef kernel,
                     driver::CompileOptions options, bool fixedTarget)
    : source(std::move(source)), binder(this->source.findKernel(kernel)),
      options(std::move(options)), fixedTarget(fixedTarget) {}

void JitKernel::call(std::span<const NamedValue> arguments, int device,
                     Stream stream) {
  thread_local Call call;
  call.bind(binder, arguments);
  call.complete();
  Entry &entry = findEntry(call, device);
  if (!entry.isReady.load(std::memory_order_acquire))
    compile(entry, call, device);
  if (entry.executable)
    entry.executable->run(call, stream);
  else
    entry.interpreted->interpret(call, driver::kDefaultProcessors);
}

JitKernel::Entry &JitKernel::findEntry(const Call &call, int device) {
  {
    std::shared_lock lock(entriesMutex);
    if (auto table = entries.find(device); table != entries.end())
      if (auto found = table->second.find(call.getKey());
          found != table->second.end())
        return found->second;
  }
  std::scoped_lock lock(entriesMutex);
  return entries[device][call.getKey()];
}

void JitKernel::compile(Entry &entry, const Call &call, int device) {
  std::scoped_lock lock(entry.compiling);
  if (entry.isReady)
    return;
  cuda::CudaDevice *gpu =
      device == kCpu ? nullptr : &cuda::CudaDevice::get(device);
  driver::CompileOptions chosen = options;
  if (gpu && !fixedTarget)
    chosen.backend.target = &driver::getTarget(gpu->getTarget());
  auto compilation = std::make_unique<driver::Compilation>(
      source, getSignature(), call.getSpecialization(), chosen);
  if (gpu)
    entry.executable = std::make_unique<Executable>(
        *gpu, compilation->finish(driver::Cubin::IfPossible));
  else
    entry.interpreted = std::move(compilation);
  ++variantCount;
  entry.isReady.store(true, std::memory_order_release);
}

} // namespace tilec::jit
