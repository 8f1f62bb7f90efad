// The warps of a reduction or scan meet to exchange their totals, and with few
// registers of work between meetings, these set the pace of a kernel.

#include "compiler/expand/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

#define GEN_PASS_DEF_MERGEREDUCTIONS
#include "compiler/expand/Passes.h.inc"

/// Keeps the pass linear.
constexpr size_t kMaxMergedSources = 8;

static bool isAlike(tile::ReduceOp first, tile::ReduceOp second) {
  Value source = first.getSources().front(),
        other = second.getSources().front();
  return first.getAxis() == second.getAxis() &&
         first.getCommutative() == second.getCommutative() &&
         tile::getShape(source) == tile::getShape(other) &&
         getLayout(source) == getLayout(other) &&
         first.getNumResults() + second.getNumResults() <= kMaxMergedSources;
}

/// Moves the ops that need `first` to after `second`. Fails, and moves nothing,
/// if `second` is one of them.
static LogicalResult sinkUsers(Operation *first, Operation *second) {
  SetVector<Operation *> needy;
  needy.insert(first);
  for (size_t i = 0; i < needy.size(); ++i) {
    for (Operation *user : needy[i]->getUsers()) {
      user = first->getBlock()->findAncestorOpInBlock(*user);
      if (user == second)
        return failure();
      if (user->isBeforeInBlock(second))
        needy.insert(user);
    }
  }
  for (Operation *op = second->getPrevNode(); op != first;) {
    Operation *visited = std::exchange(op, op->getPrevNode());
    if (needy.contains(visited))
      visited->moveAfter(second);
  }
  return success();
}

static tile::ReduceOp merge(tile::ReduceOp first, tile::ReduceOp second) {
  ImplicitLocOpBuilder b(first.getLoc(), second);
  SmallVector<Type> types;
  SmallVector<Value> sources, identities, combined;
  for (tile::ReduceOp part : {first, second}) {
    llvm::append_range(types, part.getResultTypes());
    llvm::append_range(sources, part.getSources());
    llvm::append_range(identities, part.getIdentities());
  }
  auto both = tile::ReduceOp::create(b, types, sources, identities,
                                     first.getAxis(), first.getCommutative());
  Block *body = b.createBlock(&both.getCombiner());
  for (size_t i : llvm::seq(2 * sources.size()))
    body->addArgument(identities[i % sources.size()].getType(), b.getLoc());

  for (tile::ReduceOp part : {first, second}) {
    size_t start = combined.size(), count = part.getNumResults();
    IRMapping mapping;
    for (auto [i, argument] : llvm::enumerate(part.getBody()->getArguments()))
      mapping.map(argument, body->getArgument((i / count * sources.size()) +
                                              start + (i % count)));
    for (Operation &op : part.getBody()->without_terminator())
      b.clone(op, mapping);
    for (Value value : part.getBody()->getTerminator()->getOperands())
      combined.push_back(mapping.lookupOrDefault(value));
    part->replaceAllUsesWith(both.getResults().slice(start, count));
    part.erase();
  }
  tile::YieldOp::create(b, combined);
  return both;
}

/// Lets reductions with only arithmetic between them share one exchange.
static void mergeReductions(Block *block) {
  tile::ReduceOp open;
  for (Operation &op : llvm::make_early_inc_range(*block)) {
    auto reduce = dyn_cast<tile::ReduceOp>(op);
    if (reduce && !getExchangeBuffers(reduce).empty())
      open = open && isAlike(open, reduce) && succeeded(sinkUsers(open, reduce))
                 ? merge(open, reduce)
                 : reduce;
    else if (!isMemoryEffectFree(&op))
      open = nullptr;
  }
}

namespace {
struct MergeReductions : impl::MergeReductionsBase<MergeReductions> {
  void runOnOperation() override {
    getOperation()->walk(
        [](ProgramOp program) { program.walk(mergeReductions); });
  }
};
} // namespace

} // namespace tilec
