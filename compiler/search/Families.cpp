#include "compiler/search/Families.h"

#include "compiler/analysis/Dependences.h"

#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;

namespace tilec {

static bool isMatrix(Value value) { return tile::getShape(value).size() == 2; }

/// The values that lie the same way round as the matrix of `use`.
static SmallVector<Value, 2> getTied(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto dot = dyn_cast<tile::DotOp>(op); dot && &use == &dot.getAccMutable())
    return {dot};
  if (op->hasTrait<OpTrait::Elementwise>() ||
      isa<tile::MaskOp, tile::ScanOp>(op))
    return op->getResults();
  if (!isControl(op))
    return {};
  return getCarriers(use);
}

Families::Families(tile::GridOp grid) : grid(grid) {
  SetVector<Value> members;
  grid.walk([&](tile::DotOp dot) {
    if (isMatrix(dot))
      members.insert(dot);
  });
  llvm::EquivalenceClasses<void *> ties;
  for (size_t next = 0; next < members.size(); ++next) {
    for (OpOperand &use : members[next].getUses()) {
      for (Value tied : getTied(use)) {
        members.insert(tied);
        ties.unionSets(use.get().getAsOpaquePointer(),
                       tied.getAsOpaquePointer());
      }
    }
  }
  DenseMap<void *, unsigned> leaders;
  for (Value member : members)
    numbers[member] = leaders
                          .try_emplace(ties.getOrInsertLeaderValue(
                                           member.getAsOpaquePointer()),
                                       leaders.size())
                          .first->second;
  count = leaders.size();

  for (auto [member, family] : numbers)
    kin[member] = {family};
  for (size_t next = 0; next < members.size(); ++next) {
    Kin own = kin[members[next]];
    for (OpOperand &use : members[next].getUses()) {
      auto permute = dyn_cast<tile::PermuteOp>(use.getOwner());
      for (Value heir : permute ? SmallVector<Value, 2>{permute} : getTied(use))
        if (members.insert(heir))
          kin[heir] = {own.family, own.isTransposed != bool(permute)};
    }
  }
}

static Type getTransposed(Type matrix) {
  ArrayRef<int64_t> shape = tile::getShape(matrix);
  return tile::getTileType({shape[1], shape[0]}, getElementTypeOrSelf(matrix));
}

static SmallVector<int64_t> swapAxes(ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(axes, [](int64_t axis) { return 1 - axis; });
}

static Value permute(Value matrix) {
  OpBuilder b(matrix.getContext());
  b.setInsertionPointAfterValue(matrix);
  return tile::PermuteOp::create(b, matrix.getLoc(), matrix,
                                 ArrayRef<int64_t>{1, 0});
}

/// The transpose of a matrix that a family only reads. Broadcasts, and the
/// arithmetic on them, are made afresh, since later passes look for them.
static Value remake(Value matrix, DenseMap<Value, Value> &made) {
  if (Value known = made.lookup(matrix))
    return known;
  Operation *op = matrix.getDefiningOp();
  if (!op || op->getNumResults() > 1 ||
      (!isa<tile::BroadcastOp>(op) && !op->hasTrait<OpTrait::Elementwise>()))
    return made[matrix] = permute(matrix);
  Operation *copy = OpBuilder(op).clone(*op);
  copy->getResult(0).setType(getTransposed(matrix.getType()));
  for (OpOperand &use : copy->getOpOperands()) {
    if (isMatrix(use.get()))
      use.set(remake(use.get(), made));
    else if (auto broadcast = dyn_cast<tile::BroadcastOp>(copy))
      broadcast.setAxes(swapAxes(broadcast.getAxes()));
  }
  return made[matrix] = copy->getResult(0);
}

void Families::transpose(unsigned family) {
  auto isMember = [&](Value value) {
    return numbers.contains(value) && numbers[value] == family;
  };
  SetVector<Value> members;
  members.insert_range(
      llvm::make_filter_range(llvm::make_first_range(numbers), isMember));
  // The ops that work on the family, whichever way round it lies.
  auto isInner = [&](OpOperand &use) {
    return isa<tile::ReduceOp>(use.getOwner())
               ? llvm::any_of(use.getOwner()->getOperands(), isMember)
               : llvm::any_of(getTied(use), isMember);
  };
  SmallVector<OpOperand *> leaving, entering;
  SetVector<Operation *> inner;

  grid.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      if (!isMatrix(use.get()))
        continue;
      if (isInner(use))
        inner.insert(op);
      if (isInner(use) != isMember(use.get()))
        (isInner(use) ? entering : leaving).push_back(&use);
    }
  });

  for (Value member : members)
    member.setType(getTransposed(member.getType()));
  DenseMap<Value, Value> made;
  for (OpOperand *use : leaving) {
    Value &back = made[use->get()];
    use->set(back = back ? back : permute(use->get()));
  }
  made.clear();
  for (OpOperand *use : entering)
    use->set(remake(use->get(), made));
  for (Operation *op : inner)
    TypeSwitch<Operation *>(op)
        .Case([&](tile::DotOp dot) {
          Value left = permute(dot.getB());
          dot.getBMutable().set(permute(dot.getA()));
          dot.getAMutable().set(left);
        })
        .Case([](tile::MaskOp mask) {
          // Its axes stand in rising order.
          SmallVector<int64_t> axes = swapAxes(mask.getLengthAxes());
          std::ranges::reverse(axes);
          mask.setLengthAxes(axes);
          mask.getLengthsMutable().assign(
              llvm::to_vector(llvm::reverse(mask.getLengths())));
        })
        .Case<tile::ReduceOp, tile::ScanOp>(
            [](auto along) { along.setAxis(1 - along.getAxis()); });
}

} // namespace tilec
