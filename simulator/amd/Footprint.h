#ifndef TILEC_SIMULATOR_AMD_FOOTPRINT_H
#define TILEC_SIMULATOR_AMD_FOOTPRINT_H

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilec::sim::amd {

/// All of a wave's registers have one numbering: the scalar ones as in the
/// machine's code, then `v0` to `v255`, then `a0` to `a255`.
inline constexpr uint16_t kScalars = 102, kFirstVector = 128, kVectors = 256,
                          kRegisters = kFirstVector + 2 * kVectors;

/// A run of registers, such as `v[4:7]`.
struct Registers {
  uint16_t first = 0;
  uint16_t count = 0;

  bool operator==(const Registers &) const = default;
  bool isVector() const { return first >= kFirstVector; }
  unsigned getEnd() const { return first + count; }
  bool overlaps(Registers other) const {
    return count && other.count && first < other.getEnd() &&
           other.first < getEnd();
  }
};

inline constexpr Registers kVcc{106, 2}, kM0{124, 1}, kExec{126, 2};

/// Accesses that `s_waitcnt` waits for. `vmcnt` counts the first, and `lgkmcnt`
/// the other two.
enum class Queue : uint8_t { Vector, Lds, Scalar };

/// What the hazards of an MFMA depend on.
struct MatrixUse {
  /// The first takes all types but the other two.
  enum class Pipe : uint8_t { Xdl, Single, Double };
  Pipe pipe = Pipe::Xdl;
  /// Of four cycles each.
  unsigned passes = 0;
  /// The opcode from its shape on.
  std::string_view form;
  /// Empty if C is a constant.
  Registers addend;
};

/// What an instruction touches and where it leads, for waits and hazards.
struct Footprint {
  std::vector<Registers> reads, writes;
  /// Set if `writes` arrive through a queue.
  std::optional<Queue> queue;
  std::optional<MatrixUse> matrix;
  bool isVectorAlu = false;
  unsigned waitStates = 1;
  std::optional<uint32_t> target;
  bool fallsThrough = true;
};

/// Such as "v7".
std::string getRegisterName(unsigned index);

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_FOOTPRINT_H
