#include "compiler/schedule/KeptSums.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"

#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

bool sumsInColumns(Operation *op) {
  auto mma = dyn_cast_if_present<MmaOp>(op);
  return mma && mma.getPlan().getBy().getColumns() > 0;
}

bool isDelivered(Value buffer) {
  auto isWritten = [](Operation *await) {
    return llvm::any_of(await->getUsers(), llvm::IsaPred<WriteOp>);
  };
  auto await = buffer.getDefiningOp<AwaitOp>();
  return await && !(await.getAgain()
                        ? llvm::any_of(await.getRing().getUsers(), isWritten)
                        : isWritten(await));
}

/// The tiles that `use` leads to, if they can take its place.
static SmallVector<Value, 2> getSuccessors(OpOperand &use) {
  Operation *op = use.getOwner();
  if (!isa<RankedTensorType>(use.get().getType()))
    return {};
  if (isControl(op))
    return getCarriers(use);
  if (sumsInColumns(op)
          ? &use == &cast<MmaOp>(op).getAccMutable()
          : isa<arith::MulFOp>(op) &&
                isa_and_present<arith::ConstantOp, tile::BroadcastOp>(
                    op->getOperand(1 - use.getOperandNumber()).getDefiningOp()))
    return {op->getResult(0)};
  return {};
}

/// The results of `mmas`, the tiles between one of them and another, and those
/// that branches choose among these.
static SetVector<Value> findResidents(ArrayRef<Value> mmas) {
  SetVector<Value> reached(llvm::from_range, mmas);
  SmallVector<OpOperand *> uses;
  for (size_t next = 0; next < reached.size(); ++next)
    for (OpOperand &use : Value(reached[next]).getUses()) {
      uses.push_back(&use);
      reached.insert_range(getSuccessors(use));
    }

  SetVector<Value> residents(llvm::from_range, mmas);
  auto isResident = [&](Value tile) { return residents.contains(tile); };
  for (size_t known = 0;
       std::exchange(known, residents.size()) < residents.size();)
    for (OpOperand *use : llvm::reverse(uses))
      if (SmallVector<Value, 2> next = getSuccessors(*use);
          llvm::any_of(next, isResident)) {
        residents.insert(use->get());
        residents.insert_range(next);
      }
  for (Value tile : reached)
    if (auto branch = tile.getDefiningOp<scf::IfOp>();
        branch &&
        llvm::all_of(std::array{branch.thenYield(), branch.elseYield()},
                     [&](scf::YieldOp yield) {
                       Value given = yield.getOperand(
                           cast<OpResult>(tile).getResultNumber());
                       return isResident(given) || isZero(given);
                     }))
      residents.insert(tile);
  return residents;
}

/// Whether each step in `block` takes the tile that the columns then hold,
/// which at first is `held`.
static bool takesTurns(const Sum &sum, Block &block, Value held) {
  auto findOwn = [&](ValueRange values) {
    return llvm::filter_to_vector<2>(
        values, [&](Value value) { return sum.tiles.contains(value); });
  };
  for (Operation &op : block) {
    if (!sum.ops.contains(&op))
      continue;
    int steps = 0;
    for (OpOperand &use : op.getOpOperands())
      if (sum.steps.contains(&use) &&
          (++steps > 1 || (!sum.isEntry(&use) && use.get() != held)))
        return false;
    for (Region &region : op.getRegions())
      for (Block &inner : region) {
        SmallVector<Value, 2> carried = findOwn(inner.getArguments());
        carried.push_back(isa<scf::IfOp>(op) ? held : Value());
        if (!takesTurns(sum, inner, carried.front()))
          return false;
      }
    SmallVector<Value, 2> made = findOwn(op.getResults());
    held = made.empty() ? Value() : made.front();
  }
  return true;
}

static void addStep(Sum &sum, OpOperand &use) {
  sum.steps.insert(&use);
  sum.tiles.insert_range(getSuccessors(use));
  for (Operation *op = use.getOwner();
       !isa<ProgramOp>(op) && sum.ops.insert(op).second;)
    op = op->getParentOp();
}

SmallVector<Sum, 0> findSums(ProgramOp program, bool stay) {
  SmallVector<Value> mmas;
  program.walk([&](MmaOp mma) {
    if (sumsInColumns(mma))
      mmas.push_back(mma);
  });
  SetVector<Value> residents =
      findResidents(stay ? ArrayRef(mmas) : ArrayRef<Value>());
  SmallVector<std::pair<OpOperand *, void *>> steps;
  llvm::EquivalenceClasses<void *> places;
  program.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      for (Value next : getSuccessors(use)) {
        if (!residents.contains(next))
          continue;
        steps.emplace_back(&use, next.getAsOpaquePointer());
        if (residents.contains(use.get()))
          places.unionSets(use.get().getAsOpaquePointer(), steps.back().second);
      }
  });
  llvm::MapVector<void *, Sum> found;
  for (auto [use, next] : steps)
    addStep(found[places.getOrInsertLeaderValue(next)], *use);

  SmallVector<Sum, 0> sums;
  DenseSet<Value> placed;
  for (auto &[place, sum] : found)
    if (takesTurns(sum, program.getRegion().front(), Value())) {
      placed.insert_range(sum.tiles);
      sums.push_back(std::move(sum));
    }
  for (Value tile : mmas)
    if (!placed.contains(tile))
      addStep(sums.emplace_back(), tile.getDefiningOp<MmaOp>().getAccMutable());
  return sums;
}

} // namespace tilec
