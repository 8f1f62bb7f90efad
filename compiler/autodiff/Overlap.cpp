#include "compiler/autodiff/Overlap.h"

#include "compiler/analysis/Accesses.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tilec::autodiff {

using Access = tile::AccessOpInterface;

namespace {

/// An index, as a constant plus multiples of other values.
struct Sum {
  llvm::MapVector<Value, int64_t> terms;
  int64_t constant = 0;

  explicit Sum(Value index) { add(index, 1); }
  void add(Value index, int64_t factor);
};

/// What some dimensions of an access tell of the iteration.
class Teller {
public:
  Teller(Access access, Region *scope, function_ref<bool(size_t dim)> isUsed);

  /// Whether `value` is the same whenever the told counters are.
  bool isTold(Value value) const;

  DenseSet<Value> told;

private:
  void learn(Value offset, int64_t width);

  Region *scope;
};

} // namespace

void Sum::add(Value index, int64_t factor) {
  constexpr int64_t kLarge = int64_t{1} << 30; // Products stay in 64 bits.
  auto getSmall = [&](Value value) {
    std::optional<int64_t> number = getConstantIntValue(value);
    return number > -kLarge && number < kLarge && std::abs(factor) < kLarge
               ? number
               : std::nullopt;
  };
  Operation *op = index.getDefiningOp();
  if (std::optional<int64_t> number = getSmall(index)) {
    constant += factor * *number;
  } else if (isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
    add(op->getOperand(0), factor);
    add(op->getOperand(1), isa<arith::AddIOp>(op) ? factor : -factor);
  } else if (std::optional<int64_t> scale = isa_and_present<arith::MulIOp>(op)
                                                ? getSmall(op->getOperand(1))
                                                : std::nullopt) {
    add(op->getOperand(0), factor * *scale);
  } else {
    terms[index] += factor;
    if (terms[index] == 0)
      terms.erase(index);
  }
}

/// From the first to the last position that a dimension reaches at a time.
static int64_t getWidth(Access access, size_t dim) {
  int64_t axis = access.getAxes()[dim];
  return axis < 0 ? 1
                  : ((tile::getShape(access.getTile())[axis] - 1) *
                     access.getSteps()[dim]) +
                        1;
}

Teller::Teller(Access access, Region *scope, function_ref<bool(size_t)> isUsed)
    : scope(scope) {
  for (Level level : listLevels(access, scope).value_or(SmallVector<Level>()))
    if (!level.getLoop() && isOneInteger(level.getStop()))
      told.insert(level.counter);
  for (size_t known = SIZE_MAX;
       std::exchange(known, told.size()) != told.size();)
    for (auto [dim, offset] : llvm::enumerate(access.getOffsets()))
      if (isUsed(dim) && tile::getShape(offset).empty())
        learn(offset, getWidth(access, dim));
}

bool Teller::isTold(Value value) const {
  auto mayChange = [&](Operation *op) {
    auto access = dyn_cast<Access>(op);
    return WalkResult(failure(
        access && isWrittenIn(scope->getParentOp(), access.getMemory())));
  };
  return llvm::all_of(listSources(value, scope), [&](Value source) {
    if (source.getParentRegion() == scope)
      return true;
    Operation *op = source.getDefiningOp();
    return op ? !op->walk(mayChange).wasInterrupted() : told.contains(source);
  });
}

void Teller::learn(Value offset, int64_t width) {
  Sum sum(offset);
  sum.terms.remove_if([&](const auto &term) { return isTold(term.first); });
  if (sum.terms.size() != 1 || !isCounter(sum.terms.front().first))
    return;
  auto [counter, factor] = sum.terms.front();
  scf::ForOp loop = scf::getForInductionVarOwner(counter);
  int64_t step = loop && isTold(loop.getLowerBound())
                     ? getConstantIntValue(loop.getStep()).value_or(1)
                     : 1;
  if (llvm::divideCeilSigned(width, std::abs(factor)) > step)
    return;
  told.insert(counter);
  // `range(p, stop, parts)` tells its `p`.
  if (auto start = dyn_cast_if_present<BlockArgument>(
          loop ? Value(loop.getLowerBound()) : Value());
      start && isa<tile::GridOp>(start.getOwner()->getParentOp()) &&
      Level{start}.getStop() == loop.getStep())
    told.insert(start);
}

/// What the dimensions tell in which all of `accesses` are alike.
static Teller tellInCommon(ArrayRef<Access> accesses, Region *scope) {
  Access first = accesses.front();
  return {first, scope, [&](size_t dim) {
            return llvm::all_of(accesses, [&](Access other) {
              return other.getMemory() == first.getMemory() &&
                     other.getOffsets()[dim] == first.getOffsets()[dim] &&
                     getWidth(other, dim) == getWidth(first, dim);
            });
          }};
}

DenseSet<Value> findToldCounters(ArrayRef<Access> accesses, Region *scope) {
  return tellInCommon(accesses, scope).told;
}

static bool isOneToOne(Access access) {
  return llvm::all_of(
      llvm::enumerate(tile::getShape(access.getTile())), [&](auto axis) {
        return axis.value() == 1 || access.getDimAlong(axis.index());
      });
}

static bool reachesOnce(Access access, Region *scope) {
  FailureOr<SmallVector<Level>> levels = listLevels(access, scope);
  DenseSet<Value> told = findToldCounters(access, scope);
  return succeeded(levels) && isOneToOne(access) &&
         llvm::all_of(*levels, [&](Level level) {
           return told.contains(level.counter);
         });
}

/// The dimensions in which the two are alike tell that they are in the same
/// iteration, and something else then keeps them apart.
static bool areDisjoint(Access a, Access b, Region *scope) {
  if (a.getMemory() != b.getMemory())
    return false;
  Teller teller = tellInCommon({a, b}, scope);
  for (auto branch = a->getParentOfType<scf::IfOp>();
       branch && scope->isAncestor(branch->getParentRegion());
       branch = branch->getParentOfType<scf::IfOp>())
    if (branch->isAncestor(b) && teller.isTold(branch.getCondition()) &&
        branch.getThenRegion().isAncestor(a->getParentRegion()) !=
            branch.getThenRegion().isAncestor(b->getParentRegion()))
      return true;
  return llvm::any_of(llvm::seq(a.getOffsets().size()), [&](size_t dim) {
    Value first = a.getOffsets()[dim], second = b.getOffsets()[dim];
    if (!tile::getShape(first).empty() || !tile::getShape(second).empty() ||
        !teller.isTold(first))
      return false;
    Sum gap(second);
    gap.add(first, -1);
    int64_t step = std::gcd(a.getSteps()[dim], b.getSteps()[dim]);
    return gap.terms.empty() &&
           (gap.constant >= getWidth(a, dim) ||
            -gap.constant >= getWidth(b, dim) || gap.constant % step != 0);
  });
}

bool reachOnce(ArrayRef<Access> accesses, Region *scope) {
  constexpr size_t kMostCompared = 64;
  return accesses.size() <= kMostCompared &&
         llvm::all_of(llvm::enumerate(accesses), [&](auto each) {
           return reachesOnce(each.value(), scope) &&
                  llvm::all_of(accesses.take_front(each.index()),
                               [&](Access other) {
                                 return areDisjoint(other, each.value(), scope);
                               });
         });
}

bool isPlainAdd(Operation *op) {
  auto atomic = dyn_cast<tile::AtomicOp>(op);
  return atomic && atomic.getKind() == tile::AtomicKind::Add &&
         atomic.getOrder() == tile::MemoryOrder::Relaxed &&
         getElementTypeOrSelf(atomic.getTile()).isFloat() && op->use_empty();
}

SmallVector<Access> listAccesses(Value storage) {
  SmallVector<Access> accesses;
  for (Value view : tile::listViews(storage))
    for (Operation *user : view.getUsers())
      if (auto access = dyn_cast<Access>(user))
        accesses.push_back(access);
  return accesses;
}

bool readsChangingMemory(Operation *op) {
  return op
      ->walk([](Access access) {
        return WalkResult(
            failure(access->getNumResults() > 0 && !access->use_empty() &&
                    isWrittenIn(getLaunch(access), access.getMemory())));
      })
      .wasInterrupted();
}

bool maySeeOwnWrite(tile::LoadOp load) {
  tile::GridOp launch = getLaunch(load);
  return llvm::any_of(
      listAccesses(tile::getStorage(load.getMemory())), [&](Access write) {
        if (isa<tile::LoadOp>(write) || !launch->isAncestor(write))
          return false;
        Operation *own = load;
        while (!own->getBlock()->findAncestorOpInBlock(*write))
          own = own->getParentOp();
        Operation *other = own->getBlock()->findAncestorOpInBlock(*write);
        if (other->isBeforeInBlock(own))
          return true;
        auto loop = own->getParentOfType<LoopLikeOpInterface>();
        bool isUpdate = write.getMemory() == load.getMemory() &&
                        haveSamePlace(write, load) &&
                        reachesOnce(write, launch->getParentRegion());
        return loop && launch->isAncestor(loop) && !isUpdate;
      });
}

} // namespace tilec::autodiff
