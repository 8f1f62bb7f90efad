#include "compiler/explain/Report.h"

namespace tilec::explain {

static std::string formatTable(llvm::ArrayRef<Fact> facts) {
  size_t width = 0;
  for (const Fact &fact : facts)
    width = std::max(width, fact.topic.size());
  std::string text;
  for (const auto &[topic, value] : facts)
    text += llvm::formatv("  {0}{1}{2}\n", topic,
                          std::string(width + 2 - topic.size(), ' '), value);
  return text;
}

std::string formatText(const Report &report) {
  std::string text = report.title + "\n" + formatTable(report.call) +
                     "\nRoofline\n" + formatTable(report.roofline);
  for (const GridReport &grid : report.grids)
    text += "\nGrid at " + grid.place + "\n" + formatTable(grid.facts) + "\n" +
            formatTable(grid.steps);
  text += report.advice.empty() ? "\nNo fast path is missed.\n"
                                : "\nMissed fast paths\n";
  for (llvm::StringRef remark : report.advice)
    text += remark.rtrim().str() + "\n";
  if (!report.candidates.empty())
    text += "\nCandidates\n" + formatTable(report.candidates);
  return text;
}

} // namespace tilec::explain
