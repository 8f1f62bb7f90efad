/// `tilec doctor`: what tilec will use on this machine, and whether it works.

#include "compiler/driver/Compilation.h"
#include "compiler/syntax/Reporter.h"

#include "compiler/driver/Probation.h"
#include "runtime/store/Cache.h"
#include "tools/tilec/Commands.h"
#include "tools/tilec/Devices.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstdio>
#include <unistd.h>

using llvm::formatv;
using llvm::StringRef;

namespace tilec::cli {
namespace {

/// A trial that takes longer has hung the GPU.
constexpr unsigned kTrialSeconds = 120;

constexpr const char *kPreciseSource = R"(
@kernel
def precise(x: Tensor[f32, N], y: Out[f32, N]):
    for n in grid(tiles(N, 128)):
        y[n] = sin(x[n], precise=True)
)";

class Doctor {
public:
  explicit Doctor(const Options &options) : options(options) {}

  /// Returns how many things are wrong.
  int examine() {
    if (!options.target.empty())
      return holdTrials();
    if (options.device == "sim")
      throw UsageError("error: --device sim needs --trials");
    say("tilec", TILEC_VERSION);
    examineDriver();
    examineTools();
    examineCache();
    if (!gpu)
      return faults;
    if (!examineProbation())
      return faults;
    runTrials();
    if (options.record)
      timeKernels();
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
  /// Returns whether any code may run on the GPU.
  bool examineProbation();
  /// What `examineProbation` has a child do.
  int holdTrials();
  /// Those with which `trial` runs on `target`.
  Options prepare(const Trial &trial) const;
  void hold(const Trial &trial);
  static void compareBits(Options trial, uint64_t digest);
  void runTrials();
  void timeKernels();

  const Options &options;
  int faults = 0;
  std::optional<CudaRelease> driverRelease;
  /// Null if no trial can run on it.
  const GpuDevice *gpu = nullptr;
  /// That GPU's, or else the default.
  const Backend *target = driver::listTargets().front();
};

} // namespace

void Doctor::examineDriver() {
  const Platform &platform = choosePlatform(options.device);
  if (const Backend *typical = driver::findTarget(platform.typicalTarget))
    target = typical;
  DriverStatus driver = platform.getStatus();
  driverRelease = driver.release;
  if (!driver.name.empty())
    say("driver", "for " + driver.name);
  if (!driver.problem.empty())
    return complain(
        driver.name.empty() ? "driver" : "GPU", driver.problem,
        driver.cure +
            ". Until then, kernels run on the interpreter and the simulator");
  for (int ordinal = 0; ordinal < driver.deviceCount; ++ordinal) {
    std::string topic = "GPU " + std::to_string(ordinal);
    try {
      const GpuDevice &found = platform.open(ordinal);
      say(topic,
          formatv("{0}, with {1} SMs; its target is {2}", found.getName(),
                  found.getProcessors(), found.getTarget()));
      if (ordinal == options.ordinal) {
        target = &driver::getTarget(found.getTarget());
        gpu = &found;
      }
    } catch (const Error &error) {
      complain(topic, error.what(),
               "choose another with " +
                   std::string(platform.visibilityVariable));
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
      gpu = nullptr;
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

bool Doctor::examineProbation() {
  std::optional<Probation> probation = target->getProbation();
  if (!probation)
    return true;
  std::string fault = driver::holdTrials(*target, *gpu);
  if (fault.empty()) {
    say(target->getName(), formatv("its new instructions pass all {0} trials",
                                   probation->trials.size()));
    for (const Trial &trial :
         options.record ? probation->trials : std::vector<Trial>())
      hold(trial);
    return true;
  }
  bool hasFallback = !probation->fallback.empty();
  complain(target->getName(),
           "its new instructions fail, so " +
               (hasFallback ? "kernels get code for " + probation->fallback
                            : "tilec will not run kernels on it") +
               ":\n" + fault,
           "send us what 'tilec doctor --record' prints");
  if (hasFallback)
    target = &driver::getTarget(probation->fallback);
  return hasFallback;
}

int Doctor::holdTrials() {
  target = &driver::getTarget(options.target);
  std::optional<Probation> probation = target->getProbation();
  if (!probation)
    throw UsageError("error: GPUs have run the code for " + options.target +
                     ", so it has no trials");
  // Or each trial would meet the same fault.
  if (options.device != "sim")
    openGpu(getPlatformOf(options.target), options.ordinal, "use --device sim");
  for (const Trial &trial : probation->trials) {
    alarm(kTrialSeconds);
    hold(trial);
  }
  alarm(0);
  return faults;
}

Options Doctor::prepare(const Trial &trial) const {
  Options own = options;
  own.device =
      options.device == "sim" ? "sim" : getPlatformOf(target->getName()).name;
  own.file = trial.name + ".tile";
  own.text = trial.source;
  own.bindings = trial.bindings;
  own.target = target->getName();
  own.schedule = trial.schedule;
  return own;
}

/// No fault of the GPU's, if they differ: the simulator may round otherwise.
void Doctor::compareBits(Options trial, uint64_t digest) {
  trial.device = "sim";
  trial.check = false;
  uint64_t simulated = runAndDigest(trial);
  say("",
      formatv("its bits are {0:x-16}, {1}", digest,
              digest == simulated
                  ? "as on the simulator"
                  : formatv("and the simulator's {0:x-16}", simulated).str()));
}

void Doctor::hold(const Trial &trial) {
  Options own = prepare(trial);
  own.check = own.isQuiet = true;
  // On few SMs each CTA takes several items, and its rings go round.
  if (!trial.fillsGpu && (options.record || !options.target.empty()))
    own.processors = 4;
  try {
    uint64_t digest = runAndDigest(own);
    say(trial.name,
        (own.device == "sim" ? "the simulator"
                             : "GPU " + std::to_string(options.ordinal)) +
            " agrees with the interpreter");
    if (options.record)
      compareBits(own, digest);
  } catch (const Error &error) {
    complain(trial.name, error.what(),
             "try a newer " + target->getAssemblerName().str() +
                 " or driver; if it stays, report all of this");
  }
}

void Doctor::timeKernels() {
  std::vector<std::string> heads{"T=bf16", "B=2",    "H=16",  "G=16",
                                 "S=8192", "L=8192", "D=128", "E=128"};
  std::vector<Trial> trials{
      {"matmul",
       "from std.matmul import matmul",
       {"T=bf16", "M=4096", "N=4096", "K=4096"}},
      {"softmax",
       "from std.softmax import softmax",
       {"T=bf16", "R=16384", "C=4096"}},
      {"attention", "from std.attention import attention", heads},
      {"backward", "from std.attention_backward import attention_backward",
       heads}};
  for (const Trial &trial : trials) {
    say(trial.name,
        llvm::join(trial.bindings, " ") + ", for " + target->getName().str());
    Options own = prepare(trial);
    own.tune = true;
    bench(own);
  }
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
  for (const Trial &trial : trials)
    hold(trial);
}

void doctor(const Options &options) {
  if (int faults = Doctor(options).examine())
    throw Error(
        formatv("error: found {0}", syntax::countOf(faults, "problem")));
}

} // namespace tilec::cli
