/// The functions of tilec/inspect.h.

#include "compiler/driver/Isolation.h"
#include "compiler/driver/Targets.h"
#include "compiler/explain/Explain.h"
#include "compiler/frontend/Glossary.h"
#include "compiler/jit/JitKernel.h"
#include "runtime/api/Compiler.h"
#include "runtime/store/Artifact.h"

namespace tilec {

using jit::JitKernel;

static std::vector<std::string> inspect(tuning::Tuner &tuner, const Call &call,
                                        TilecInspection what) {
  std::vector<std::string> texts;
  driver::runIsolated([&] {
    if (what == TILEC_EXPLANATION) {
      explain::Report report = explain::makeReport(tuner, call);
      texts = {formatText(report), formatHtml(report)};
      return;
    }
    tuning::Subject subject = tuner.getSubject().with(tuner.pick(call));
    Variant variant = subject.compile(
        what == TILEC_PTX ? driver::Cubin::Skip : driver::Cubin::Require);
    if (what == TILEC_PTX) {
      texts = {variant.ptx};
    } else if (what == TILEC_SASS) {
      texts = {subject.options.backend.target->disassemble(variant.cubin)};
    } else {
      CompiledKernel kernel{subject.kernel, {std::move(variant)}};
      kernel.makeConstantsDefault();
      texts = {writeArtifact({kernel})};
    }
  });
  return texts;
}

std::vector<std::string> JitKernel::inspect(const Call &call,
                                            const Request &request,
                                            TilecInspection what,
                                            std::string_view gpu) {
  ForkScope forks(ForkScope::Delay);
  if (request.gpu && gpu.empty())
    return tilec::inspect(getTuner(call, request.gpu), call, what);
  tuning::Subject subject = getSubject(call, nullptr);
  const Backend *&target = subject.options.backend.target;
  const Machine &machine = explain::findMachine(gpu, target);
  if (!options.isTargetFixed)
    target = &driver::getTarget(machine.target);
  tuning::Tuner tuner(subject, std::string(machine.name), machine.processors);
  return tilec::inspect(tuner, call, what);
}

TilecTiming JitKernel::time(const Call &call, const Request &request) {
  if (request.gpu->isCapturing(request.stream))
    throw ValueError(
        "error: a call cannot be timed while its stream is captured");
  ForkScope forks(ForkScope::Delay);
  tuning::Tuner &tuner = getTuner(call, request.gpu);
  double measured =
      tuning::runTrials(
          tuner.getSubject(), {{tuner.pick(call)}, tuner.getProcessors()}, call,
          *tuning::createTrack(*request.gpu, request.allocator), request.stream)
          .front();
  if (std::isinf(measured))
    throw Error("error: the call could not be timed: either it fails, or the "
                "GPU has no room for a copy of its results");
  cost::Estimate estimate;
  driver::runIsolated([&] { estimate = explain::predict(tuner, call); });
  return {measured, estimate.time,
          std::max(estimate.computeFloor, estimate.memoryFloor)};
}

static JitKernel &requireSource(Dispatcher &kernel) {
  auto *found = dynamic_cast<JitKernel *>(&kernel);
  if (!found)
    throw ValueError("error: only source can be inspected or timed, and '" +
                     kernel.getPlace() + "' is compiled already");
  return *found;
}

std::vector<std::string> api::inspect(Dispatcher &kernel, const Call &call,
                                      const Request &request,
                                      TilecInspection what,
                                      std::string_view gpu) {
  return requireSource(kernel).inspect(call, request, what, gpu);
}

TilecTiming api::time(Dispatcher &kernel, const Call &call,
                      const Request &request) {
  return requireSource(kernel).time(call, request);
}

std::span<const std::string> api::listBuiltinNames() {
  static const std::vector<std::string> kNames = [] {
    std::vector<std::string> names;
    for (const frontend::Word &word : frontend::getGlossary())
      if (!word.isMember())
        names.push_back(word.name.str());
    return names;
  }();
  return kNames;
}

} // namespace tilec
