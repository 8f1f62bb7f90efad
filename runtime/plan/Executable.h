#ifndef TILEC_RUNTIME_PLAN_EXECUTABLE_H
#define TILEC_RUNTIME_PLAN_EXECUTABLE_H

#include "runtime/kernel/Call.h"
#include "runtime/plan/LaunchPlan.h"

namespace tilec {

/// A kernel compiled for one specialization and one target.
struct Variant {
  Specialization specialization;
  std::string target;
  plan::LaunchPlan plan;
  std::string ptx;
  /// May be empty.
  std::string cubin;
  /// What its compilation said, and what it adds under `--verbose`.
  std::string remarks = {}, figures = {};
  /// Those of the remarks that tell of a steep loss of speed.
  std::string warnings = {};
};

/// A variant, loaded on a device. Threads may share one.
class Executable {
public:
  /// `device` must outlive it. Unless `processors` is 0, calls use no more SMs
  /// than that for persistent grids, and `processors()` gives it.
  Executable(Device &device, const Variant &variant, uint32_t processors = 0);

  /// Runs the host code, which puts the launches in `stream`. `call` must be
  /// complete, and have the variant's specialization. Scratch comes from
  /// `allocator` if there is one, and else from the device.
  void run(const Call &call, Stream stream,
           Allocator *allocator = nullptr) const;

private:
  class Run;

  /// What a `Launch` step needs of the device.
  struct Function {
    std::unique_ptr<DeviceFunction> handle;
    int64_t mostClusters = 0;
  };

  Device &device;
  plan::LaunchPlan plan;
  uint32_t processors;
  std::unique_ptr<DeviceModule> module;
  /// One for each step.
  std::vector<Function> functions;
  std::vector<std::vector<plan::Register>> keptScratch;
  /// Tells its tensor maps from those of others.
  uint64_t serial;
};

} // namespace tilec

#endif // TILEC_RUNTIME_PLAN_EXECUTABLE_H
