#ifndef TILEC_RUNTIME_CUDA_CUDADEVICE_H
#define TILEC_RUNTIME_CUDA_CUDADEVICE_H

#include "runtime/cuda/GraphMemory.h"
#include "runtime/plan/GpuDevice.h"

#include <map>
#include <mutex>

namespace tilec::cuda {

/// One of NVIDIA's GPUs, as one context has it. A thread that calls it finds
/// its own current context unchanged.
class CudaDevice final : public GpuDevice {
public:
  static constexpr std::string_view kPlatformName = "cuda";

  /// The GPU with this number, in its primary context, which is the one that
  /// PyTorch and the CUDA runtime use unless they are told otherwise.
  static CudaDevice &get(int ordinal);
  /// The same GPU in the context of `stream`, which for a default stream is the
  /// thread's current one. If that is not on this GPU, the primary one.
  CudaDevice &inContextOf(Stream stream);

  Handle getContext() const { return context; }
  /// The same in every process, however each numbers its GPUs.
  std::array<char, 16> getUuid() const;
  /// Whether it says that its switch can multicast. Trying may still fail.
  bool offersMulticast() const;

  /// With the count of SMs, if the context has only some.
  const std::string &getName() const override { return name; }
  std::string_view getPlatformName() const override { return kPlatformName; }
  int getOrdinal() const override { return device; }
  std::string getDriverName() const override { return driver.getName(); }
  bool mayLoad(std::string_view target) const override {
    return target.starts_with("sm_");
  }
  /// Whether code for `target` runs on a GPU whose best is `own`.
  static bool carriesOver(std::string_view target, std::string_view own);
  bool isCapturing(Stream stream) override;
  std::shared_ptr<void> spareCaptures() override;
  void copy(uint64_t to, uint64_t from, size_t bytes, Stream stream) override;
  std::unique_ptr<Stopwatch> createStopwatch() override;

  std::string getTarget() const override;
  int rateTarget(std::string_view target) const override;
  uint32_t getProcessors() const override { return processors; }
  uint32_t getMostSharedBytes() const override {
    return getAttribute(kDeviceMostSharedBytes);
  }
  std::optional<CudaRelease> getDriverRelease() const override {
    return driver.version;
  }
  uint64_t allocate(size_t bytes, Stream stream) override;
  void release(uint64_t address, Stream stream) override;
  void fillZero(uint64_t address, size_t bytes, Stream stream) override;
  void write(uint64_t address, std::span<const std::byte> data) override;
  void read(uint64_t address, std::span<std::byte> data) override;
  void synchronize(Stream stream) override;
  EncodedTensorMap encode(const TensorMap &map) override;
  std::unique_ptr<DeviceModule> load(std::string_view ptx,
                                     std::string_view cubin) override;

private:
  class Function;
  class Module;

  CudaDevice(const Driver &driver, int ordinal);
  CudaDevice(CudaDevice &primary, Handle context);
  CudaDevice &findInContext(Handle other);
  int getAttribute(int attribute) const;
  /// Null if the GPU has no memory pools.
  Handle getPool();

  const Driver &driver;
  CudaDevice &primary = *this;
  int device = 0;
  Handle context = nullptr;
  std::string name;
  /// 90 for Hopper.
  int capability = 0;
  uint32_t processors = 0;

  // Those of `primary` serve every context.
  std::once_flag poolMade;
  Handle pool = nullptr;
  /// Comes with the pool.
  std::optional<GraphMemory> graphMemory;
  std::mutex contextsMutex;
  /// By id, since a new context may get the handle of one that is gone.
  std::map<uint64_t, CudaDevice *> contexts;
};

} // namespace tilec::cuda

#endif // TILEC_RUNTIME_CUDA_CUDADEVICE_H
