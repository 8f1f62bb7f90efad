/// `tilec explain`.

#include "compiler/explain/Explain.h"
#include "runtime/platforms/Platforms.h"
#include "tools/tilec/Files.h"
#include "tools/tilec/Session.h"

namespace tilec::cli {

const Machine &findMachine(const Options &options) {
  try {
    return explain::findMachine(
        options.gpu,
        options.target.empty() ? nullptr : &driver::getTarget(options.target));
  } catch (const ValueError &error) {
    throw UsageError(error.what());
  }
}

void explainKernel(const Options &options) {
  Session session(options);
  const driver::Source &source = session.getSource("'tilec explain'");
  const Signature &kernel = session.findKernel(options.kernel);
  const Machine &machine = findMachine(options);
  if (!options.gpu.empty() && !options.target.empty() &&
      !runsOn(options.target, machine.target))
    throw UsageError("error: the " + options.gpu + " cannot run code for " +
                     options.target + "; its target is " +
                     std::string(machine.target));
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
