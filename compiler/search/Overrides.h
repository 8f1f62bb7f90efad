#ifndef TILEC_COMPILER_SEARCH_OVERRIDES_H
#define TILEC_COMPILER_SEARCH_OVERRIDES_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <optional>

namespace tilec {

/// The user's wishes for every grid's schedule. They win over those in the
/// source, and one that cannot be honoured is dropped with a remark.
struct ScheduleOverrides {
  /// Warps that compute, apart from any that only load.
  std::optional<int64_t> warps;
  std::optional<int64_t> stages;
  std::optional<int64_t> cluster;
  /// The lines that those CTAs form: `cluster=4x2` is 8 of them in 2.
  int64_t lines = 1;
  std::optional<int64_t> persistent;
  /// Lets a persistent cluster take over the items of others.
  std::optional<int64_t> steal;
  /// Copies operands that no fast path can read into scratch first.
  std::optional<int64_t> repack;
  /// Cuts summing loops into parts, so that each SM has this many work items.
  std::optional<int64_t> split;
  /// Or splits them among so many CTAs of a cluster.
  std::optional<int64_t> spread;
  /// The batch, rows, columns and depth of the dots, where results do not
  /// depend on them. The batch may be left out, and with none they stay as
  /// written.
  std::optional<llvm::SmallVector<int64_t>> tiles;

  /// Each kernel that host code calls takes this one of its valid `tune`
  /// candidates, counted from 1.
  std::optional<int64_t> called;
};

/// Reads text such as `stages=3,warps=4`.
llvm::Expected<ScheduleOverrides> parseScheduleOverrides(llvm::StringRef text);

} // namespace tilec

#endif // TILEC_COMPILER_SEARCH_OVERRIDES_H
