#ifndef TILEC_COMPILER_JIT_JITKERNEL_H
#define TILEC_COMPILER_JIT_JITKERNEL_H

#include "compiler/jit/Background.h"
#include "compiler/jit/StandIns.h"
#include "tilec/inspect.h"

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
  ~JitKernel() override;

  std::vector<std::string> inspect(const Call &call, const Request &request,
                                   TilecInspection what, std::string_view gpu);
  TilecTiming time(const Call &call, const Request &request);
  void compileAhead(const Call &call, const Request &request);

  std::unique_ptr<JitKernel> derive(std::string_view how) const;

  std::string getPlace() const override;
  std::string locate(const ArgumentError &error) const override {
    return source->locate(getSignature(), error).what();
  }

private:
  Selection select(const Call &call, const Request &request) override;

  /// In both of these, `gpu` is null for tensors in host memory.
  tuning::Subject getSubject(const Call &call, const Device *gpu) const;
  tuning::Tuner &getTuner(const Call &call, const GpuDevice *gpu);

  /// Null if `call` must wait for its own variant, or need not.
  const Runner *findStandIn(const Call &call, const Request &request);
  Runner compile(const Call &call, const tuning::Choice &choice,
                 const Request &request);

  std::shared_ptr<const driver::Source> source;
  JitOptions options;

  struct TunerEntry {
    std::timed_mutex making;
    std::optional<tuning::Tuner> tuner;
    std::atomic<bool> isMade = false;

    tuning::Tuner &make(const tuning::Subject &subject, const GpuDevice *gpu);
  };
  /// A variant, from when any thread starts to compile it until it is loaded.
  struct VariantEntry {
    std::timed_mutex making;
    std::optional<Variant> variant;
    bool wasTaken = false;

    void makeAhead(const tuning::Subject &subject, driver::Cubin cubin);
    Variant take(const tuning::Subject &subject, driver::Cubin cubin);
  };
  using Key = std::pair<const Device *, std::string>;
  struct Tuners {
    std::mutex mutex;
    /// By GPU and the call's key.
    std::map<Key, TunerEntry> entries;
    /// By GPU and the runner's key.
    std::map<Key, VariantEntry> variants;
    /// What stand-ins wait for, by the key of a variant or of a tuner.
    std::map<Key, std::shared_future<void>> jobs;
    std::vector<std::shared_future<void>> rehearsals;
    StandIns standIns;
  };
  TunerEntry &getEntry(const Call &call, const GpuDevice *gpu);
  VariantEntry &getVariantEntry(const Key &key);
  ProcessLocal<Tuners> tuners;
};

} // namespace tilec::jit

#endif // TILEC_COMPILER_JIT_JITKERNEL_H
