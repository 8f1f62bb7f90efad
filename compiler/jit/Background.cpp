#include "compiler/jit/Background.h"

#include "runtime/support/Fork.h"
#include "runtime/support/Interrupt.h"

#include <vector>

namespace tilec::jit {
namespace {

struct Jobs {
  std::mutex mutex;
  std::vector<std::shared_future<void>> running;
  std::atomic<bool> isStopping = false;
};

} // namespace

static Jobs &getJobs() {
  static ProcessLocal<Jobs> jobs;
  return *jobs;
}

std::shared_future<void> startInBackground(std::function<void()> job) {
  Jobs &jobs = getJobs();
  std::scoped_lock lock(jobs.mutex);
  std::erase_if(jobs.running, hasEnded);
  return jobs.running.emplace_back(
      std::async(std::launch::async, [job = std::move(job)] {
        InterruptScope interrupts(
            {[](void *) -> int32_t { return getJobs().isStopping; }});
        ForkScope forks(ForkScope::Delay);
        job();
      }));
}

void stopBackground() {
  Jobs &jobs = getJobs();
  std::scoped_lock lock(jobs.mutex);
  jobs.isStopping = true;
  for (const std::shared_future<void> &job : jobs.running)
    job.wait();
  jobs.isStopping = false;
}

} // namespace tilec::jit
