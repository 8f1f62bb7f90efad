#include "runtime/sim/Simulator.h"

#include "tilec/Error.h"

#include <fmt/format.h>

namespace tilec::sim {

std::unique_ptr<Simulator> createSimulator(const Options &options) {
  throw Error("error: this build has no simulator");
}

std::string formatCounters(const std::vector<LineCounters> &counters) {
  constexpr const char *kRow = "{:>14} {:>12} {:>14} {:>14}  {}\n";
  std::string table = fmt::format(kRow, "instructions", "tensor core",
                                  "bank conflicts", "global sectors", "line");
  for (const LineCounters &row : counters)
    table += fmt::format(
        kRow, row.instructions, row.tensorCoreInstructions, row.bankConflicts,
        row.globalSectors,
        row.line ? fmt::format("{}:{}", row.file, row.line) : "(none)");
  return table;
}

} // namespace tilec::sim
