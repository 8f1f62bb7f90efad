#ifndef TILEC_COMPILER_TUNING_PARALLEL_H
#define TILEC_COMPILER_TUNING_PARALLEL_H

#include "runtime/support/Fork.h"

#include "llvm/Support/Threading.h"

#include <future>

namespace tilec::tuning {

/// Runs `work` on up to `most` threads at once, waits for all, and throws what
/// any throws. No pool stays behind, which a `fork` would break.
inline void runOnThreads(size_t most, llvm::function_ref<void()> work) {
  size_t count = std::min<size_t>(
      most, llvm::hardware_concurrency().compute_thread_count());
  auto share = [&] {
    ForkScope forks(ForkScope::Delay);
    work();
  };
  ForkScope forks(ForkScope::Allow);
  std::vector<std::future<void>> others;
  while (others.size() + 1 < count)
    others.push_back(std::async(std::launch::async, share));
  share();
  for (std::future<void> &other : others)
    other.get();
}

} // namespace tilec::tuning

#endif // TILEC_COMPILER_TUNING_PARALLEL_H
