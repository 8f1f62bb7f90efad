/// `tilec explain`.

#include "compiler/explain/Explain.h"
#include "tools/tilec/Files.h"
#include "tools/tilec/Session.h"

namespace tilec::cli {

static const Machine &findMachine(const Options &options) {
  if (options.gpu.empty())
    return (options.target.empty() ? *driver::listTargets().front()
                                   : driver::getTarget(options.target))
        .getTypicalMachine();
  std::string names;
  for (const Machine &machine : driver::listMachines()) {
    if (llvm::StringRef(options.gpu).equals_insensitive(machine.name))
      return machine;
    names += (names.empty() ? "" : ", ") + std::string(machine.name);
  }
  throw UsageError("error: --gpu: there is no model of '" + options.gpu +
                   "'; there are " + names);
}

void explainKernel(const Options &options) {
  Session session(options);
  const driver::Source &source = session.getSource("'tilec explain'");
  const Signature &kernel = session.findKernel(options.kernel);
  const Machine &machine = findMachine(options);
  session.refuseToOverwriteSource(options.html);
  session.withWorkload(kernel, [&](Workload &workload) {
    if (!options.noMulticast)
      workload.useMulticast();
    Call call = workload.bindForCompiling();
    auto [specialization, chosen] = session.getDefaults(call, nullptr);
    if (options.target.empty())
      chosen.backend.target = &driver::getTarget(machine.target);
    tuning::Tuner tuner(
        {source, kernel, specialization, chosen}, std::string(machine.name),
        options.processors ? options.processors : machine.processors);
    explain::Report report = explain::makeReport(tuner, call);
    writeFiles(options.html.empty()
                   ? OutputFile{"-", formatText(report)}
                   : OutputFile{options.html, formatHtml(report)});
  });
}

} // namespace tilec::cli
