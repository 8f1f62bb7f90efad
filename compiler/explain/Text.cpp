#include "compiler/explain/Report.h"

using llvm::formatv;

namespace tilec::explain {

std::string formatQuantity(double value) {
  if (value >= 100 || value == 0)
    return formatv("{0:f0}", value);
  return value >= 1 ? formatv("{0:f1}", value) : formatv("{0:f3}", value);
}

std::string formatFloor(const cost::Estimate &estimate) {
  return formatv(
      "{0} us, {1}-bound",
      formatQuantity(std::max(estimate.computeFloor, estimate.memoryFloor)),
      estimate.computeFloor > estimate.memoryFloor ? "compute" : "memory");
}

double getPeak(const Report &report) {
  const cost::Estimate &estimate = report.estimate;
  return estimate.flops > 0 ? estimate.flops / estimate.computeFloor / 1e6
                            : report.machine->getTeraflops(Arithmetic::Bits16);
}

llvm::StringRef getName(cost::Resource resource) {
  constexpr std::array<llvm::StringRef, cost::kResources> kNames{
      "tensor cores", "ALU", "SFU", "shared memory", "L2", "DRAM"};
  return kNames[static_cast<size_t>(resource)];
}

static std::string formatTable(llvm::ArrayRef<Fact> facts) {
  size_t width = 0;
  for (const Fact &fact : facts)
    width = std::max(width, fact.topic.size());
  std::string text;
  for (const auto &[topic, value] : facts)
    text += formatv("  {0}{1}{2}\n", topic,
                    std::string(width + 2 - topic.size(), ' '), value);
  return text;
}

std::string formatText(const Report &report) {
  std::string text = report.title + "\n" + formatTable(report.call) +
                     "\nRoofline\n" + formatTable(report.roofline);
  for (const GridReport &grid : report.grids) {
    text += "\nGrid at " + grid.place + "\n" + formatTable(grid.facts) + "\n" +
            formatTable(grid.steps);
    for (const LoopReport &loop : grid.loops)
      text += "\n" + loop.title + "\n" + formatTable(loop.nodes);
  }
  text += report.advice.empty() ? "\nNo fast path is missed.\n"
                                : "\nMissed fast paths\n";
  for (llvm::StringRef remark : report.advice)
    text += remark.rtrim().str() + "\n";
  if (!report.candidates.empty())
    text += "\nCandidates\n" + formatTable(report.candidates);
  return text;
}

} // namespace tilec::explain
