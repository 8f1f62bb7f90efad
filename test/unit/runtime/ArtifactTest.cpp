#include "runtime/store/Artifact.h"
#include "runtime/store/Files.h"
#include "runtime/store/Records.h"
#include "test/fuzz/Artifact.h"
#include "test/unit/runtime/Helpers.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace tilec::records {
namespace {

struct Older {
  int first = 0;
};
struct Newer {
  int first = 0;
  uint32_t second = 7;
};
void listFields(auto &io, Older &value) { io(value.first); }
void listFields(auto &io, Newer &value) { io(value.first, value.second); }

} // namespace
} // namespace tilec::records

namespace {

using namespace tilec;
using namespace tilec::test;

std::vector<CompiledKernel> readFixture(int version, const char *suffix = "") {
  return readArtifact("", readProgram(FIXTURES "/version" +
                                      std::to_string(version) + suffix +
                                      ".tilebin"));
}

/// The kernels of every version's fixture, less their device code.
std::vector<CompiledKernel> readPlans() {
  std::vector<CompiledKernel> kernels = readFixture(1);
  kernels.push_back(readFixture(2).front());
  kernels.push_back(readFixture(2, "-lists").front());
  for (CompiledKernel &kernel : kernels)
    for (Variant &variant : kernel.variants)
      variant.ptx = variant.cubin = variant.figures = "";
  return kernels;
}

template <typename To>
To reread(const auto &value) {
  records::Writer writer;
  writer(value);
  To result;
  records::Reader(writer.getBytes())(result);
  return result;
}

TEST(Records, HaveTheBytesThatTheHeaderShows) {
  records::Writer writer;
  writer(records::Newer{3, 200});
  EXPECT_EQ(writer.getBytes(), "\3\6\310\1");
  for (int64_t number : {INT64_MIN, int64_t{-1}, int64_t{64}, INT64_MAX})
    EXPECT_EQ(reread<int64_t>(number), number);
  EXPECT_THROW(reread<uint8_t>(256U), records::Malformed);
}

TEST(Records, GrowAtTheEnd) {
  auto grown = reread<records::Newer>(records::Older{-5});
  EXPECT_EQ(grown.first, -5);
  EXPECT_EQ(grown.second, 7U);
  EXPECT_THROW(reread<records::Older>(grown), records::Malformed);
}

TEST(Artifact, TheFixturesHaveEveryStep) {
  std::set<size_t> kinds;
  for (const CompiledKernel &kernel : readPlans())
    for (const plan::Step &step : kernel.variants.front().plan.steps)
      kinds.insert(step.index());
  EXPECT_EQ(kinds.size(), std::variant_size_v<plan::Step>);
}

TEST(Artifact, TheFirstVersionZeroesItsOutputs) {
  for (const CompiledKernel &kernel : readFixture(1)) {
    for (const Variant &variant : kernel.variants) {
      const auto *fill = std::get_if<plan::ZeroOutput>(&variant.plan.steps[0]);
      ASSERT_TRUE(fill);
      EXPECT_EQ(kernel.signature.parameters[fill->parameter].kind,
                Parameter::Kind::Out);
    }
  }
}

TEST(Artifact, ReadsBackWhatItWrites) {
  std::string bytes = writeArtifact(readPlans());
  EXPECT_EQ(writeArtifact(readArtifact("", bytes)), bytes);
}

TEST(Artifact, RefusesEveryCutAndFlipByName) {
  std::string whole = writeArtifact(readPlans());
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ 1 << at % 8);
    for (const std::string &bytes : {whole.substr(0, at), flipped})
      ASSERT_TRUE(catchError([&] {
                    readArtifact("f.tilebin", bytes);
                  }).starts_with("error: 'f.tilebin' is "))
          << at;
  }
}

TEST(Artifact, SurvivesChangesThatTheChecksumMisses) {
  constexpr size_t kHeaderBytes = 24;
  std::string whole = writeArtifact(readPlans()).substr(kHeaderBytes);
  ASSERT_TRUE(tryPayload(whole));
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  int accepted = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] = static_cast<char>(random() % (at % 2 ? 16 : 256));
    accepted += tryPayload(changed);
  }
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, whole.size() - 100);
}

} // namespace
