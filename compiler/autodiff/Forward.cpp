#include "compiler/autodiff/Forward.h"

#include "compiler/analysis/Sums.h"
#include "compiler/autodiff/Activity.h"
#include "compiler/autodiff/Combiners.h"
#include "compiler/autodiff/Partials.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec::autodiff {

namespace {

class Forward {
public:
  Forward(Block &body, ArrayRef<Value> varied) : activity(body, varied) {}

  void visit(Block &block);
  Value findSlope(Builder &b, Block &function);

  Activity activity;
  /// By storage.
  DenseMap<Value, std::unique_ptr<Twin>> twins;

private:
  void visit(Operation *op);
  Value derive(Builder &b, Operation *op);
  void visitWrite(Builder &b, tile::AccessOpInterface write);
  void visitControl(Operation *op);
  void visitCombining(Operation *op);

  Value get(Builder &b, Value value) {
    return b.orZero(tangents.lookup(value), value);
  }
  Value getTwin(Value memory) {
    return twins.at(tile::getStorage(memory))->get(memory);
  }
  /// The tangents of those `values` whose `targets` are active.
  SmallVector<Value> pass(Operation *user, ValueRange values,
                          ValueRange targets);
  /// Adds a tangent to `block` for each of its active `arguments`, after them.
  void addArguments(Block &block, SmallVector<BlockArgument> arguments);
  /// Replaces `op` by one that also has a tangent for each active result.
  Operation *addResults(Operation *op);

  DenseMap<Value, Value> tangents;
  /// Kept, so that no new value takes the place of one that varied.
  SmallVector<OwningOpRef<Operation *>> replaced;
};

} // namespace

SmallVector<Value> Forward::pass(Operation *user, ValueRange values,
                                 ValueRange targets) {
  Builder b(user);
  SmallVector<Value> passed;
  for (auto [value, target] : llvm::zip_equal(values, targets))
    if (activity.isActive(target))
      passed.push_back(get(b, value));
  return passed;
}

void Forward::addArguments(Block &block, SmallVector<BlockArgument> arguments) {
  unsigned next = arguments.empty() ? 0 : arguments.back().getArgNumber() + 1;
  for (BlockArgument argument : arguments)
    if (activity.isActive(argument))
      tangents[argument] = block.insertArgument(
          next++, getWideType(argument.getType()), argument.getLoc());
}

Operation *Forward::addResults(Operation *op) {
  auto active = llvm::filter_to_vector(
      op->getResults(), [&](Value value) { return activity.isActive(value); });
  SmallVector<Type> types(op->getResultTypes());
  for (Value result : active)
    types.push_back(getWideType(result.getType()));
  Operation *wider = OpBuilder(op).insert(
      Operation::create(op->getLoc(), op->getName(), types, op->getOperands(),
                        op->getDiscardableAttrDictionary(),
                        op->getPropertiesStorage(), {}, op->getNumRegions()));
  for (auto [from, to] : llvm::zip(op->getRegions(), wider->getRegions()))
    to.takeBody(from);
  ValueRange own = wider->getResults().take_front(op->getNumResults());
  IRMapping mapping;
  mapping.map(op->getResults(), own);
  activity.extendTo(mapping);
  for (auto [result, tangent] :
       llvm::zip_equal(active, wider->getResults().drop_front(own.size())))
    tangents[mapping.lookup(result)] = tangent;
  op->replaceAllUsesWith(own);
  op->dropAllReferences();
  op->remove();
  replaced.emplace_back(op);
  return wider;
}

static void append(Operation *op, ValueRange operands) {
  op->insertOperands(op->getNumOperands(), operands);
}

void Forward::visitControl(Operation *op) {
  // What the op and its yields pass on becomes these.
  SmallVector<Value> targets(op->getResults()), initial;
  if (auto loop = dyn_cast<LoopLikeOpInterface>(op)) {
    targets = llvm::to_vector_of<Value>(loop.getRegionIterArgs());
    initial = pass(op, loop.getInits(), targets);
  }
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      addArguments(block, llvm::to_vector(block.getArguments()));
      visit(block);
      Operation *end = block.getTerminator();
      auto condition = dyn_cast<scf::ConditionOp>(end);
      append(end, condition ? pass(end, condition.getArgs(), op->getResults())
                            : pass(end, end->getOperands(), targets));
    }
  }
  append(addResults(op), initial);
}

/// The combiner of pairs of values and tangents is as associative as its own.
void Forward::visitCombining(Operation *op) {
  size_t count = op->getNumResults();
  SmallVector<Value> results(op->getResults()),
      added = pass(op, op->getOperands().take_front(count), results);
  for (Region &region : op->getRegions()) {
    Block &combiner = region.front();
    auto arguments = llvm::to_vector(combiner.getArguments());
    addArguments(combiner, {arguments.begin(), arguments.begin() + count});
    addArguments(combiner, {arguments.begin() + count, arguments.end()});
    visit(combiner);
    Operation *end = combiner.getTerminator();
    append(end, pass(end, end->getOperands(), results));
  }
  TypeSwitch<Operation *>(addResults(op))
      .Case([&](tile::ReduceOp reduce) {
        reduce->insertOperands(count, added);
        for (Value tangent : added)
          append(reduce, Builder(reduce).zero(getElementTypeOrSelf(tangent)));
      })
      .Case<tile::ScanOp, tile::SortOp>(
          [&](auto own) { own.getSourcesMutable().append(added); });
}

void Forward::visitWrite(Builder &b, tile::AccessOpInterface write) {
  Value tangent = get(b, write.getTile());
  if (isTake(write)) {
    tangents[write->getResult(0)] =
        b.take(getTwin(write.getMemory()), Place::of(write), tangent.getType());
    return;
  }
  if (auto atomic = dyn_cast<tile::AtomicOp>(*write)) {
    tangents[atomic] =
        diff::MissingOp::create(b, tangent.getType(), kOldReason);
    if (atomic.getKind() == tile::AtomicKind::Add) {
      b.atomic(atomic.getKind(), tangent, getTwin(write.getMemory()),
               Place::of(write));
      return;
    }
    tangent = diff::MissingOp::create(b, tangent.getType(), kAtomicReason);
  }
  b.store(tangent, getTwin(write.getMemory()), Place::of(write));
}

Value Forward::derive(Builder &b, Operation *op) {
  Type type = getWideType(op->getResult(0).getType());
  if (auto load = dyn_cast<tile::LoadOp>(op)) {
    Value tangent = b.load(getTwin(load.getMemory()), Place::of(load),
                           tile::getShape(type));
    tangent.getDefiningOp<tile::LoadOp>().setZeroPadded(load.getZeroPadded());
    return b.widen(tangent);
  }
  if (auto dot = dyn_cast<tile::DotOp>(op)) {
    Value sum = tangents.lookup(dot.getAcc());
    if (Value left = tangents.lookup(dot.getA()))
      sum = b.fadd(sum, multiplyAs(b, dot, left, dot.getB()));
    if (Value right = tangents.lookup(dot.getB()))
      sum = b.fadd(sum, multiplyAs(b, dot, dot.getA(), right));
    return sum;
  }
  if (isa<arith::BitcastOp>(op))
    return diff::MissingOp::create(b, type, kBitsReason);
  if (op->hasTrait<OpTrait::Elementwise>()) {
    Value sum;
    for (OpOperand &operand : op->getOpOperands())
      if (Value tangent = tangents.lookup(operand.get());
          tangent && isDerived(operand))
        sum = b.fadd(sum, multiplyByPartial(
                              b, operand,
                              b.convert(tangent, getElementTypeOrSelf(type))));
    return sum;
  }
  // The rest are linear in their floats.
  IRMapping mapping;
  for (Value operand : op->getOperands())
    if (getElementTypeOrSelf(operand).isFloat())
      mapping.map(operand, get(b, operand));
  Value tangent = b.clone(*op, mapping)->getResult(0);
  tangent.setType(type);
  return tangent;
}

void Forward::visit(Operation *op) {
  Builder b(op->getLoc(), op->getContext());
  b.setInsertionPointAfter(op);
  auto isActive = [&](Value value) { return activity.isActive(value); };
  auto reduce = dyn_cast<tile::ReduceOp>(op);
  if (auto grid = dyn_cast<tile::GridOp>(op)) {
    visit(*grid.getBody());
  } else if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op)) {
    visitControl(op);
  } else if (isa<tile::StoreOp, tile::AtomicOp>(op)) {
    if (auto write = cast<tile::AccessOpInterface>(op);
        isActive(write.getMemory()))
      visitWrite(b, write);
  } else if (llvm::none_of(op->getResults(), isActive) ||
             isa<tile::ViewOp>(op)) {
    return;
  } else if (auto scratch = dyn_cast<tile::ScratchOp>(op)) {
    Tensor own = Tensor::of(scratch);
    if (!twins.contains(scratch))
      twins[scratch] = std::make_unique<Twin>(
          b, own, getWideType(own.getElement()), /*isZeroed=*/true);
  } else if (reduce && isa_and_present<arith::AddFOp>(getCombiner(reduce))) {
    tangents[op->getResult(0)] =
        b.sum(get(b, op->getOperand(0)), reduce.getAxisAttr().getInt());
  } else if (reduce && isa_and_present<arith::MaximumFOp, arith::MinimumFOp>(
                           getCombiner(reduce))) {
    auto [wins, count] = findWinners(b, reduce);
    tangents[op->getResult(0)] =
        b.fdiv(b.sum(b.where(wins, get(b, op->getOperand(0))),
                     reduce.getAxisAttr().getInt()),
               count);
  } else if (isa<tile::ReduceOp, tile::ScanOp, tile::SortOp>(op)) {
    visitCombining(op);
  } else {
    Value tangent = derive(b, op);
    tangents[op->getResult(0)] = tangent;
  }
}

void Forward::visit(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
    visit(op);
}

Value Forward::findSlope(Builder &b, Block &function) {
  Value point = function.getArgument(0);
  tangents[point] = b.real(getWideType(point.getType()), 1);
  visit(function);
  b.setInsertionPoint(function.getTerminator());
  return get(b, function.getTerminator()->getOperand(0));
}

Value addTangents(Builder &b, Block &function) {
  return Forward(function, function.getArgument(0)).findSlope(b, function);
}

void addTangents(Builder &b, ArrayRef<TensorPair> tensors) {
  Block &body = *b.getBlock();
  Builder end(body.getTerminator());
  Forward forward(body, listVaried(tensors));
  for (const auto &[primal, before, after] : tensors) {
    if (!forward.activity.isActive(primal.memory))
      continue;
    std::unique_ptr<Twin> &twin =
        forward.twins[tile::getStorage(primal.memory)];
    if ((before || after) && !primal.hasViews()) {
      twin = std::make_unique<Twin>(primal, before ? before : after);
      continue;
    }
    twin = std::make_unique<Twin>(b, primal, getWideType(primal.getElement()),
                                  /*isZeroed=*/true);
    if (before)
      copy(b, before, twin->getTensor());
    if (after)
      copy(end, twin->getTensor().memory, {after, primal.extents});
  }
  forward.visit(body);
  for (const auto &[primal, before, after] : tensors)
    if (after && !before)
      zeroUnlessStored(b, {after, primal.extents});
}

} // namespace tilec::autodiff
