#ifndef TILEC_SIMULATOR_AMD_WAVE_H
#define TILEC_SIMULATOR_AMD_WAVE_H

#include "simulator/amd/Number.h"
#include "simulator/amd/Waits.h"

namespace tilec::sim::amd {

class Host;

inline constexpr unsigned kWaveSize = 64;
/// The bytes of the packet that describes a launch. It follows the arguments.
inline constexpr uint32_t kDispatchBytes = 64;

/// One bit for each lane of a wave.
using WaveMask = uint64_t;
/// One vector register.
using Row = std::array<uint32_t, kWaveSize>;
/// An operand of up to 64 bits in each lane.
using Values = std::array<uint64_t, kWaveSize>;

/// Calls `visit` with each lane of `mask`, lowest first.
template <typename Visit>
void forEachLane(WaveMask mask, Visit visit) {
  for (; mask; mask &= mask - 1)
    visit(static_cast<unsigned>(std::countr_zero(mask)));
}

/// One or two registers, or a constant if there are none.
struct Source {
  Registers registers;
  uint64_t constant = 0;
};

/// The `MODE` register.
struct Mode {
  uint32_t bits = 0;

  Rounding getRounding(const Number &type) const;
  bool flushesInputs(const Number &type) const { return !allows(type, 4); }
  bool flushesResults(const Number &type) const { return !allows(type, 5); }
  /// Whether what is too large for `type` becomes its largest value.
  bool saturates(const Number &type) const {
    return (bits >> 23 & 1) && (type.bits == 8 || type == kHalf);
  }

private:
  bool allows(const Number &type, unsigned bit) const {
    return type.bits < 16 || type == kBfloat ||
           (bits >> (bit + (type.bits == 32 ? 0 : 2)) & 1);
  }
};

/// The state of 64 lanes that run in step.
class Wave final : public WarpExtension {
public:
  Wave(Warp &warp, const Entry &entry);

  /// Sets the registers that the kernel's descriptor asks for.
  void reset() override;

  Row &getRow(Registers registers, unsigned index = 0) {
    return vectors[registers.first + index - kFirstVector];
  }
  uint64_t readScalar(Registers registers) const {
    uint64_t high = registers.count > 1 ? scalars[registers.first + 1] : 0;
    return scalars[registers.first] | high << 32;
  }
  uint64_t readScalar(const Source &source) const {
    return source.registers.count ? readScalar(source.registers)
                                  : source.constant;
  }
  void writeScalar(Registers registers, uint64_t value) {
    for (unsigned i = 0; i < registers.count; ++i)
      scalars[registers.first + i] = value >> (32 * i);
  }
  WaveMask getExec() const { return readScalar(kExec); }

  Values read(const Source &source);
  void write(Registers registers, const Values &values, WaveMask lanes);

  Warp &warp;
  /// Null unless the kernel calls it.
  Host *host = nullptr;
  Waits waits;
  std::array<uint32_t, kFirstVector> scalars{};
  bool scc = false;
  Mode mode;
  /// From `s_set_gpr_idx_on`: `m0` is added to the numbers of these operands.
  /// Bits 0 to 2 stand for the sources, and bit 3 for the result.
  unsigned indexedOperands = 0;
  /// What finished atomics and coherent loads have seen, for `buffer_inv`.
  Clock observed;

private:
  void setArguments();

  const Entry &entry;
  std::vector<Row> vectors;
};

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_WAVE_H
