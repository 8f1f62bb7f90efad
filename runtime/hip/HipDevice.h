#ifndef TILEC_RUNTIME_HIP_HIPDEVICE_H
#define TILEC_RUNTIME_HIP_HIPDEVICE_H

#include "runtime/plan/GpuDevice.h"

#include <mutex>

namespace tilec::hip {

struct Driver;

/// One of AMD's GPUs. It loads only code objects, each of which is for one
/// chip, and has no clusters, tensor maps or overlapped launches.
class HipDevice final : public GpuDevice {
public:
  static constexpr std::string_view kPlatformName = "hip";

  static HipDevice &get(int ordinal);

  const std::string &getName() const override { return name; }
  std::string_view getPlatformName() const override { return kPlatformName; }
  int getOrdinal() const override { return ordinal; }
  std::string getDriverName() const override;
  bool mayLoad(std::string_view target) const override {
    return target == chip;
  }
  bool isCapturing(Stream stream) override;
  std::shared_ptr<void> spareCaptures() override;
  void copy(uint64_t to, uint64_t from, size_t bytes, Stream stream) override;
  std::unique_ptr<Stopwatch> createStopwatch() override;

  std::string getTarget() const override { return chip; }
  int rateTarget(std::string_view target) const override {
    return mayLoad(target);
  }
  uint32_t getProcessors() const override { return processors; }
  uint32_t getMostSharedBytes() const override { return mostSharedBytes; }
  uint64_t allocate(size_t bytes, Stream stream) override;
  void release(uint64_t address, Stream stream) override;
  void fillZero(uint64_t address, size_t bytes, Stream stream) override;
  void write(uint64_t address, std::span<const std::byte> data) override;
  void read(uint64_t address, std::span<std::byte> data) override;
  void synchronize(Stream stream) override;
  EncodedTensorMap encode(const TensorMap &map) override;
  std::unique_ptr<DeviceModule> load(std::string_view assembly,
                                     std::string_view codeObject) override;

private:
  class Function;
  class Module;

  HipDevice(const Driver &driver, int ordinal);
  int getAttribute(int attribute) const;
  /// Null if the GPU has no memory pools. It must be the current one.
  void *getPool();

  const Driver &driver;
  int ordinal;
  std::string name, chip;
  uint32_t processors = 0, mostSharedBytes = 0;
  std::once_flag poolMade;
  void *pool = nullptr;
};

} // namespace tilec::hip

#endif // TILEC_RUNTIME_HIP_HIPDEVICE_H
