#ifndef TILEC_RUNTIME_CUDA_CUDADEVICE_H
#define TILEC_RUNTIME_CUDA_CUDADEVICE_H

#include "runtime/Device.h"
#include "runtime/cuda/GraphMemory.h"

#include <mutex>

namespace tilec::cuda {

/// One GPU, in its primary context, which is the one that PyTorch and the CUDA
/// runtime use. Any thread may call it, and finds its own current context
/// unchanged. All but `write`, `read` and `synchronize` may be captured.
class CudaDevice final : public Device {
public:
  /// The GPU with this number. It lives as long as the process.
  static CudaDevice &get(int ordinal);

  /// Such as `NVIDIA H100 80GB HBM3`.
  const std::string &getName() const { return name; }
  Handle getContext() const { return context; }
  /// Its `CUdevice`.
  int getHandle() const { return device; }
  /// The same in every process, however each numbers its GPUs.
  std::array<char, 16> getUuid() const;
  /// Whether it says that its switch can multicast. Trying may still fail.
  bool offersMulticast() const;

  /// Whether the work that is put in `stream` now goes into a graph.
  bool isCapturing(Stream stream);
  void copy(uint64_t to, uint64_t from, size_t bytes, Stream stream);

  std::string getTarget() const override;
  uint32_t getProcessors() const override { return processors; }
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
  int getAttribute(int attribute) const;
  /// Null if the GPU has no memory pools.
  Handle getPool();

  const Driver &driver;
  int device = 0;
  Handle context = nullptr;
  std::string name;
  /// 90 for Hopper.
  int capability = 0;
  uint32_t processors = 0;
  std::once_flag poolMade;
  Handle pool = nullptr;
  /// Comes with the pool.
  std::optional<GraphMemory> graphMemory;
};

/// A `CUtensorMapDataType`. Types that it lacks move as unsigned bits.
int getDataType(const TensorMap &map);
/// A `CUtensorMapSwizzle`.
int getSwizzle(const TensorMap &map);

} // namespace tilec::cuda

#endif // TILEC_RUNTIME_CUDA_CUDADEVICE_H
