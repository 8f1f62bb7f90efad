#include "compiler/autodiff/Owners.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/autodiff/Cleanup.h"
#include "compiler/autodiff/Handover.h"
#include "compiler/autodiff/Overlap.h"
#include "compiler/autodiff/Residents.h"
#include "compiler/autodiff/Riders.h"
#include "compiler/transforms/Resize.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

#include <deque>

using namespace mlir;

namespace tilec::autodiff {

static constexpr StringLiteral kOwnGridAttr = "diff.own";

/// Whether another launch would get the same by computing it from its operands.
static bool canRepeat(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? !readsChangingMemory(op) && !isa<tile::ScratchOp>(op)
            : isCounter(value);
}

namespace {

/// Adds of one block that can share a grid.
class OwnGrid {
public:
  OwnGrid(tile::AtomicOp add, Handovers &handovers)
      : launch(getLaunch(add)), handovers(handovers), adds{add}, b(add) {}

  /// Finds the owners, and all that the add needs.
  LogicalResult plan();
  /// Takes over the add of `other`, if that has the same grid.
  LogicalResult absorb(const OwnGrid &other);
  /// Takes the other adds of its loop too, if that spares them its dots.
  void carryRiders();
  void build();

private:
  using Sums = SmallVector<Value>;

  bool isOwner(Level level) const { return owners.contains(level.counter); }
  bool isInside(Value value) const {
    return launch->getRegion(0).isAncestor(value.getParentRegion());
  }
  bool dependsOnlyOnOwners(Value value) const;
  LogicalResult need(Value value);

  /// Clones what `value` is computed from, unless that has been done.
  Value get(Value value);
  /// Builds the parts of the nest from `path[depth]` inward.
  Sums enter(size_t depth, const Sums &sums);
  Sums enterLevels(size_t depth, ArrayRef<Level> own, const Sums &sums);
  Sums guard(Value condition, const Sums &sums,
             function_ref<Sums(const Sums &)> enterRest);
  void setCounter(Level level, Value own);
  Value findFirstGuarded(Level level, Value start, Value stop, Value step,
                         size_t depth);
  Sums addTerms(const Sums &sums);

  tile::GridOp launch;
  Handovers &handovers;
  /// Those that become sums, and those that stay atomic.
  SmallVector<tile::AtomicOp> adds, riding;
  Builder b;
  /// The blocks from the launch's to that of the adds.
  SmallVector<Block *> path;
  SmallVector<Level> levels;
  SetVector<Value> owners;
  /// The body of the innermost loop among the owners, or else the launch's.
  Region *core = nullptr;
  SetVector<Value> needed;
  DenseMap<Value, tile::StoreOp> handedOver;
  /// The loops among the owners whose iterations need no guard.
  DenseSet<Operation *> sure;
  IRMapping mapping;
};

} // namespace

bool OwnGrid::dependsOnlyOnOwners(Value value) const {
  return llvm::all_of(listSources(value, &launch->getRegion(0)),
                      [&](Value source) {
                        return canRepeat(source) &&
                               (!isCounter(source) || owners.contains(source));
                      });
}

/// What lies outside the core would be computed again for each of its
/// iterations, so it is handed over if it is costly.
LogicalResult OwnGrid::need(Value value) {
  if (!value || !isInside(value) || !needed.insert(value))
    return success();
  Operation *op = value.getDefiningOp();
  auto isCostly = [&](Value source) {
    Operation *own = source.getDefiningOp();
    return !canRepeat(source) || (own && (own->getNumRegions() > 0 ||
                                          isa<tile::DotOp, tile::SortOp>(own)));
  };
  if (!core->isAncestor(value.getParentRegion()) &&
      !isa_and_present<tile::BroadcastOp, tile::PermuteOp, tile::MaskOp>(op) &&
      llvm::any_of(listSources(value, &launch.getRegion()), isCostly)) {
    tile::StoreOp store = handedOver[value] = handovers.get(value);
    return success(store &&
                   llvm::all_of(listSources(store->getOperands().drop_front(),
                                            &launch.getRegion()),
                                canRepeat));
  }
  if (!canRepeat(value))
    return failure();
  return success(!op || llvm::all_of(listOperands(op), [&](Value operand) {
    return succeeded(need(operand));
  }));
}

LogicalResult OwnGrid::plan() {
  tile::AtomicOp add = adds.front();
  FailureOr<SmallVector<Level>> around =
      listLevels(add, launch->getParentRegion());
  SetVector<Value> placing = listSources(add.getOffsets(), &launch.getRegion());
  if (failed(around) || !llvm::all_of(placing, canRepeat))
    return failure();
  levels = *around;
  core = &launch.getRegion();
  Builder host(launch);
  for (Level level : levels) {
    if (!placing.contains(level.counter))
      continue;
    owners.insert(level.counter);
    scf::ForOp loop = level.getLoop();
    if (!buildUpperBound(host, level.getStop(), launch) ||
        (loop && (!getConstantIntValue(loop.getStep()) ||
                  (isInside(loop.getLowerBound()) &&
                   !getConstantIntValue(loop.getLowerBound())))))
      return failure();
    core = loop ? &loop.getRegion() : core;
  }
  if (owners.size() == levels.size())
    return failure();

  SmallVector<Value> used(add->getOperands());
  for (Operation *op = add; op != launch; op = op->getParentOp()) {
    path.insert(path.begin(), op->getBlock());
    Operation *parent = op->getParentOp();
    llvm::append_range(used, isa<scf::ForOp>(parent)
                                 ? parent->getOperands().take_front(3)
                                 : parent->getOperands());
  }
  return success(
      llvm::all_of(used, [&](Value value) { return succeeded(need(value)); }));
}

LogicalResult OwnGrid::absorb(const OwnGrid &other) {
  if (other.path != path || other.owners != owners)
    return failure();
  adds.append(other.adds);
  needed.insert_range(other.needed);
  handedOver.insert_range(other.handedOver);
  return success();
}

/// Whether `launch` only adds to the tensor of `add`, which outlives its items.
static bool isUnobserved(tile::AtomicOp add, tile::GridOp launch) {
  Value storage = tile::getStorage(add.getMemory());
  return !launch->isAncestor(storage.getParentRegion()->getParentOp()) &&
         llvm::all_of(listAccesses(storage), [&](Operation *op) {
           return !launch->isAncestor(op) || isPlainAdd(op);
         });
}

void OwnGrid::carryRiders() {
  auto loop = dyn_cast<scf::ForOp>(core->getParentOp());
  if (!loop || path.back() != loop.getBody())
    return;
  auto sharesDot = [&](tile::AtomicOp add) {
    return llvm::any_of(listSources(add.getTile(), core), [&](Value source) {
      return source.getDefiningOp<tile::DotOp>() && needed.contains(source);
    });
  };
  Riders riders;
  auto before = std::pair(needed, handedOver);
  if (failed(riders.find(loop, adds)) ||
      llvm::none_of(riders.getAdds(), sharesDot) ||
      !llvm::all_of(riders.getAdds(), [&](tile::AtomicOp add) {
        return isUnobserved(add, launch) &&
               llvm::all_of(add->getOperands(), [&](Value operand) {
                 return succeeded(need(operand));
               });
      })) {
    std::tie(needed, handedOver) = before;
    return riders.reject();
  }
  riders.accept();
  for (tile::AtomicOp add : riders.getAdds())
    (llvm::all_of(add.getOffsets(),
                  [&](Value offset) { return dependsOnlyOnOwners(offset); })
         ? adds
         : riding)
        .push_back(add);
}

Value OwnGrid::get(Value value) {
  if (!value || !isInside(value))
    return value;
  if (Value known = mapping.lookupOrNull(value))
    return known;
  if (tile::StoreOp store = handedOver.lookup(value)) {
    for (Value operand : store->getOperands().drop_front())
      get(operand);
    mapping.map(value, b.load(store.getMemory(), Place::of(store).map(mapping),
                              tile::getShape(value)));
  } else {
    Operation *op = value.getDefiningOp();
    for (Value operand : listOperands(op))
      get(operand);
    dropEffects(b.clone(*op, mapping));
  }
  return mapping.lookup(value);
}

/// `sum` plus what of `term` lies within `lengths`. The operands of a product
/// take its masks and its transposition, so that it can add in place.
static Value accumulate(Builder &b, Value sum, Value term,
                        const Lengths &lengths) {
  auto turn = term.getDefiningOp<tile::PermuteOp>();
  auto dot = (turn ? turn.getSource() : term).getDefiningOp<tile::DotOp>();
  if (!dot || dot.getType().getRank() != 2 || lengths.empty() ||
      !matchPattern(dot.getAcc(), m_AnyZeroFloat()))
    return b.fadd(sum, b.mask(term, lengths));
  std::array<Value, 2> factors{dot.getA(), dot.getB()};
  if (turn)
    factors = {b.transpose(dot.getB()), b.transpose(dot.getA())};
  for (auto [axis, length] : lengths) {
    Value &factor = factors[axis];
    auto inner = factor.getDefiningOp<tile::PermuteOp>();
    factor = inner
                 ? b.transpose(b.mask(inner.getSource(), {{1 - axis, length}}))
                 : b.mask(factor, {{axis, length}});
  }
  return tile::DotOp::create(b, factors[0], factors[1], sum,
                             dot.getPrecision());
}

OwnGrid::Sums OwnGrid::addTerms(const Sums &sums) {
  Sums totals;
  for (auto [add, sum] : llvm::zip_equal(adds, sums)) {
    Value term = get(add.getTile());
    Lengths varying;
    for (auto [axis, length] : Place::of(add).lengths)
      if (!dependsOnlyOnOwners(length))
        varying.emplace_back(axis, get(length));
    if (add.getMask())
      term = b.where(get(add.getMask()), term);
    totals.push_back(accumulate(b, sum, term, varying));
  }
  for (tile::AtomicOp add : riding) {
    for (Value operand : add->getOperands())
      get(operand);
    b.clone(*add, mapping);
  }
  return totals;
}

OwnGrid::Sums OwnGrid::guard(Value condition, const Sums &sums,
                             function_ref<Sums(const Sums &)> enterRest) {
  scf::IfOp branch = b.enterIf(condition, ValueRange(sums).getTypes());
  b.yield(enterRest(sums));
  b.setInsertionPointToStart(branch.elseBlock());
  b.yield(sums);
  return branch.getResults();
}

/// The size of the `tiles` that a grid's axis counts, or else 1.
static int64_t getTileSize(Level level) {
  auto count = level.getStop().getDefiningOp<arith::CeilDivSIOp>();
  return count && !level.getLoop()
             ? std::max<int64_t>(
                   getConstantIntValue(count.getRhs()).value_or(1), 1)
             : 1;
}

/// Whether `value` is the stop of the span that an axis over `tiles` gives.
static bool isStopOfTile(Value value, Level level) {
  int64_t size = getTileSize(level);
  tile::LengthOp span = findSpanEndingAt(value);
  auto start = span ? span.getStart().getDefiningOp<arith::MulIOp>() : nullptr;
  return start && size > 1 && start.getLhs() == level.counter &&
         getConstantIntValue(start.getRhs()) == size &&
         std::cmp_equal(span.getCapacity(), size) &&
         span.getStop() == level.getStop().getDefiningOp()->getOperand(0);
}

/// If the guard within the loop over `level` holds from some iteration on, as
/// under a causal mask, the loop can start there and needs none.
Value OwnGrid::findFirstGuarded(Level level, Value start, Value stop,
                                Value step, size_t depth) {
  auto inner = depth + 1 < path.size()
                   ? dyn_cast<scf::ForOp>(path[depth + 1]->getParentOp())
                   : nullptr;
  if (!inner || !owners.contains(inner.getInductionVar()) ||
      !isInside(inner.getUpperBound()) ||
      !rises(inner.getUpperBound(), level.counter))
    return start;
  sure.insert(inner);
  // A formula shows the search how long each item is.
  if (isStopOfTile(inner.getUpperBound(), level)) {
    Value own = b.smax(get(inner.getInductionVar()), 0);
    return b.mul(b.select(b.slt(own, stop),
                          b.apply<arith::FloorDivSIOp>(own, step),
                          b.smax(get(level.getStop()), 0)),
                 getTileSize(level));
  }
  IRMapping outer = mapping;
  scf::ForOp search = b.enterLoop(start, stop, step, start);
  setCounter(level, search.getInductionVar());
  Value isReached =
      b.slt(get(inner.getInductionVar()), get(inner.getUpperBound()));
  b.yield(b.select(isReached, search.getRegionIterArg(0),
                   b.add(search.getInductionVar(), step)));
  mapping = outer;
  return search.getResult(0);
}

/// An axis over `tiles` becomes the loop that the front end would make of it.
void OwnGrid::setCounter(Level level, Value own) {
  int64_t size = getTileSize(level);
  mapping.map(level.counter, b.apply<arith::FloorDivSIOp>(own, size));
  for (Operation *user : level.counter.getUsers())
    if (isa<arith::MulIOp>(user) &&
        getConstantIntValue(user->getOperand(1)) == size)
      mapping.map(user->getResult(0), own);
}

OwnGrid::Sums OwnGrid::enterLevels(size_t depth, ArrayRef<Level> own,
                                   const Sums &sums) {
  if (own.empty())
    return enter(depth + 1, sums);
  Level level = own.front();
  scf::ForOp loop = level.getLoop();
  auto enterRest = [&](const Sums &inner) {
    return enterLevels(depth, own.drop_front(), inner);
  };
  if (isOwner(level)) {
    if (!isInside(level.getStop()) || sure.contains(level.getOwner()))
      return enterRest(sums);
    return guard(b.slt(get(level.counter), get(level.getStop())), sums,
                 enterRest);
  }
  int64_t size = getTileSize(level);
  Value start = loop ? get(loop.getLowerBound()) : b.i64(0),
        step = loop ? get(loop.getStep()) : b.i64(size),
        stop = get(size > 1 ? level.getStop().getDefiningOp()->getOperand(0)
                            : level.getStop());
  if (llvm::all_of(own.drop_front(), [&](Level each) { return isOwner(each); }))
    start = findFirstGuarded(level, start, stop, step, depth);
  scf::ForOp built = b.enterLoop(start, stop, step, sums);
  setCounter(level, built.getInductionVar());
  b.yield(enterRest(Sums(built.getRegionIterArgs())));
  return built.getResults();
}

OwnGrid::Sums OwnGrid::enter(size_t depth, const Sums &sums) {
  if (depth == path.size())
    return addTerms(sums);
  if (auto branch = dyn_cast<scf::IfOp>(path[depth]->getParentOp()))
    return guard(
        b.bitXor(get(branch.getCondition()), path[depth] != branch.thenBlock()),
        sums, [&](const Sums &inner) { return enter(depth + 1, inner); });
  return enterLevels(depth,
                     llvm::filter_to_vector(levels,
                                            [&](Level level) {
                                              return level.counter.getOwner() ==
                                                     path[depth];
                                            }),
                     sums);
}

void OwnGrid::build() {
  b.setInsertionPointAfter(launch);
  auto own = llvm::filter_to_vector(
      levels, [&](Level level) { return isOwner(level); });
  auto getStart = [&](scf::ForOp loop) {
    return buildUpperBound(b, loop.getLowerBound(), launch);
  };
  auto getStep = [](scf::ForOp loop) {
    return getConstantIntValue(loop.getStep()).value_or(1);
  };
  SmallVector<Value> counts;
  for (Level level : own) {
    Value stop = buildUpperBound(b, level.getStop(), launch);
    scf::ForOp loop = level.getLoop();
    counts.push_back(loop ? b.apply<arith::CeilDivSIOp>(
                                b.sub(stop, getStart(loop)), getStep(loop))
                          : stop);
  }
  if (counts.empty())
    counts.push_back(b.i64(1));
  auto grid = tile::GridOp::create(b, counts);
  grid->setLoc(launch.getLoc());
  grid->setAttr(kOwnGridAttr, b.getUnitAttr());
  b.setInsertionPointToStart(grid.getBody());
  for (auto [level, index] : llvm::zip(own, grid.getBody()->getArguments())) {
    scf::ForOp loop = level.getLoop();
    mapping.map(level.counter,
                loop ? b.add(b.mul(index, getStep(loop)), getStart(loop))
                     : Value(index));
  }
  // What the owners alone decide is found once, before the loops.
  for (Value value : needed)
    if (!handedOver.contains(value) && dependsOnlyOnOwners(value) &&
        (tile::getShape(value).empty() || value.getDefiningOp<tile::LoadOp>()))
      get(value);
  auto isOwned = [&](Value value) { return dependsOnlyOnOwners(value); };
  auto getOwned = [&](Value value) { return get(value); };
  Residents residents(b, launch, isOwned, getOwned);
  for (Value value : needed)
    if (!handedOver.contains(value) && !isOwned(value))
      if (Value resident = residents.build(value, /*loosens=*/!riding.empty()))
        mapping.map(value, resident);
  auto places = llvm::map_to_vector<1>(adds, [&](tile::AtomicOp add) {
    Place place = Place::of(add);
    llvm::erase_if(place.lengths, [&](const auto &length) {
      return !dependsOnlyOnOwners(length.second);
    });
    for (Value offset : place.offsets)
      get(offset);
    place.mask = nullptr;
    return place.map(mapping);
  });
  Sums sums = enter(0, llvm::map_to_vector(adds, [&](tile::AtomicOp add) {
                      return b.zero(add.getType());
                    }));
  for (auto [add, sum, place] : llvm::zip_equal(adds, sums, places)) {
    b.setLoc(add.getLoc());
    b.atomic(tile::AtomicKind::Add, sum, add.getMemory(), place);
  }
  for (tile::AtomicOp add : llvm::concat<tile::AtomicOp>(adds, riding))
    add.erase();
}

static bool comesOfDot(Value term) {
  Operation *op = term.getDefiningOp();
  if (!op || isa<tile::DotOp>(op))
    return op != nullptr;
  return (op->hasTrait<OpTrait::Elementwise>() ||
          isa<tile::MaskOp, tile::PermuteOp, tile::ReshapeOp>(op)) &&
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return operand.getParentBlock() == op->getBlock() &&
                  comesOfDot(operand);
         });
}

/// What only the cotangents of a whole item decide is then handed over as it is
/// used, and not computed from its parts in every iteration.
static void hoistInvariants(scf::ForOp loop) {
  for (Operation &op : llvm::make_early_inc_range(*loop.getBody()))
    if (op.hasTrait<OpTrait::Elementwise>() && isPure(&op) &&
        llvm::all_of(op.getOperands(), [&](Value operand) {
          return loop.isDefinedOutsideOfLoop(operand);
        }))
      op.moveBefore(loop);
}

/// A product's tiles suit it when its depth is their shortest side.
static void turnTiles(tile::GridOp grid) {
  SmallVector<tile::DotOp> dots = collect<tile::DotOp>(grid);
  if (dots.size() != 1)
    return;
  tile::DotOp dot = dots.front();
  int64_t columns = dot.getType().getRank() - 1;
  ArrayRef<int64_t> shape = dot.getType().getShape();
  int64_t axis = columns - (shape[columns - 1] < shape[columns]),
          side = shape[axis], depth = tile::getShape(dot.getA()).back();
  if (side < depth && succeeded(resizeAxis(dot.getA(), columns, side)) &&
      failed(resizeAxis(dot, axis, depth)))
    (void)resizeAxis(dot.getA(), columns, depth);
}

void giveOwnGrids(func::FuncOp kernel, bool takesAll) {
  kernel.walk(hoistInvariants);
  simplify(kernel);
  for (tile::GridOp launch : listOutermostGrids(kernel)) {
    Handovers handovers(launch);
    std::deque<OwnGrid> grids;
    for (tile::AtomicOp add : collect<tile::AtomicOp>(launch)) {
      if (!isUnobserved(add, launch) ||
          !(takesAll || comesOfDot(add.getTile())))
        continue;
      OwnGrid own(add, handovers);
      if (succeeded(own.plan()) && llvm::none_of(grids, [&](OwnGrid &other) {
            return succeeded(other.absorb(own));
          }))
        grids.push_back(std::move(own));
    }
    if (grids.size() == 1 && !takesAll)
      grids.front().carryRiders();
    for (OwnGrid &own : grids)
      own.build();
  }
  simplify(kernel);
  for (tile::GridOp grid : listOutermostGrids(kernel))
    if (grid->removeAttr(kOwnGridAttr))
      turnTiles(grid);
}

} // namespace tilec::autodiff
