#ifndef TILEC_COMPILER_SEARCH_SEARCH_H
#define TILEC_COMPILER_SEARCH_SEARCH_H

#include "compiler/schedule/Schedule.h"
#include "compiler/search/Overrides.h"

namespace tilec {

/// The fastest schedule for `grid` that fits `target`. The plain one always
/// does. Products may be transposed in place; nothing else in the IR changes.
Schedule searchSchedule(tile::GridOp grid, const Target &target,
                        const ScheduleOverrides &overrides);

/// Gives each grid its schedule, as an attribute.
std::unique_ptr<mlir::Pass> createSearch(const Target &target,
                                         const ScheduleOverrides &overrides);

} // namespace tilec

#endif // TILEC_COMPILER_SEARCH_SEARCH_H
