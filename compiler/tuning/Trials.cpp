#include "compiler/tuning/Trials.h"

#include "compiler/tuning/Parallel.h"
#include "runtime/support/Interrupt.h"

#include "llvm/Support/Process.h"

namespace tilec::tuning {
namespace {

/// Copies of a small call's tensors rotate through this much memory, so that
/// trials find as little in L2 as the model assumes.
constexpr uint64_t kRotatedBytes = 120'000'000, kMostSets = 32;

/// Memory that some tensors share, and no others.
struct Region {
  uint64_t begin, end;
  /// Each by its parameter and member.
  llvm::SmallVector<std::pair<int, size_t>> tensors;
  bool isWritten;
};

std::vector<Region> findRegions(const Call &call) {
  std::vector<Region> tensors, regions;
  for (auto [index, parameter] :
       llvm::enumerate(call.getSignature().parameters)) {
    for (auto [member, tensor] : llvm::enumerate(call.getTensors(index))) {
      if (tensor.isEmpty())
        continue;
      Footprint footprint = getFootprint(tensor).value_or(Footprint());
      tensors.push_back({tensor.address + footprint.begin,
                         tensor.address + footprint.end,
                         {{index, member}},
                         parameter.isWritable()});
    }
  }
  std::ranges::sort(tensors, {}, &Region::begin);
  for (const Region &tensor : tensors) {
    if (regions.empty() || regions.back().end <= tensor.begin) {
      regions.push_back(tensor);
      continue;
    }
    regions.back().end = std::max(regions.back().end, tensor.end);
    regions.back().tensors.append(tensor.tensors);
    regions.back().isWritten |= tensor.isWritten;
  }
  return regions;
}

/// Keeps all that it takes until the trials end, since they are replayed from
/// graphs that its source knows nothing of. They run one at a time, so they can
/// share, and a trial that has run once needs nothing new.
class Arena final : public Allocator {
public:
  Arena(Allocator &source, Stream stream) : source(source), stream(stream) {}
  Arena(const Arena &) = delete;
  Arena &operator=(const Arena &) = delete;
  ~Arena() override {
    try {
      for (const Block &block : blocks)
        source.release(block.address, stream);
    } catch (const Error &) { // NOLINT(bugprone-empty-catch)
    }
  }

  uint64_t allocate(size_t bytes, Stream) override {
    auto found = std::ranges::find_if(blocks, [&](const Block &block) {
      return !block.isTaken && block.bytes >= bytes;
    });
    if (found == blocks.end())
      return blocks.emplace_back(source.allocate(bytes, stream), bytes).address;
    found->isTaken = true;
    return found->address;
  }

  void release(uint64_t address, Stream) override {
    std::ranges::find(blocks, address, &Block::address)->isTaken = false;
  }

private:
  struct Block {
    uint64_t address;
    size_t bytes;
    bool isTaken = true;
  };

  Allocator &source;
  Stream stream;
  std::vector<Block> blocks;
};

/// Calls like one call, whose writes the caller never sees.
class StandIns {
public:
  StandIns(Track &track, Stream stream)
      : track(track), stream(stream), arena(track.getAllocator(), stream) {}

  /// Returns false if the device has too little memory for even one.
  bool imitate(const Call &call) {
    std::vector<Region> regions = findRegions(call);
    uint64_t bytes = 1;
    for (const Region &region : regions)
      bytes += region.end - region.begin;
    uint64_t count =
        std::min(llvm::divideCeil(kRotatedBytes, bytes), kMostSets);
    try {
      while (sets.size() < count)
        addSet(call, regions);
    } catch (const Error &) { // NOLINT(bugprone-empty-catch)
    }
    track.getDevice().synchronize(stream);
    return !sets.empty();
  }

  Contestant bind(const Executable &executable, bool restores) {
    Contestant calls;
    for (const Set &set : sets)
      calls.emplace_back([&, restores](Stream into) {
        if (restores)
          for (auto [to, from, bytes] : set.written)
            track.copy(to, from, bytes, into);
        executable.run(set.call, into, &arena);
      });
    return calls;
  }

private:
  struct Copy {
    uint64_t to, from, bytes;
  };
  struct Set {
    Call call;
    std::vector<Copy> written;
  };

  /// The first set reads the caller's own inputs.
  void addSet(const Call &call, const std::vector<Region> &regions) {
    Set set{call, {}};
    for (const Region &region : regions) {
      if (!region.isWritten && sets.empty())
        continue;
      uint64_t skew = region.begin % Allocator::kAlignment,
               bytes = region.end - region.begin;
      uint64_t to = arena.allocate(skew + bytes, stream) + skew;
      track.copy(to, region.begin, bytes, stream);
      if (region.isWritten)
        set.written.push_back({to, region.begin, bytes});
      for (auto [parameter, member] : region.tensors)
        set.call.relocate(parameter,
                          call.getTensors(parameter)[member].address -
                              region.begin + to,
                          member);
    }
    sets.push_back(std::move(set));
  }

  Track &track;
  Stream stream;
  Arena arena;
  std::vector<Set> sets;
};

class ProgressBar {
public:
  explicit ProgressBar(std::string kernel) : kernel(std::move(kernel)) {}
  ProgressBar(const ProgressBar &) = delete;
  ProgressBar &operator=(const ProgressBar &) = delete;
  ~ProgressBar() {
    if (isShown)
      llvm::errs() << kClearLine;
  }

  void show(llvm::StringRef stage, size_t done, size_t all) {
    constexpr size_t kWidth = 30;
    std::scoped_lock lock(mutex);
    if (isShown)
      llvm::errs() << llvm::formatv("{0}tuning {1}: [{2,-30}] {3} {4}/{5}",
                                    kClearLine, kernel,
                                    std::string(kWidth * done / all, '#'),
                                    stage, done, all)
                          .str();
  }

private:
  static constexpr llvm::StringLiteral kClearLine = "\r\033[K";
  std::string kernel;
  bool isShown = llvm::sys::Process::StandardErrIsDisplayed();
  std::mutex mutex;
};

class GpuTrack final : public Track {
public:
  GpuTrack(GpuDevice &gpu, Allocator &allocator)
      : gpu(gpu), allocator(allocator) {}

  Device &getDevice() override { return gpu; }
  Allocator &getAllocator() override { return allocator; }
  void copy(uint64_t to, uint64_t from, size_t bytes, Stream stream) override {
    gpu.copy(to, from, bytes, stream);
  }
  std::vector<double> race(std::span<const Contestant> contestants,
                           const Progress &progress) override {
    return raceCalls(gpu, contestants, progress);
  }

private:
  GpuDevice &gpu;
  Allocator &allocator;
  /// Another thread's capture must survive this one's waits.
  std::shared_ptr<void> capturesSpared = gpu.spareCaptures();
};

std::vector<std::optional<Variant>> compileAll(const Subject &subject,
                                               llvm::ArrayRef<Choice> choices,
                                               ProgressBar &bar) {
  std::vector<std::optional<Variant>> variants(choices.size());
  std::atomic<size_t> next = 0, done = 0;
  bar.show("compiling", 0, choices.size());
  runOnThreads(choices.size(), [&] {
    for (size_t i = 0; (i = next++) < choices.size();) {
      Subject chosen = subject.with(choices[i]);
      chosen.options.remarks = nullptr;
      try {
        variants[i] = chosen.compile(driver::Cubin::IfPossible);
      } catch (const Error &) { // NOLINT(bugprone-empty-catch)
      }
      bar.show("compiling", ++done, choices.size());
    }
  });
  return variants;
}

} // namespace

std::unique_ptr<Track> createTrack(GpuDevice &gpu, Allocator *allocator) {
  return std::make_unique<GpuTrack>(gpu, allocator ? *allocator : gpu);
}

std::vector<double> runTrials(const Subject &subject, const TrialPlan &plan,
                              const Call &call, Track &track, Stream stream) {
  // Trials wait for the GPU, and may call the caller's allocator.
  ForkScope forks(ForkScope::Allow);
  std::vector<double> times(plan.choices.size(), INFINITY);
  StandIns standIns(track, stream);
  if (!standIns.imitate(call))
    return times;

  ProgressBar bar(subject.kernel.name);
  std::vector<std::unique_ptr<Executable>> executables;
  std::vector<Contestant> contestants;
  std::vector<size_t> starters;
  for (auto [index, variant] :
       llvm::enumerate(compileAll(subject, plan.choices, bar))) {
    if (!variant)
      continue;
    try {
      executables.push_back(std::make_unique<Executable>(
          track.getDevice(), *variant, plan.processors));
      Contestant calls = standIns.bind(*executables.back(), plan.restores);
      calls.front()(stream);
      contestants.push_back(std::move(calls));
      starters.push_back(index);
    } catch (const Error &) { // NOLINT(bugprone-empty-catch)
    }
  }
  track.getDevice().synchronize(stream);
  std::vector<double> results =
      track.race(contestants, [&](size_t done, size_t all) {
        checkInterrupt();
        bar.show("timing", done, all);
      });
  for (auto [index, time] : llvm::zip_equal(starters, results))
    times[index] = time;
  return times;
}

} // namespace tilec::tuning
