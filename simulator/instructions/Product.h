#ifndef TILEC_SIMULATOR_INSTRUCTIONS_PRODUCT_H
#define TILEC_SIMULATOR_INSTRUCTIONS_PRODUCT_H

#include "simulator/instructions/Decoder.h"

#include <span>

namespace tilec::sim {

/// One warp's share of a tensor-core instruction: 16 rows of A, all of B.
///
/// Fragments are the same for `mma.sync` and WGMMA, and for all input types
/// when K is counted in bytes. Lane 4g + q holds:
///
///   A, register r:   row g + 8 (r % 2),      4 bytes of K from 16 (r / 2) + 4q
///   B, register r:   column g,               4 bytes of K from 16 r + 4q
///   D, element i:    row g + 8 (i / 2 % 2),  column 8 (i / 4) + 2q + i % 2
class Product {
public:
  static constexpr unsigned kRows = 16, kMaxColumns = 256, kMaxDepth = 64;

  /// Reads the elements of one input type as floats, which hold them exactly.
  class Input {
  public:
    Input() = default;
    /// Refuses types that tensor cores do not take.
    Input(Decoder &decoder, Type type);
    explicit Input(Type type);

    unsigned getBits() const { return bits; }
    /// How many elements `bytes` hold.
    unsigned countIn(unsigned bytes) const { return 8 * bytes / bits; }
    /// Writes `size` bytes' worth of elements to `out`, `step` apart.
    void read(const std::byte *data, unsigned size, float *out,
              size_t step) const;

  private:
    unsigned bits = 0;
    /// Null for `tf32`.
    const float *values = nullptr;
  };

  Product(unsigned columns, unsigned depth) : columns(columns), depth(depth) {}

  float *getA(unsigned row, unsigned k) { return &a[row * kMaxDepth + k]; }
  float *getB(unsigned k, unsigned column) { return &b[k * columns + column]; }
  void readAFragment(const Warp &warp, const Input &input,
                     std::span<const Slot> registers);
  void readBFragment(const Warp &warp, const Input &input,
                     std::span<const Slot> registers);

  /// `d = c + scale * A * B` in `type`, where an empty `c` is zero. An integer
  /// sum wraps unless it `saturates`.
  void accumulate(Warp &warp, Type type, std::span<const Slot> d,
                  std::span<const Slot> c, float scale, bool saturates) const;

  /// Gives each of the blocks of K a scale, for each row of A and column of B.
  struct Scales {
    static constexpr unsigned kMostBlocks = 4;
    unsigned blocks;
    std::array<std::array<float, kMostBlocks>, kRows> a;
    std::array<std::array<float, kMostBlocks>, kMaxColumns> b;
  };
  const Scales *scales = nullptr;

  /// 8 columns of `A * B`, from `first` on.
  static constexpr unsigned kStrip = 8;
  using Strip = std::array<std::array<float, kStrip>, kRows>;
  void multiply(Strip &strip, unsigned first) const;

  const unsigned columns, depth;

private:
  std::array<float, size_t{kRows} * kMaxDepth> a;
  std::array<float, size_t{kMaxDepth} * kMaxColumns> b;
};

/// The factor of a block: a power of two (`ue8m0`), or else a `ue4m3`.
float decodeScale(uint8_t bits, bool isPowerOfTwo);

struct MatrixShape {
  unsigned m = 0, n = 0, k = 0;
};

/// Takes a modifier such as `m16n8k16`.
MatrixShape takeMatrixShape(Decoder &decoder);

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_INSTRUCTIONS_PRODUCT_H
