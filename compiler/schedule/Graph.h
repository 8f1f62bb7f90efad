#ifndef TILEC_COMPILER_SCHEDULE_GRAPH_H
#define TILEC_COMPILER_SCHEDULE_GRAPH_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>

namespace tilec {

/// A loop's body, as the search sees it. This is attention's, in which only the
/// dashed edge leads to the next iteration:
///
///   load k -> q @ k.T -> softmax -> rescale -> p @ v <- load v
///                                      ^ - - - - '
///
/// A software pipeline gives each node a stage, and a node of stage 1 runs an
/// iteration late. So with `load v` and `p @ v` there, the loop issues
/// `q @ k.T` for one tile of keys and `p @ v` for the tile before, and the
/// softmax runs beside the latter.
struct Graph {
  enum class Unit : uint8_t { Copy, Matrix, Arithmetic };

  struct Node {
    Unit unit;
    /// For which it holds its unit.
    double cycles = 0;
    /// The warps go on while it runs.
    bool isAsynchronous = false;
    /// The dot whose right operand is all that it makes, and whose stage it
    /// takes.
    std::optional<unsigned> serves = std::nullopt;
    /// For which the warps write a dot's operands to shared memory, before they
    /// issue it.
    double staging = 0;
    /// Dots of one stage are issued by rank, and then in the order of the
    /// nodes.
    unsigned rank = 0;
  };

  struct Edge {
    unsigned from, to;
    /// In iterations.
    unsigned distance = 0;

    bool operator==(const Edge &) const = default;
  };

  llvm::SmallVector<Node> nodes;
  llvm::SmallVector<Edge> edges;

  /// The nodes that need `node` within one iteration, by way of others too.
  llvm::SmallVector<bool> findDependents(unsigned node) const;
};

struct Pipeline {
  /// With the dots of `late` in stage 1.
  Pipeline(const Graph &graph, llvm::ArrayRef<unsigned> late,
           bool inFlight = false);

  /// For each node, 0 or 1.
  llvm::SmallVector<unsigned> stages;
  /// The asynchronous nodes may run on into the next iteration.
  bool inFlight;

  /// How many iterations of the pipelined loop lie between the ends of `edge`.
  /// Below zero, the edge is not met.
  int getLag(Graph::Edge edge) const {
    return static_cast<int>(edge.distance + stages[edge.to]) -
           static_cast<int>(stages[edge.from]);
  }
};

/// The nodes in order of issue: each dot as soon as the one before it and its
/// own operands allow, and then the rest. None if an edge is not met.
std::optional<llvm::SmallVector<unsigned>>
findIssueOrder(const Graph &graph, const Pipeline &pipeline);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_GRAPH_H
