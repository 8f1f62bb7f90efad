// Peer buffers through CUDA's virtual memory API. Each rank makes its own copy,
// and maps everyone's side by side.

#include "runtime/ranks/PeerBuffer.h"

#include <bit>
#include <numeric>

namespace tilec::ranks {
namespace {

using cuda::Allocation;

class GpuBuffer final : public PeerBuffer {
public:
  GpuBuffer(Mesh &mesh, cuda::CudaDevice &gpu) : mesh(mesh), gpu(gpu) {}
  GpuBuffer(const GpuBuffer &) = delete;
  GpuBuffer &operator=(const GpuBuffer &) = delete;
  ~GpuBuffer() override { undoTo(0); }

  void mapCopies(size_t bytes, bool alignsForMulticast) {
    std::vector<File> files = mesh.share([&] {
      cuda::AllocationProperties properties{.device = gpu.getOrdinal()};
      driver.check(driver.getGranularity(&grain, &properties, 0),
                   "share memory");
      cuda::MulticastProperties team = describeTeam(roundUp(bytes, grain));
      if (size_t other = 0;
          alignsForMulticast &&
          driver.getMulticastGranularity(&other, &team, 0) == 0)
        grain = std::lcm(grain, other);
      pitch = roundUp(bytes, grain);
      if (cuda::Result result =
              driver.createAllocation(&own, pitch, &properties, 0))
        driver.fail(result,
                    "allocate " + std::to_string(pitch) + " bytes to share");
      return exportHandle(own);
    });
    mesh.doTogether([&] {
      std::vector<Allocation> copies;
      copies.reserve(files.size());
      for (int rank = 0; rank < mesh.getWorld(); ++rank)
        copies.push_back(rank == mesh.getRank() ? own
                                                : importHandle(files[rank]));
      address = map(copies);
      gpu.fillZero(address + mesh.getRank() * pitch, pitch, nullptr);
      gpu.synchronize(nullptr);
    });
  }

  void tryMulticast() {
    size_t before = undoing.size();
    try {
      mapMulticast();
    } catch (const Absence &) {
      throw;
    } catch (const Error &) {
      multicast = 0;
      undoTo(before);
    }
  }

private:
  void mapMulticast() {
    Allocation team = 0;
    std::vector<File> files = mesh.share([&] {
      if (mesh.getRank() != 0)
        return File();
      cuda::MulticastProperties properties = describeTeam(pitch);
      driver.check(driver.createMulticast(&team, &properties), "multicast");
      return exportHandle(team);
    });
    // Binding would block for ever if a GPU had not been added.
    mesh.doTogether([&] {
      if (mesh.getRank() != 0)
        team = importHandle(files[0]);
      driver.check(driver.addToMulticast(team, gpu.getOrdinal()), "multicast");
    });
    mesh.doTogether([&] {
      driver.check(driver.bindToMulticast(team, 0, own, 0, pitch, 0),
                   "multicast");
      undoLater(driver.unbindFromMulticast, team, gpu.getOrdinal(), 0, pitch);
      multicast = map({&team, 1});
    });
  }

  cuda::MulticastProperties describeTeam(size_t bytes) const {
    return {static_cast<unsigned>(mesh.getWorld()), bytes};
  }

  /// Takes over `handle`.
  File exportHandle(Allocation handle) {
    undoLater(driver.releaseAllocation, handle);
    int file = -1;
    driver.check(driver.exportAllocation(&file, handle, cuda::kShareAsFile, 0),
                 "share memory");
    return File(file);
  }

  Allocation importHandle(const File &file) {
    Allocation handle = 0;
    driver.check(driver.importAllocation(
                     &handle, std::bit_cast<void *>(intptr_t{file.get()}),
                     cuda::kShareAsFile),
                 "open another rank's memory");
    undoLater(driver.releaseAllocation, handle);
    return handle;
  }

  /// Puts `parts` side by side.
  uint64_t map(std::span<const Allocation> parts) {
    uint64_t start = 0, bytes = parts.size() * pitch;
    driver.check(driver.reserveAddresses(&start, bytes, grain, 0, 0),
                 "reserve addresses");
    undoLater(driver.releaseAddresses, start, bytes);
    for (size_t i = 0; i < parts.size(); ++i) {
      driver.check(driver.map(start + i * pitch, pitch, 0, parts[i], 0),
                   "map a rank's memory");
      undoLater(driver.unmap, start + i * pitch, pitch);
    }
    cuda::Access access{.device = gpu.getOrdinal()};
    driver.check(driver.setAccess(start, bytes, &access, 1),
                 "let this GPU reach the memory of the others");
    return start;
  }

  void undoLater(auto function, auto... arguments) {
    undoing.emplace_back([=] { function(arguments...); });
  }

  void undoTo(size_t count) {
    tidyUp(gpu, [&] {
      for (; undoing.size() > count; undoing.pop_back())
        undoing.back()();
    });
  }

  const cuda::Driver &driver = cuda::getDriver();
  Mesh &mesh;
  cuda::CudaDevice &gpu;
  size_t grain = 0;
  Allocation own = 0;
  std::vector<std::function<void()>> undoing;
};

} // namespace

std::unique_ptr<PeerBuffer> allocateOnGpu(Mesh &mesh, size_t bytes,
                                          cuda::CudaDevice &gpu,
                                          bool triesMulticast) {
  cuda::ContextScope scope(cuda::getDriver(), gpu.getContext());
  auto buffer = std::make_unique<GpuBuffer>(mesh, gpu);
  buffer->mapCopies(bytes, triesMulticast);
  if (triesMulticast)
    buffer->tryMulticast();
  return buffer;
}

void tidyUp(const cuda::CudaDevice &gpu, const std::function<void()> &action) {
  const cuda::Driver &driver = cuda::getDriver();
  if (driver.pushContext(gpu.getContext()) != 0)
    return;
  action();
  cuda::Handle popped = nullptr;
  driver.popContext(&popped);
}

} // namespace tilec::ranks
