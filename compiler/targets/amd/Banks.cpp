#include "compiler/targets/amd/Banks.h"

#include "compiler/targets/amd/Fragments.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::amd {

constexpr int64_t kBankBytes = 4;

lower::Swizzle getUsualSwizzle(BufferType buffer) {
  if (!buffer.isSwizzled())
    return {};
  lower::Swizzle usual;
  for (int64_t mask = 128 / buffer.getRowBytes(); mask < 8; mask *= 2)
    usual.masks.push_back(mask);
  return usual;
}

/// The lanes, as a mask, that are served together with lane 0. The other phases
/// are much like it.
static uint64_t getFirstPhase(int64_t banks, int64_t bytes, bool isWrite) {
  if (bytes == kChunkBytes && !isWrite)
    return banks == 64 ? 0x0ff0f00f : 0x00f0000f;
  return llvm::maskTrailingOnes<uint64_t>(banks * kBankBytes / bytes);
}

int64_t LdsAccess::getLaneBytes() const {
  return std::gcd(kChunkBytes, layout.getVectorWidth(buffer.getInner()) *
                                   tile::getElementBytes(buffer));
}

LdsAccess getAsIssued(const Gpu &gpu, LdsAccess access) {
  if (gpu.isGfx950() && !access.isWrite &&
      suitsTransposingReads(access.layout, access.buffer))
    access.layout = getTransposingSource(access.layout, access.buffer);
  return access;
}

BufferTraffic countTraffic(const Gpu &gpu, const LdsAccess &access,
                           const lower::Swizzle &swizzle) {
  const auto &[layout, buffer, isWrite] = access;
  int64_t elementBytes = tile::getElementBytes(buffer),
          bytes = access.getLaneBytes(),
          unitBytes = std::max(bytes, kBankBytes),
          banks = gpu.isGfx950() && !isWrite ? 64 : 32;
  uint64_t phase = getFirstPhase(banks, unitBytes, isWrite);
  SmallVector<int64_t, kWaveLanes> units,
      depths(banks * kBankBytes / unitBytes);
  for (int64_t lane : llvm::seq(kWaveLanes)) {
    if ((phase >> lane) % 2 == 0)
      continue;
    int64_t offset = buffer.getOffset(
        llvm::map_to_vector<4>(llvm::seq(layout.getRank()), [&](unsigned axis) {
          return layout.getThreadOffset(axis, /*warp=*/0, lane);
        }));
    offset ^=
        swizzle.getFlips(offset % buffer.getSlabBytes() / buffer.getRowBytes());
    if (!llvm::is_contained(units, offset / unitBytes))
      ++depths[units.emplace_back(offset / unitBytes) % depths.size()];
  }
  int64_t instructions = layout.count(Unit::Register) * elementBytes / bytes,
          phases = instructions * kWaveLanes / llvm::popcount(phase),
          depth = std::ranges::max(depths);
  return {instructions, phases * depth, phases * (depth - 1)};
}

} // namespace tilec::amd
