#include "compiler/cost/Interval.h"

#include "compiler/cost/Instructions.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::cost {

Arithmetic getArithmetic(tile::DotOp dot, MmaKind kind) {
  unsigned bytes = tile::getElementBytes(dot.getA().getType());
  if (!kind.usesMatrixUnit())
    return bytes == 8 ? Arithmetic::Fma64 : Arithmetic::Fma32;
  if (bytes == 4)
    return Arithmetic::Tf32;
  return bytes == 2 ? Arithmetic::Bits16 : Arithmetic::Bits8;
}

double countIssuedFlops(tile::DotOp dot, const Schedule &schedule) {
  return 2 *
         static_cast<double>(tile::getShape(dot.getA()).back() *
                             schedule.grid.getThreads().count() *
                             schedule.getPlan(dot).getLayout().getValue().count(
                                 Unit::Register));
}

static double timeDot(tile::DotOp dot, const Schedule &schedule,
                      const Machine &machine) {
  double teraflops =
      machine.getTeraflops(getArithmetic(dot, schedule.getPlan(dot).getBy()));
  return countIssuedFlops(dot, schedule) * machine.processors *
         machine.gigahertz / (1e3 * teraflops);
}

/// Branches are taken to be rare, as those round masks are.
static double timeArithmetic(ArrayRef<Operation *> ops, const Rates &rates) {
  Instructions all;
  for (Operation *op : ops)
    all += countInstructions(op);
  return std::max(all.alu / rates.aluRate, all.sfu / rates.sfuRate);
}

void timeNodes(LoopGraph &graph, const Schedule &schedule,
               const Machine &machine) {
  for (auto [node, ops] : llvm::zip_equal(graph.nodes, graph.ops)) {
    if (node.unit == Graph::Unit::Matrix)
      node.cycles = timeDot(cast<tile::DotOp>(ops.front()), schedule, machine);
    else if (node.unit == Graph::Unit::Arithmetic)
      node.cycles = timeArithmetic(ops, machine.rates);
  }
}

std::optional<double> findInterval(const Graph &graph, const Pipeline &pipeline,
                                   double latency) {
  std::optional<SmallVector<unsigned>> order = findIssueOrder(graph, pipeline);
  if (!order)
    return std::nullopt;
  // An edge reaches back two iterations at most, so the fourth is typical.
  constexpr int kIterations = 4;
  std::array<SmallVector<double>, kIterations> ready;
  double now = 0, unitFree = 0, start = 0;
  for (int iteration : llvm::seq(kIterations)) {
    start = now;
    double earlierDots = unitFree;
    ready[iteration].resize(graph.nodes.size());
    for (unsigned number : *order) {
      const Graph::Node &node = graph.nodes[number];
      // The unit takes dots in order, so one need not wait for another's sum.
      for (Graph::Edge edge : graph.edges)
        if (edge.to == number && pipeline.getLag(edge) <= iteration &&
            !(node.isAsynchronous && graph.nodes[edge.from].isAsynchronous))
          now = std::max(now,
                         ready[iteration - pipeline.getLag(edge)][edge.from]);
      if (!node.isAsynchronous) {
        now += node.cycles;
        ready[iteration][number] = now;
      } else if (node.unit == Graph::Unit::Matrix) {
        unitFree = std::max(unitFree, now) + node.cycles;
        ready[iteration][number] = unitFree + latency;
      }
    }
    if (unitFree > 0)
      now =
          std::max(now, (pipeline.inFlight ? earlierDots : unitFree) + latency);
  }
  return now - start;
}

} // namespace tilec::cost
