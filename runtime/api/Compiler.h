/// What the C interface needs of the compiler. libtilec.so has it from
/// compiler/jit, and libtilec-runtime.so has NoCompiler.cpp in its place.

#ifndef TILEC_RUNTIME_API_COMPILER_H
#define TILEC_RUNTIME_API_COMPILER_H

#include "runtime/plan/Dispatcher.h"
#include "runtime/plan/Executable.h"
#include "tilec/inspect.h"

namespace tilec::api {

using Dispatchers = std::vector<std::unique_ptr<Dispatcher>>;

/// Every kernel of the source `text`, which messages call `name`.
Dispatchers openSource(const std::string &name, std::string_view text,
                       const TilecOptions &options);

[[noreturn]] inline void refuseToDerive(const Dispatcher &kernel,
                                        std::string_view how) {
  const std::string &name = kernel.getSignature().name;
  throw Error("error: '" + name +
              "' is compiled already, so nothing can be "
              "derived from it; compile '" +
              name + "." + std::string(how) + "' from its source");
}

/// As `tilecDeriveKernel`.
std::unique_ptr<Dispatcher> derive(const Dispatcher &kernel,
                                   std::string_view how);

/// Runs `variant` on tensors in host memory. With `allowsRepeats`, work items
/// that race to store the same value get a warning on standard error.
Runner simulate(const Variant &variant, bool allowsRepeats = false);

/// As `tilecInspectCall`. `call` is complete enough to compile.
std::vector<std::string> inspect(Dispatcher &kernel, const Call &call,
                                 const Request &request, TilecInspection what,
                                 std::string_view gpu);

/// As `tilecTimeCall`. `kernel` has prepared `call`.
TilecTiming time(Dispatcher &kernel, const Call &call, const Request &request);

/// Starts to compile what `call`, which is complete, would run.
void compileAhead(Dispatcher &kernel, const Call &call, const Request &request);

/// As `tilecStopBackground`.
void stopBackground();

std::span<const std::string> listBuiltinNames();

} // namespace tilec::api

#endif // TILEC_RUNTIME_API_COMPILER_H
