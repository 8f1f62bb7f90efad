#include "runtime/support/Interrupt.h"

#include "runtime/support/Fork.h"
#include "tilec/Error.h"

#include <ctime>
#include <utility>

namespace tilec {

using namespace std::chrono_literals;

/// Python's poll must wait for its global lock, so it is not asked more often.
static constexpr auto kPollPeriod = 50ms;

static thread_local InterruptScope *currentScope = nullptr;

/// Several times as quick as `steady_clock`.
static std::chrono::nanoseconds readCoarseClock() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) +
         std::chrono::nanoseconds(now.tv_nsec);
}

InterruptScope::InterruptScope(InterruptPoll poll)
    : poll(poll), outer(std::exchange(currentScope, this)) {}

InterruptScope::~InterruptScope() { currentScope = outer; }

void checkInterrupt() {
  admitFork();
  InterruptScope *scope = currentScope;
  if (!scope || !scope->poll.isInterrupted)
    return;
  if (!scope->isInterrupted && readCoarseClock() >= scope->nextPoll) {
    ForkScope forks(ForkScope::Allow);
    scope->isInterrupted = scope->nextPoll != 0ns &&
                           scope->poll.isInterrupted(scope->poll.context) != 0;
    scope->nextPoll = readCoarseClock() + kPollPeriod;
  }
  if (scope->isInterrupted)
    throw Interrupted();
}

void await(const std::future<void> &future) {
  ForkScope forks(ForkScope::Allow);
  while (future.wait_for(kPollPeriod / 2) == std::future_status::timeout)
    checkInterrupt();
}

std::unique_lock<std::timed_mutex> awaitLock(std::timed_mutex &mutex) {
  ForkScope forks(ForkScope::Allow);
  std::unique_lock lock(mutex, std::defer_lock);
  while (!lock.try_lock_for(kPollPeriod / 2))
    checkInterrupt();
  return lock;
}

} // namespace tilec
