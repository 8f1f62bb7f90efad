#include "compiler/driver/Probation.h"

#include "compiler/driver/Targets.h"
#include "compiler/driver/Variants.h"
#include "compiler/target/Workspace.h"
#include "runtime/store/Cache.h"
#include "runtime/support/Interrupt.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <mutex>

using namespace llvm;

namespace tilec::driver {

/// An entry that was cut to nothing must not read as a pass.
constexpr StringLiteral kPassed = "passed";

static std::string nameOutcome(const Backend &target, const GpuDevice &gpu) {
  std::string where = gpu.getName() + " " + gpu.getDriverName();
  return target.getName().str() + "-" + getFingerprint(target, where) +
         ".tiletrial";
}

/// The command that was built or installed with this library.
static std::string findCommand() {
  SmallString<128> library;
  std::ignore = sys::fs::real_path(getOwnPath(), library);
  std::string folder = sys::path::parent_path(library).str();
  return folder +
         (sys::fs::can_execute(folder + "/tilec") ? "/tilec" : "/../bin/tilec");
}

std::string holdTrials(const Backend &target, const GpuDevice &gpu) {
  std::string fault;
  try {
    auto [passed, output] = Workspace().run(
        {findCommand(), "doctor", "--trials", target.getName(), "--device",
         gpu.getPlatformName(), "--ordinal", std::to_string(gpu.getOrdinal())});
    if (!passed)
      fault = output.empty() ? "they ended without a word"
                             : StringRef(output).trim().str();
  } catch (const Interrupted &) {
    throw;
  } catch (const Error &error) {
    // That says nothing of the GPU, and so is not kept.
    return error.what();
  }
  Cache::get().write(nameOutcome(target, gpu),
                     fault.empty() ? kPassed.str() : fault);
  return fault;
}

/// What went wrong in the trials, which are held unless the cache knows.
static std::string findFault(const Backend &target, const GpuDevice &gpu) {
  std::optional<std::string> kept = Cache::get().read(nameOutcome(target, gpu));
  if (!kept || kept->empty())
    return holdTrials(target, gpu);
  return *kept == kPassed ? "" : *kept;
}

const Backend &chooseTarget(const Device &device) {
  const Backend &best = getTarget(device.getTarget());
  const auto *gpu = dynamic_cast<const GpuDevice *>(&device);
  std::optional<Probation> probation = best.getProbation();
  if (!gpu || !probation)
    return best;

  static std::timed_mutex mutex;
  static auto &faults =
      *new std::map<std::pair<std::string_view, int>, std::string>;
  std::unique_lock lock = awaitLock(mutex);
  std::pair key(gpu->getPlatformName(), gpu->getOrdinal());
  bool isNews = !faults.contains(key);
  if (isNews)
    faults.emplace(key, findFault(best, *gpu));
  const std::string &fault = faults.at(key);
  if (fault.empty())
    return best;
  std::string failure = "tilec's code for " + best.getName().str() +
                        " has failed its trials on the " + gpu->getName();
  if (probation->fallback.empty())
    throw Error("error: " + failure +
                ", so it will not run kernels there; 'tilec doctor --device " +
                std::string(gpu->getPlatformName()) + "' holds them again\n" +
                fault);
  if (isNews)
    errs() << "warning: " << failure << ", so kernels get slower code for "
           << probation->fallback
           << "; 'tilec doctor' says why, and holds them again\n";
  return getTarget(probation->fallback);
}

} // namespace tilec::driver
