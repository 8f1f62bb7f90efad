#ifndef TILEC_COMPILER_SCHEDULE_PAIRS_H
#define TILEC_COMPILER_SCHEDULE_PAIRS_H

#include "compiler/schedule/Schedule.h"

/// Two CTAs whose dots have the same right operand can run each as one MMA of
/// twice the rows. Each then loads, holds and reads only half of that operand.
namespace tilec {

/// It needs the plans of the grid, its loads and its dots.
bool canPair(tile::GridOp grid, const Schedule &schedule);

/// The axis of `load` that a pair shares out, if it does.
std::optional<unsigned> findHalvedAxis(tile::LoadOp load,
                                       const Schedule &schedule);

/// What one CTA has of `load` in a stage of its ring.
tilegpu::BufferType getStageBuffer(tile::LoadOp load, const Schedule &schedule);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_PAIRS_H
