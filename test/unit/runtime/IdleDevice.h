#ifndef TILEC_TEST_UNIT_RUNTIME_IDLEDEVICE_H
#define TILEC_TEST_UNIT_RUNTIME_IDLEDEVICE_H

#include "runtime/plan/Device.h"

namespace tilec::test {

/// Takes whatever a launch plan asks of it, and does nothing.
struct IdleDevice final : Device, DeviceModule, DeviceFunction {
  std::string getTarget() const override { return "sm_90a"; }
  uint32_t getProcessors() const override { return 132; }
  uint64_t allocate(size_t, Stream) override { return 256; }
  void release(uint64_t, Stream) override {}
  void fillZero(uint64_t, size_t, Stream) override {}
  void write(uint64_t, std::span<const std::byte>) override {}
  void read(uint64_t, std::span<std::byte>) override {}
  void synchronize(Stream) override {}
  EncodedTensorMap encode(const TensorMap &) override { return {}; }
  std::unique_ptr<DeviceModule> load(std::string_view,
                                     std::string_view) override {
    return std::make_unique<IdleDevice>();
  }
  std::unique_ptr<DeviceFunction> getFunction(const std::string &,
                                              const LaunchShape &) override {
    return std::make_unique<IdleDevice>();
  }
  uint32_t getResidentClusters() const override { return 1; }
  void launch(uint32_t, std::span<void *const>, Stream) override {}
};

} // namespace tilec::test

#endif // TILEC_TEST_UNIT_RUNTIME_IDLEDEVICE_H
