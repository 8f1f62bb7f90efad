#ifndef TILEC_COMPILER_TUNING_CANDIDATES_H
#define TILEC_COMPILER_TUNING_CANDIDATES_H

#include "compiler/cost/Costs.h"
#include "compiler/driver/Compilation.h"

namespace tilec::tuning {

/// What the caller left open, and tuning has settled.
struct Choice {
  std::map<std::string, Constant> constants;
  /// Overrides, such as `cluster=1,repack=1`.
  std::string schedule;

  bool operator==(const Choice &) const = default;
};

/// Such as `BM=64 BN=128 cluster=1`, or `the default`.
std::string formatChoice(const Choice &choice);

/// All that one variant is compiled from.
struct Subject {
  const driver::Source &source;
  const Signature &kernel;
  Specialization specialization;
  driver::CompileOptions options;

  Subject with(const Choice &choice) const;
  /// Through the cache.
  Variant compile(driver::Cubin cubin) const;
};

struct Candidate {
  Choice choice;
  cost::Costs costs;
  /// Choices that the model cannot tell from this one, but a clock may.
  std::vector<Choice> neighbours;
};

/// Counts each valid combination of the open constants, with each schedule that
/// may suit it, in the author's order. None if the first valid one has an
/// error, which compiling it will report.
std::vector<Candidate> countCandidates(const Subject &subject);

/// The same, through the cache.
std::vector<Candidate> getCandidates(const Subject &subject);

/// Whether the first of them spills, which is far quicker to find out than all
/// their costs.
bool spillsAtFirst(const Subject &subject);

} // namespace tilec::tuning

#endif // TILEC_COMPILER_TUNING_CANDIDATES_H
