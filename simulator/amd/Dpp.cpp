#include "simulator/amd/Dpp.h"

namespace tilec::sim::amd {
namespace {

constexpr int kRow = 16, kLanes = kWaveSize, kNone = -1;

/// The lane `distance` away, if it is in the same run of `size`.
int shiftWithin(int lane, int distance, int size) {
  int place = lane % size + distance;
  return place >= 0 && place < size ? lane + distance : kNone;
}

int rotateWithin(int lane, int distance, int size) {
  return lane / size * size + ((lane + distance) & (size - 1));
}

std::function<int(int)> takeControl(Decoder &decoder) {
  if (std::optional<unsigned> order = decoder.takeList("quad_perm", 2))
    return
        [=](int lane) { return lane / 4 * 4 + (*order >> (lane % 4 * 2) & 3); };
  if (decoder.take("row_mirror"))
    return [](int lane) { return lane ^ 15; };
  if (decoder.take("row_half_mirror"))
    return [](int lane) { return lane ^ 7; };
  if (decoder.take("row_bcast:15"))
    return [](int lane) { return lane / kRow * kRow - 1; };
  if (decoder.take("row_bcast:31"))
    return [](int lane) { return lane / 32 * 32 - 1; };
  const std::pair<std::string_view, int (*)(int, int)> controls[] = {
      {"row_shl", [](int lane, int n) { return shiftWithin(lane, n, kRow); }},
      {"row_shr", [](int lane, int n) { return shiftWithin(lane, -n, kRow); }},
      {"row_ror", [](int lane, int n) { return rotateWithin(lane, -n, kRow); }},
      {"wave_shl",
       [](int lane, int n) { return shiftWithin(lane, n, kLanes); }},
      {"wave_shr",
       [](int lane, int n) { return shiftWithin(lane, -n, kLanes); }},
      {"wave_rol",
       [](int lane, int n) { return rotateWithin(lane, n, kLanes); }},
      {"wave_ror",
       [](int lane, int n) { return rotateWithin(lane, -n, kLanes); }},
      {"row_newbcast", [](int lane, int n) { return lane / kRow * kRow + n; }}};
  for (auto [name, control] : controls)
    if (std::optional<int64_t> amount = decoder.takeNumber(name)) {
      decoder.require(*amount >= 0 && *amount < kRow);
      return [=](int lane) { return control(lane, *amount); };
    }
  decoder.refuse();
}

} // namespace

Dpp::Dpp(Decoder &decoder)
    : takesZero(decoder.takeNumber("bound_ctrl").has_value()) {
  std::function<int(int)> control = takeControl(decoder);
  int64_t rows = decoder.takeNumber("row_mask").value_or(15);
  int64_t banks = decoder.takeNumber("bank_mask").value_or(15);
  for (int lane = 0; lane < kLanes; ++lane) {
    sources[lane] = control(lane);
    enabled |= (rows >> (lane / kRow) & banks >> (lane / 4 % 4) & WaveMask{1})
               << lane;
  }
}

WaveMask Dpp::getWriters(WaveMask exec) const {
  WaveMask writers = 0;
  forEachLane(exec & enabled, [&](unsigned lane) {
    writers |= WaveMask{takesZero || hasSource(lane, exec)} << lane;
  });
  return writers;
}

Values Dpp::permute(const Values &values, WaveMask exec) const {
  Values permuted;
  for (unsigned lane = 0; lane < kWaveSize; ++lane)
    permuted[lane] = hasSource(lane, exec) ? values[sources[lane]] : 0;
  return permuted;
}

} // namespace tilec::sim::amd
