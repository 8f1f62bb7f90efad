#include "runtime/kernel/TensorMap.h"

#include "runtime/kernel/c/TensorMaps.h"
#include "tilec/Error.h"

#include <bit>
#include <string>

namespace tilec {

static_assert(TensorMap::kMaxRank == tcMostMapRank &&
              static_cast<int>(TensorMap::Kind::BFloat) == tcBFloat);

[[noreturn]] static void refuse(const char *rule, uint64_t value) {
  throw Error(std::string("error: illegal tensor map: ") + rule + ", but is " +
              std::to_string(value));
}

void validate(const TensorMap &map) {
  auto require = [](bool holds, const char *rule, uint64_t value) {
    if (!holds)
      refuse(rule, value);
  };
  require(map.rank >= 1 && map.rank <= TensorMap::kMaxRank,
          "the rank must be 1 to 5", map.rank);
  require(std::has_single_bit(map.elementBytes) && map.elementBytes <= 8,
          "an element must be 1, 2, 4 or 8 bytes", map.elementBytes);
  require(map.address % 16 == 0, "the address must be a multiple of 16",
          map.address);
  for (uint32_t dim = 0; dim < map.rank; ++dim) {
    require(map.extents[dim] >= 1 && map.extents[dim] <= uint64_t{1} << 32,
            "an extent must be 1 to 2^32", map.extents[dim]);
    require(map.box[dim] >= 1 && map.box[dim] <= 256,
            "a side of the box must be 1 to 256", map.box[dim]);
    require(dim == 0 || (map.strides[dim] % 16 == 0 &&
                         map.strides[dim] < uint64_t{1} << 40),
            "a stride must be a multiple of 16 bytes below 2^40",
            map.strides[dim]);
  }
  uint32_t swizzle = map.swizzleBytes, row = map.box[0] * map.elementBytes;
  require(swizzle == 0 || swizzle == 32 || swizzle == 64 || swizzle == 128,
          "the swizzle must be 0, 32, 64 or 128 bytes", swizzle);
  require(row % 16 == 0, "a row of the box must be a multiple of 16 bytes",
          row);
  require(swizzle == 0 || row <= swizzle,
          "a row of the box must be no more bytes than the swizzle", row);
}

} // namespace tilec
