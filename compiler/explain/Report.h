/// What `tilec explain` says of a call: its roofline, its schedule and the
/// reasons for it, and the fast paths that it misses. The figures are those by
/// which the cost model chose.

#ifndef TILEC_COMPILER_EXPLAIN_REPORT_H
#define TILEC_COMPILER_EXPLAIN_REPORT_H

#include "compiler/cost/Estimate.h"
#include "dialects/tilegpu/Layout.h"

namespace tilec::explain {

/// A row of a table.
struct Fact {
  std::string topic, text;

  bool operator==(const Fact &) const = default;
};

/// How a tile is spread over threads.
struct LayoutReport {
  std::string title;
  llvm::SmallVector<int64_t> shape;
  tilegpu::Layout layout;
  int64_t warps;
};

struct LoopReport {
  std::string title;
  /// In order of issue, by their lines, after a heading.
  std::vector<Fact> nodes;
};

/// The instruction of one load, dot or store, for an editor to show.
struct Instruction {
  std::string file;
  unsigned line;
  /// Such as `'a': TMA`, and all that there is to say.
  std::string brief, text;
};

struct GridReport {
  /// Such as `matmul.tile:4`.
  std::string place;
  std::vector<Fact> facts;
  /// How each load, dot and store is done, by its line.
  std::vector<Fact> steps;
  std::vector<Instruction> instructions;
  std::vector<LoopReport> loops;
  std::vector<LayoutReport> layouts;
  /// Of the deepest ring, or 0.
  int64_t stages = 0;
  cost::GridEstimate estimate;
};

struct Report {
  std::string title;
  const Machine *machine = nullptr;
  cost::Estimate estimate;
  std::vector<Fact> call{}, roofline{};
  std::vector<GridReport> grids{};
  /// Remarks, each with its source line.
  std::vector<std::string> advice{};
  /// The predicted times of the fastest few.
  std::vector<Fact> candidates{};
};

/// Such as `139 us, compute-bound`.
std::string formatFloor(const cost::Estimate &estimate);
/// With about three significant digits.
std::string formatQuantity(double value);
/// The dots' peak in TFLOP/s, or with no dots the peak for 16 bits.
double getPeak(const Report &report);
llvm::StringRef getName(cost::Resource resource);

std::string formatText(const Report &report);
/// One page that needs no other file.
std::string formatHtml(const Report &report);

} // namespace tilec::explain

#endif // TILEC_COMPILER_EXPLAIN_REPORT_H
