/// How a caller stops work that may go on for ever.

#ifndef TILEC_RUNTIME_SUPPORT_INTERRUPT_H
#define TILEC_RUNTIME_SUPPORT_INTERRUPT_H

#include <chrono>
#include <cstdint>
#include <future>
#include <mutex>

namespace tilec {

/// A caller's function that says whether to stop, or none.
struct InterruptPoll {
  int32_t (*isInterrupted)(void *context) = nullptr;
  void *context = nullptr;
};

/// Makes `poll` the one that this thread asks, while it lasts.
class InterruptScope {
public:
  explicit InterruptScope(InterruptPoll poll);
  InterruptScope(const InterruptScope &) = delete;
  InterruptScope &operator=(const InterruptScope &) = delete;
  ~InterruptScope();

private:
  friend void checkInterrupt();

  InterruptPoll poll;
  InterruptScope *outer;
  /// Zero until the first check, so that short work never asks.
  std::chrono::nanoseconds nextPoll{};
  bool isInterrupted = false;
};

/// Throws `Interrupted` once this thread's poll has said to stop, and lets a
/// fork through. It is cheap enough for each turn of a loop.
void checkInterrupt();

/// These wait, with forks allowed, and check for interrupts meanwhile.
void await(const std::future<void> &future);
std::unique_lock<std::timed_mutex> awaitLock(std::timed_mutex &mutex);

} // namespace tilec

#endif // TILEC_RUNTIME_SUPPORT_INTERRUPT_H
