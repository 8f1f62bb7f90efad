#ifndef TILEC_SIMULATOR_INSTRUCTIONS_DESCRIPTOR_H
#define TILEC_SIMULATOR_INSTRUCTIONS_DESCRIPTOR_H

#include "simulator/MemoryPort.h"
#include "simulator/instructions/Product.h"

namespace tilec::sim {

/// An operand in shared memory, as a grid of 16-byte chunks. A chunk runs along
/// the contiguous dimension, and 8 lines of the other one make a group.
class Descriptor {
public:
  /// One instruction takes `kDepthBytes` of K.
  static constexpr unsigned kChunkBytes = 16, kDepthBytes = 32;

  /// It lies in the CTA `rank` of the cluster.
  Descriptor(const Warp &warp, uint64_t bits, bool isKMajor, unsigned rank);

  /// The chunk that starts `along` bytes into line `line`.
  const std::byte *accessChunk(MemoryPort &port, uint32_t line,
                               uint32_t along) const;

  /// Reads positions `first` to `first + count` of M or N. Element (i, k) of
  /// those goes to `out[i * step + k * depthStep]`.
  void read(MemoryPort &port, const Product::Input &input, unsigned first,
            unsigned count, float *out, size_t step, size_t depthStep) const;

private:
  bool isKMajor;
  uint32_t rank, start, leading, stride, swizzleBytes;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_INSTRUCTIONS_DESCRIPTOR_H
