#ifndef TILEC_RUNTIME_PLAN_DISPATCHER_H
#define TILEC_RUNTIME_PLAN_DISPATCHER_H

#include "runtime/plan/Executable.h"
#include "runtime/support/Fork.h"
#include "runtime/support/Recent.h"

#include <atomic>
#include <functional>
#include <mutex>
#include <unordered_map>

namespace tilec {

class GpuDevice;

/// The number of a GPU, or this for tensors in host memory.
inline constexpr int kCpu = -1;

/// Where and how a call is to run.
struct Request {
  int device = kCpu;
  /// That GPU, in the context of `stream`.
  GpuDevice *gpu = nullptr;
  Stream stream = nullptr;
  /// Gives the GPU memory that the call needs, in place of `gpu`.
  Allocator *allocator = nullptr;
  /// The caller wants a variant's warnings.
  bool hearsWarnings = false;
  /// Candidates may be measured.
  bool tune = false;
  /// Asked whether another variant may run while the call's own is compiled.
  std::function<bool()> mayStandIn = nullptr;
  /// How many ranks have equal shares of the GPU's SMs.
  uint8_t sharers = 1;
  /// On the CPU a runner takes one call at a time, so each rank has its own.
  uint8_t cpuRank = 0;

  /// Requests that differ in this have different runners. An address has 57
  /// bits at most, and is aligned.
  uint64_t getPlace() const {
    return gpu ? reinterpret_cast<uintptr_t>(gpu) << 4 | sharers : cpuRank;
  }
};

/// One variant, ready on one device.
struct Runner {
  std::function<void(const Call &, Stream, Allocator *)> run;
  /// Those of the variant.
  std::string warnings = {};
  /// Whether a caller has been told them. Threads may race for it.
  mutable bool hasWarned = false;
};

Runner loadRunner(Device &device, const Variant &variant, uint32_t sharers);

/// A complete call, and the variant that is ready to run it.
struct Route {
  Call call;
  const Runner *runner = nullptr;
  /// What several ranks must agree on, once a call among them has said it.
  std::string intent;
};

/// What a thread remembers of its calls, of any kernels.
class CallMemory {
public:
  /// An `Out` that a call leaves out, and how to make it.
  struct Output {
    int parameter;
    /// One, unless it is a list.
    std::vector<TensorView> tensors;
  };

private:
  friend class Dispatcher;

  Recent<Route> routes;
  Recent<std::vector<Output>> outputs;
  std::vector<uint64_t> room;
};

/// A kernel, which takes each call to a variant. Threads may share one.
///
/// A call whose arguments have the outline of a recent one's goes where that
/// went. It repeats only the checks that could now fail, and takes no lock,
/// however slow `select` is.
class Dispatcher {
public:
  explicit Dispatcher(Signature signature);
  virtual ~Dispatcher() = default;

  const Signature &getSignature() const { return binder.getSignature(); }
  size_t countVariants() const { return variantCount; }

  bool mayLackOutputs(std::span<const NamedValue> arguments) const {
    return arguments.size() < outputsEnd ||
           (outputsEnd > 0 && !arguments[outputsEnd - 1].name.empty());
  }
  /// Checks `arguments`, and lists the `Out`s that they leave out. The list is
  /// good until `memory` is next used.
  std::span<const CallMemory::Output>
  findOutputs(std::span<const NamedValue> arguments, CallMemory &memory) const;

  /// Checks `arguments`, and chooses no variant.
  Call complete(std::span<const NamedValue> arguments) const;

  /// Does all but run the call. The result is good until `memory` is next used.
  Route &prepare(std::span<const NamedValue> arguments, const Request &request,
                 CallMemory &memory);

  /// Where it is defined, such as `matmul.tile:2`.
  virtual std::string getPlace() const = 0;
  /// The whole message for `error`.
  virtual std::string locate(const ArgumentError &error) const = 0;

protected:
  struct Selection {
    const Runner &runner;
    /// The next such call must ask again, as when this one could not measure.
    bool isProvisional = false;
  };
  /// `call` is complete.
  virtual Selection select(const Call &call, const Request &request) = 0;

  /// The runner that `key` names for `request`. It lasts as long as this. The
  /// first caller makes it, and only callers with the same key wait. A forked
  /// child makes its own.
  const Runner &getRunner(const Request &request, const std::string &key,
                          const std::function<Runner()> &make);

  bool hasRunner(const Request &request, const std::string &key) const;

  /// Makes all calls ask `select` again.
  void forgetSelections();

private:
  struct Entry {
    std::timed_mutex making;
    Runner runner;
    std::atomic<bool> isMade = false;
  };
  struct Runners {
    /// No others have had it, so what threads remember cannot go stale.
    std::atomic<uint64_t> serial = takeSerial();
    std::mutex mutex;
    /// By place.
    std::map<uint64_t, std::unordered_map<std::string, Entry>> entries;
  };

  Binder binder;
  /// Past the last `Out` that a call needs.
  size_t outputsEnd = 0;
  std::atomic<size_t> variantCount = 0;
  ProcessLocal<Runners> runners;
};

} // namespace tilec

#endif // TILEC_RUNTIME_PLAN_DISPATCHER_H
