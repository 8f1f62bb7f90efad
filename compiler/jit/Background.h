/// Work that no call waits for.

#ifndef TILEC_COMPILER_JIT_BACKGROUND_H
#define TILEC_COMPILER_JIT_BACKGROUND_H

#include <functional>
#include <future>

namespace tilec::jit {

/// Runs `job` on a thread of its own. What it throws is dropped, so whoever
/// needs its result must be ready to do the work again.
std::shared_future<void> startInBackground(std::function<void()> job);

/// Interrupts all such jobs, and waits until they have ended.
void stopBackground();

inline bool hasEnded(const std::shared_future<void> &job) {
  return job.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

} // namespace tilec::jit

#endif // TILEC_COMPILER_JIT_BACKGROUND_H
