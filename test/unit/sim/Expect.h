#ifndef TILEC_TEST_UNIT_SIM_EXPECT_H
#define TILEC_TEST_UNIT_SIM_EXPECT_H

#include "simulator/Simulator.h"
#include "test/unit/sim/Snippet.h"

#include <gtest/gtest.h>

#include <string_view>

namespace tilec::sim {

/// The text of the `Error` that `snippet` meets, or nothing.
std::string getReport(const Snippet &snippet, const Options &options = {});

/// These try every completion order, and several seeds.
testing::AssertionResult isClean(const Snippet &snippet);
testing::AssertionResult reports(const Snippet &snippet, std::string_view part);

/// `snippet` with the first `text` in its body replaced.
Snippet edit(Snippet snippet, std::string_view text,
             std::string_view replacement = "");

/// The first `count` 32-bit words of the output.
std::vector<uint32_t> getWords(const Snippet &snippet, size_t count,
                               const Options &options = {});

} // namespace tilec::sim

#endif // TILEC_TEST_UNIT_SIM_EXPECT_H
