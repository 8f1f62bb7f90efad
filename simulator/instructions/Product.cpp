#include "simulator/instructions/Product.h"

#include "simulator/instructions/Lanewise.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <limits>
#include <map>
#include <mutex>

namespace tilec::sim {
namespace {

double decode(Type type, uint64_t bits) {
  // It has no NaN, so its largest magnitude is a number.
  static constexpr std::array kE2M1Values{0.0, 0.5, 1.0, 1.5,
                                          2.0, 3.0, 4.0, 6.0};
  if (type.bits == 4)
    return (bits & 8 ? -1 : 1) * kE2M1Values[bits & 7];
  return type.isFloat()
             ? type.format.decode(bits)
             : static_cast<double>(static_cast<int64_t>(type.extend(bits)));
}

/// Every value of a type of up to 16 bits, by its bits.
const float *getValues(Type type) {
  static std::mutex mutex;
  static std::map<std::tuple<Type::Kind, int, int>, std::vector<float>> tables;
  std::scoped_lock lock(mutex);
  std::vector<float> &values =
      tables[{type.kind, type.bits, type.format.exponentBits}];
  for (size_t bits = values.size(); bits < size_t{1} << type.bits; ++bits)
    values.push_back(static_cast<float>(decode(type, bits)));
  return values.data();
}

constexpr unsigned kStrip = Product::kStrip;
using Strip = Product::Strip;

/// 8 columns of the product. Sums of 8-bit integers stay below 2^24, so they
/// are exact too.
TILEC_SIM_VECTORIZED
void multiplyStrip(Strip &strip, const float *a, const float *b,
                   unsigned columns, unsigned depth) {
  using Vector = float __attribute__((vector_size(kStrip * sizeof(float))));
  constexpr unsigned kBand = 8;
  for (unsigned top = 0; top < Product::kRows; top += kBand) {
    Vector sums[kBand] = {}; // NOLINT(modernize-avoid-c-arrays)
    for (size_t k = 0; k < depth; ++k) {
      Vector row;
      std::memcpy(&row, b + k * columns, sizeof(row));
#pragma GCC unroll 8
      for (size_t i = 0; i < kBand; ++i)
        sums[i] += a[(top + i) * Product::kMaxDepth + k] * row;
    }
    std::memcpy(&strip[top], sums, sizeof(sums));
  }
}

const std::byte *getBytesOf(const uint64_t &value) {
  return reinterpret_cast<const std::byte *>(&value);
}

} // namespace

Product::Input::Input(Type type)
    : bits(type.bits), values(bits <= 16 ? getValues(type) : nullptr) {}

Product::Input::Input(Decoder &decoder, Type type) : Input(type) {
  decoder.require(type.format == kTF32 ||
                  (type.count == 1 && type.kind != Type::Kind::Bits &&
                   (type.bits == 8 || (type.bits <= 16 && type.isFloat()))));
}

void Product::Input::read(const std::byte *data, unsigned size, float *out,
                          size_t step) const {
  auto readAll = [&]<typename T>(T element, auto convert) {
    for (unsigned at = 0; at < size; at += sizeof(T), out += step) {
      std::memcpy(&element, data + at, sizeof(T));
      *out = convert(element);
    }
  };
  auto lookUp = [&](size_t code) { return values[code]; };
  if (bits == 4)
    for (unsigned i = 0; i < 2 * size; ++i)
      out[i * step] =
          values[std::to_integer<unsigned>(data[i / 2]) >> (i % 2 * 4) & 0xF];
  else if (bits == 8)
    readAll(uint8_t{}, lookUp);
  else if (bits == 16)
    readAll(uint16_t{}, lookUp);
  else
    readAll(uint32_t{}, [](uint32_t word) {
      return std::bit_cast<float>(word >> kTF32Shift << kTF32Shift);
    });
}

void Product::readAFragment(const Warp &warp, const Input &input,
                            std::span<const Slot> registers) {
  unsigned perWord = input.countIn(4);
  for (unsigned r = 0; r < registers.size(); ++r)
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      input.read(
          getBytesOf(warp[registers[r]][lane]), 4,
          getA(lane / 4 + 8 * (r % 2), (4 * (r / 2) + lane % 4) * perWord), 1);
}

void Product::readBFragment(const Warp &warp, const Input &input,
                            std::span<const Slot> registers) {
  unsigned perWord = input.countIn(4);
  for (unsigned r = 0; r < registers.size(); ++r)
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      input.read(getBytesOf(warp[registers[r]][lane]), 4,
                 getB((4 * r + lane % 4) * perWord, lane / 4), columns);
}

void Product::multiply(Strip &strip, unsigned first) const {
  if (!scales)
    return multiplyStrip(strip, a.data(), &b[first], columns, depth);
  strip = {};
  size_t size = depth / scales->blocks;
  for (size_t block = 0; block < scales->blocks; ++block) {
    Strip part;
    multiplyStrip(part, &a[block * size], &b[(block * size * columns) + first],
                  columns, size);
    // Two scales may cancel, where either alone would overflow.
    for (unsigned i = 0; i < kRows; ++i)
      for (unsigned j = 0; j < kStrip; ++j)
        strip[i][j] +=
            static_cast<float>(double{part[i][j]} * scales->a[i][block] *
                               scales->b[first + j][block]);
  }
}

float decodeScale(uint8_t bits, bool isPowerOfTwo) {
  constexpr int kBias = 127, kNaN = 255;
  if (!isPowerOfTwo)
    return static_cast<float>(kE4M3.decode(getLowBits(bits, 7)));
  return bits == kNaN ? NAN : std::ldexp(1.0F, bits - kBias);
}

void Product::accumulate(Warp &warp, Type type, std::span<const Slot> d,
                         std::span<const Slot> c, float scale,
                         bool saturates) const {
  static constexpr Lanes kZeros{};
  bool isHalf = type.bits == 16;
  for (unsigned first = 0; first < columns; first += kStrip) {
    Strip strip;
    multiply(strip, first);
    // A strip is 4 elements of each lane: 2 neighbours in each of 2 rows.
    std::array<Lanes, 4> results;
    unsigned count = isHalf ? 2 : 4, base = first / kStrip * count;
    for (unsigned r = 0; r < count; ++r) {
      const Lanes &old = c.empty() ? kZeros : warp[c[base + r]];
      auto update = [&](auto add) {
        for (unsigned lane = 0; lane < kWarpSize; ++lane)
          results[r][lane] =
              add(old[lane], &strip[lane / 4 + 8 * (isHalf ? r : r / 2)]
                                   [2 * (lane % 4) + (isHalf ? 0 : r % 2)]);
      };
      if (isHalf)
        update([&](uint64_t bits, const float *sums) {
          return kF16.encode(kF16.decode(bits) + scale * sums[0]) |
                 kF16.encode(kF16.decode(bits >> 16) + scale * sums[1]) << 16;
        });
      else if (type.isFloat())
        update([&](uint64_t bits, const float *sums) {
          return toBits(fromBits<float>(bits) + scale * sums[0]);
        });
      else
        update([&](uint64_t bits, const float *sums) {
          using Limits = std::numeric_limits<int32_t>;
          int64_t sum = fromBits<int32_t>(bits) + static_cast<int64_t>(sums[0]);
          return toBits(
              saturates ? std::clamp<int64_t>(sum, Limits::min(), Limits::max())
                        : sum);
        });
    }
    for (unsigned r = 0; r < count; ++r)
      warp.getResult(d[base + r]) = results[r];
  }
}

MatrixShape takeMatrixShape(Decoder &decoder) {
  std::string_view text = decoder.takePrefixed("m").value_or("");
  const char *at = text.data(), *end = at + text.size();
  MatrixShape shape;
  for (auto [extent, next] :
       {std::pair(&shape.m, 'n'), {&shape.n, 'k'}, {&shape.k, '\0'}}) {
    at = std::from_chars(at, end, *extent).ptr;
    if (at != end)
      decoder.require(*at++ == next);
  }
  return shape;
}

} // namespace tilec::sim
