#include "tools/tilec/Crash.h"

#include "compiler/driver/Isolation.h"

#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <csignal>
#include <fcntl.h>
#include <unistd.h>

namespace tilec::cli {
namespace {

constexpr int kInternalFault = 70;

/// All is prepared beforehand, since a signal handler may not allocate.
struct {
  std::string command, source, reproducer;
} crash;

void put(int file, llvm::StringRef text) {
  while (!text.empty()) {
    ssize_t count = write(file, text.data(), text.size());
    if (count <= 0)
      return;
    text = text.drop_front(count);
  }
}

void putComment(int file, llvm::StringRef text) {
  for (llvm::StringRef line : llvm::split(text, '\n'))
    for (llvm::StringRef part : {llvm::StringRef("# "), line, {"\n"}})
      put(file, part);
}

bool writeReproducer(const char *fault) {
  int file = mkstemps(crash.reproducer.data(), std::size(".tile") - 1);
  if (file < 0)
    return false;
  int source = open(crash.source.c_str(), O_RDONLY | O_NONBLOCK);
  std::array<char, 4096> buffer{};
  for (ssize_t count; (count = read(source, buffer.data(), buffer.size())) > 0;)
    put(file, {buffer.data(), static_cast<size_t>(count)});
  put(file, "\n");
  putComment(file, crash.command);
  putComment(file, fault);
  return close(file) == 0;
}

void handleSignal(int number) {
  exitWithReproducer(number == SIGABRT  ? "aborted"
                     : number == SIGFPE ? "arithmetic fault"
                     : number == SIGSEGV || number == SIGBUS
                         ? "bad memory access"
                         : "illegal instruction");
}

} // namespace

void catchCrashes(std::span<const std::string> commandLine) {
  llvm::raw_string_ostream command(crash.command);
  command << "tilec";
  for (const std::string &word : commandLine)
    llvm::sys::printArg(command << ' ', word, /*Quote=*/false);
  llvm::SmallString<64> folder;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, folder);
  crash.reproducer = (folder + "/tilec-crash-XXXXXX.tile").str();

  // The handler has a stack of its own, in case the usual one is what ran out.
  static std::array<char, size_t{1} << 16> spare;
  stack_t stack{.ss_sp = spare.data(), .ss_flags = 0, .ss_size = spare.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = handleSignal;
  action.sa_flags = static_cast<int>(SA_ONSTACK | SA_RESETHAND);
  for (int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    sigaction(number, &action, nullptr);
  driver::catchFatalErrors();
}

void setCrashSource(const std::string &path) { crash.source = path; }

void exitWithReproducer(const char *fault) {
  put(STDERR_FILENO, "internal error in tilec: ");
  put(STDERR_FILENO, llvm::StringRef(fault).rtrim('\n'));
  put(STDERR_FILENO, "\nThis is a bug in tilec, not in your program.");
  if (writeReproducer(fault)) {
    put(STDERR_FILENO, " Please report it with ");
    put(STDERR_FILENO, crash.reproducer);
  }
  put(STDERR_FILENO, "\n");
  _exit(kInternalFault);
}

} // namespace tilec::cli
