/// Runs a variant on the simulator, with tensors that are in host memory.

#include "runtime/api/Compiler.h"
#include "runtime/support/Interrupt.h"
#include "simulator/Simulator.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/raw_ostream.h"

namespace tilec::api {
namespace {

/// Host addresses that tensors span, and where their copy begins.
struct Range {
  uint64_t begin, end, copy = 0;

  std::span<std::byte> getBytes() const {
    return {std::bit_cast<std::byte *>(begin), end - begin};
  }
};

/// By parameter and member.
using Spans = std::map<std::pair<int, size_t>, Range>;

/// Of the tensors that have elements.
Spans findSpans(const Call &call) {
  Spans spans;
  for (int i = 0; i < std::ssize(call.getSignature().parameters); ++i) {
    for (auto [member, tensor] : llvm::enumerate(call.getTensors(i))) {
      if (tensor.isEmpty())
        continue;
      Footprint footprint = *getFootprint(tensor);
      spans[{i, member}] = {tensor.address + footprint.begin,
                            tensor.address + footprint.end};
    }
  }
  return spans;
}

/// Tensors that overlap must share a copy.
std::vector<Range> merge(const Spans &spans) {
  auto sorted = llvm::to_vector(llvm::make_second_range(spans));
  std::ranges::sort(sorted, {}, &Range::begin);
  std::vector<Range> merged;
  for (const Range &span : sorted) {
    if (merged.empty() || span.begin >= merged.back().end)
      merged.push_back(span);
    merged.back().end = std::max(merged.back().end, span.end);
  }
  return merged;
}

class Simulation {
public:
  Simulation(const Variant &variant, const sim::Options &options)
      : simulator(sim::createSimulator(options)),
        executable(*simulator, variant) {}

  void run(Call call, Stream, Allocator *) {
    ForkScope forks(ForkScope::Delay);
    std::unique_lock lock = awaitLock(mutex);
    std::vector<uint64_t> allocations;
    llvm::scope_exit release([&] {
      for (uint64_t address : allocations)
        simulator->release(address, nullptr);
    });
    Spans spans = findSpans(call);
    for (const Range &whole : merge(spans)) {
      uint64_t offset = whole.begin % Allocator::kAlignment;
      allocations.push_back(
          simulator->allocate(offset + whole.getBytes().size(), nullptr));
      uint64_t shift = allocations.back() + offset - whole.begin;
      simulator->write(whole.begin + shift, whole.getBytes());
      for (auto &[place, span] : spans) {
        if (span.begin < whole.begin || span.begin >= whole.end)
          continue;
        span.copy = span.begin + shift;
        auto [parameter, member] = place;
        call.relocate(parameter,
                      call.getTensors(parameter)[member].address + shift,
                      member);
      }
    }
    executable.run(call, nullptr);
    for (const auto &[place, span] : spans)
      if (call.getSignature().parameters[place.first].isWritable())
        simulator->read(span.copy, span.getBytes());
  }

private:
  std::timed_mutex mutex;
  std::unique_ptr<sim::Simulator> simulator;
  Executable executable;
};

} // namespace

Runner simulate(const Variant &variant, bool allowsRepeats) {
  sim::Options options;
  if (allowsRepeats)
    options.warnOfRepeat = [hasWarned = false](const auto &describe) mutable {
      if (!std::exchange(hasWarned, true))
        llvm::errs() << describe() << '\n';
    };
  return {std::bind_front(&Simulation::run,
                          std::make_shared<Simulation>(variant, options)),
          variant.warnings};
}

} // namespace tilec::api
