#include "compiler/schedule/Graph.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;

namespace tilec {

SmallVector<bool> Graph::findDependents(unsigned node) const {
  SmallVector<bool> reached(nodes.size());
  for (SmallVector<unsigned> worklist{node}; !worklist.empty();) {
    unsigned from = worklist.pop_back_val();
    for (Edge edge : edges)
      if (edge.from == from && edge.distance == 0 &&
          !std::exchange(reached[edge.to], true))
        worklist.push_back(edge.to);
  }
  return reached;
}

Pipeline::Pipeline(const Graph &graph, ArrayRef<unsigned> late, bool inFlight)
    : inFlight(inFlight) {
  for (auto [number, node] : enumerate(graph.nodes))
    stages.push_back(is_contained(late, node.serves.value_or(number)));
}

namespace {
struct Issuer {
  enum class State : uint8_t { Waiting, Gathering, Issued };

  /// Issues what `node` needs, and then `node`. Fails if it needs itself.
  bool issue(unsigned node) {
    if (states[node] != State::Waiting)
      return states[node] == State::Issued;
    states[node] = State::Gathering;
    for (Graph::Edge edge : graph.edges)
      if (edge.to == node && pipeline.getLag(edge) == 0 && !issue(edge.from))
        return false;
    states[node] = State::Issued;
    order.push_back(node);
    return true;
  }

  const Graph &graph;
  const Pipeline &pipeline;
  SmallVector<State> states{graph.nodes.size(), State::Waiting};
  SmallVector<unsigned> order{};
};
} // namespace

std::optional<SmallVector<unsigned>> findIssueOrder(const Graph &graph,
                                                    const Pipeline &pipeline) {
  if (any_of(graph.edges,
             [&](Graph::Edge edge) { return pipeline.getLag(edge) < 0; }))
    return std::nullopt;
  auto wishes = to_vector(seq<unsigned>(graph.nodes.size()));
  std::ranges::stable_sort(wishes, {}, [&](unsigned node) {
    bool isDot = graph.nodes[node].unit == Graph::Unit::Matrix;
    // What a late dot feeds comes last, so that nothing waits behind it.
    bool followsLate = any_of(graph.edges, [&](Graph::Edge edge) {
      return edge.to == node && pipeline.stages[edge.from] > 0;
    });
    return std::tuple(!isDot, isDot ? pipeline.stages[node] : followsLate,
                      graph.nodes[node].rank);
  });
  Issuer issuer{graph, pipeline};
  if (!all_of(wishes, [&](unsigned node) { return issuer.issue(node); }))
    return std::nullopt;
  return issuer.order;
}

} // namespace tilec
