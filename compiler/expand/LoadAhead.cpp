// A short loop body waits for memory in every iteration, since a thread has
// nothing else to ask for. So several iterations run as one, with all their
// loads first. In a loop with dots, a small load starts an iteration early.

#include "compiler/analysis/ScalarSlice.h"
#include "compiler/expand/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_LOADAHEAD
#include "compiler/expand/Passes.h.inc"

static void loadAhead(scf::ForOp loop) {
  int64_t copyCount = getLoopPlan(loop).getUnroll();
  std::optional<int64_t> step = getConstantIntValue(loop.getStep());
  if (copyCount < 2 || !step)
    return;
  SetVector<Operation *> early =
      findEarlyLoads(loop, loop->getParentOfType<ProgramOp>());

  // The loop itself stays, for the iterations that are left over.
  TileBuilder b(loop);
  int64_t stride = copyCount * *step;
  Value first = loop.getLowerBound(),
        length = b.sub(b.smax(loop.getUpperBound(), first), first);
  Value middle = b.add(first, b.mul(b.udiv(length, stride), stride));
  auto wide =
      scf::ForOp::create(b, first, middle, b.constant(first.getType(), stride),
                         loop.getInitArgs(), [](auto &&...) {});
  loop.setLowerBound(middle);
  loop.getInitArgsMutable().assign(wide.getResults());

  b.setInsertionPointToStart(wide.getBody());
  SmallVector<IRMapping> copies(copyCount);
  for (auto [number, copy] : llvm::enumerate(copies)) {
    copy.map(
        loop.getInductionVar(),
        b.add(wide.getInductionVar(), static_cast<int64_t>(number) * *step));
    for (Operation *op : early)
      b.clone(*op, copy);
  }
  SmallVector<Value> carried(wide.getRegionIterArgs());
  for (IRMapping &copy : copies) {
    copy.map(loop.getRegionIterArgs(), carried);
    for (Operation &op : loop.getBody()->without_terminator())
      if (!early.contains(&op))
        b.clone(op, copy);
    carried = llvm::map_to_vector(loop.getYieldedValues(), [&](Value value) {
      return copy.lookupOrDefault(value);
    });
  }
  scf::YieldOp::create(b, carried);
}

static void fetchAhead(tile::LoadOp load) {
  load->removeAttr(kPlanAttr);
  // Software pipelining may have moved it out of its loop, or made it depend on
  // the iteration before.
  auto loop = dyn_cast<scf::ForOp>(load->getParentOp());
  std::optional<SetVector<Operation *>> addressing =
      loop && !getLoopPlan(loop).getItems() ? findAddressing(load, loop)
                                            : std::nullopt;
  if (!addressing)
    return;
  addressing->insert(load);
  TileBuilder b(loop);
  auto fetch = [&](Value counter) {
    IRMapping copies;
    copies.map(loop.getInductionVar(), counter);
    for (Operation *op : *addressing)
      b.clone(*op, copies);
    return copies.lookup(load.getTile());
  };
  Value first = fetch(loop.getLowerBound());
  b.setInsertionPointToStart(loop.getBody());
  // A tile that only goes to a buffer can then give the next its registers.
  if (Operation *user = load->hasOneUse() ? *load->user_begin() : nullptr;
      isa_and_present<WriteOp>(user) && user->getBlock() == loop.getBody())
    b.setInsertionPointAfter(user);
  Value next = fetch(b.add(loop.getInductionVar(), loop.getStep()));
  IRRewriter rewriter(b);
  LoopLikeOpInterface carrying = *loop.replaceWithAdditionalYields(
      rewriter, first, /*replaceInitOperandUsesInLoop=*/false,
      [&](auto &&...) { return SmallVector<Value>{next}; });
  rewriter.replaceOp(load, carrying.getRegionIterArgs().back());
}

namespace {
struct LoadAhead : impl::LoadAheadBase<LoadAhead> {
  void runOnOperation() override {
    SmallVector<tile::LoadOp> early;
    getOperation()->walk([&](tile::LoadOp load) {
      if (getPlan<FetchAheadAttr>(load))
        early.push_back(load);
    });
    llvm::for_each(early, fetchAhead);
    getOperation()->walk(loadAhead);
  }
};
} // namespace
} // namespace tilec
