#ifndef TILEC_COMPILER_SEARCH_SEARCH_H
#define TILEC_COMPILER_SEARCH_SEARCH_H

#include "compiler/schedule/Schedule.h"
#include "compiler/search/Overrides.h"

namespace tilec {

/// Gives each grid, as an attribute, the fastest schedule that fits `target`.
/// The plain one always does. Products may be transposed and dots reordered;
/// nothing else in the IR changes.
std::unique_ptr<mlir::Pass> createSearch(const Target &target,
                                         const ScheduleOverrides &overrides);

} // namespace tilec

#endif // TILEC_COMPILER_SEARCH_SEARCH_H
