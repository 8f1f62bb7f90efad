#include "simulator/amd/Wave.h"

#include "simulator/Launch.h"
#include "simulator/Text.h"

#include <algorithm>
#include <utility>

namespace tilec::sim::amd {

/// A NaN in most types, and no address.
static constexpr uint32_t kGarbage = 0x7fdb7fad;

std::string getRegisterName(unsigned index) {
  if (index >= kFirstVector)
    return formatText("{}{}", index < kFirstVector + kVectors ? 'v' : 'a',
                      (index - kFirstVector) % kVectors);
  if (index < kScalars)
    return formatText("s{}", index);
  return index >= kExec.first ? "exec" : index == kM0.first ? "m0" : "vcc";
}

Rounding Mode::getRounding(const Number &type) const {
  constexpr std::array kRoundings{Rounding::Nearest, Rounding::Up,
                                  Rounding::Down, Rounding::Zero};
  if (type.bits < 16 || type == kBfloat)
    return Rounding::Nearest;
  return kRoundings[bits >> (type.bits == 32 ? 0 : 2) & 3];
}

Wave::Wave(Warp &warp, const Entry &entry)
    : warp(warp), waits(warp), entry(entry) {
  Row garbage;
  garbage.fill(kGarbage);
  vectors.assign(kRegisters - kFirstVector, garbage);
}

void Wave::reset() {
  waits.reset();
  observed.clear();
  indexedOperands = 0;
  scalars.fill(kGarbage);
  setArguments();
  mode.bits = entry.get("float_round_mode_32") |
              entry.get("float_round_mode_16_64") << 2 |
              entry.get("float_denorm_mode_32") << 4 |
              entry.get("float_denorm_mode_16_64", 3) << 6 |
              entry.get("fp16_overflow") << 23;
  unsigned first = warp.index * kWaveSize;
  writeScalar(kExec,
              getLowBits(~WaveMask{0}, warp.launch.shape.threads - first));
  for (unsigned lane = 0; lane < kWaveSize; ++lane)
    vectors[0][lane] = first + lane;
}

void Wave::setArguments() {
  std::span<const std::byte> parameters = warp.launch.parameters;
  uint16_t next = 0;
  auto add = [&](bool isEnabled, uint16_t count, uint64_t value) {
    if (isEnabled)
      writeScalar({std::exchange(next, next + count), count}, value);
  };
  uint64_t arguments = getWindow(Space::Param);
  add(entry.get("user_sgpr_dispatch_ptr"), 2,
      arguments + parameters.size() - kDispatchBytes);
  add(entry.get("user_sgpr_queue_ptr"), 2, 0);
  add(entry.get("user_sgpr_kernarg_segment_ptr"), 2, arguments);
  add(entry.get("user_sgpr_dispatch_id"), 2, 0);
  add(entry.get("user_sgpr_private_segment_size"), 1,
      warp.program.kernel.localBytes);
  // Code that preloads arguments opens with loads of the same registers.
  next = entry.get("user_sgpr_count", next);
  add(entry.get("system_sgpr_workgroup_id_x", 1), 1, warp.cta.getId());
  add(entry.get("system_sgpr_workgroup_id_y"), 1, 0);
  add(entry.get("system_sgpr_workgroup_id_z"), 1, 0);
}

Values Wave::read(const Source &source) {
  Values values;
  if (!source.registers.isVector()) {
    values.fill(readScalar(source));
    return values;
  }
  std::ranges::copy(getRow(source.registers), values.begin());
  if (source.registers.count > 1)
    for (unsigned lane = 0; lane < kWaveSize; ++lane)
      values[lane] |= uint64_t{getRow(source.registers, 1)[lane]} << 32;
  return values;
}

void Wave::write(Registers registers, const Values &values, WaveMask lanes) {
  for (unsigned i = 0; i < registers.count; ++i) {
    Row &row = getRow(registers, i);
    forEachLane(lanes,
                [&](unsigned lane) { row[lane] = values[lane] >> (32 * i); });
  }
}

} // namespace tilec::sim::amd
