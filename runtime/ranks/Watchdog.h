#ifndef TILEC_RUNTIME_RANKS_WATCHDOG_H
#define TILEC_RUNTIME_RANKS_WATCHDOG_H

#include "runtime/cuda/CudaDevice.h"
#include "runtime/ranks/Board.h"

#include <atomic>
#include <future>
#include <thread>

namespace tilec::ranks {

/// A thread that watches this rank's kernels wait, graph replays included.
///
/// A long wait keeps storing its length to a word of host memory. So the board
/// can say which ranks wait, and those that do not are the missing ones.
class Watchdog {
public:
  /// `gpu` is null for a rank on the CPU.
  Watchdog(Seconds timeout, const cuda::CudaDevice *gpu);
  Watchdog(const Watchdog &) = delete;
  Watchdog &operator=(const Watchdog &) = delete;
  ~Watchdog();

  /// `board` must outlive this.
  void start(Board &board);

  /// What kernels take as `watch()`.
  int64_t getWatch() const { return reinterpret_cast<int64_t>(word.get()); }
  std::shared_ptr<void> getMemory() const { return word; }
  /// What they take as `timeout()`. It leaves time to say why they fail.
  int64_t getKernelTimeout() const;

  /// Whether a kernel has waited too long, and so is about to fail.
  bool hasGivenUp() const { return gaveUp; }

private:
  void watch(Board &board, const std::future<void> &stopped);

  Seconds timeout;
  bool isOnGpu;
  std::shared_ptr<uint64_t> word;
  std::atomic<bool> gaveUp = false;
  std::promise<void> stop;
  std::thread thread;
};

} // namespace tilec::ranks

#endif // TILEC_RUNTIME_RANKS_WATCHDOG_H
