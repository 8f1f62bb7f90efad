#include "compiler/target/Workspace.h"

#include "runtime/support/Interrupt.h"
#include "tilec/Error.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>
#include <dlfcn.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

namespace tilec {

std::string getOwnPath() {
  Dl_info info;
  link_map *object = nullptr;
  bool inLibrary =
      dladdr1(reinterpret_cast<void *>(&getOwnPath), &info,
              reinterpret_cast<void **>(&object), RTLD_DL_LINKMAP) &&
      object->l_name[0];
  return inLibrary ? object->l_name : "/proc/self/exe";
}

Workspace::Workspace() {
  if (std::error_code error = sys::fs::createUniqueDirectory("tilec", folder))
    throw Error("error: cannot make a temporary folder: " + error.message() +
                "; set TMPDIR to one that can be written");
}

Workspace::~Workspace() { std::ignore = sys::fs::remove_directories(folder); }

std::string Workspace::getPath(StringRef name) const {
  return (folder + "/" + name).str();
}

std::string Workspace::write(StringRef name, StringRef bytes) const {
  std::string path = getPath(name);
  std::error_code error;
  raw_fd_ostream file(path, error);
  if (!error) {
    file << bytes;
    file.close();
    error = file.error();
    file.clear_error();
  }
  if (error)
    throw Error("error: cannot write " + path + ": " + error.message());
  return path;
}

std::string Workspace::read(StringRef name) const {
  auto file = MemoryBuffer::getFile(getPath(name));
  if (!file)
    throw Error("error: cannot read " + getPath(name) + ": " +
                file.getError().message());
  return (*file)->getBuffer().str();
}

/// Starts a shell on `script`, with no signal blocked.
static pid_t startShell(StringRef script, ArrayRef<StringRef> arguments) {
  std::vector<std::string> words{"/bin/sh", "-c", script.str()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  auto pointers =
      map_to_vector(words, [](std::string &word) { return word.data(); });
  pointers.push_back(nullptr);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t shell = 0;
  int error = posix_spawn(&shell, pointers.front(), nullptr, &attributes,
                          pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error)
    throw Error("error: cannot run /bin/sh: " +
                std::generic_category().message(error));
  return shell;
}

Workspace::Outcome Workspace::run(ArrayRef<StringRef> command) const {
  // A process that ignores SIGCHLD, or reaps all its children, never learns how
  // one ended. So a shell is the parent, and writes that down.
  constexpr StringLiteral kScript = R"(
      exec </dev/null >"$0/log" 2>&1
      trap 'kill $!' HUP INT TERM
      "$@" &
      wait $!
      echo $? >"$0/status")";
  SmallVector<StringRef> arguments{folder};
  append_range(arguments, command);
  pid_t shell = startShell(kScript, arguments);
  std::future<void> hasEnded = std::async(std::launch::async, [&] {
    TEMP_FAILURE_RETRY(waitpid(shell, nullptr, 0));
  });
  try {
    await(hasEnded);
  } catch (const Interrupted &) {
    kill(shell, SIGTERM);
    throw;
  }

  constexpr int kNotExecutable = 126, kNotFound = 127, kSignal = 128;
  int status = -1;
  StringRef(read("status")).trim().getAsInteger(10, status);
  if (status == kNotExecutable || status == kNotFound)
    throw Error("error: cannot run " + command.front().str() + ": " +
                read("log"));
  if (is_contained({SIGHUP, SIGINT, SIGKILL, SIGTERM}, status - kSignal))
    throw Error("error: " + command.front().str() + " was stopped by signal " +
                std::to_string(status - kSignal));
  return {status == 0, read("log")};
}

} // namespace tilec
