#include "compiler/search/Overrides.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

static Expected<SmallVector<int64_t>> parseShape(StringRef text) {
  constexpr int64_t kLongestSide = 512;
  SmallVector<int64_t> shape;
  if (text == "0")
    return shape;
  bool isValid = all_of(split(text, 'x'), [&](StringRef side) {
    return !side.getAsInteger(10, shape.emplace_back()) && shape.back() >= 1 &&
           shape.back() <= kLongestSide;
  });
  if (!isValid || shape.size() < 3 || shape.size() > 4)
    return createStringError(
        "'tiles' takes 0, or rows, columns and a depth of up to " +
        Twine(kLongestSide) + ", as in 128x256x64, not '" + text + "'");
  return shape;
}

static Error parseCluster(StringRef text, tilec::ScheduleOverrides &overrides) {
  auto [first, second] = text.split('x');
  int32_t length = 0, lines = 1;
  if (first.getAsInteger(10, length) ||
      (text.contains('x') && second.getAsInteger(10, lines)) ||
      std::min(length, lines) < 1)
    return createStringError(
        "'cluster' takes a positive integer, or two as in 2x2, not '" + text +
        "'");
  overrides.cluster = int64_t{length} * lines;
  overrides.lines = length > 1 ? lines : 1;
  return Error::success();
}

Expected<tilec::ScheduleOverrides>
tilec::parseScheduleOverrides(StringRef text) {
  ScheduleOverrides overrides;
  for (StringRef entry : split(text, ',')) {
    if (entry.trim().empty())
      continue;
    StringRef key = entry.split('=').first.trim(),
              value = entry.split('=').second.trim();
    if (key == "tiles") {
      if (Error error = parseShape(value).moveInto(overrides.tiles))
        return error;
      continue;
    }
    if (key == "cluster") {
      if (Error error = parseCluster(value, overrides))
        return error;
      continue;
    }
    auto *field = StringSwitch<std::optional<int64_t> *>(key)
                      .Case("warps", &overrides.warps)
                      .Case("stages", &overrides.stages)
                      .Case("persistent", &overrides.persistent)
                      .Case("steal", &overrides.steal)
                      .Case("repack", &overrides.repack)
                      .Case("split", &overrides.split)

                      .Case("spread", &overrides.spread)
                      .Case("called", &overrides.called)
                      .Default(nullptr);
    if (!field)
      return createStringError("a schedule has no '" + key +
                               "'; use warps, stages, cluster, persistent, "
                               "steal, repack, split, spread, tiles or called");
    int64_t number = 0;
    if (field == &overrides.persistent || field == &overrides.steal ||
        field == &overrides.repack) {
      number = value == "1" || value.equals_insensitive("true");
      if (!number && value != "0" && !value.equals_insensitive("false"))
        return createStringError("'" + key + "' takes true or false, not '" +
                                 value + "'");
    } else if (value.getAsInteger(10, number) ||
               number < (field == &overrides.split ? 0 : 1)) {
      return createStringError("'" + key + "' takes a positive integer, not '" +
                               value + "'");
    }
    *field = number;
  }
  return overrides;
}
