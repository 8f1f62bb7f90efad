#ifndef TILEC_TEST_UNIT_AMD_SNIPPET_H
#define TILEC_TEST_UNIT_AMD_SNIPPET_H

#include "simulator/Simulator.h"
#include "simulator/Text.h"

#include <gtest/gtest.h>

namespace tilec::sim::amd {

using Words = std::vector<uint32_t>;

/// A few lines of assembly, and what it takes to run them as a kernel.
///
/// The body finds its CTA in `s2`, the input in `s[4:5]`, the output in
/// `s[6:7]`, a buffer of the input's 4096 bytes in `s[8:11]`, its thread in
/// `v0` and four times that in `v1`. Word i of the input is i, and the output
/// is 0.
/// `s[0:1]` points at the arguments, and `s[30:31]` at the dispatch packet.
struct Snippet {
  std::string body;
  std::string chip = "gfx950";
  LaunchShape shape{64, 1, 4096};
  uint32_t ctas = 1;
  /// What follows the kernel.
  std::string data;

  std::string getAssembly() const;
  /// Returns the output.
  Words run(Simulator &simulator) const;
  Words run() const { return run(*createSimulator()); }
  /// What each lane has in `v2` after the body.
  Words getLanes() const;
  LineCounters getCounters() const;
  /// The text of the `Error` that it meets, or nothing.
  std::string getReport(const Options &options = {}) const;
  /// With the first `text` of the body replaced.
  Snippet edit(std::string_view text, std::string_view replacement = "") const;
};

/// These try every completion order, and several seeds.
testing::AssertionResult isClean(const Snippet &snippet);
testing::AssertionResult reports(const Snippet &snippet, std::string_view part);

/// Whether each lane ends with what `getExpected` gives for it in `v2`.
testing::AssertionResult
gives(const Snippet &snippet,
      const std::function<uint32_t(uint32_t)> &getExpected);

} // namespace tilec::sim::amd

#endif // TILEC_TEST_UNIT_AMD_SNIPPET_H
