// Gives the ways to write an index one form, which later passes can take apart:
// sums and products of `i64` counters.
//
//   i << 6                         i * 64
//   (i.to(i32) * 64).to(i64)       i * 64, if that fits
//   at = arange(64); at += 64      start = 0; start += 64; start + arange(64)
//   start = 0; start += 64         i * 64

#include "compiler/transforms/IndexBuilder.h"
#include "compiler/transforms/LoopInvariants.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_CANONICALIZEINDICES
#include "compiler/transforms/Passes.h.inc"

static void multiplyInsteadOfShifting(arith::ShLIOp shift) {
  APInt count;
  if (!matchPattern(shift.getRhs(), m_ConstantInt(&count)) ||
      count.uge(count.getBitWidth() - 1))
    return;
  TileBuilder b(shift);
  shift.replaceAllUsesWith(
      b.mul(shift.getLhs(), int64_t{1} << count.getZExtValue()));
}

namespace {

/// One value that a loop or a branch hands on.
struct Carried {
  SmallVector<OpOperand *, 2> sources;
  SmallVector<Value, 2> names;
  SmallVector<Step, 3> steps = {};
};

} // namespace

static SmallVector<Carried> listCarried(Operation *op) {
  SmallVector<Carried> all;
  if (auto loop = dyn_cast<scf::ForOp>(op))
    for (BlockArgument name : loop.getRegionIterArgs())
      all.push_back(
          {{loop.getTiedLoopInit(name), loop.getTiedLoopYieldedValue(name)},
           {name, loop.getTiedLoopResult(name)}});
  if (auto branch = dyn_cast<scf::IfOp>(op))
    for (auto [i, result] : llvm::enumerate(branch.getResults()))
      all.push_back({{&branch.thenYield()->getOpOperand(i),
                      &branch.elseYield()->getOpOperand(i)},
                     {result}});
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    for (auto [i, name] : llvm::enumerate(loop.getBeforeArguments()))
      all.push_back(
          {{&loop->getOpOperand(i), &loop.getYieldOp()->getOpOperand(i)},
           {name}});
    for (auto [i, name] : llvm::enumerate(loop.getAfterArguments()))
      all.push_back({{&loop.getConditionOp().getArgsMutable()[i]},
                     {name, loop.getResult(i)}});
  }
  return all;
}

/// The steps of what is carried, if it is a tile that has them all, and is not
/// the same throughout.
static std::optional<SmallVector<Step, 3>>
findSteps(const Carried &carried, const IndexAnalysis &analysis) {
  if (!getElementTypeOrSelf(carried.names.front()).isInteger())
    return std::nullopt;
  IndexFacts facts = analysis.get(carried.sources.front()->get());
  if (!facts.hasAllSteps() ||
      llvm::all_of(facts.steps, [](Step step) { return step == 0; }) ||
      analysis.get(carried.sources.back()->get()).steps != facts.steps)
    return std::nullopt;
  return facts.steps;
}

/// Makes `name` the first element of the tile that it was.
static void rebuildFromFirst(Value name, ArrayRef<Step> steps) {
  auto type = cast<RankedTensorType>(name.getType());
  auto uses = llvm::to_vector(llvm::make_pointer_range(name.getUses()));
  name.setType(type.getElementType());
  TileBuilder b(name.getLoc(), name.getContext());
  b.setInsertionPointAfterValue(name);
  Value tile = b.splat(name, type.getShape());
  for (int64_t axis : llvm::seq(type.getRank()))
    if (int64_t step = steps[axis].value_or(0))
      tile = b.add(
          tile,
          b.mul(b.coordinates(type.getShape(), axis, name.getType()), step));
  for (OpOperand *use : uses)
    use->set(tile);
}

/// The first element of any tile, at some cost.
static Value extractFirst(TileBuilder &b, Value tile) {
  Type element = getElementTypeOrSelf(tile);
  SmallVector<int64_t> shape(tile::getShape(tile));
  for (auto [axis, size] : llvm::enumerate(shape))
    if (std::exchange(size, 1) != 1)
      tile = tile::SliceOp::create(b, tile::getTileType(shape, element), tile,
                                   axis, /*start=*/0, /*step=*/1);
  return tile::ReshapeOp::create(b, element, tile);
}

static void carryFirstElements(Operation *root, const IndexAnalysis &analysis) {
  SmallVector<Carried> tiles;
  root->walk([&](Operation *op) {
    for (Carried &carried : listCarried(op))
      if (auto steps = findSteps(carried, analysis))
        tiles.emplace_back(std::move(carried)).steps = *steps;
  });
  for (const Carried &carried : tiles)
    for (Value name : carried.names)
      rebuildFromFirst(name, carried.steps);
  IndexBuilder indices(analysis);
  for (const Carried &carried : tiles)
    for (OpOperand *source : carried.sources) {
      TileBuilder b(source->getOwner());
      Value first = indices.getFirst(source->get());
      source->set(first ? first : extractFirst(b, source->get()));
    }
}

/// `stride` times the iterations that `loop` has done.
static Value buildAdvance(TileBuilder &b, scf::ForOp loop, Value stride) {
  Value distance = b.sub(loop.getInductionVar(), loop.getLowerBound());
  unsigned width = stride.getType().getIntOrFloatBitWidth();
  int64_t step = getConstantIntValue(loop.getStep()).value_or(0);
  if (std::optional<int64_t> known = getConstantIntValue(stride);
      known && step > 0 && *known % step == 0)
    return b.mul(b.resize(distance, width), *known / step);
  return b.mul(b.resize(b.udiv(distance, loop.getStep()), width), stride);
}

/// Works out from the counter each scalar that `loop` moves by a fixed stride.
/// It is then carried only if it is used after the loop.
static void substituteCounter(scf::ForOp loop) {
  if (!getConstantIntValue(loop.getStep()))
    return;
  std::optional<LoopInvariants> invariants;
  for (BlockArgument carried : loop.getRegionIterArgs()) {
    Operation *next =
        loop.getTiedLoopYieldedValue(carried)->get().getDefiningOp();
    if (!carried.getType().isInteger() ||
        !isa_and_present<arith::AddIOp, arith::SubIOp>(next))
      continue;
    bool adds = isa<arith::AddIOp>(next);
    Value from = next->getOperand(0), stride = next->getOperand(1);
    if (adds && stride == carried)
      std::swap(from, stride);
    if (!invariants)
      invariants.emplace(loop);
    if (from != carried || !invariants->contains(stride))
      continue;
    invariants->hoist(stride);
    TileBuilder b(next);
    b.setInsertionPointToStart(loop.getBody());
    Value first = loop.getTiedLoopInit(carried)->get(),
          advance = buildAdvance(b, loop, stride);
    carried.replaceAllUsesWith(adds ? b.add(advance, first)
                                    : b.sub(first, advance));
  }
}

namespace {
struct CanonicalizeIndices
    : impl::CanonicalizeIndicesBase<CanonicalizeIndices> {
  void runOnOperation() override {
    Operation *root = getOperation();
    const auto &analysis = getAnalysis<IndexAnalysis>();
    SmallVector<arith::ShLIOp> shifts;
    root->walk([&](arith::ShLIOp shift) {
      if (analysis.get(shift).hasAllSteps())
        shifts.push_back(shift);
    });
    carryFirstElements(root, analysis);
    llvm::for_each(shifts, multiplyInsteadOfShifting);
    root->walk(substituteCounter);

    IndexBuilder indices(analysis);
    root->walk([&](Operation *op) {
      if (isa<arith::ExtSIOp, arith::ExtUIOp>(op) &&
          op->getResult(0).getType().isInteger(64))
        if (Value wide = indices.undoTruncation(op->getOperand(0),
                                                isa<arith::ExtSIOp>(op)))
          op->getResult(0).replaceAllUsesWith(wide);
    });
  }
};
} // namespace
} // namespace tilec
