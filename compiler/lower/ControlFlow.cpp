#include "compiler/analysis/ItemOrder.h"
#include "compiler/lower/Lowering.h"
#include "compiler/lower/Stretches.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

Fragment Lowering::lowerBlock(Block &block, ValueRange arguments) {
  Location outer = b.getLoc();
  b.setAll(block.getArguments(), arguments);
  // LLVM would move every address out of the loop, whatever the registers that
  // accumulators leave. The assembler does so only where there is room.
  llvm::SaveAndRestore outerLane(b.lane);
  if (isa<scf::ForOp>(block.getParentOp()) &&
      anyWithin(block.getParentOp(), llvm::IsaPred<MmaAsyncOp>))
    b.lane = gpu.hide(b.lane);
  for (const Neighbourhood &neighbourhood :
       findNeighbourhoods(block, b.program)) {
    auto shared = std::make_shared<SharedLoads>(neighbourhood);
    for (const Neighbourhood::Member &member : neighbourhood.members)
      sharedLoads[member.load] = shared;
  }
  lowerInStretches(gpu, block, [&](Operation &op) { lowerOp(op); });
  b.setLoc(outer);
  return b.getAll(block.getTerminator()->getOperands());
}

void Lowering::lower(scf::ForOp op) {
  if (succeeded(lowerInRuns(op)))
    return;
  auto loop = scf::ForOp::create(
      b, b.getScalar(op.getLowerBound()), b.getScalar(op.getUpperBound()),
      b.getScalar(op.getStep()), b.getAll(op.getInitArgs()),
      [](OpBuilder &, Location, Value, ValueRange) {});
  b.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(
      b, lowerBlock(*op.getBody(), loop.getBody()->getArguments()));
  b.setInsertionPointAfter(loop);
  b.setAll(op.getResults(), loop.getResults());
}

void Lowering::lower(scf::IfOp op) {
  auto lowerSide = [&](Block *side) {
    return side ? lowerBlock(*side, {}) : Fragment();
  };
  if (auto side = decided.find(op); side != decided.end())
    return b.setAll(op.getResults(),
                    lowerSide(side->second ? op.thenBlock() : op.elseBlock()));
  b.setAll(op.getResults(), b.ifThenElse(
                                b.getScalar(op.getCondition()),
                                [&] { return lowerSide(op.thenBlock()); },
                                [&] { return lowerSide(op.elseBlock()); }));
}

void Lowering::lower(scf::WhileOp op) {
  auto loop = scf::WhileOp::create(b, b.getAllTypes(op.getResultTypes()),
                                   b.getAll(op.getInits()), nullptr, nullptr);
  b.setInsertionPointToStart(loop.getBeforeBody());
  Fragment passed = lowerBlock(*op.getBeforeBody(), loop.getBeforeArguments());
  scf::ConditionOp::create(b, passed.front(), ArrayRef(passed).drop_front());
  b.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(
      b, lowerBlock(*op.getAfterBody(), loop.getAfterArguments()));
  b.setInsertionPointAfter(loop);
  b.setAll(op.getResults(), loop.getResults());
}

} // namespace tilec::lower
