#ifndef TILEC_COMPILER_SCHEDULE_REGISTERS_H
#define TILEC_COMPILER_SCHEDULE_REGISTERS_H

#include "compiler/schedule/Schedule.h"

/// The registers that a thread needs, foreseen from the schedule. Laying out
/// every candidate to know for sure would take many times as long.
///
/// Only loads, dots, reductions and what loops carry take registers of their
/// own. Anything else is worked out an element at a time where it is needed, so
/// it just keeps its sources alive.
namespace tilec {

/// What a thread needs for addresses, counters and the totals of rows.
inline constexpr int64_t kSpareRegisters = 24;

/// The most that the tiles of `grid` take at one time, in all threads together.
/// It needs only the plans of dots and loads.
int64_t countTileRegisters(tile::GridOp grid, const Schedule &schedule);

/// The most that one thread holds at one time.
int64_t countRegisters(tile::GridOp grid, const Schedule &schedule);

/// What a thread holds while all the dots of `block` run at once.
int64_t countRegistersInFlight(mlir::Block &block, const Schedule &schedule);

/// What a thread holds of a dot's left operand, if registers hold it.
int64_t countLeftRegisters(tile::DotOp dot, tilegpu::DotPlanAttr plan);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_REGISTERS_H
