#include "compiler/search/ModuloSchedule.h"

#include "compiler/cost/Interval.h"

using namespace llvm;

namespace tilec {

/// Each doubles the candidates.
constexpr size_t kMostLateDots = 4;

static bool isDot(const Graph &graph, unsigned node) {
  return graph.nodes[node].unit == Graph::Unit::Matrix;
}

/// Dots that do not wait for each other overlap within one iteration, and with
/// fewer registers. So only the end of a chain is worth delaying.
static bool endsChain(const Graph &graph, const Pipeline &pipeline,
                      ArrayRef<unsigned> late) {
  auto early =
      filter_to_vector(seq<unsigned>(graph.nodes.size()), [&](unsigned node) {
        return isDot(graph, node) && pipeline.stages[node] == 0;
      });
  return !early.empty() && all_of(early, [&](unsigned first) {
    SmallVector<bool> dependents = graph.findDependents(first);
    return all_of(late, [&](unsigned last) { return dependents[last]; });
  });
}

Pipeline searchPipeline(const Graph &graph, const Freedom &freedom,
                        double latency,
                        function_ref<bool(const Pipeline &)> fits) {
  Pipeline best(graph, {});
  double shortest = cost::findInterval(graph, best, latency).value_or(0);
  auto consider = [&](const Pipeline &candidate) {
    std::optional<double> interval =
        cost::findInterval(graph, candidate, latency);
    if (interval && *interval < shortest && fits(candidate))
      std::tie(best, shortest) = std::pair(candidate, *interval);
  };
  if (freedom.mayStayInFlight)
    consider({graph, {}, /*inFlight=*/true});

  ArrayRef<unsigned> choices =
      ArrayRef(freedom.mayBeLate).take_front(kMostLateDots);
  for (unsigned subset : seq(1U, 1U << choices.size())) {
    SmallVector<unsigned> late;
    for (auto [bit, node] : enumerate(choices))
      if ((subset >> bit) % 2 == 1)
        late.push_back(node);
    if (Pipeline candidate(graph, late); endsChain(graph, candidate, late))
      consider(candidate);
  }
  return best;
}

double getShareBetweenDots(const Graph &graph, const Pipeline &pipeline) {
  double dots = 0, between = 0;
  SmallVector<bool> isBetween(graph.nodes.size());
  for (unsigned node : seq<unsigned>(graph.nodes.size()))
    if (isDot(graph, node) && pipeline.stages[node] == 0)
      for (auto [own, follows] :
           zip_equal(isBetween, graph.findDependents(node)))
        own |= follows;
  // What needs a late dot's sum cannot run beside that dot.
  for (Graph::Edge edge : graph.edges)
    isBetween[edge.to] &=
        !isDot(graph, edge.from) || pipeline.stages[edge.from] == 0;
  for (auto [number, node] : enumerate(graph.nodes)) {
    dots += isDot(graph, number) ? node.cycles : 0;
    between += node.unit == Graph::Unit::Arithmetic && isBetween[number]
                   ? node.cycles
                   : 0;
  }
  return between / dots;
}

} // namespace tilec
