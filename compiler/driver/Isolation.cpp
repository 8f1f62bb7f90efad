#include "compiler/driver/Isolation.h"

#include "compiler/driver/Compilation.h"
#include "runtime/support/Fork.h"
#include "runtime/support/Interrupt.h"

#include "llvm/Support/ErrorHandling.h"

#include <future>
#include <pthread.h>
#include <unistd.h>

namespace tilec::driver {
namespace {

/// The deepest program takes about 1 MB, and several under a sanitizer.
constexpr size_t kStackBytes = size_t{32} << 20;

struct Job {
  llvm::function_ref<void()> action;
  std::exception_ptr fault;
  std::promise<void> isOver;
  bool isStranded = false;
  std::atomic<bool> isInterrupted = false;
};

thread_local Job *currentJob = nullptr;

/// LLVM's frames cannot be unwound, and it ends the process if this returns.
void strandThread(void *, const char *reason, bool) {
  if (!currentJob) {
    llvm::errs() << "LLVM failed in tilec: " << reason << '\n';
    std::abort();
  }
  currentJob->fault = std::make_exception_ptr(
      InternalError(std::string("LLVM failed: ") + reason));
  currentJob->isStranded = true;
  ForkScope forks(ForkScope::Allow);
  std::promise<void>(std::move(currentJob->isOver)).set_value();
  while (true)
    pause();
}

void *runJob(void *job) {
  currentJob = static_cast<Job *>(job);
  InterruptScope interrupts(
      {[](void *) -> int32_t { return currentJob->isInterrupted; }});
  try {
    ForkScope forks(ForkScope::Delay);
    currentJob->action();
  } catch (...) {
    currentJob->fault = std::current_exception();
  }
  currentJob->isOver.set_value();
  return nullptr;
}

} // namespace

void catchFatalErrors() {
  ForkScope forks(ForkScope::Delay);
  static std::once_flag installed;
  std::call_once(installed, llvm::install_fatal_error_handler, strandThread,
                 nullptr);
}

void runIsolated(llvm::function_ref<void()> action) {
  catchFatalErrors();
  Job job{action, nullptr, {}};
  std::future<void> isOver = job.isOver.get_future();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  int error = pthread_create(&thread, &attributes, runJob, &job);
  pthread_attr_destroy(&attributes);
  if (error)
    throw Error("error: cannot start a thread to compile on: " +
                std::generic_category().message(error));
  ForkScope forks(ForkScope::Allow);
  try {
    await(isOver);
  } catch (const Interrupted &) {
    job.isInterrupted = true;
    isOver.wait();
  }
  if (!job.isStranded)
    pthread_join(thread, nullptr);
  if (job.isInterrupted)
    throw Interrupted();
  if (job.fault)
    std::rethrow_exception(job.fault);
}

} // namespace tilec::driver
