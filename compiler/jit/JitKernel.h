#ifndef TILEC_COMPILER_JIT_JITKERNEL_H
#define TILEC_COMPILER_JIT_JITKERNEL_H

#include "compiler/driver/Compilation.h"

#include <atomic>
#include <shared_mutex>
#include <unordered_map>

namespace tilec::jit {

/// The number of a GPU, or this for the interpreter.
inline constexpr int kCpu = -1;

/// A kernel that compiles each variant when a call first needs it. Threads may
/// share one, and a call waits only for the compilation of its own variant.
class JitKernel {
public:
  /// Unless `fixedTarget`, the target in `options` gives way to each GPU's own.
  JitKernel(driver::Source source, llvm::StringRef kernel,
            driver::CompileOptions options, bool fixedTarget);

  void call(std::span<const NamedValue> arguments, int device, Stream stream);

  size_t countVariants() const { return variantCount; }
  const Signature &getSignature() const { return binder.getSignature(); }
  /// Points `error` at the parameter that it is about.
  Error locate(const ArgumentError &error) const {
    return source.locate(getSignature(), error);
  }

private:
  /// One variant on one device.
  struct Entry {
    std::mutex compiling;
    std::atomic<bool> isReady = false;
    /// The CPU has the first, and a GPU the second.
    std::unique_ptr<driver::Compilation> interpreted;
    std::unique_ptr<Executable> executable;
  };

  Entry &findEntry(const Call &call, int device);
  void compile(Entry &entry, const Call &call, int device);

  driver::Source source;
  Binder binder;
  driver::CompileOptions options;
  bool fixedTarget;

  std::shared_mutex entriesMutex;
  /// By device and key. Entries stay where they are, and are never removed.
  std::map<int, std::unordered_map<std::string, Entry>> entries;
  std::atomic<size_t> variantCount = 0;
};

} // namespace tilec::jit

#endif // TILEC_COMPILER_JIT_JITKERNEL_H
