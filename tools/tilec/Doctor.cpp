/// `tilec doctor`: what tilec will use on this machine, and whether it works.

#include "compiler/driver/Compilation.h"
#include "compiler/syntax/Reporter.h"
#include "compiler/target/Workspace.h"
#include "runtime/cuda/CudaDevice.h"
#include "runtime/store/Cache.h"
#include "tools/tilec/Commands.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstdio>

using llvm::formatv;
using llvm::StringRef;

namespace tilec::cli {
namespace {

struct Trial {
  StringRef kernel, source;
  std::vector<std::string> bindings;
};

constexpr StringRef kPreciseSource = R"(
@kernel
def precise(x: Tensor[f32, N], y: Out[f32, N]):
    for n in grid(tiles(N, 128)):
        y[n] = sin(x[n], precise=True)
)";

class Doctor {
public:
  /// Returns how many things are wrong.
  int examine() {
    say("tilec", TILEC_VERSION);
    examineDriver();
    examineTools();
    examineCache();
    if (canRunTrials)
      runTrials();
    return faults;
  }

private:
  static void say(StringRef topic, const std::string &text) {
    std::puts(formatv("{0,-10} {1}", topic, text).str().c_str());
    std::fflush(stdout);
  }
  void complain(StringRef topic, StringRef fault, const std::string &cure) {
    fault.consume_front("error: ");
    say(topic, "PROBLEM: " + fault.rtrim().str());
    say("", "to mend it, " + cure);
    ++faults;
  }

  void examineDriver();
  void examineTools();
  void examineCache();
  void runTrials();

  int faults = 0;
  std::optional<CudaRelease> driverRelease;
  bool canRunTrials = false;
  /// The first GPU's, or else the default.
  const Backend *target = driver::listTargets().front();
};

} // namespace

void Doctor::examineDriver() {
  const cuda::Driver &driver = cuda::getDriver();
  driverRelease = driver.version;
  if (driverRelease)
    say("driver", "for CUDA " + driverRelease->format());
  if (!driver.problem.empty())
    return complain(
        driverRelease ? "GPU" : "driver", driver.problem,
        driver.cure +
            ". Until then, kernels run on the interpreter and the simulator");
  for (int ordinal = 0; ordinal < driver.deviceCount; ++ordinal) {
    std::string topic = "GPU " + std::to_string(ordinal);
    try {
      const cuda::CudaDevice &gpu = cuda::CudaDevice::get(ordinal);
      say(topic, formatv("{0}, with {1} SMs; its target is {2}", gpu.getName(),
                         gpu.getProcessors(), gpu.getTarget()));
      if (ordinal == 0) {
        canRunTrials = true;
        target = &driver::getTarget(gpu.getTarget());
      }
    } catch (const Error &error) {
      complain(topic, error.what(), "choose another with CUDA_VISIBLE_DEVICES");
    }
  }
}

void Doctor::examineTools() {
  for (const auto &[topic, text, cure] :
       target->examineTools(driver::getDriverVersion(driverRelease))) {
    if (cure.empty())
      say(topic, text);
    else
      complain(topic, text, cure);
    // The trials would only meet this fault again.
    if (!cure.empty() && topic == target->getAssemblerName())
      canRunTrials = false;
  }
}

void Doctor::examineCache() {
  Cache cache = Cache::get();
  if (!cache.isEnabled())
    return say("cache", "off");
  // It is made on first use, so what counts is the nearest folder that exists.
  std::filesystem::path nearest = std::filesystem::absolute(cache.getFolder());
  while (!llvm::sys::fs::exists(nearest.string()))
    nearest = nearest.parent_path();
  if (llvm::sys::fs::is_directory(nearest.string()) &&
      llvm::sys::fs::can_write(nearest.string()))
    return say("cache", cache.getFolder());
  complain("cache",
           cache.getFolder().string() +
               " cannot be written, so each process compiles anew",
           "set TILEC_CACHE_DIR to a folder that can");
}

void Doctor::runTrials() {
  std::vector<Trial> trials{{"matmul",
                             "from std.matmul import matmul",
                             {"T=bf16", "M=300", "N=400", "K=512"}},
                            {"softmax",
                             "from std.softmax import softmax",
                             {"T=f32", "R=64", "C=1000"}},
                            {"attention",
                             "from std.attention import attention",
                             {"T=f16", "B=1", "H=2", "G=1", "S=200", "L=200",
                              "D=64", "E=64", "causal=True"}}};
  if (target->hasMathLibrary())
    trials.push_back({"precise", kPreciseSource, {"N=1000"}});
  Workspace workspace;
  Options options;
  options.device = "cuda";
  options.check = options.isQuiet = true;
  for (const auto &[kernel, source, bindings] : trials) {
    options.file = workspace.write((kernel + ".tile").str(), source);
    options.bindings = bindings;
    try {
      run(options);
      say(kernel, "GPU 0 agrees with the interpreter");
    } catch (const Error &error) {
      complain(kernel, error.what(),
               "try a newer ptxas or driver; if it stays, report all of this");
    }
  }
}

void doctor() {
  if (int faults = Doctor().examine())
    throw Error(
        formatv("error: found {0}", syntax::countOf(faults, "problem")));
}

} // namespace tilec::cli
