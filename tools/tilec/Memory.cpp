#include "tools/tilec/Memory.h"

#include "runtime/kernel/Arithmetic.h"
#include "runtime/kernel/Numbers.h"
#include "tilec/Error.h"

#include "llvm/Support/MathExtras.h"

#include <numbers>
#include <unistd.h>

namespace tilec::cli {

Block::Block(size_t dataBytes) : size(dataBytes + 2 * kGuardBytes) {
  // Linux would grant far more than it has, and then kill the process.
  auto available = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * getpagesize());
  if (dataBytes > available / 4)
    throw Error("error: a tensor of " + std::to_string(dataBytes) +
                " bytes is too large: tilec keeps several copies, and this "
                "machine has " +
                std::to_string(available) + " bytes of memory");
  lines.resize(llvm::divideCeil(size, sizeof(Line)));
}

void Block::fillGuards(std::byte value) {
  std::ranges::fill(getBytes().first(kGuardBytes), value);
  std::ranges::fill(getBytes().last(kGuardBytes), value);
}

/// SplitMix64, so that a seed gives the same data with any standard library.
static uint64_t drawBits(uint64_t &state) {
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// The sum of four uniform numbers is near enough to normal, and quick.
static double shapeAsBell(uint64_t bits) {
  uint64_t sum = 0;
  for (int shift = 0; shift < 64; shift += 16)
    sum += bits >> shift & 0xffff;
  return (static_cast<double>(sum) / 0xffff - 2) * std::numbers::sqrt3;
}

void fillRandom(const TensorView &view, uint64_t seed) {
  uint64_t state = drawBits(seed);
  forEachElement(view, [&](uint64_t address) {
    uint64_t bits = drawBits(state);
    storeElement(
        address, view.getElementBytes(),
        isFloat(view.type)
            ? fromDouble(view.type, shapeAsBell(bits))
            : wrap(view.type, bits % 16 - (isSigned(view.type) ? 8 : 0)));
  });
}

std::string gatherElements(const TensorView &view, ElementType type) {
  std::string bytes;
  forEachElement(view, [&](uint64_t address) {
    uint64_t bits =
        convert(view.type, type, loadElement(address, view.getElementBytes()));
    bytes.append(reinterpret_cast<const char *>(&bits), getInfo(type).bytes);
  });
  return bytes;
}

std::string summarize(const TensorView &view) {
  constexpr int64_t kShown = 6;
  ElementType type = view.type;
  std::string text = formatType(view) + " = [";
  int64_t count = 0, nans = 0;
  uint64_t least = 0, greatest = 0;
  double sum = 0;
  forEachElement(view, [&](uint64_t address) {
    uint64_t bits = loadElement(address, view.getElementBytes());
    if (count < kShown)
      text += (count ? ", " : "") + formatNumber(type, bits);
    double value = toDouble(type, bits);
    if (std::isnan(value)) {
      ++nans;
    } else {
      if (count == nans || compare(type, bits, least) == kLess)
        least = bits;
      if (count == nans || compare(type, bits, greatest) == kGreater)
        greatest = bits;
      sum += value;
    }
    ++count;
  });
  if (count <= kShown)
    return text + "]";
  text += ", ...]";
  if (count > nans)
    text += ", min " + formatNumber(type, least) + ", mean " +
            formatNumber(ElementType::F64,
                         fromDouble(ElementType::F64,
                                    sum / static_cast<double>(count - nans))) +
            ", max " + formatNumber(type, greatest);
  return nans ? text + ", " + std::to_string(nans) + " NaN" : text;
}

} // namespace tilec::cli
