/// Lets a forked child use tilec, whatever the parent's other threads did.
///
/// LLVM's locks and half-made statics cannot be repaired in the child, so a
/// fork waits until no thread is among them. Our own state, which a thread may
/// hold for as long as a kernel runs, is made afresh there.

#ifndef TILEC_RUNTIME_SUPPORT_FORK_H
#define TILEC_RUNTIME_SUPPORT_FORK_H

#include <atomic>
#include <cstdint>
#include <memory>

namespace tilec {

/// Says, while it lasts, whether a fork must wait for this thread. A thread
/// must allow forks before it waits for another, or calls its caller's code.
class ForkScope {
public:
  enum Mode : bool { Allow, Delay };

  explicit ForkScope(Mode mode);
  ForkScope(const ForkScope &) = delete;
  ForkScope &operator=(const ForkScope &) = delete;
  ~ForkScope();

private:
  Mode outer;
};

/// Lets through a fork that is waiting for this thread.
void admitFork();

/// Greater in a child than in its parent.
inline std::atomic<uint32_t> forkDepth;

/// A `T` that each process makes for itself. A child never destroys its
/// parent's, which may have been locked or half changed.
template <typename T>
class ProcessLocal {
public:
  constexpr ProcessLocal() = default;
  ProcessLocal(const ProcessLocal &) = delete;
  ProcessLocal &operator=(const ProcessLocal &) = delete;
  ~ProcessLocal() {
    if (isOwn(latest))
      delete latest.load();
  }

  T &operator*() const {
    Copy *copy = latest;
    if (!isOwn(copy)) [[unlikely]] {
      auto made = std::make_unique<Copy>();
      if (latest.compare_exchange_strong(copy, made.get()))
        copy = made.release();
    }
    return copy->value;
  }
  T *operator->() const { return &**this; }

private:
  struct Copy {
    uint32_t depth = forkDepth;
    T value;
  };
  static bool isOwn(const Copy *copy) {
    return copy && copy->depth == forkDepth;
  }

  mutable std::atomic<Copy *> latest = nullptr;
};

} // namespace tilec

#endif // TILEC_RUNTIME_SUPPORT_FORK_H
