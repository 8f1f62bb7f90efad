#include "simulator/TensorMaps.h"

#include "tilec/Error.h"

#include <bit>
#include <cstring>

namespace tilec::sim {
namespace {

/// A `TensorMap` without its padding, and with a checksum.
struct Encoding {
  uint64_t checksum;
  uint64_t address;
  std::array<uint64_t, TensorMap::kMaxRank> extents, strides;
  std::array<uint32_t, TensorMap::kMaxRank> box;
  uint8_t elementBytes, rank, swizzleBytes;
  TensorMap::Kind kind;
  uint64_t unused;

  uint64_t computeChecksum() const {
    auto words = std::bit_cast<std::array<uint64_t, 16>>(*this);
    uint64_t sum = 1;
    for (size_t i = 1; i < words.size(); ++i)
      sum = (sum ^ words[i]) * 0x9e3779b97f4a7c15U;
    return sum;
  }
};

} // namespace

EncodedTensorMap encodeTensorMap(const TensorMap &map) {
  validate(map);
  if (map.box[0] * map.elementBytes < map.swizzleBytes)
    throw Error("error: the simulator does not know tensor maps whose box is "
                "narrower than their swizzle");
  Encoding encoding{0,
                    map.address,
                    map.extents,
                    map.strides,
                    map.box,
                    static_cast<uint8_t>(map.elementBytes),
                    static_cast<uint8_t>(map.rank),
                    static_cast<uint8_t>(map.swizzleBytes),
                    map.kind,
                    0};
  encoding.checksum = encoding.computeChecksum();
  return std::bit_cast<EncodedTensorMap>(encoding);
}

std::optional<TensorMap> decodeTensorMap(const std::byte *bytes) {
  Encoding encoding{};
  std::memcpy(&encoding, bytes, sizeof(encoding));
  if (encoding.checksum != encoding.computeChecksum())
    return std::nullopt;
  return TensorMap{encoding.address, encoding.elementBytes, encoding.kind,
                   encoding.rank,    encoding.extents,      encoding.strides,
                   encoding.box,     encoding.swizzleBytes};
}

} // namespace tilec::sim
