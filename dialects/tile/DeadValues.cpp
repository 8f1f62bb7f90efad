#include "dialects/tile/DeadValues.h"

#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::tile {
namespace {

/// Values that an `scf` op passes together, so that all stay or all go: the
/// operands from `first` on of each source become the targets.
struct Channel {
  struct Source {
    Operation *op;
    unsigned first;
  };
  SmallVector<Source, 2> sources;
  /// The targets are the op's results, the last arguments of a block, or both.
  bool feedsResults;
  Block *block;
  unsigned width;

  unsigned getFirstArgument() const { return block->getNumArguments() - width; }
};

class Liveness {
public:
  Liveness(Block &body, function_ref<bool(Operation *, IsLive)> matters);

  bool isLive(Operation *op) const { return ops.contains(op); }
  BitVector getDeadColumns(const Channel &channel) const;

private:
  void markOp(Operation *op);
  void markSources(Value value);

  DenseSet<Operation *> ops;
  /// The operands through which live values are passed.
  DenseSet<OpOperand *> passed;
  SmallVector<Value> pending;
};

} // namespace

static SmallVector<Channel, 2> getChannels(Operation *op) {
  unsigned results = op->getNumResults();
  if (auto branch = dyn_cast<scf::IfOp>(op); branch && results > 0)
    return {{{{branch.thenYield(), 0}, {branch.elseYield(), 0}},
             true,
             nullptr,
             results}};
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return {{{{op, loop.getNumControlOperands()},
              {loop.getBody()->getTerminator(), 0}},
             true,
             loop.getBody(),
             results}};
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return {{{{op, 0}, {loop.getYieldOp(), 0}},
             false,
             loop.getBeforeBody(),
             op->getNumOperands()},
            {{{loop.getConditionOp(), 1}}, true, loop.getAfterBody(), results}};
  return {};
}

Liveness::Liveness(Block &body,
                   function_ref<bool(Operation *, IsLive)> matters) {
  SmallVector<Operation *> effects;
  body.walk([&](Operation *op) {
    if (isa<GridOp>(op) ||
        (op->getNumRegions() == 0 && !op->hasTrait<OpTrait::IsTerminator>() &&
         !wouldOpBeTriviallyDead(op)))
      effects.push_back(op);
  });
  for (size_t known = SIZE_MAX; std::exchange(known, ops.size()) != ops.size();)
    for (Operation *op : llvm::reverse(effects)) {
      if (!isLive(op) && (!matters || matters(op, [&](Operation *other) {
            return isLive(other);
          })))
        markOp(op);
      while (!pending.empty())
        markSources(pending.pop_back_val());
    }
}

void Liveness::markOp(Operation *op) {
  for (; op && ops.insert(op).second; op = op->getParentOp()) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      pending.append(
          {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    else if (auto loop = dyn_cast<scf::WhileOp>(op))
      pending.push_back(loop.getConditionOp().getCondition());
    else
      llvm::append_range(pending, op->getOperands());
    // Its body is a function, as a combiner is.
    if (op->getNumRegions() == 1 && op->getNumResults() > 0 &&
        !isa<scf::SCFDialect>(op->getDialect()))
      llvm::append_range(
          pending, op->getRegion(0).front().getTerminator()->getOperands());
  }
}

void Liveness::markSources(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *owner =
      argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  markOp(owner);
  for (const Channel &channel : getChannels(owner)) {
    if (argument ? argument.getOwner() != channel.block ||
                       argument.getArgNumber() < channel.getFirstArgument()
                 : !channel.feedsResults)
      continue;
    unsigned column = argument
                          ? argument.getArgNumber() - channel.getFirstArgument()
                          : cast<OpResult>(value).getResultNumber();
    for (Channel::Source source : channel.sources)
      if (OpOperand &operand = source.op->getOpOperand(source.first + column);
          passed.insert(&operand).second)
        pending.push_back(operand.get());
  }
}

BitVector Liveness::getDeadColumns(const Channel &channel) const {
  BitVector dead(channel.width);
  Channel::Source source = channel.sources.front();
  for (unsigned column = 0; column < channel.width; ++column)
    dead[column] =
        !passed.contains(&source.op->getOpOperand(source.first + column));
  return dead;
}

/// `columns`, after `first` bits that are clear.
static BitVector shiftUp(BitVector columns, unsigned first) {
  columns.resize(columns.size() + first);
  return columns <<= first;
}

static void eraseColumns(Operation *op, const Channel &channel,
                         const BitVector &dead) {
  for (Channel::Source source : channel.sources)
    source.op->eraseOperands(shiftUp(dead, source.first));
  for (unsigned column : dead.set_bits()) {
    if (channel.block)
      channel.block->getArgument(channel.getFirstArgument() + column)
          .dropAllUses();
    if (channel.feedsResults)
      op->getResult(column).dropAllUses();
  }
  if (channel.block)
    channel.block->eraseArguments(shiftUp(dead, channel.getFirstArgument()));
}

void removeDeadValues(Block &body,
                      function_ref<bool(Operation *, IsLive)> matters) {
  // A name that only a dead branch assigns goes round the loop unchanged.
  body.walk([](scf::ForOp loop) {
    for (auto [initial, argument, yielded, result] :
         llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs(),
                         loop.getYieldedValues(), loop.getResults())) {
      if (yielded == argument) {
        argument.replaceAllUsesWith(initial);
        result.replaceAllUsesWith(initial);
      }
    }
  });

  Liveness liveness(body, matters);
  SmallVector<std::pair<Operation *, BitVector>> deadResults;
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!liveness.isLive(op) && !op->hasTrait<OpTrait::IsTerminator>()) {
      op->dropAllDefinedValueUses();
      op->erase();
      return WalkResult::skip();
    }
    for (const Channel &channel : getChannels(op)) {
      BitVector dead = liveness.getDeadColumns(channel);
      eraseColumns(op, channel, dead);
      if (channel.feedsResults && dead.any())
        deadResults.emplace_back(op, std::move(dead));
    }
    return WalkResult::advance();
  });
  for (auto &[op, dead] : deadResults)
    IRRewriter(op).eraseOpResults(op, dead);
  body.walk([](scf::IfOp branch) {
    if (branch.getNumResults() == 0 && branch.elseBlock() &&
        llvm::hasSingleElement(*branch.elseBlock()))
      branch.elseBlock()->erase();
  });
}

} // namespace tilec::tile
