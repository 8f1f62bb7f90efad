#ifndef TILEC_RUNTIME_RANKS_PEERBUFFER_H
#define TILEC_RUNTIME_RANKS_PEERBUFFER_H

#include "runtime/cuda/CudaDevice.h"
#include "runtime/ranks/Mesh.h"

namespace tilec::ranks {

/// One rank's view of a buffer that every rank has a copy of.
struct PeerBuffer {
  virtual ~PeerBuffer() = default;

  /// The copy of rank r starts at `address + r * pitch`.
  uint64_t address = 0, pitch = 0;
  /// Where one access reaches every copy, or 0.
  uint64_t multicast = 0;
};

// Every rank calls one of these, and either all succeed or all throw. The
// copies start as zeros.

std::unique_ptr<PeerBuffer> allocateOnCpu(Mesh &mesh, size_t bytes);
/// If any rank cannot set up multicast, all do without.
std::unique_ptr<PeerBuffer> allocateOnGpu(Mesh &mesh, size_t bytes,
                                          cuda::CudaDevice &gpu,
                                          bool triesMulticast);

/// Calls `action` in the context of `gpu`, unless the driver has shut down.
/// This is for cleaning up, where a kernel that failed is not ours to report.
void tidyUp(const cuda::CudaDevice &gpu, const std::function<void()> &action);

/// The least multiple of `grain` that holds `bytes`, and one grain at least.
inline size_t roundUp(size_t bytes, size_t grain) {
  return bytes ? (bytes + grain - 1) / grain * grain : grain;
}

} // namespace tilec::ranks

#endif // TILEC_RUNTIME_RANKS_PEERBUFFER_H
