#include "compiler/explain/Loops.h"

#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/Wording.h"
#include "compiler/cost/Interval.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::explain {

static std::string describeNode(const Graph::Node &node, Operation *op,
                                unsigned stage, const Schedule &schedule) {
  std::string what = "arithmetic", role = "compute", by = "threads",
              cycles = formatv("{0:f0}", node.cycles);
  if (auto dot = dyn_cast<tile::DotOp>(op)) {
    what = "dot";
    by = schedule.getPlan(dot).getBy().getName();
  } else if (RingPlanAttr ring = schedule.getRing(op)) {
    what = "load " + nameTensor(cast<tile::LoadOp>(op).getMemory());
    role = "load";
    by = ring.getBy().getName();
    cycles = "";
  }
  return StringRef(formatv("{0,-20} {1,-8} {2,-6} {3,-9} {4,6}", what, role,
                           stage, by, cycles)
                       .str())
      .rtrim()
      .str();
}

LoopReport describeLoop(Block &block, const Schedule &schedule,
                        const Machine &machine) {
  LoopGraph graph(block, schedule);
  cost::timeNodes(graph, schedule, machine);
  Pipeline pipeline = graph.getPipeline(schedule);
  LoopReport report{
      formatv("Loop at {0}: {1:f0} cycles an iteration, if its loads keep up",
              formatPlace(getLoopRound(&block)->getLoc()),
              *cost::findInterval(graph, pipeline, machine.rates.dotLatency)),
      {{"in order", "node                 role     stage  by        cycles"}}};
  if (pipeline.inFlight)
    report.title += "; its dots stay in flight";
  if (schedule.grid.getPingPong())
    report.title += "; ping-pong";
  SmallVector<unsigned> order = *findIssueOrder(graph, pipeline);
  for (unsigned number : order) {
    ArrayRef<Operation *> ops = graph.ops[number];
    if (graph.nodes[number].unit == Graph::Unit::Arithmetic &&
        graph.nodes[number].cycles < 0.5)
      continue;
    report.nodes.push_back({formatPlace(ops.back()->getLoc()),
                            describeNode(graph.nodes[number], ops.back(),
                                         pipeline.stages[number], schedule)});
  }
  return report;
}

} // namespace tilec::explain
