#include "compiler/search/Overrides.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

Expected<tilec::ScheduleOverrides>
tilec::parseScheduleOverrides(StringRef text) {
  ScheduleOverrides overrides;
  for (StringRef entry : split(text, ',')) {
    if (entry.trim().empty())
      continue;
    StringRef key = entry.split('=').first.trim(),
              value = entry.split('=').second.trim();
    auto *field = StringSwitch<std::optional<int64_t> *>(key)
                      .Case("warps", &overrides.warps)
                      .Case("stages", &overrides.stages)
                      .Case("cluster", &overrides.cluster)
                      .Case("persistent", &overrides.persistent)
                      .Case("steal", &overrides.steal)
                      .Case("repack", &overrides.repack)
                      .Case("split", &overrides.split)
                      .Case("called", &overrides.called)
                      .Default(nullptr);
    if (!field)
      return createStringError("a schedule has no '" + key +
                               "'; use warps, stages, cluster, persistent, "
                               "steal, repack, split or called");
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
