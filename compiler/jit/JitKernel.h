#ifndef TILEC_COMPILER_JIT_JITKERNEL_H
#define TILEC_COMPILER_JIT_JITKERNEL_H

#include "compiler/driver/Compilation.h"
#include "runtime/Dispatcher.h"

namespace tilec::jit {

struct JitOptions {
  driver::CompileOptions compile;
  /// Otherwise the target in `compile` gives way to each GPU's own.
  bool isTargetFixed = false;
  /// Tensors in host memory go to the simulator, and not the interpreter.
  bool simulates = false;
};

/// A kernel that compiles each variant when a call first needs it.
class JitKernel final : public Dispatcher {
public:
  JitKernel(std::shared_ptr<const driver::Source> source,
            const Signature &signature, JitOptions options)
      : Dispatcher(signature), source(std::move(source)),
        options(std::move(options)) {}

  std::string locate(const ArgumentError &error) const override {
    return source->locate(getSignature(), error).what();
  }

private:
  Selection select(const Call &call, const Request &request) override;

  /// `options.compile`, with the target for `gpu`, which may be null.
  driver::CompileOptions getOptions(const Device *gpu) const;
  Runner compile(const Specialization &specialization,
                 const driver::CompileOptions &chosen, Device *gpu) const;

  std::shared_ptr<const driver::Source> source;
  JitOptions options;
};

} // namespace tilec::jit

#endif // TILEC_COMPILER_JIT_JITKERNEL_H
