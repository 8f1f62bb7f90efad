// `total += sum(x)` makes all threads meet in every iteration, though nothing
// reads `total` before the loop ends. So the loop carries each thread's own
// total, along a new axis, and they meet once:
//
//   for ...:  totals += the sum of this thread's registers of x
//   total = sum(totals)

#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/Sums.h"
#include "compiler/expand/Passes.h"
#include "dialects/tile/TileBuilder.h"
#include "dialects/tilegpu/TileGPUOps.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

#define GEN_PASS_DEF_DEFERREDUCTIONS
#include "compiler/expand/Passes.h.inc"

/// The digits of the reduced axis that threads hold. None if it has a surplus.
static Digits getThreadDigits(tile::ReduceOp reduce) {
  Value source = reduce.getSources().front();
  Layout layout = getLayout(source);
  Digits digits;
  if (layout.getExtent(reduce.getAxis()) ==
      tile::getShape(source)[reduce.getAxis()])
    llvm::copy_if(layout.getDigits(reduce.getAxis()),
                  std::back_inserter(digits),
                  [](Digit digit) { return digit.unit != Unit::Register; });
  return digits;
}

/// `like` with more axes after its own, each of these digits.
static RankedTensorType appendAxes(Type like, ArrayRef<Digits> added) {
  SmallVector<int64_t> shape(tile::getShape(like));
  SmallVector<Digits> axes(getLayout(like).getAxes());
  for (const Digits &digits : added) {
    axes.push_back(digits);
    shape.push_back(Layout(axes).getExtent(axes.size() - 1));
  }
  return withLayout(tile::getTileType(shape, getElementTypeOrSelf(like)),
                    Layout(axes));
}

static Value reduceLastAxis(TileBuilder &b, tile::ReduceOp model, Value tile,
                            Type result) {
  Value identity =
      arith::ConstantOp::create(b, getIdentity(getCombiner(model)->getName(),
                                               getElementTypeOrSelf(tile)));
  auto reduce = cast<tile::ReduceOp>(b.clone(*model));
  reduce.getSourcesMutable().assign(tile);
  reduce.getIdentitiesMutable().assign(identity);
  reduce.setAxis(tile::getShape(tile).size() - 1);
  reduce.getResult(0).setType(result);
  return reduce.getResult(0);
}

/// Each thread's own part of `reduce`. All but the last op only rename
/// registers.
static Value foldRegisters(TileBuilder &b, tile::ReduceOp reduce) {
  Value tile = reduce.getSources().front();
  Type result = reduce.getResult(0).getType();
  Layout layout = getLayout(tile);
  auto rank = static_cast<int64_t>(layout.getRank());
  auto order = llvm::to_vector(llvm::seq(rank));
  std::rotate(order.begin() + reduce.getAxis(),
              order.begin() + reduce.getAxis() + 1, order.end());
  Digits digits(layout.getDigits(reduce.getAxis())),
      threads = getThreadDigits(reduce),
      registers{Digit::reg(layout.count(reduce.getAxis(), Unit::Register))};
  tile = tile::PermuteOp::create(b, appendAxes(result, digits), tile, order);
  // The order of the terms is free, so which positions a register stands for
  // does not matter.
  tile = tile::ReshapeOp::create(b, appendAxes(result, {threads, registers}),
                                 tile);
  return reduceLastAxis(b, reduce, tile, appendAxes(result, threads));
}

namespace {
/// The values that a reduction's result flows into while its loop runs.
class Totals {
public:
  Totals(tile::ReduceOp reduce, Operation *loop);

  /// Whether the loop carries one, and only adds to them.
  bool canWait() const { return isCarried && !isRead; }
  void defer();

private:
  /// The values that `use` passes its total on to.
  SmallVector<Value, 2> getHeirs(OpOperand &use) const;
  Value spread(TileBuilder &b, Value value) const;
  /// `term` as threads' totals.
  Value admit(TileBuilder &b, Value term) const;

  tile::ReduceOp reduce;
  Operation *combiner, *loop;
  Type whole;
  RankedTensorType parts;
  SetVector<Value> members;
  bool isCarried = false, isRead = false;
};
} // namespace

Totals::Totals(tile::ReduceOp reduce, Operation *loop)
    : reduce(reduce), combiner(getCombiner(reduce)), loop(loop),
      whole(reduce.getResult(0).getType()),
      parts(appendAxes(whole, getThreadDigits(reduce))) {
  auto follow = [&](Value total) {
    for (OpOperand &use : total.getUses()) {
      SmallVector<Value, 2> heirs = getHeirs(use);
      members.insert_range(heirs);
      isRead |= heirs.empty() && loop->isProperAncestor(use.getOwner());
      isCarried |= !heirs.empty() && use.getOwner()->getParentOp() == loop &&
                   isa<scf::YieldOp>(use.getOwner());
    }
  };
  follow(reduce.getResult(0));
  for (size_t next = 0; next < members.size();)
    follow(members[next++]);
}

SmallVector<Value, 2> Totals::getHeirs(OpOperand &use) const {
  Operation *op = use.getOwner();
  if (!loop->isAncestor(op) || use.get().getType() != whole ||
      isa<tile::ReduceOp, tile::ScanOp>(op->getParentOp()))
    return {};
  if (op->getName() == combiner->getName())
    return {op->getResult(0)};
  // A loop's bounds and a branch's condition are read.
  auto counted = dyn_cast<scf::ForOp>(op);
  bool isPassed =
      counted ? use.getOperandNumber() >= counted.getNumControlOperands()
              : isControl(op) && !isa<scf::IfOp>(op);
  return isPassed && !(isa<scf::ConditionOp>(op) && use.getOperandNumber() == 0)
             ? getCarriers(use)
             : SmallVector<Value, 2>();
}

Value Totals::spread(TileBuilder &b, Value value) const {
  return tile::BroadcastOp::create(
      b, parts.cloneWith(std::nullopt, getElementTypeOrSelf(value)), value,
      llvm::to_vector(llvm::seq(std::ssize(tile::getShape(value)))));
}

Value Totals::admit(TileBuilder &b, Value term) const {
  auto other = term.getDefiningOp<tile::ReduceOp>();
  if (other && getCombiner(other) &&
      getCombiner(other)->getName() == combiner->getName() &&
      getThreadDigits(other) == getThreadDigits(reduce)) {
    b.setInsertionPoint(other);
    return foldRegisters(b, other);
  }
  // Only the first thread counts it.
  int64_t last = parts.getRank() - 1;
  Value place = tile::IotaOp::create(
      b, appendAxes(b.getI32Type(), getThreadDigits(reduce)));
  place = tile::BroadcastOp::create(
      b, parts.cloneWith(std::nullopt, b.getI32Type()), place, ArrayRef(last));
  Value identity = arith::ConstantOp::create(
      b, getIdentity(combiner->getName(), parts.getElementType()));
  return b.select(b.eq(place, spread(b, b.i32(0))), spread(b, term),
                  spread(b, identity));
}

void Totals::defer() {
  SmallVector<OpOperand *> terms, reads;
  loop->walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      if (members.contains(use.get()))
        continue;
      SmallVector<Value, 2> heirs = getHeirs(use);
      if (!heirs.empty() && members.contains(heirs.front()))
        terms.push_back(&use);
    }
  });
  for (Value result :
       llvm::make_filter_range(loop->getResults(), [&](Value value) {
         return members.contains(value);
       }))
    llvm::append_range(reads, llvm::make_pointer_range(result.getUses()));

  for (OpOperand *use : terms) {
    TileBuilder b(use->getOwner());
    use->set(admit(b, use->get()));
  }

  for (Value member : members)
    member.setType(parts);
  TileBuilder b(reduce);
  b.setInsertionPointAfter(loop);
  DenseMap<Value, Value> finished;
  for (OpOperand *use : reads) {
    Value &total = finished[use->get()];
    use->set(total =
                 total ? total : reduceLastAxis(b, reduce, use->get(), whole));
  }
}

/// Past the outermost loop that can wait.
static void deferReduction(tile::ReduceOp reduce) {
  if (reduce->use_empty() || !getCombiner(reduce) ||
      getThreadDigits(reduce).empty())
    return;
  SmallVector<Operation *> loops;
  for (Operation *op = reduce->getParentOp();
       !isa<ProgramOp>(op) && !getLoopPlan(op).getItems();
       op = op->getParentOp())
    if (isa<LoopLikeOpInterface>(op))
      loops.push_back(op);
  for (Operation *loop : llvm::reverse(loops))
    if (Totals totals(reduce, loop); totals.canWait())
      return totals.defer();
}

namespace {
struct DeferReductions : impl::DeferReductionsBase<DeferReductions> {
  void runOnOperation() override {
    getOperation()->walk([](ProgramOp program) {
      SmallVector<tile::ReduceOp> reductions;
      program.walk(
          [&](tile::ReduceOp reduce) { reductions.push_back(reduce); });
      llvm::for_each(reductions, deferReduction);
      for (tile::ReduceOp reduce : reductions)
        if (reduce->use_empty())
          reduce.erase();
    });
  }
};
} // namespace

} // namespace tilec
