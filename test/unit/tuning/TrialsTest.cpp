// Trials run on the simulator, against a clock that the test controls.

#include "compiler/tuning/Winners.h"
#include "runtime/store/Envelope.h"
#include "simulator/Simulator.h"
#include "test/unit/tuning/Rig.h"

#include <numeric>
#include <set>

namespace tilec::tuning {
namespace {

using Trials = TuningTest;
using Memory = std::vector<int32_t>;

constexpr int64_t kLength = 200;

/// Runs every contestant, and finds that the one at `winner` is the fastest.
class RiggedTrack : public Track {
public:
  explicit RiggedTrack(size_t winner) : winner(winner) {}

  Device &getDevice() override { return *simulator; }
  void copy(uint64_t to, uint64_t from, size_t bytes, Stream) override {
    std::vector<std::byte> data(bytes);
    simulator->read(from, data);
    simulator->write(to, data);
  }
  std::vector<double> race(std::span<const Contestant> contestants,
                           const Progress &) override {
    for (const Contestant &calls : contestants) {
      calls.front()(nullptr);
      calls.back()(nullptr);
    }
    raced = contestants.size();
    std::vector<double> times(raced, 2);
    times.at(winner) = 1;
    return times;
  }

  /// A call whose tensors start at these elements of one new block of memory.
  Call bind(const Rig &rig, llvm::ArrayRef<int64_t> starts,
            int64_t length = kLength) {
    Memory memory(3 * kLength);
    std::iota(memory.begin(), memory.end(), 1);
    block = simulator->allocate(4 * memory.size(), nullptr);
    simulator->write(block, std::as_bytes(std::span(memory)));
    std::vector<NamedValue> arguments;
    for (int64_t start : starts)
      arguments.push_back(
          {"", TensorView{
                   block + (4 * start), ElementType::I32, 1, {length}, {1}}});
    Call call;
    call.bind(rig.binder, arguments);
    call.complete();
    return call;
  }
  Memory run(const Subject &subject, const Call &call) {
    Executable(*simulator, subject.compile(driver::Cubin::Skip))
        .run(call, nullptr);
    return read();
  }
  Memory read() {
    Memory memory(3 * kLength);
    simulator->read(block, std::as_writable_bytes(std::span(memory)));
    return memory;
  }

  size_t raced = 0;

private:
  size_t winner;
  std::unique_ptr<sim::Simulator> simulator = sim::createSimulator();
  uint64_t block = 0;
};

std::string makeKernel(llvm::StringRef kind, llvm::StringRef statement) {
  return llvm::formatv(R"(
@kernel
def step(x: Tensor[i32, N], y: {0}[i32, N], B: const = tune(64, 32, 128)):
    for n in grid(tiles(N, B), warps=1, persistent=False):
        {1}
)",
                       kind, statement);
}

TEST_F(Trials, ATunedCallEqualsOneCallPinnedToTheWinner) {
  struct Case {
    const char *kind, *statement;
    int64_t yStart;
  };
  int serial = 0;
  // Each writes B, so that one candidate's results cannot pass for another's.
  for (auto [kind, statement, yStart] : {
           Case{"InOut", "y[n] += x[n] + B", kLength},
           {"Out", "atomic_add(y[n.index % 7], x[n] + B)", kLength + 1},
           {"Out", "y[n] = 2 * x[n] + B", 0},
           {"Out", "y[n.start] = B", kLength},
           {"Out", "store(y[n], x[n] + B, mask=n.index % B > 20)", 2 * kLength},
       }) {
    SCOPED_TRACE(statement);
    Rig rig(makeKernel(kind, statement));
    std::set<Memory> results;
    for (size_t winner = 0; winner < 3; ++winner) {
      RiggedTrack track(winner), pinned(0);
      Call call = track.bind(rig, {0, yStart});
      Memory before = track.read();
      Tuner tuner(rig.getSubject(call), "GPU " + std::to_string(++serial), 132);
      Subject chosen =
          tuner.getSubject().with(tuner.measure(call, track, nullptr));
      EXPECT_EQ(track.raced, 3);
      EXPECT_EQ(track.read(), before);
      Memory after = track.run(chosen, call);
      EXPECT_EQ(after, pinned.run(chosen, pinned.bind(rig, {0, yStart})));
      results.insert(after);
    }
    EXPECT_EQ(results.size(), 3) << "every candidate won once";
  }
}

TEST_F(Trials, EachRunStartsFromTheCallersValues) {
  // A second run on the same memory would wait for ever.
  Rig rig(R"(
@kernel
def once(y: InOut[i32, N], flags: InOut[i32, N], B: const = tune(64, 32)):
    never = scratch([1], u32, zero=True)
    for i in grid(1, warps=1, persistent=True):
        wait(never[0], (y[0] != 1).to(u32))
        y[0] = B)");
  RiggedTrack track(1);
  Call call = track.bind(rig, {0, kLength});
  EXPECT_EQ(formatChoice(Tuner(rig.getSubject(call), "GPU", 132)
                             .measure(call, track, nullptr)),
            "B=32");
}

TEST_F(Trials, AKernelThatPrintsIsNotRepeated) {
  Rig rig(makeKernel("Out", "print(B)"));
  RiggedTrack track(1);
  Call call = track.bind(rig, {0, kLength});
  Tuner(rig.getSubject(call), "GPU", 132).measure(call, track, nullptr);
  EXPECT_EQ(track.raced, 0);
}

TEST_F(Trials, TheWinnerIsKeptByGpuAndShapeClass) {
  Rig rig(makeKernel("Out", "y[n] = x[n]"));
  RiggedTrack track(2), idle(0);
  Call call = track.bind(rig, {0, kLength});
  Subject subject = rig.getSubject(call);
  Choice picked = Tuner(subject, "GPU", 132).pick(call);
  Choice winner = Tuner(subject, "GPU", 132).measure(call, track, nullptr);
  ASSERT_NE(winner, picked);

  Tuner later(subject, "GPU", 132);
  EXPECT_EQ(later.pick(call), winner);
  EXPECT_EQ(later.measure(track.bind(rig, {0, kLength}, 193), idle, nullptr),
            winner);
  EXPECT_EQ(idle.raced, 0);
  EXPECT_EQ(later.pick(track.bind(rig, {0, kLength}, 192)), picked);
  EXPECT_EQ(Tuner(subject, "another GPU", 132).pick(call), picked);

  std::filesystem::resize_file(
      cache / nameWinner(subject, "GPU", getShapeClass(call)), 30);
  EXPECT_EQ(Tuner(subject, "GPU", 132).pick(call), picked);
  EXPECT_EQ(Tuner(subject, "GPU", 132).measure(call, track, nullptr), winner);
}

/// The file was written by version 1 of the format, and must never change.
TEST_F(Trials, AnOlderReleasesWinnerIsStillFound) {
  std::filesystem::copy(ROOT "/test/unit/tuning/version1", cache);
  Rig rig(makeKernel("Out", "y[n] = x[n]"));
  Call call = RiggedTrack(0).bind(rig, {0, kLength});
  EXPECT_EQ(
      formatChoice(Tuner(rig.getSubject(call), "NVIDIA H200", 132).pick(call)),
      "B=32 warps=2");
}

TEST_F(Trials, ANewerFormatIsRefusedByName) {
  try {
    readWinner("future.tiletune", seal({"\x89TILETUN", "", 2}, ""));
    FAIL();
  } catch (const Error &error) {
    EXPECT_TRUE(llvm::StringRef(error.what()).contains("future.tiletune"));
  }
}

} // namespace
} // namespace tilec::tuning
