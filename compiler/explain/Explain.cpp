#include "compiler/explain/Explain.h"

#include "compiler/cost/Count.h"
#include "compiler/cost/Values.h"
#include "compiler/driver/Targets.h"
#include "compiler/explain/Grids.h"
#include "compiler/explain/Links.h"

using namespace mlir;
using namespace tilec::tuning;
using llvm::formatv;

namespace tilec::explain {

constexpr size_t kListedCandidates = 8;

namespace {

/// A kernel, in a context of its own.
class Inspection {
public:
  explicit Inspection(const Subject &subject)
      : subject(subject), compilation(subject.source, subject.kernel,
                                      subject.specialization, subject.options) {
  }

  /// A copy of the kernel after some passes.
  OwningOpRef<ModuleOp> run(function_ref<void(OpPassManager &)> addPasses) {
    OwningOpRef<ModuleOp> module =
        compilation.getKernel()->getParentOfType<ModuleOp>().clone();
    ScopedDiagnosticHandler silence(module->getContext(), [](Diagnostic &) {});
    PassManager pm(module->getContext());
    addPasses(pm);
    if (failed(pm.run(*module)))
      throw driver::InternalError("scheduling failed");
    return module;
  }

  OwningOpRef<ModuleOp> chooseSchedule() {
    return run([&](OpPassManager &pm) {
      const BackendOptions &backend = subject.options.backend;
      addSimplifyPasses(pm, *backend.target, backend.debug);
      addSearchPasses(pm, *backend.target, backend.getOverrides());
    });
  }

  cost::Costs count(ModuleOp chosen) const {
    return cost::countCosts(*chosen.getOps<func::FuncOp>().begin(),
                            subject.kernel,
                            /*knowsScalars=*/true);
  }

private:
  const Subject &subject;
  driver::Compilation compilation;
};

} // namespace

static Subject settleQuietly(const Tuner &tuner, const Choice &choice) {
  Subject subject = tuner.getSubject().with(choice);
  subject.options.remarks = nullptr;
  return subject;
}

static void describeRoofline(Report &report) {
  const cost::Estimate &estimate = report.estimate;
  double peak = getPeak(report), bandwidth = report.machine->dramTerabytes;
  report.roofline = {
      {"work", formatv("{0} GFLOP in dots, {1} MB of arguments",
                       formatQuantity(estimate.flops / 1e9),
                       formatQuantity(estimate.bytes / 1e6))},
      {"intensity",
       formatQuantity(estimate.flops / std::max(estimate.bytes, 1.0)) +
           " FLOPs per byte"},
      {"ridge", formatv("{0:f0} FLOPs per byte: {1} TFLOP/s over {2:f2} TB/s",
                        peak / bandwidth, formatQuantity(peak), bandwidth)},
      {"floor",
       formatv("{0} (dots {1} us, memory {2} us)", formatFloor(estimate),
               formatQuantity(estimate.computeFloor),
               formatQuantity(estimate.memoryFloor))},
      {"predicted", estimate.isValid ? formatQuantity(estimate.time) + " us"
                                     : "the call fails an 'assert'"}};
}

static void describeCall(const Tuner &tuner, const Choice &choice,
                         const Call &call, const cost::Costs &costs,
                         Report &report) {
  SmallVector<std::string> given, assumed;
  for (const auto &[name, value] : call.getConstants())
    given.push_back(name + "=" + formatConstant(value));
  for (auto [index, parameter] :
       llvm::enumerate(call.getSignature().parameters)) {
    if (parameter.kind == Parameter::Kind::Extent && call.isBound(index))
      given.push_back(parameter.name + "=" +
                      std::to_string(call.getBits(index)));
    else if (!call.isBound(index) &&
             (parameter.kind == Parameter::Kind::Extent ||
              llvm::is_contained(llvm::make_first_range(costs.terms.inputs),
                                 index)))

      assumed.push_back(parameter.name + "=" +
                        std::to_string(cost::kLargeExtent));
  }
  if (!given.empty())
    report.call.push_back({"given", llvm::join(given, " ")});
  if (!assumed.empty())
    report.call.push_back(
        {"assumed", llvm::join(assumed, " ") +
                        (report.estimate.isValid
                             ? ""
                             : ", which may not suit the kernel; give them")});

  ArrayRef<Candidate> candidates = tuner.getCandidates();
  if (candidates.size() < 2)
    return;
  Ranking ranking = tuner.rank(call);
  StringRef why = ranking.best == 0
                      ? "it is the first, and no other is clearly faster"
                      : "those before it are clearly slower than the best";
  report.call.push_back(
      {"chosen", formatv("{0}, of {1} candidates: {2}", formatChoice(choice),
                         candidates.size(), why)});

  auto order = llvm::to_vector(llvm::seq(candidates.size()));
  llvm::erase_if(order,
                 [&](size_t i) { return !ranking.estimates[i].isValid; });
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::pair(ranking.estimates[a].time, a) <
           std::pair(ranking.estimates[b].time, b);
  });
  for (auto [place, index] : llvm::enumerate(order)) {
    const Choice &each = candidates[index].choice;
    if (place < kListedCandidates || each == choice || index == 0 ||
        tuner.getSubject().options.verbose)
      report.candidates.push_back(
          {formatQuantity(ranking.estimates[index].time) + " us",
           formatChoice(each) + (each == choice ? " (chosen)" : "")});
  }
}

static void describeFills(const cost::Costs &costs, const Call &call,
                          uint32_t processors, Report &report) {
  cost::Values values(costs.terms, call, processors);
  for (auto [parameter, times] : costs.fills)
    if (values[times] > 0)
      report.call.push_back(
          {"zeroed first",
           parameter < 0
               ? "a scratch or a called kernel's output, which may be read "
                 "before "
                 "it is stored; 'zero=False' spares a scratch that"
               : formatv("'{0}', which may not all be stored before it is "
                         "read; pass it to spare that",
                         call.getSignature().parameters[parameter].name)
                     .str()});
}

const Machine &findMachine(StringRef gpu, const Backend *target) {
  if (gpu.empty())
    return (target ? target : driver::listTargets().front())
        ->getTypicalMachine();
  SmallVector<StringRef> names;
  for (const Machine &machine : driver::listMachines()) {
    if (gpu.equals_insensitive(machine.name))
      return machine;
    names.push_back(machine.name);
  }
  throw ValueError(
      formatv("error: there is no model of the GPU '{0}'; there are {1}", gpu,
              llvm::join(names, ", "))
          .str());
}

cost::Estimate predict(Tuner &tuner, const Call &call) {
  Subject subject = settleQuietly(tuner, tuner.pick(call));
  Inspection inspection(subject);
  return cost::estimate(inspection.count(*inspection.chooseSchedule()), call,
                        *subject.options.backend.target, tuner.getMachine(),
                        tuner.getProcessors());
}

Report makeReport(Tuner &tuner, const Call &call) {
  Choice choice = tuner.pick(call);
  Subject subject = settleQuietly(tuner, choice);
  const BackendOptions &backend = subject.options.backend;
  Variant variant = subject.compile(driver::Cubin::IfPossible);
  std::vector<FunctionReport> assembled;
  if (!variant.cubin.empty())
    assembled = driver::runAssembler(variant.ptx, subject.options).functions;

  Inspection inspection(subject);
  OwningOpRef<ModuleOp> chosen = inspection.chooseSchedule();
  OwningOpRef<ModuleOp> scheduled = inspection.run(
      [&](OpPassManager &pm) { addSchedulePasses(pm, backend); });
  cost::Costs costs = inspection.count(*chosen);
  const Machine &machine = tuner.getMachine();
  Report report{
      .title = formatv("{0} on {1}, with {2} SMs and code for {3}",
                       subject.kernel.name, StringRef(machine.name).upper(),
                       tuner.getProcessors(), backend.target->getName()),
      .machine = &machine,
      .estimate = cost::estimate(costs, call, *backend.target, machine,
                                 tuner.getProcessors())};
  describeCall(tuner, choice, call, costs, report);
  describeFills(costs, call, tuner.getProcessors(), report);
  describeRoofline(report);
  if (llvm::is_contained(
          llvm::map_range(costs.grids,
                          std::mem_fn(&cost::GridCosts::knowledge)),
          cost::Knowledge::Unknown))
    report.roofline.push_back(
        {"counted",
         "one iteration of each loop of unknown length, such as a 'while'"});

  SmallVector<tile::GridOp> grids;
  chosen->walk([&](tile::GridOp grid) {
    if (grid->hasAttr(tilegpu::kScheduleAttr))
      grids.push_back(grid);
  });
  // Clean-ups may have dropped a grid, so each program seeks its own.
  size_t next = 0, number = 0;
  scheduled->walk([&](tilegpu::ProgramOp program) {
    while (next + 1 < grids.size() && grids[next].getLoc() != program.getLoc())
      ++next;
    auto function = llvm::find_if(assembled, [&](const FunctionReport &each) {
      return StringRef(each.name).ends_with("_" + std::to_string(number));
    });
    reportOnGrid({grids[next], program, costs.grids[next],
                  report.estimate.grids[next],
                  function == assembled.end() ? nullptr : &*function,
                  backend.target->getAssemblerName()},
                 subject.source, call, tuner.getProcessors(), report);
    ++next;
    ++number;
  });
  llvm::append_range(report.roofline,
                     describeLinks(*chosen->getOps<func::FuncOp>().begin(),
                                   call, report, tuner.getProcessors()));
  if (!variant.remarks.empty())
    report.advice.push_back(StringRef(variant.remarks).rtrim().str());
  return report;
}

} // namespace tilec::explain
