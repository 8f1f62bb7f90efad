#include "compiler/targets/ptx/Toolkit.h"

#include "tilec/Error.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

#include <dlfcn.h>
#include <link.h>

using namespace llvm;

namespace tilec::ptx {

static std::optional<std::string> getVariable(StringRef name) {
  std::optional<std::string> value = sys::Process::GetEnv(name);
  return value && !value->empty() ? value : std::nullopt;
}

/// The folder `levels` above the file at `path`, once links are followed.
static std::string getFolderAbove(StringRef path, int levels) {
  SmallString<128> real;
  if (sys::fs::real_path(path, real))
    return {};
  for (int i = 0; i <= levels; ++i)
    sys::path::remove_filename(real);
  return real.str().str();
}

/// The program or the shared library that holds this code.
static std::string getOwnPath() {
  Dl_info info;
  link_map *object = nullptr;
  bool inLibrary =
      dladdr1(reinterpret_cast<void *>(&getOwnPath), &info,
              reinterpret_cast<void **>(&object), RTLD_DL_LINKMAP) &&
      object->l_name[0];
  return inLibrary ? object->l_name : "/proc/self/exe";
}

static std::optional<std::string> findInToolkits(const Twine &relative) {
  // This is in build/lib of a checkout, or in tilec/lib of site-packages.
  static const std::string home = getFolderAbove(getOwnPath(), 2);
  for (const std::string &root :
       {getVariable("CUDA_HOME").value_or(""), std::string("/usr/local/cuda"),
        home + "/.deps/cuda", home + "/nvidia/cuda_nvcc",
        home + "/nvidia/cu13"}) {
    std::string path = (root + "/" + relative).str();
    if (!root.empty() && sys::fs::is_regular_file(path))
      return path;
  }
  return std::nullopt;
}

static std::optional<std::string> findNearPtxas(const Twine &relative) {
  if (std::optional<std::string> ptxas = findPtxas()) {
    std::string path = (getFolderAbove(*ptxas, 0) + "/" + relative).str();
    if (sys::fs::is_regular_file(path))
      return path;
  }
  return std::nullopt;
}

std::optional<std::string> findPtxas() {
  if (std::optional<std::string> chosen = getVariable("TILEC_PTXAS"))
    return sys::fs::can_execute(*chosen) ? chosen : std::nullopt;
  if (ErrorOr<std::string> path = sys::findProgramByName("ptxas"))
    return *path;
  return findInToolkits("bin/ptxas");
}

std::optional<std::string> findProgram(StringRef name) {
  if (ErrorOr<std::string> path = sys::findProgramByName(name))
    return *path;
  std::optional<std::string> beside = findNearPtxas(name);
  return beside ? beside : findInToolkits("bin/" + name);
}

std::optional<std::string> findLibdevice() {
  if (std::optional<std::string> chosen = getVariable("TILEC_LIBDEVICE"))
    return sys::fs::is_regular_file(*chosen) ? chosen : std::nullopt;
  constexpr StringLiteral kPath = "nvvm/libdevice/libdevice.10.bc";
  std::optional<std::string> beside = findNearPtxas("../" + kPath);
  return beside ? beside : findInToolkits(kPath);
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

Workspace::Outcome Workspace::run(ArrayRef<StringRef> command) const {
  std::string log = write("log", ""), reason;
  bool neverRan = false;
  int status =
      sys::ExecuteAndWait(command.front(), command, std::nullopt,
                          {StringRef(), log, log}, 0, 0, &reason, &neverRan);
  if (neverRan)
    throw Error("error: cannot run " + command.front().str() + ": " + reason);
  return {status == 0, read("log") + reason};
}

} // namespace tilec::ptx
