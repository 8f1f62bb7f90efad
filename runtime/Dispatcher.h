#ifndef TILEC_RUNTIME_DISPATCHER_H
#define TILEC_RUNTIME_DISPATCHER_H

#include "runtime/Executable.h"

#include <atomic>
#include <functional>
#include <mutex>
#include <unordered_map>

namespace tilec {

/// The number of a GPU, or this for tensors in host memory.
inline constexpr int kCpu = -1;

/// Where and how a call is to run.
struct Request {
  int device = kCpu;
  Stream stream = nullptr;
  /// Candidates may be measured.
  bool tune = false;
};

/// One variant, ready on one device.
using Runner = std::function<void(const Call &, Stream)>;

Runner loadRunner(Device &device, const Variant &variant);

/// A kernel, which takes each call to a variant. Threads may share one.
///
/// Each thread remembers where its recent calls went, by their facts and
/// extents. So a warm call takes no lock, however slow `select` is.
class Dispatcher {
public:
  explicit Dispatcher(Signature signature);
  virtual ~Dispatcher() = default;

  const Binder &getBinder() const { return binder; }
  const Signature &getSignature() const { return binder.getSignature(); }
  size_t countVariants() const { return variantCount; }

  /// `call` is complete.
  void run(const Call &call, const Request &request);

  /// The whole message for `error`.
  virtual std::string locate(const ArgumentError &error) const = 0;

protected:
  struct Selection {
    const Runner &runner;
    /// The next such call must ask again, as when this one could not measure.
    bool isProvisional = false;
  };
  virtual Selection select(const Call &call, const Request &request) = 0;

  /// The runner that `key` names on `device`, which lasts as long as this. The
  /// first caller makes it, and only callers with the same key wait.
  const Runner &getRunner(int device, const std::string &key,
                          const std::function<Runner()> &make);

  /// Makes all calls ask `select` again.
  void forgetSelections();

private:
  struct Entry {
    std::mutex making;
    Runner runner;
  };

  Binder binder;
  /// No other dispatcher has had it, so what threads remember cannot go stale.
  std::atomic<uint64_t> serial;
  std::atomic<size_t> variantCount = 0;
  std::mutex entriesMutex;
  std::map<int, std::unordered_map<std::string, Entry>> entries;
};

} // namespace tilec

#endif // TILEC_RUNTIME_DISPATCHER_H
