#include "runtime/ranks/Watchdog.h"

#include <algorithm>
#include <cstdio>

namespace tilec::ranks {

using namespace std::chrono_literals;

/// A GPU reaches pinned memory by its host address.
static std::shared_ptr<uint64_t> makeWord(const cuda::CudaDevice *gpu) {
  if (!gpu)
    return std::make_shared<uint64_t>(0);
  const cuda::Driver &driver = cuda::getDriver();
  cuda::ContextScope scope(driver, gpu->getContext());
  void *memory = nullptr;
  driver.check(
      driver.allocateOnHost(&memory, sizeof(uint64_t), cuda::kHostMemoryMapped),
      "pin host memory");
  return {new (memory) uint64_t(0), driver.releaseOnHost};
}

Watchdog::Watchdog(Seconds timeout, const cuda::CudaDevice *gpu)
    : timeout(timeout), isOnGpu(gpu), word(makeWord(gpu)) {}

void Watchdog::start(Board &board) {
  thread =
      std::thread(&Watchdog::watch, this, std::ref(board), stop.get_future());
}

Watchdog::~Watchdog() {
  stop.set_value();
  if (thread.joinable())
    thread.join();
}

int64_t Watchdog::getKernelTimeout() const {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(timeout + 1s)
      .count();
}

void Watchdog::watch(Board &board, const std::future<void> &stopped) {
  Seconds period = std::clamp<Seconds>(timeout / 20, 1ms, 100ms);
  while (stopped.wait_for(period) == std::future_status::timeout) {
    std::chrono::nanoseconds waited(std::atomic_ref(*word).exchange(0));
    if (waited > 0ns)
      board.markWaiting();
    if (waited < timeout)
      continue;
    gaveUp = true;
    board.blameForWait();
    try {
      board.check();
    } catch (const Absence &absence) {
      // The caller may be inside CUDA, which will say only that a launch
      // failed.
      if (isOnGpu)
        std::fprintf(stderr, "tilec: %s\n", absence.what());
    }
    return;
  }
}

} // namespace tilec::ranks
