#ifndef TILEC_COMPILER_COST_INTERVAL_H
#define TILEC_COMPILER_COST_INTERVAL_H

#include "compiler/schedule/LoopGraph.h"

/// The time that a loop takes, in cycles of one SM.
namespace tilec::cost {

Arithmetic getArithmetic(tile::DotOp dot, tilegpu::MmaKind kind);

/// Whether its warps wait for each instruction of a matrix unit that could do
/// more.
bool isWarpWide(tile::DotOp dot, tilegpu::MmaKind kind);

/// What `dot` multiplies and adds as it is issued: a layout may round its tile
/// up, or repeat it.
double countIssuedFlops(tile::DotOp dot, const MmaOffer &way,
                        tilegpu::Threads threads);

double timeDot(tile::DotOp dot, const MmaOffer &way, tilegpu::Threads threads,
               const Machine &machine);

/// For a tile that all warps write to shared memory and then read.
double timeExchange(int64_t elements, const Machine &machine);

/// Gives the nodes their cycles.
void timeNodes(LoopGraph &graph, const Schedule &schedule,
               const Machine &machine);

/// The cycles from one iteration to the next, once the pipeline is full, if the
/// copies keep up. An asynchronous dot's result comes `latency` after it frees
/// its unit. None if an edge is not met.
std::optional<double> findInterval(const Graph &graph, const Pipeline &pipeline,
                                   double latency);

/// The cycles by which the schedule's interval for `block` is less than its
/// nodes' one after the other.
double timeOverlap(mlir::Block &block, const Schedule &schedule);

} // namespace tilec::cost

#endif // TILEC_COMPILER_COST_INTERVAL_H
