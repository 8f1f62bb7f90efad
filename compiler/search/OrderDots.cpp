// The order in which a loop issues the dots that do not need each other. It is
// the one with the shortest interval, whichever the source had, unless that
// spills.

#include "compiler/search/Plan.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/cost/Interval.h"
#include "compiler/schedule/Registers.h"

#include <queue>

using namespace mlir;

namespace tilec {

/// These bound the time that one loop takes to order.
constexpr size_t kMostDots = 12, kMostOrders = 128, kMostCounted = 16;
/// Among intervals as close as this, fewer registers win.
constexpr double kTie = 1.02;

namespace {
/// What must come before what in a block, by the ops' places in the source.
class Precedence {
public:
  Precedence(Block &block, tile::GridOp grid);

  /// The orders of the dots, in a sequence that does not depend on the
  /// source's.
  SmallVector<SmallVector<unsigned>> listOrders() const;
  Operation *getOp(unsigned place) const { return ops[place]; }
  /// Holds back only the ops that would put a dot out of `order`.
  void apply(ArrayRef<unsigned> order) const;

private:
  SmallVector<Operation *> ops;
  SmallVector<SmallVector<unsigned>> successors;
  /// For each op, all that must come before it.
  SmallVector<llvm::BitVector> ancestors;
};
} // namespace

Precedence::Precedence(Block &block, tile::GridOp grid)
    : ops(llvm::make_pointer_range(block.without_terminator())),
      successors(ops.size()),
      ancestors(ops.size(), llvm::BitVector(ops.size())) {
  DenseMap<Operation *, unsigned> places;
  std::optional<unsigned> lastEffect;
  for (auto [place, op] : llvm::enumerate(ops)) {
    auto follow = [&](unsigned earlier) {
      successors[earlier].push_back(place);
      ancestors[place] |= ancestors[earlier];
      ancestors[place].set(earlier);
    };
    for (Value input : getInputs(op))
      if (auto source = places.find(input.getDefiningOp());
          source != places.end())
        follow(source->second);
    auto load = dyn_cast<tile::LoadOp>(op);
    if (load ? isWrittenIn(grid, load.getMemory()) : !isMemoryEffectFree(op))
      if (std::optional<unsigned> earlier = std::exchange(lastEffect, place))
        follow(*earlier);
    places[op] = place;
  }
}

SmallVector<SmallVector<unsigned>> Precedence::listOrders() const {
  auto dots = llvm::filter_to_vector(
      llvm::seq<unsigned>(ops.size()),
      [&](unsigned place) { return isa<tile::DotOp>(ops[place]); });
  // What needs little and leads to much comes first.
  auto describe = [&](unsigned place) {
    auto dot = cast<tile::DotOp>(ops[place]);
    return std::tuple(
        -llvm::count_if(
            dots, [&](unsigned other) { return ancestors[other][place]; }),
        -std::ssize(getDependents(dot, dot->getBlock())),
        ancestors[place].count(),
        SmallVector<int64_t>(dot.getType().getShape()),
        tile::getShape(dot.getA()).back());
  };
  std::ranges::stable_sort(dots, std::less(), describe);
  SmallVector<SmallVector<unsigned>> orders;
  SmallVector<unsigned> order;
  auto extend = [&](auto &self) -> void {
    if (order.size() == dots.size())
      return orders.push_back(order);
    for (unsigned next : dots) {
      auto isDue = [&](unsigned other) {
        return llvm::is_contained(order, other) ? other != next
                                                : !ancestors[next][other];
      };
      if (orders.size() < kMostOrders && llvm::all_of(dots, isDue)) {
        order.push_back(next);
        self(self);
        order.pop_back();
      }
    }
  };
  if (dots.size() <= kMostDots)
    extend(extend);
  return orders;
}

void Precedence::apply(ArrayRef<unsigned> order) const {
  SmallVector<SmallVector<unsigned>> after = successors;
  for (auto [earlier, later] : llvm::zip(order, order.drop_front()))
    after[earlier].push_back(later);
  SmallVector<unsigned> waits(ops.size());
  for (ArrayRef<unsigned> each : after)
    for (unsigned later : each)
      ++waits[later];
  // An operand is masked as soon as it exists, wherever the source has its dot,
  // so that it can leave the registers before another dot holds more.
  auto isLater = [&](unsigned a, unsigned b) {
    auto rank = [&](unsigned place) {
      return std::pair(!isa<tile::MaskOp, tile::PermuteOp>(ops[place]), place);
    };
    return rank(a) > rank(b);
  };
  std::priority_queue<unsigned, SmallVector<unsigned>, decltype(isLater)> ready(
      isLater);
  for (unsigned place : llvm::seq<unsigned>(ops.size()))
    if (waits[place] == 0)
      ready.push(place);
  while (!ready.empty()) {
    unsigned place = ready.top();
    ready.pop();
    ops[place]->moveBefore(ops[place]->getBlock()->getTerminator());
    for (unsigned later : after[place])
      if (--waits[later] == 0)
        ready.push(later);
  }
}

void orderDots(Block &block, tile::GridOp grid, const Schedule &schedule) {
  Precedence precedence(block, grid);
  SmallVector<SmallVector<unsigned>> orders = precedence.listOrders();
  if (orders.size() < 2)
    return;
  const Machine &machine = schedule.getTarget().getTypicalMachine();
  LoopGraph graph(block, schedule);
  cost::timeNodes(graph, schedule, machine);
  std::multimap<int64_t, ArrayRef<unsigned>> byInterval;
  for (ArrayRef<unsigned> order : orders) {
    for (auto [node, ops] : llvm::zip_equal(graph.nodes, graph.ops))
      if (node.unit == Graph::Unit::Matrix)
        node.rank =
            llvm::find_if(order,
                          [&](unsigned place) {
                            return precedence.getOp(place) == ops.front();
                          }) -
            order.begin();
    byInterval.emplace(
        std::llround(*cost::findInterval(graph, Pipeline(graph, {}),
                                         machine.rates.dotLatency)),
        order);
  }

  ArrayRef<unsigned> best;
  int64_t fewest = std::numeric_limits<int64_t>::max();
  double longest = INFINITY;
  for (auto [number, entry] : llvm::enumerate(byInterval)) {
    auto interval = static_cast<double>(entry.first);
    if (interval > longest || number == kMostCounted)
      break;
    precedence.apply(entry.second);
    int64_t registers = countRegisters(grid, schedule);
    if (registers < fewest)
      std::tie(best, fewest) = std::pair(entry.second, registers);
    if (registers - kCountedTooMany <=
        schedule.grid.getRoles().getConsumerRegisters())
      longest = std::min(longest, kTie * interval);
  }
  precedence.apply(best);
}

} // namespace tilec
