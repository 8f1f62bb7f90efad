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

static std::string nameOutcome(const Backend &target,
                               const cuda::CudaDevice &gpu) {
  std::string where = gpu.getName() + " " +
                      gpu.getDriverRelease().value_or(CudaRelease()).format();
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

std::string holdTrials(const Backend &target, const cuda::CudaDevice &gpu) {
  std::string fault;
  try {
    auto [passed, output] =
        Workspace().run({findCommand(), "doctor", "--trials", target.getName(),
                         "--ordinal", std::to_string(gpu.getHandle())});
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

const Backend &chooseTarget(const Device &device) {
  const Backend &best = getTarget(device.getTarget());
  const auto *gpu = dynamic_cast<const cuda::CudaDevice *>(&device);
  std::optional<Probation> probation = best.getProbation();
  if (!gpu || !probation)
    return best;

  static std::timed_mutex mutex;
  static auto &verdicts = *new std::map<int, const Backend *>;
  std::unique_lock lock = awaitLock(mutex);
  const Backend *&verdict = verdicts[gpu->getHandle()];
  if (verdict)
    return *verdict;
  std::optional<std::string> kept = Cache::get().read(nameOutcome(best, *gpu));
  bool passed = kept ? *kept == kPassed : holdTrials(best, *gpu).empty();
  if (!passed)
    errs() << "warning: tilec's code for " << best.getName()
           << " has failed its trials on the " << gpu->getName()
           << ", so kernels get slower code for " << probation->fallback
           << "; 'tilec doctor' says why, and holds them again\n";
  verdict = passed ? &best : &getTarget(probation->fallback);
  return *verdict;
}

} // namespace tilec::driver
