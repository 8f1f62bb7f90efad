#include "compiler/autodiff/Adjoint.h"

#include "compiler/autodiff/Checkpoints.h"
#include "compiler/autodiff/Overlap.h"
#include "compiler/autodiff/Partials.h"

#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec::autodiff {

Value Adjoint::mask(Value term, Lengths lengths, const Lengths &others) {
  llvm::erase_if(lengths, [&](const auto &length) {
    return llvm::is_contained(others, length);
  });
  for (auto &[axis, length] : lengths)
    length = launch.replay.get(length);
  return b.mask(term, lengths);
}

void Adjoint::add(Value value, Value term) {
  if (term && isActive(value))
    cotangents[value] = b.fadd(
        cotangents.lookup(value),
        b.convert(term, getElementTypeOrSelf(getWideType(value.getType()))));
}

void Adjoint::add(OpOperand &use, Value term) {
  if (term && isActive(use.get()))
    add(use.get(),
        mask(term, launch.demand.get(use), launch.demand.get(use.get())));
}

SmallVector<Value> Adjoint::getAll(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) {
    return b.orZero(cotangents.lookup(value), value);
  });
}

void Adjoint::refuse(Operation *op, const Twine &reason) {
  launch.hasFailed = true;
  emitRefusal(op->getLoc(), reason);
}

bool Adjoint::isNeeded(Operation *op) const {
  auto takesCotangent = [&](tile::AccessOpInterface access) {
    return WalkResult(failure(!isa<tile::LoadOp>(access) &&
                              isActive(access.getMemory()) &&
                              launch.shadows.get(access.getMemory())));
  };
  return llvm::any_of(
             op->getResults(),
             [&](Value value) { return cotangents.contains(value); }) ||
         op->walk(takesCotangent).wasInterrupted();
}

SmallVector<Value> Adjoint::listCaptured(Operation *op) const {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return llvm::filter_to_vector(used, [&](Value value) {
    return isActive(value) && !isa<tile::MemoryType>(value.getType());
  });
}

void Adjoint::run(Block &block, ArrayRef<Value> given) {
  launch.replay.run(b, block);
  for (auto scratch : block.getOps<tile::ScratchOp>())
    if (isActive(scratch))
      launch.shadows.add(b, scratch, launch.replay.get(scratch.getExtents()));
  for (auto [index, cotangent] : llvm::enumerate(given))
    add(block.getTerminator()->getOpOperand(index), cotangent);
  for (Operation &op : llvm::reverse(block)) {
    b.setLoc(op.getLoc());
    if (isNeeded(&op))
      reverse(&op);
  }
}

void Adjoint::reverse(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case<tile::GridOp, scf::IfOp, scf::ForOp, tile::LoadOp, tile::StoreOp,
            tile::AtomicOp>([&](auto known) { reverse(known); })
      .Case<tile::BroadcastOp, tile::PermuteOp, tile::ReshapeOp, tile::SliceOp,
            tile::ConcatOp, tile::GatherOp, tile::MaskOp, tile::DotOp,
            tile::SortOp, tile::ReduceOp, tile::ScanOp>(
          [&](auto known) { transpose(known); })
      .Case([&](arith::BitcastOp) { refuse(op, kBitsReason); })
      .Case([&](scf::WhileOp) {
        refuse(op, "this loop's end depends on memory that its grid changes, "
                   "so its iterations cannot be counted again");
      })
      .Default([&](Operation *) {
        Operation *replayed = launch.replay.mapping.lookup(op);
        for (OpOperand &use : op->getOpOperands())
          if (isActive(use.get()) && isDerived(use))
            add(use, multiplyByPartial(
                         b, replayed->getOpOperand(use.getOperandNumber()),
                         cotangents.lookup(op->getResult(0))));
      });
}

void Adjoint::reverse(tile::LoadOp load) {
  Value shadow = launch.shadows.get(load.getMemory());
  Place place = Place::of(load);
  Value term = mask(cotangents.lookup(load), launch.demand.get(load),
                    splitMinima(place.lengths));
  b.atomic(tile::AtomicKind::Add, term, shadow,
           place.map(launch.replay.mapping));
}

void Adjoint::reverse(tile::StoreOp store) {
  Value shadow = launch.shadows.get(store.getMemory());
  Place place = Place::of(store).map(launch.replay.mapping);
  Type type = getWideType(store.getTile().getType());
  // Of several that store the same element, exactly one gets its cotangent.
  add(store.getTileMutable(),
      launch.shadows.needsClearing(store.getMemory())
          ? b.take(shadow, place, type)
          : b.widen(b.load(shadow, place, tile::getShape(type))));
}

void Adjoint::reverse(tile::AtomicOp atomic) {
  Value shadow = launch.shadows.get(atomic.getMemory());
  Place place = Place::of(atomic).map(launch.replay.mapping);
  if (isTake(atomic)) {
    b.store(mask(getAll(atomic.getOld()).front(), launch.demand.get(atomic),
                 splitMinima(Place::of(atomic).lengths)),
            shadow, place);
    return;
  }
  if (atomic.getKind() != tile::AtomicKind::Add)
    return refuse(atomic, kAtomicReason);
  if (cotangents.contains(atomic))
    return refuse(atomic, kOldReason);
  add(atomic.getTileMutable(),
      b.widen(b.load(shadow, place, tile::getShape(atomic.getTile()))));
}

void Adjoint::reverse(tile::GridOp grid) {
  auto own = tile::GridOp::create(b, launch.replay.get(grid.getCounts()));
  launch.replay.mapping.map(grid.getBody()->getArguments(),
                            own.getBody()->getArguments());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(own.getBody());
  Adjoint(b, launch).run(*grid.getBody(), {});
}

static SmallVector<Type> listWideTypes(ValueRange values) {
  return llvm::map_to_vector(values.getTypes(), getWideType);
}

void Adjoint::reverse(scf::IfOp branch) {
  SmallVector<Value> captured = listCaptured(branch);
  auto given = llvm::map_to_vector(branch.getResults(), [&](Value value) {
    return cotangents.lookup(value);
  });
  scf::IfOp own = b.enterIf(launch.replay.get(branch.getCondition()),
                            listWideTypes(captured));
  for (auto [side, built] :
       llvm::zip(branch->getRegions(), own->getRegions())) {
    b.setInsertionPointToStart(&built.front());
    Adjoint inner(b, launch);
    for (Value value : captured)
      inner.add(value, cotangents.lookup(value));
    if (!side.empty())
      inner.run(side.front(), given);
    b.yield(inner.getAll(captured));
  }
  for (auto [value, total] : llvm::zip_equal(captured, own.getResults()))
    cotangents[value] = total;
}

/// Whether all that its loop does with `carried` is to add other terms to it.
static bool isSum(BlockArgument carried) {
  auto loop = cast<scf::ForOp>(carried.getOwner()->getParentOp());
  SetVector<Value> sums;
  sums.insert(carried);
  for (size_t next = 0; next < sums.size(); ++next) {
    for (OpOperand &use : sums[next].getUses()) {
      Operation *user = use.getOwner(), *parent = user->getParentOp();
      unsigned index = use.getOperandNumber();
      if (isa<arith::AddFOp>(user) ||
          (isa<arith::SubFOp>(user) && index == 0) ||
          (isa<tile::DotOp>(user) && index == 2))
        sums.insert(user->getResult(0));
      else if (auto inner = dyn_cast<scf::ForOp>(user);
               inner && isSum(inner.getTiedLoopRegionIterArg(&use)))
        sums.insert(inner.getTiedLoopResult(&use));
      else if (isa<scf::YieldOp>(user) && isa<scf::IfOp>(parent))
        sums.insert(parent->getResult(index));
      else if (&use != loop.getTiedLoopYieldedValue(carried))
        return false;
    }
  }
  // Each path must have it exactly once.
  auto count = [&](ValueRange values) {
    return llvm::count_if(values,
                          [&](Value each) { return sums.contains(each); });
  };
  return sums.contains(loop.getTiedLoopYieldedValue(carried)->get()) &&
         llvm::all_of(llvm::drop_begin(sums), [&](Value sum) {
           unsigned index = cast<OpResult>(sum).getResultNumber();
           if (auto branch = sum.getDefiningOp<scf::IfOp>())
             return count({branch.thenYield().getOperand(index),
                           branch.elseYield().getOperand(index)}) == 2;
           return sum.getDefiningOp<scf::ForOp>() ||
                  count(sum.getDefiningOp()->getOperands()) == 1;
         });
}

bool Adjoint::takesAnyOrder(scf::ForOp loop) const {
  auto isOrdered = [&](tile::AccessOpInterface write) {
    Value memory = tile::getStorage(write.getMemory());
    return !isa<tile::LoadOp>(write) && isActive(memory) &&
           loop.isDefinedOutsideOfLoop(memory) &&
           (launch.shadows.needsClearing(memory) || isTake(write) ||
            llvm::any_of(listAccesses(memory), [&](Operation *other) {
              return isa<tile::LoadOp>(other) && loop->isAncestor(other);
            }));
  };
  return llvm::none_of(collect<tile::AccessOpInterface>(loop), isOrdered) &&
         llvm::all_of(loop.getRegionIterArgs(), [&](BlockArgument carried) {
           return !isActive(carried) || isSum(carried);
         });
}

void Adjoint::reverse(scf::ForOp loop) {
  takesAnyOrder(loop) ? reverseInOrder(loop) : reverseBackward(loop);
}

/// Each term of a sum has the sum's cotangent, and no need of its value.
void Adjoint::reverseInOrder(scf::ForOp loop) {
  Replay &replay = launch.replay;
  SmallVector<Value> captured = listCaptured(loop),
                     initial = replay.get(loop.getInitArgs());
  size_t count = initial.size();
  initial.append(getAll(captured));
  auto given = llvm::map_to_vector(
      loop.getResults(), [&](Value value) { return cotangents.lookup(value); });
  scf::ForOp own = b.enterLoop(replay.get(loop.getLowerBound()),
                               replay.get(loop.getUpperBound()),
                               replay.get(loop.getStep()), initial);
  replay.mapping.map(loop.getBody()->getArguments(),
                     own.getBody()->getArguments());
  Adjoint inner(b, launch);
  for (auto [value, total] :
       llvm::zip_equal(captured, own.getRegionIterArgs().drop_front(count)))
    inner.add(value, total);
  inner.run(*loop.getBody(), given);
  SmallVector<Value> passed = replay.get(loop.getYieldedValues());
  passed.append(inner.getAll(captured));
  b.yield(passed);
  for (auto [value, total] :
       llvm::zip_equal(captured, own.getResults().drop_front(count)))
    cotangents[value] = total;
  for (auto [use, cotangent] :
       llvm::zip_equal(loop.getInitArgsMutable(), given))
    add(use, cotangent);
}

void Adjoint::reverseBackward(scf::ForOp loop) {
  Replay &replay = launch.replay;
  Value start = replay.get(loop.getLowerBound()),
        step = replay.get(loop.getStep()),
        trips = buildTrips(b, start, replay.get(loop.getUpperBound()), step);
  auto lengths = llvm::map_to_vector(loop.getResults(), [&](Value result) {
    Lengths own = launch.demand.get(result);
    for (auto &[axis, length] : own)
      length = replay.get(length);
    return own;
  });
  Checkpoints checkpoints(b, replay.get(loop.getInitArgs()), lengths, trips);
  auto enter = [&](Value number, ValueRange state) {
    replay.mapping.map(loop.getInductionVar(),
                       b.add(start, b.mul(number, step)));
    replay.mapping.map(loop.getRegionIterArgs(), state);
  };
  auto advance = [&](Value number, ValueRange state) {
    enter(number, state);
    replay.run(b, *loop.getBody());
    return replay.get(loop.getYieldedValues());
  };

  // The new loop carries the cotangents of these.
  SmallVector<Value> captured = listCaptured(loop), results = captured,
                     carried = captured;
  for (OpResult result : loop.getResults()) {
    if (isActive(result)) {
      results.push_back(result);
      carried.push_back(loop.getTiedLoopRegionIterArg(result));
    }
  }
  scf::ForOp own = b.enterLoop(b.i64(0), trips, b.i64(1), getAll(results));
  Value number = b.sub(b.sub(trips, 1), own.getInductionVar());
  enter(number, checkpoints.restore(b, number, advance));
  Adjoint inner(b, launch);
  SmallVector<Value> given(loop.getNumResults());
  for (auto [index, value, total] :
       llvm::enumerate(results, own.getRegionIterArgs()))
    if (index < captured.size())
      inner.add(value, total);
    else
      given[cast<OpResult>(value).getResultNumber()] = total;
  inner.run(*loop.getBody(), given);
  b.yield(inner.getAll(carried));
  for (auto [index, value, total] : llvm::enumerate(results, own.getResults()))
    if (index < captured.size())
      cotangents[value] = total;
    else
      add(*loop.getTiedLoopInit(cast<OpResult>(value)), total);
}

LogicalResult reverseLaunch(Builder &b, tile::GridOp launch,
                            const Activity &activity, Shadows &shadows) {
  Adjoint::Launch shared{activity, shadows, Demand(launch), Replay(launch)};
  b.setLoc(launch.getLoc());
  Adjoint(b, shared).reverse(launch);
  return failure(shared.hasFailed);
}

} // namespace tilec::autodiff
