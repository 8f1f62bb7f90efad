#include "simulator/Simulator.h"
#include "test/unit/sim/probes/Probes.h"

#include <gtest/gtest.h>

#include <fstream>

namespace tilec::sim {
namespace {

TEST(Probes, GiveTheBitsRecordedOnHopper) {
  std::ifstream record(TILEC_PROBE_RECORD);
  std::string line;
  ASSERT_TRUE(std::getline(record, line)) << "the GPU's name comes first";
  uint64_t seed = 0;
  for (const auto &[name, probe] : getProbes()) {
    for (const Trial &trial : probe()) {
      ASSERT_TRUE(std::getline(record, line)) << name << " is not on record";
      auto device = createSimulator({static_cast<Completion>(seed % 3), seed});
      EXPECT_EQ(formatRecord(name, trial, trial.snippet.run(*device)), line);
      ++seed;
    }
  }
  EXPECT_FALSE(std::getline(record, line)) << "no probe gives " << line;
}

} // namespace
} // namespace tilec::sim
