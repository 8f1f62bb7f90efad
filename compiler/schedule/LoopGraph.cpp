#include "compiler/schedule/LoopGraph.h"

#include "compiler/analysis/Dependences.h"
#include "compiler/schedule/LateDots.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// One bit for each, in a word. Loops with more are not pipelined.
constexpr int64_t kMaxDots = 32;

SmallVector<Block *> listPipelinedBlocks(tile::GridOp grid) {
  SmallVector<Block *> blocks;
  grid.walk([&](LoopLikeOpInterface loop) {
    SmallVector<Block *> places;
    WalkResult inner = loop->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<tile::DotOp>(op))
        places.push_back(op->getBlock());
      return WalkResult(failure(op != loop && isa<LoopLikeOpInterface>(op)));
    });
    if (!inner.wasInterrupted() && !places.empty() &&
        std::ssize(places) <= kMaxDots && llvm::all_equal(places) &&
        getLoopRound(places.front()))
      blocks.push_back(places.front());
  });
  return blocks;
}

namespace {

/// The dots on which an op depends, in its own iteration and in the one before,
/// and those that depend on it. Each is a bit.
struct Company {
  uint32_t before = 0, carried = 0, after = 0;
  /// The dot whose right operand is all that it makes.
  Operation *serves = nullptr;

  auto operator<=>(const Company &) const = default;
};

struct Dependence {
  Operation *from, *to;
  unsigned distance;
};

} // namespace

/// In the order of their users.
static SmallVector<Dependence> listDependences(Block &block) {
  DenseMap<Value, Operation *> carried;
  for (OpOperand &given : block.getTerminator()->getOpOperands()) {
    Operation *source = given.get().getDefiningOp();
    if (!source || source->getBlock() != &block)
      continue;
    if (std::optional<Recurrence> recurrence = findRecurrence(given))
      carried[recurrence->earlier] = source;
  }
  SmallVector<Dependence> dependences;
  for (Operation &op : block.without_terminator()) {
    for (Value input : getInputs(&op)) {
      Operation *source = input.getDefiningOp();
      if (source && source->getBlock() == &block)
        dependences.push_back({source, &op, 0});
      else if (Operation *earlier = carried.lookup(input))
        dependences.push_back({earlier, &op, 1});
    }
  }
  return dependences;
}

static DenseMap<Operation *, Company>
findCompanies(Block &block, ArrayRef<Dependence> dependences) {
  DenseMap<Operation *, uint32_t> bits;
  for (auto [number, dot] : llvm::enumerate(block.getOps<tile::DotOp>()))
    bits[dot] = uint32_t{1} << number;
  DenseMap<Operation *, Company> companies;
  for (auto [from, to, distance] : dependences) {
    Company source = companies.lookup(from), &own = companies[to];
    own.before |= distance == 0 ? source.before | bits.lookup(from) : 0;
    own.carried |= distance == 0 ? source.carried : bits.lookup(from);
  }
  for (auto [from, to, distance] : llvm::reverse(dependences)) {
    uint32_t after = companies.lookup(to).after | bits.lookup(to);
    companies[from].after |= distance == 0 ? after : 0;
  }
  return companies;
}

/// Scalars, and the renamings of a dot's operands, take no time to speak of.
static bool isFree(Operation *op) {
  auto isTile = llvm::IsaPred<RankedTensorType>;
  return isa<tile::PermuteOp, tile::ReshapeOp>(op) ||
         (llvm::none_of(op->getOperandTypes(), isTile) &&
          llvm::none_of(op->getResultTypes(), isTile));
}

LoopGraph::LoopGraph(Block &block, const Schedule &schedule) : block(block) {
  SmallVector<Dependence> dependences = listDependences(block);
  DenseMap<Operation *, Company> companies = findCompanies(block, dependences);
  for (tile::DotOp dot : block.getOps<tile::DotOp>()) {
    LateOps servants(dot, schedule);
    for (Operation &op : block)
      if (&op != dot && servants.contains(&op))
        companies[&op].serves = dot;
  }
  // A free op stands for the nodes that it needs.
  DenseMap<Operation *, SmallVector<unsigned>> numbers;
  std::map<Company, unsigned> runs;
  auto addNode = [&](Unit unit, bool isAsynchronous) {
    nodes.push_back({unit, 0, isAsynchronous});
    ops.emplace_back();
    return nodes.size() - 1;
  };
  for (Operation &op : block.without_terminator()) {
    if (isFree(&op))
      continue;
    unsigned number = 0;
    if (auto dot = dyn_cast<tile::DotOp>(op)) {
      number =
          addNode(Unit::Matrix, schedule.getPlan(dot).getBy().isAsynchronous());
    } else if (schedule.getRing(&op)) {
      number = addNode(Unit::Copy, /*isAsynchronous=*/true);
    } else {
      auto [run, isNew] = runs.try_emplace(companies.lookup(&op));
      if (isNew)
        run->second = addNode(Unit::Arithmetic, /*isAsynchronous=*/false);
      number = run->second;
    }
    numbers[&op] = {number};
    ops[number].push_back(&op);
  }

  for (auto [node, members] : llvm::zip_equal(nodes, ops))
    if (Operation *dot = companies.lookup(members.front()).serves)
      node.serves = numbers[dot].front();

  for (auto [from, to, distance] : dependences)
    if (isFree(to) && distance == 0)
      for (unsigned number : numbers.lookup(from))
        if (!llvm::is_contained(numbers[to], number))
          numbers[to].push_back(number);
  for (auto [from, to, distance] : dependences) {
    // The producer works out a load's indices for itself.
    if (isFree(to) || schedule.getRing(to))
      continue;
    for (unsigned source : numbers.lookup(from)) {
      Edge edge{source, numbers[to].front(), distance};
      if ((edge.from != edge.to || distance > 0) &&
          !llvm::is_contained(edges, edge))
        edges.push_back(edge);
    }
  }
}

Pipeline LoopGraph::getPipeline(const Schedule &schedule) const {
  SmallVector<unsigned> late;
  bool inFlight = false;
  for (auto [number, members] : llvm::enumerate(ops)) {
    auto plan = schedule.getPlan<DotPlanAttr>(members.front());
    inFlight |= plan && plan.getInFlight();
    if (plan && plan.getStage() > 0)
      late.push_back(number);
  }
  return {*this, late, inFlight};
}

} // namespace tilec
