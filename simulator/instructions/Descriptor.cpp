#include "simulator/instructions/Descriptor.h"

#include "simulator/TensorMaps.h"

#include <algorithm>

namespace tilec::sim {

static uint32_t getField(uint64_t bits, unsigned first) {
  return getLowBits(bits >> first, 14) * Descriptor::kChunkBytes;
}

Descriptor::Descriptor(const Warp &warp, uint64_t bits, bool isKMajor,
                       unsigned rank)
    : isKMajor(isKMajor), rank(rank), start(getField(bits, 0)),
      leading(getField(bits, 16)), stride(getField(bits, 32)),
      swizzleBytes(std::array{0, 128, 64, 32}[bits >> 62]) {
  if (getLowBits(bits >> 49, 3) &&
      (swizzleBytes || !warp.launch.options.isLenient))
    warp.fail("the simulator does not know descriptors with a base offset");
}

const std::byte *Descriptor::accessChunk(MemoryPort &port, uint32_t line,
                                         uint32_t along) const {
  uint32_t width = std::max(swizzleBytes, kChunkBytes);
  bool tradesStrides = !isKMajor && !swizzleBytes;
  uint32_t nextGroup = tradesStrides ? leading : stride;
  uint32_t nextWidth = tradesStrides ? stride : leading;
  uint32_t address = swizzle(start + line / 8 * nextGroup + line % 8 * width +
                                 along / width * nextWidth + along % width,
                             swizzleBytes);
  return port.access(Space::SharedCluster, rank << kSharedOffsetBits | address,
                     kChunkBytes, kChunkBytes);
}

void Descriptor::read(MemoryPort &port, const Product::Input &input,
                      unsigned first, unsigned count, float *out, size_t step,
                      size_t depthStep) const {
  unsigned perChunk = input.countIn(kChunkBytes);
  auto readChunk = [&](uint32_t line, uint32_t along, size_t i, size_t k) {
    input.read(accessChunk(port, line, along * input.getBits() / 8),
               kChunkBytes, out + i * step + k * depthStep,
               isKMajor ? depthStep : step);
  };
  for (unsigned i = 0; i < count; i += isKMajor ? 1 : perChunk)
    for (unsigned k = 0; k < input.countIn(kDepthBytes);
         k += isKMajor ? perChunk : 1)
      if (isKMajor)
        readChunk(first + i, k, i, k);
      else
        readChunk(k, first + i, i, k);
}

} // namespace tilec::sim
