#include "runtime/support/Fork.h"

#include <pthread.h>
#include <utility>

namespace tilec {
namespace {

/// A fork writes, and the threads that delay it read.
pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
std::atomic<int> waitingForks;
thread_local ForkScope::Mode currentMode = ForkScope::Allow;

ForkScope::Mode exchangeMode(ForkScope::Mode mode) {
  if (mode != currentMode)
    (mode == ForkScope::Delay ? pthread_rwlock_rdlock
                              : pthread_rwlock_unlock)(&gate);
  return std::exchange(currentMode, mode);
}

void prepareFork() {
  ++waitingForks;
  pthread_rwlock_wrlock(&gate);
}

void resumeParent() {
  --waitingForks;
  pthread_rwlock_unlock(&gate);
}

void startChild() {
  waitingForks = 0;
  gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  ++forkDepth;
}

[[gnu::constructor]] void watchForks() {
  pthread_atfork(prepareFork, resumeParent, startChild);
}

} // namespace

ForkScope::ForkScope(Mode mode) : outer(exchangeMode(mode)) {}

ForkScope::~ForkScope() { exchangeMode(outer); }

void admitFork() {
  if (waitingForks > 0)
    exchangeMode(exchangeMode(ForkScope::Allow));
}

} // namespace tilec
