#include "compiler/targets/nvidia/Descriptors.h"

#include "compiler/targets/nvidia/Fragments.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tilec::tilegpu;
using namespace tilec::lower;
using llvm::formatv;

namespace tilec::nvidia {

Descriptors::Descriptors(ThreadBuilder &b, SharedTile tile,
                         ArrayRef<int64_t> origin, unsigned depthAxis,
                         const Layout &sum, uint64_t version)
    : type(tile.type), origin(origin), depthAxis(depthAxis), version(version) {
  this->origin.resize(sum.getRank());
  llvm::SaveAndRestore firstOfGroup(b.warp, b.bitAnd(b.warp, -kGroupWarps));
  Fragment corner =
      llvm::map_to_vector(llvm::seq(sum.getRank()), [&](unsigned axis) {
        return axis == depthAxis ? b.i32(0)
                                 : b.getThreadOffset(sum, axis, Unit::Warp);
      });
  Value address = b.add(tile.base, tile.getOffset(b, corner));
  int64_t leading = isTransposed() ? type.getSlabBytes() / 16 : 1;
  // The bits of an address above these name its CTA. An issuer's loop has no
  // time to clear them, and takes them off the constant instead.
  constexpr int64_t kOffsetMask = 0x3FFFF;
  low = version == 0
            ? b.bitOr(b.shr(b.bitAnd(address, kOffsetMask), 4), leading << 16)
            : b.add(b.shr(address, 4),
                    b.sub(b.i32(leading << 16),
                          b.shr(b.bitAnd(b.sharedBase, ~kOffsetMask), 4)));
}

std::string Descriptors::define(StringRef name, StringRef base,
                                Position position, int64_t depth) const {
  position[depthAxis] = depth;
  for (auto [coordinate, start] : llvm::zip_equal(position, origin))
    coordinate += start;
  uint64_t stride = 8 * type.getRowBytes() / 16;
  // Swizzles of 128, 64 and 32 bytes are 1, 2 and 3.
  uint64_t swizzle = 8 - llvm::Log2_64(type.getRowBytes());
  return formatv("add.u32 low, {1}, {2}; mov.b64 {0}, {{low, {3}};", name, base,
                 type.getOffset(position) / 16,
                 stride | (version << 14) | (swizzle << 30));
}

} // namespace tilec::nvidia
