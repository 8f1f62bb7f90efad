#include "compiler/targets/nvidia/ptx/Toolkit.h"

#include "compiler/target/Workspace.h"
#include "runtime/support/Fork.h"
#include "tilec/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <mutex>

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

static std::vector<std::string> listToolkits() {
  std::vector<std::string> roots;
  if (std::optional<std::string> chosen = getVariable("CUDA_HOME"))
    roots.push_back(*chosen);
  size_t installed = roots.size();
  std::error_code error;
  for (sys::fs::directory_iterator entry("/usr/local", error), end;
       !error && entry != end; entry.increment(error))
    if (sys::path::filename(entry->path()).starts_with("cuda"))
      roots.push_back(entry->path());
  sort(drop_begin(roots, installed));
  // This is in build/lib of a checkout, or in tilec/lib of site-packages.
  static const std::string home = getFolderAbove(getOwnPath(), 2);
  for (const char *folder : {"/.deps/cuda", "/nvidia/cuda_nvcc", "/nvidia/cu13",
                             "/triton/backends/nvidia"})
    roots.push_back(home + folder);
  return roots;
}

/// Each program of this name once, however many links lead to it.
static std::vector<std::string> listPrograms(StringRef name) {
  std::string path = getVariable("PATH").value_or("");
  std::vector<std::string> folders, programs;
  for (StringRef folder : split(path, ':'))
    if (!folder.empty())
      folders.push_back(folder.str());
  for (const std::string &root : listToolkits())
    folders.push_back(root + "/bin");
  for (const std::string &folder : folders)
    if (std::string program = (folder + "/" + name).str();
        sys::fs::can_execute(program) &&
        none_of(programs, [&](const std::string &known) {
          return sys::fs::equivalent(known, program);
        }))
      programs.push_back(program);
  return programs;
}

bool isPtxasNamed() { return getVariable("TILEC_PTXAS").has_value(); }

std::vector<std::string> listPtxas() {
  std::optional<std::string> chosen = getVariable("TILEC_PTXAS");
  if (!chosen)
    return listPrograms("ptxas");
  return sys::fs::can_execute(*chosen) ? std::vector{*chosen}
                                       : std::vector<std::string>();
}

std::string findObstacle() {
  if (std::optional<std::string> named = getVariable("TILEC_PTXAS");
      named && listPtxas().empty())
    return "TILEC_PTXAS is '" + *named +
           "', which is not the path of a program; set it to another, or unset "
           "it";
  try {
    Workspace trial;
  } catch (const Error &error) {
    return StringRef(error.what()).split("error: ").second.str();
  }
  return "";
}

static std::optional<CudaRelease> askRelease(const std::string &ptxas) {
  try {
    std::string answer = Workspace().run({ptxas, "--version"}).output;
    StringRef number = StringRef(answer).split("release ").second;
    if (CudaRelease release; !number.consumeInteger(10, release.major) &&
                             number.consume_front(".") &&
                             !number.consumeInteger(10, release.minor))
      return release;
  } catch (const Error &) { // NOLINT(bugprone-empty-catch): it cannot run.
  }
  return std::nullopt;
}

std::optional<CudaRelease> getRelease(const std::string &ptxas) {
  struct Answers {
    std::mutex mutex;
    StringMap<CudaRelease> releases;
  };
  static auto &answers = *new ProcessLocal<Answers>;
  std::unique_lock lock(answers->mutex);
  if (auto known = answers->releases.find(ptxas);
      known != answers->releases.end())
    return known->second;
  lock.unlock();
  std::optional<CudaRelease> release = askRelease(ptxas);
  lock.lock();
  if (release)
    answers->releases[ptxas] = *release;
  return release;
}

std::optional<std::string> findObjection(const std::string &ptxas,
                                         CudaRelease needed,
                                         std::optional<CudaRelease> driver) {
  std::optional<CudaRelease> release = getRelease(ptxas);
  // One that is named outright may be a wrapper that has no version to give.
  if (!release)
    return isPtxasNamed()
               ? std::nullopt
               : std::optional<std::string>("does not say what release it is");
  if (*release < needed)
    return "is from CUDA " + release->format() + ", and " + needed.format() +
           " is needed";
  // A driver loads the cubins of every minor release of its own major one.
  if (driver && release->major > driver->major)
    return "is from CUDA " + release->format() +
           ", which is too new for the driver's " + driver->format();
  return std::nullopt;
}

std::optional<std::string> choosePtxas(CudaRelease needed,
                                       std::optional<CudaRelease> driver) {
  std::optional<std::string> best;
  for (const std::string &ptxas : listPtxas())
    if (!findObjection(ptxas, needed, driver) &&
        (!best || getRelease(ptxas) > getRelease(*best)))
      best = ptxas;
  return best;
}

std::string adviseOnPtxas(std::optional<CudaRelease> driver) {
  if (isPtxasNamed())
    return "set TILEC_PTXAS to another, or unset it";
  return std::string("run 'pip install ") +
         (driver && driver->major == 12 ? "nvidia-cuda-nvcc-cu12"
                                        : "nvidia-cuda-nvcc") +
         "' beside tilec, install the CUDA Toolkit, or set TILEC_PTXAS";
}

std::optional<std::string> findProgram(StringRef name) {
  std::vector<std::string> programs = listPrograms(name);
  for (const std::string &ptxas : listPtxas())
    programs.push_back((getFolderAbove(ptxas, 0) + "/" + name).str());
  auto found = find_if(programs, [](const std::string &program) {
    return sys::fs::can_execute(program);
  });
  return found == programs.end() ? std::nullopt : std::optional(*found);
}

std::string adviseOnLibdevice() {
  if (std::optional<std::string> named = getVariable("TILEC_LIBDEVICE"))
    return "unset TILEC_LIBDEVICE, which is '" + *named +
           "', or set it to the path of libdevice.10.bc";
  return "run 'pip install nvidia-nvvm' beside tilec, install the CUDA "
         "Toolkit, or set TILEC_LIBDEVICE to the path of libdevice.10.bc";
}

std::optional<std::string> findLibdevice() {
  if (std::optional<std::string> chosen = getVariable("TILEC_LIBDEVICE"))
    return sys::fs::is_regular_file(*chosen) ? chosen : std::nullopt;
  std::vector<std::string> roots;
  for (const std::string &ptxas : listPtxas())
    roots.push_back(getFolderAbove(ptxas, 1));
  append_range(roots, listToolkits());
  for (const std::string &root : roots)
    for (const char *folder : {"/nvvm/libdevice", "/lib"})
      if (std::string path = root + folder + "/libdevice.10.bc";
          sys::fs::is_regular_file(path))
        return path;
  return std::nullopt;
}

} // namespace tilec::ptx
