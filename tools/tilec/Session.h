#ifndef TILEC_TOOLS_TILEC_SESSION_H
#define TILEC_TOOLS_TILEC_SESSION_H

#include "compiler/tuning/Tuner.h"
#include "runtime/store/Artifact.h"
#include "tools/tilec/Commands.h"
#include "tools/tilec/Workload.h"

namespace tilec::cli {

/// All that one compilation takes, besides the source.
struct Choice {
  Specialization specialization;
  driver::CompileOptions options;
};

/// The GPU that `--gpu` and `--target` mean.
const Machine &findMachine(const Options &options);

/// What every command starts from: the file, which holds source or compiled
/// kernels, and the command line.
class Session {
public:
  /// The source of a draft may have faults, and is fit only for checking.
  explicit Session(const Options &options, bool isDraft = false);

  const Options &getOptions() const { return options; }
  /// Throws a `UsageError` if the file is a .tilebin, which `what` cannot use.
  const driver::Source &getSource(llvm::StringRef what) const;
  llvm::ArrayRef<Signature> getKernels() const { return kernels; }
  /// With an empty name, the only one.
  const Signature &findKernel(llvm::StringRef name) const;

  /// Runs `command`, and points its errors about arguments into the source. If
  /// the bindings are for all of `among`, `kernel` gets those that it has.
  void withWorkload(const Signature &kernel,
                    llvm::function_ref<void(Workload &)> command,
                    llvm::ArrayRef<Signature> among = {}) const;

  /// For `device`'s own target, unless it is null or the command line has one.
  Choice getDefaults(const Call &call, const Device *device) const;
  /// The same, with what is left open settled for the call's extents.
  Choice choose(const Call &call, const Device *device) const;
  /// The same one for all calls with one key, so that it knows what it
  /// measured.
  tuning::Tuner &getTuner(const Call &call, const Device *device) const;
  bool isCompiled() const { return !source; }
  driver::Compilation startCompiling(const Signature &kernel,
                                     const Choice &choice) const;
  Variant compile(const Signature &kernel, const Choice &choice,
                  driver::Cubin cubin) const;

  /// The code that runs `call` on `device`: from the .tilebin, from `--ptx`, or
  /// compiled.
  Variant getVariant(const Call &call, const Device &device,
                     driver::Cubin cubin) const;

  void refuseToOverwriteSource(const std::string &path) const;

private:
  const Signature &findDerived(llvm::StringRef name) const;

  Variant assembleEditedPtx(const Signature &kernel, const Choice &choice,
                            driver::Cubin cubin) const;

  const Options &options;
  driver::CompileOptions compileOptions;
  std::vector<Binding> bindings;
  /// There is one or the other.
  std::optional<driver::Source> source;
  std::vector<CompiledKernel> compiled;
  std::vector<Signature> kernels;
  mutable llvm::StringMap<Signature> derived;
  /// By the kernel's name and the call's key.
  mutable std::map<std::string, tuning::Tuner> tuners;
};

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_SESSION_H
