#include "tools/tilec/lsp/Job.h"

#include "tilec/Error.h"

#include "llvm/Support/FileSystem.h"

#include <csignal>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tilec::lsp {

[[noreturn]] static void
runChild(llvm::function_ref<void(llvm::raw_ostream &)> work, int pipe,
         const char *folder) {
  // A group of its own, so that ptxas ends with it.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  constexpr int kNiceness = 10;
  std::ignore = nice(kNiceness);
  // The editor's streams are the server's alone.
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  setenv("TMPDIR", folder, /*replace=*/1);
  // Drafts would crowd out the variants that are in use.
  setenv("TILEC_CACHE_LIMIT", "0", /*replace=*/1);
  for (int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    signal(number, SIG_DFL);
  llvm::raw_fd_ostream stream(pipe, /*shouldClose=*/false, /*unbuffered=*/true);
  try {
    work(stream);
  } catch (const std::exception &error) {
    llvm::errs() << "internal error in tilec: " << error.what() << '\n';
  }
  _exit(0);
}

Job::Job(llvm::function_ref<void(llvm::raw_ostream &)> work) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw Error("cannot make a pipe: " +
                std::generic_category().message(errno));
  if (llvm::sys::fs::createUniqueDirectory("tilec-lsp", folder))
    folder.clear();
  child = fork();
  if (child == 0)
    runChild(work, ends[1], folder.c_str());
  // With no child, the pipe is at its end at once.
  close(ends[1]);
  pipe = ends[0];
}

Job::~Job() {
  if (child > 0) {
    kill(-child, SIGKILL);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
  close(pipe);
  if (!folder.empty())
    std::ignore = llvm::sys::fs::remove_directories(folder);
}

bool Job::read() {
  std::array<char, 4096> chunk{};
  ssize_t count = ::read(pipe, chunk.data(), chunk.size());
  output.append(chunk.data(), std::max<ssize_t>(count, 0));
  return count > 0;
}

} // namespace tilec::lsp
