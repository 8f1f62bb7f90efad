#include "compiler/cost/Interval.h"

#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/Scales.h"
#include "compiler/analysis/Views.h"
#include "compiler/cost/Instructions.h"
#include "compiler/schedule/SharedBytes.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::cost {

Arithmetic getArithmetic(tile::DotOp dot, MmaKind kind) {
  unsigned bytes = tile::getElementBytes(getStoredLeft(dot).getType());
  if (!kind.usesMatrixUnit())
    return bytes == 8 ? Arithmetic::Fma64 : Arithmetic::Fma32;
  if (bytes >= 4)
    return bytes == 4 ? Arithmetic::Tf32 : Arithmetic::Bits64;
  return bytes == 2 ? Arithmetic::Bits16 : Arithmetic::Bits8;
}

bool isWarpWide(tile::DotOp dot, MmaKind kind) {
  return getArithmetic(dot, kind) < Arithmetic::Bits64 &&
         !kind.isAsynchronous();
}

double countIssuedFlops(tile::DotOp dot, const MmaOffer &way, Threads threads) {
  // A unit with columns takes as long if only some of its rows are used.
  int64_t sums = way.kind.getColumns() > 0
                     ? countColumns(way.layout, dot.getType().getElementType())
                     : way.layout.count(Unit::Register);
  // Two 4-bit numbers take the time of one that has 8 bits.
  Value left = getStoredLeft(dot);
  return 2 * static_cast<double>(tile::getShape(left).back() * threads.count() *
                                 sums);
}

double timeDot(tile::DotOp dot, const MmaOffer &way, Threads threads,
               const Machine &machine) {
  double teraflops = machine.getTeraflops(getArithmetic(dot, way.kind));
  if (isWarpWide(dot, way.kind))
    teraflops *= machine.rates.warpWideShare;
  return countIssuedFlops(dot, way, threads) * machine.processors *
         machine.gigahertz / (1e3 * teraflops);
}

double timeExchange(int64_t elements, const Machine &machine) {
  return (1e3 * machine.rates.pause * machine.gigahertz) +
         (2 * static_cast<double>(elements) / machine.rates.aluRate);
}

/// Cycles to write `tile` to shared memory for a matrix unit or a bulk copy to
/// read.
static double timeStaging(Value tile, const Machine &machine) {
  return (1e3 * machine.rates.pause * machine.gigahertz) +
         (static_cast<double>(getBytes(tile)) / machine.rates.sharedRate);
}

/// Branches are taken to be rare, as those round masks are.
static double timeArithmetic(ArrayRef<Operation *> ops,
                             const Machine &machine) {
  Instructions all;
  double staging = 0;
  for (Operation *op : ops) {
    all += countInstructions(op);
    if (!isa<tile::StoreOp, tile::AtomicOp>(op))
      continue;
    Value tile = cast<tile::AccessOpInterface>(op).getTile();
    all.alu += static_cast<double>(llvm::product_of(tile::getShape(tile)));
    staging += tile::getShape(tile).size() > 1 ? timeStaging(tile, machine) : 0;
  }
  return staging + std::max(all.alu / machine.rates.aluRate,
                            all.sfu / machine.rates.sfuRate);
}

void timeNodes(LoopGraph &graph, const Schedule &schedule,
               const Machine &machine) {
  for (auto [node, ops] : llvm::zip_equal(graph.nodes, graph.ops)) {
    if (auto dot = dyn_cast<tile::DotOp>(ops.front())) {
      DotPlanAttr plan = schedule.getPlan(dot);
      node.cycles = timeDot(dot, {plan.getBy(), plan.getLayout().getValue()},
                            schedule.grid.getThreads(), machine);
      for (Value operand :
           dot->getOperands().take_front(2).drop_front(plan.getAInRegisters()))
        if (!findLoad(operand) &&
            isMadeIn(findView(operand).whole, graph.block.getParentOp()))
          node.staging += timeStaging(operand, machine);
    } else if (node.unit == Graph::Unit::Arithmetic) {
      node.cycles = timeArithmetic(ops, machine);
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
      now += node.staging;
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

double timeOverlap(Block &block, const Schedule &schedule) {
  const Machine &machine = schedule.getTarget().getTypicalMachine();
  LoopGraph graph(block, schedule);
  timeNodes(graph, schedule, machine);
  double all = 0;
  for (const Graph::Node &node : graph.nodes)
    all += node.staging + node.cycles;
  return std::max(all - findInterval(graph, graph.getPipeline(schedule),
                                     machine.rates.dotLatency)
                            .value_or(all),
                  0.0);
}

} // namespace tilec::cost
