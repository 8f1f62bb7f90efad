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

double countIssuedFlops(tile::DotOp dot, const Layout &layout,
                        Threads threads) {
  return 2 *
         static_cast<double>(tile::getShape(dot.getA()).back() *
                             threads.count() * layout.count(Unit::Register));
}

double timeDot(tile::DotOp dot, const MmaOffer &way, Threads threads,
               const Machine &machine) {
  double teraflops = machine.getTeraflops(getArithmetic(dot, way.kind));
  if (way.kind.usesMatrixUnit() && !way.kind.isAsynchronous())
    teraflops *= machine.rates.warpWideShare;
  return countIssuedFlops(dot, way.layout, threads) * machine.processors *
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
    if (auto dot = dyn_cast<tile::DotOp>(ops.front())) {
      DotPlanAttr plan = schedule.getPlan(dot);
      node.cycles = timeDot(dot, {plan.getBy(), plan.getLayout().getValue()},
                            schedule.grid.getThreads(), machine);
    } else if (node.unit == Graph::Unit::Arithmetic) {
      node.cycles = timeArithmetic(ops, machine.rates);
    }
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
