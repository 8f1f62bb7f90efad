// tilec/Distributed.h, with threads and processes as ranks. The GPUs are the
// stand-in's, which can multicast.

#include "test/unit/cuda/StandIn.h"
#include "tilec/Distributed.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <future>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

extern "C" size_t allocateFromC();

namespace {

using namespace tilec;
using namespace std::chrono_literals;
using standin::Refusal;

constexpr DLDevice kCpu{kDLCPU, 0}, kFirstGpu{kDLCUDA, 0},
    kSecondGpu{kDLCUDA, 1};

constexpr std::string_view kSpread = R"(
@kernel
def spread(x: Peers[u32, N], flags: Peers[u32, 1], by: const = 1):
    for n in grid(tiles(N // 2, 32)):
        x[:, n + rank() * (N // 2)] = full([n], (by + rank()).to(u32), u32)
        signal(flags[:, 0])
        wait(flags[rank(), 0], 1)
)";

/// `count` words of each of two ranks' copies, from the `first`.
struct Words {
  Words(const PeerBuffer &buffer, DLDevice device, int64_t count,
        int64_t first = 0)
      : shape{2, count}, strides{static_cast<int64_t>(buffer.pitch / 4), 1},
        tensor{static_cast<uint32_t *>(buffer.data.get()) + first,
               device,
               2,
               {kDLUInt, 32, 1},
               shape.data(),
               strides.data(),
               0} {}

  uint32_t &at(int rank, int64_t index) const {
    return static_cast<uint32_t *>(tensor.data)[rank * strides[0] + index];
  }

  std::array<int64_t, 2> shape, strides;
  DLTensor tensor;
};

std::string catchError(const auto &action) {
  try {
    action();
  } catch (const Error &error) {
    return error.what();
  }
  return "no error";
}

ptrdiff_t countFiles() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"),
                       {});
}

class Ranked : public testing::Test {
protected:
  Ranked() {
    sharing = {};
    record.launches.clear();
    record.takesCubins = false;
  }

  void TearDown() override {
    buffers = {};
    ranks.clear();
    record.takesCubins = true;
    EXPECT_EQ(sharing.handles, 0);
    EXPECT_EQ(sharing.bindings, 0);
    EXPECT_TRUE(sharing.mapped.empty());
    EXPECT_TRUE(sharing.reserved.empty());
    EXPECT_EQ(countFiles(), files);
  }

  void join(std::vector<DLDevice> places,
            RanksOptions options = {.timeout = 60}) {
    devices = std::move(places);
    options.world = static_cast<int>(devices.size());
    std::vector<TilecRankHandle> handles;
    for (options.rank = 0; options.rank < options.world; ++options.rank) {
      options.device = devices[options.rank];
      handles.push_back(ranks.emplace_back(options).getHandle());
    }
    expectAll("no error", [&](int rank) { ranks[rank].connect(handles); });
  }

  /// What each rank throws.
  std::vector<std::string> onEach(const std::function<void(int)> &action) {
    std::vector<std::future<std::string>> threads;
    threads.reserve(ranks.size());
    for (int rank = 0; rank < std::ssize(ranks); ++rank)
      threads.push_back(std::async(std::launch::async, [&, rank] {
        return catchError([&] { action(rank); });
      }));
    std::vector<std::string> errors;
    errors.reserve(threads.size());
    for (std::future<std::string> &thread : threads)
      errors.push_back(thread.get());
    return errors;
  }

  void expectAll(const std::string &error,
                 const std::function<void(int)> &action) {
    EXPECT_EQ(onEach(action), std::vector(ranks.size(), error));
  }

  void allocate(size_t bytes = 1 << 22) {
    expectAll("no error",
              [&](int rank) { buffers[rank] = ranks[rank].allocate(bytes); });
  }

  Words view(int rank, int64_t count, int64_t first = 0) const {
    return {buffers[rank], devices[rank], count, first};
  }

  void spread(int rank, int64_t count = 8, int by = 1) {
    ranks[rank].call(
        kernel,
        {view(rank, count, 64).tensor, view(rank, 1).tensor, {"by", by}});
  }

  std::vector<uint64_t> listMulticastAddresses() const {
    std::vector<uint64_t> addresses;
    for (const auto &[address, mapping] : sharing.mapped)
      if (mapping.isMulticast)
        addresses.push_back(address);
    return addresses;
  }

  /// Whether a launch on `device` has a parameter with this value.
  bool hasPassed(int device, uint64_t word) const {
    return std::ranges::any_of(
        record.launches, [&](const standin::Launch &launch) {
          return launch.device == device &&
                 std::ranges::count(
                     launch.parameters,
                     std::string(reinterpret_cast<const char *>(&word),
                                 sizeof word));
        });
  }

  /// Does as the stuck kernels of `waiting` would, until rank 0 has an error.
  std::string stall(std::initializer_list<int> waiting) {
    auto start = std::chrono::steady_clock::now();
    std::string error = "no error";
    for (std::chrono::nanoseconds waited{}; error == "no error" && waited < 20s;
         waited = std::chrono::steady_clock::now() - start) {
      for (int rank : waiting)
        std::atomic_ref(*sharing.pinned.at(rank)).store(waited.count());
      std::this_thread::sleep_for(1ms);
      error = catchError([&] { ranks[0].check(); });
    }
    return error;
  }

  standin::Record &record = standin::getRecord();
  standin::Sharing &sharing = standin::getSharing();
  Kernel kernel = Kernel::compile(kSpread);
  ptrdiff_t files = countFiles();
  std::vector<DLDevice> devices;
  std::vector<Ranks> ranks;
  std::array<PeerBuffer, 2> buffers;
};

TEST_F(Ranked, RunAKernelOnTheCpu) {
  join({kCpu, kCpu});
  allocate();
  expectAll("no error", [&](int rank) { spread(rank, 4, 10); });
  for (int rank : {0, 1})
    for (int i = 0; i < 4; ++i)
      EXPECT_EQ(view(0, 4, 64).at(rank, i), 10U + i / 2);
}

TEST_F(Ranked, WorkFromC) { EXPECT_EQ(allocateFromC(), size_t(getpagesize())); }

TEST_F(Ranked, SeeEachOthersCopiesWhichStartAsZeros) {
  join({kFirstGpu, kSecondGpu});
  allocate(1);
  EXPECT_EQ(buffers[0].pitch, standin::kMulticastGrain);
  EXPECT_EQ(view(0, 1).at(0, 0) | view(0, 1).at(1, 0), 0U);
  view(0, 1).at(1, 0) = 7;
  view(1, 1).at(0, 0) = 9;
  EXPECT_EQ(view(1, 1).at(1, 0), 7U);
  EXPECT_EQ(view(0, 1).at(0, 0), 9U);
}

TEST_F(Ranked, FreeABufferOnceTheGpuIsIdleEvenAfterTheyAreDropped) {
  join({kFirstGpu, kSecondGpu});
  allocate();
  ranks.clear();
  view(0, 1).at(0, 0) = 7;
  EXPECT_EQ(sharing.contextWaits, 0);
  buffers[0] = {};
  EXPECT_GT(sharing.contextWaits, 0);
  EXPECT_EQ(sharing.bindings, 1);
  EXPECT_EQ(view(1, 1).at(0, 0), 7U);
}

TEST_F(Ranked, PassTheMulticastAddressOfEachPeers) {
  join({kFirstGpu, kSecondGpu});
  allocate();
  EXPECT_EQ(sharing.bindings, 2);
  expectAll("no error", [&](int rank) { spread(rank); });
  // Only the first GPU has the instructions.
  EXPECT_EQ(std::ranges::count_if(
                listMulticastAddresses(),
                [&](uint64_t flags) {
                  return hasPassed(0, flags) &&
                         hasPassed(0, flags + 64 * sizeof(uint32_t));
                }),
            1);
}

TEST_F(Ranked, GiveAStoredKernelItsWatchAndTimeout) {
  kernel = Kernel::load(RANKS_FIXTURE);
  join({kFirstGpu, kFirstGpu}, {.timeout = 70});
  allocate();
  expectAll("no error", [&](int rank) { spread(rank); });
  EXPECT_TRUE(hasPassed(0, 71'000'000'000));
  for (int rank : {0, 1})
    EXPECT_TRUE(hasPassed(0, std::bit_cast<uint64_t>(sharing.pinned.at(rank))));
}

TEST_F(Ranked, StartTheItemsOfAnOldStoredKernelTogether) {
  kernel = Kernel::load(RANKS_FIXTURE);
  join({kFirstGpu, kFirstGpu});
  allocate();
  expectAll("no error", [&](int rank) {
    ranks[rank].call(kernel,
                     {view(rank, 256).tensor, view(rank, 1, 256).tensor});
  });
  EXPECT_GT(record.launches.at(0).ctas, 1U);
  EXPECT_TRUE(record.launches.at(0).isCooperative);
}

TEST_F(Ranked, DoWithoutMulticastIfAnyStepFailsOnAnyRank) {
  join({kFirstGpu, kSecondGpu});
  for (Refusal refusal :
       {Refusal::Create, Refusal::AddSecond, Refusal::BindSecond}) {
    sharing.refusal = refusal;
    allocate();
    EXPECT_TRUE(listMulticastAddresses().empty());
    EXPECT_EQ(sharing.bindings, 0);
    expectAll("no error", [&](int rank) { spread(rank); });
  }
}

TEST_F(Ranked, DoWithoutMulticastIfToldToOrNotOfferedIt) {
  for (bool isOffered : {true, false}) {
    sharing.offersMulticast = isOffered;
    ranks.clear();
    join({kFirstGpu, kSecondGpu}, {.multicast = !isOffered});
    allocate(1);
    EXPECT_TRUE(listMulticastAddresses().empty());
    EXPECT_EQ(buffers[0].pitch, standin::kGrain);
  }
}

TEST_F(Ranked, DivideTheSmsOfAGpuThatTheyShare) {
  auto countCtas = [&](DLDevice second) {
    ranks.clear();
    record.launches.clear();
    join({kFirstGpu, second});
    allocate(1 << 24);
    expectAll("no error", [&](int rank) { spread(rank, 1 << 21); });
    return std::ranges::find(record.launches, 0, &standin::Launch::device)
        ->ctas;
  };
  unsigned alone = countCtas(kSecondGpu);
  EXPECT_EQ(countCtas(kFirstGpu), alone / 2);
  EXPECT_TRUE(listMulticastAddresses().empty());
}

TEST_F(Ranked, AllHearThatOneHasNoMemoryAndCarryOn) {
  join({kFirstGpu, kSecondGpu});
  sharing.fullDevice = 1;
  expectAll("error: CUDA could not allocate 131072 bytes to share: out of "
            "memory (CUDA_ERROR), on rank 1",
            [&](int rank) { ranks[rank].allocate(5); });
  EXPECT_EQ(sharing.handles, 0);
  sharing.fullDevice = -1;
  allocate();
}

TEST_F(Ranked, LaunchNothingIfTheyDisagree) {
  join({kFirstGpu, kSecondGpu});
  allocate();
  EXPECT_EQ(onEach([&](int rank) { spread(rank, 8 + rank); })[1],
            "error: rank 1 calls spread(x: u32[2, 9], flags: u32[2, 1], by=1), "
            "but rank 0 calls spread(x: u32[2, 8], flags: u32[2, 1], by=1)");
  EXPECT_EQ(onEach([&](int rank) { spread(rank, 8, rank); })[0],
            "error: rank 0 calls spread(x: u32[2, 8], flags: u32[2, 1], by=0), "
            "but rank 1 calls spread(x: u32[2, 8], flags: u32[2, 1], by=1)");
  EXPECT_EQ(onEach([&](int rank) { ranks[rank].allocate(rank); })[0],
            "error: rank 0 calls an allocation of 0 bytes, but rank 1 calls an "
            "allocation of 1 bytes");
  EXPECT_EQ(
      onEach([&](int rank) {
        if (rank == 0)
          spread(rank);
        else
          ranks[rank].call(kernel, {view(rank, 8).tensor});
      })[0],
      "error: rank 0 calls spread(x: u32[2, 8], flags: u32[2, 1], by=1), but "
      "rank 1 calls spread and fails with: the tensor 'flags' is missing");
  EXPECT_TRUE(record.launches.empty());
  expectAll("no error", [&](int rank) { spread(rank); });
  EXPECT_EQ(record.launches.size(), 2U);
}

TEST_F(Ranked, RefusePeersThatLeaveTheirBuffer) {
  join({kCpu, kCpu});
  allocate(4096);
  auto words = static_cast<int64_t>(buffers[0].pitch / 4);
  for (auto [count, first] :
       {std::pair(words + 1, int64_t{0}), {1, words}, {1, -1}})
    for (const std::string &error : onEach([&](int rank) {
           ranks[rank].call(
               kernel, {view(rank, count, first).tensor, view(rank, 1).tensor});
         }))
      EXPECT_NE(error.find("'x' must lie in a buffer"), std::string::npos)
          << error;
}

TEST_F(Ranked, NameThoseThatDoNotComeAndThenFailForGood) {
  join({kCpu, kCpu, kCpu}, {.timeout = 0.3});
  const char *error =
      "error: rank 1 and rank 2 did not come to lunch within 0.3 s";
  EXPECT_EQ(catchError([&] { ranks[0].meet("lunch"); }), error);
  expectAll(error, [&](int rank) { ranks[rank].meet("supper"); });
}

TEST_F(Ranked, NameTheOneThatAKernelWaitsFor) {
  join({kFirstGpu, kSecondGpu, kFirstGpu}, {.timeout = 1});
  testing::internal::CaptureStderr();
  std::string error = stall({0, 2});
  ranks.clear();
  EXPECT_TRUE(
      error.starts_with("error: rank 1 did not come, and a kernel of rank "))
      << error;
  EXPECT_TRUE(
      testing::internal::GetCapturedStderr().starts_with("tilec: " + error));
}

TEST_F(Ranked, DoNotWaitForAKernelThatHasGivenUp) {
  join({kFirstGpu, kSecondGpu}, {.timeout = 0.2});
  EXPECT_NE(stall({0}), "no error");
  ranks.erase(ranks.begin());
  EXPECT_EQ(sharing.contextWaits, 0);
}

TEST_F(Ranked, BlameNoneIfAllWait) {
  join({kFirstGpu, kSecondGpu}, {.timeout = 1});
  EXPECT_TRUE(stall({0, 1}).starts_with("error: the ranks are all waiting"));
}

TEST_F(Ranked, ShareWithAnotherProcessAndNameItAtOnceWhenItIsKilled) {
  using Handles = std::array<TilecRankHandle, 2>;
  auto *handles = static_cast<Handles *>(
      mmap(nullptr, sizeof(Handles), PROT_READ | PROT_WRITE,
           MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  Ranks own({.device = kFirstGpu, .world = 2, .timeout = 600});
  handles->front() = own.getHandle();
  pid_t child = fork();
  if (child == 0) {
    Ranks other(
        {.device = kSecondGpu, .rank = 1, .world = 2, .name = "the child"});
    handles->back() = other.getHandle();
    raise(SIGSTOP);
    other.connect(*handles);
    PeerBuffer buffer = other.allocate(4);
    Words(buffer, kSecondGpu, 1).at(0, 0) = 7;
    raise(SIGKILL);
  }
  waitpid(child, nullptr, WUNTRACED);
  kill(child, SIGCONT);
  own.connect(*handles);
  PeerBuffer buffer = own.allocate(4);
  EXPECT_EQ(catchError([&] { own.meet("lunch"); }),
            "error: the child ended before lunch");
  EXPECT_EQ(Words(buffer, kFirstGpu, 1).at(0, 0), 7U);
  waitpid(child, nullptr, 0);
  munmap(handles, sizeof(Handles));
}

TEST_F(Ranked, RefuseBadOptionsAndHandles) {
  auto create = [](const RanksOptions &options) {
    return catchError([&] { Ranks unused(options); });
  };
  EXPECT_EQ(create({.rank = 2, .world = 2}),
            "error: there is no rank 2 among 2");
  EXPECT_EQ(create({.world = 65}), "error: a node may have 64 ranks, not 65");
  EXPECT_EQ(create({.timeout = std::nan("")}),
            "error: the timeout must be from 0.1 to 1e+09 s, but is nan");
  EXPECT_EQ(create({.device = {kDLMetal, 0}}),
            "error: the rank's device is neither the CPU nor a CUDA GPU");

  Ranks first({.world = 2, .timeout = 0.1}), second({.rank = 1, .world = 2}),
      onGpu({.device = kFirstGpu, .rank = 1, .world = 2});
  auto connect = [&](const std::vector<TilecRankHandle> &handles) {
    return catchError([&] { first.connect(handles); });
  };
  TilecRankHandle own = first.getHandle();
  EXPECT_EQ(catchError([&] { first.allocate(1); }),
            "error: the ranks are not connected");
  EXPECT_EQ(connect({own}),
            "error: 2 ranks need as many handles, but there are 1");
  EXPECT_EQ(connect({own, {}}),
            "error: handle 1 is not one that this version of tilec made");
  EXPECT_EQ(
      connect({own, own}),
      "error: handle 1 must be of rank 1 among 2, but is of rank 0 among 2");
  EXPECT_EQ(connect({own, onGpu.getHandle()}),
            "error: handle 1 is for another kind of device: the ranks must all "
            "have GPUs, or none");
  EXPECT_EQ(connect({own, second.getHandle()}),
            "error: rank 1 ended, or did not answer rank 0 within 0.1 s");
  EXPECT_EQ(connect({own, second.getHandle()}),
            "error: the ranks can be connected only once");
  EXPECT_EQ(tilecFreePeers(first.get(), &own), TILEC_VALUE_ERROR);
}

TEST_F(Ranked, AnInterruptEndsAWaitForTheOthers) {
  join({kCpu, kCpu},
       {.timeout = 60, .isInterrupted = [](void *) { return 1; }});
  EXPECT_THROW(ranks[0].meet("a step"), Interrupted);
  EXPECT_EQ(catchError([&] { ranks[1].meet("a step"); }),
            "error: rank 0 was interrupted");
}

TEST_F(Ranked, AnInterruptEndsAWaitForTheGpu) {
  auto leaveBusyGpu = [&] {
    join({kFirstGpu}, {.isInterrupted = [](void *) { return 1; }});
    PeerBuffer buffer = ranks[0].allocate(4);
    std::promise<void> never;
    sharing.idle = never.get_future();
    TilecStatus status = tilecFreePeers(ranks[0].get(), buffer.data.get());
    buffer = {};
    ranks.clear();
    // A kernel may still be using the memory.
    _exit(status == TILEC_INTERRUPTED && sharing.mapped.size() == 1 ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(leaveBusyGpu(), testing::ExitedWithCode(0), "");
}

TEST_F(Ranked, AnInterruptEndsAWaitToConnect) {
  Ranks first({.world = 2, .isInterrupted = [](void *) { return 1; }}),
      second({.rank = 1, .world = 2});
  std::array handles{first.getHandle(), second.getHandle()};
  EXPECT_THROW(first.connect(handles), Interrupted);
}

TEST_F(Ranked, AnInterruptEndsAKernelThatWaitsOnTheCpu) {
  static std::atomic<bool> stops;
  stops = false;
  join({kCpu, kCpu}, {.timeout = 60, .isInterrupted = [](void *) -> int32_t {
                        return stops;
                      }});
  Kernel stall = Kernel::compile(R"(
@kernel
def stall(flags: Peers[u32, 1]):
    for _ in grid(1):
        if rank() == 0:
            wait(flags[0, 0], 1)
)");
  expectAll("no error", [&](int rank) {
    PeerBuffer buffer = ranks[rank].allocate(4);
    Words flags(buffer, kCpu, 1);
    if (rank == 0) {
      EXPECT_THROW(ranks[rank].call(stall, {flags.tensor}), Interrupted);
    } else {
      ranks[rank].call(stall, {flags.tensor});
      stops = true;
    }
  });
  EXPECT_EQ(catchError([&] { ranks[1].check(); }),
            "error: rank 0 was interrupted");
}

} // namespace
