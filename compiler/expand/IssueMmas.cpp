#include "compiler/analysis/Accesses.h"
#include "compiler/expand/EmptyLoops.h"
#include "compiler/expand/InsertWaits.h"
#include "compiler/expand/Passes.h"
#include "compiler/schedule/InFlight.h"
#include "dialects/tile/TileBuilder.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_ISSUEMMAS
#include "compiler/expand/Passes.h.inc"

/// Each iteration issues its MMAs, waits for those of the one before, and then
/// releases that one's stages.
static void carry(scf::ForOp loop, const CarriedMmas &mmas) {
  // An empty loop has nothing to wait for or release. An assembler may also
  // need that no path leads from an accumulator's first value to the wait
  // without an MMA.
  guardAgainstEmpty(loop);
  TileBuilder b(loop);
  b.setInsertionPointToStart(loop.getBody());
  Value isLater = b.ne(loop.getInductionVar(), loop.getLowerBound());
  SmallVector<Value> pending;
  for (const auto &[index, chain] : mmas.chains) {
    OpOperand &initial = loop.getInitArgsMutable()[index];
    bool fromZero = isZero(initial.get());
    b.setInsertionPoint(loop);
    initial.set(startAccumulator(b, initial.get()));
    loop.getRegionIterArg(index).setType(initial.get().getType());
    loop.getResult(index).setType(initial.get().getType());
    pending.push_back(loop.getResult(index));
    Value sum = loop.getRegionIterArg(index);
    for (MmaOp mma : chain) {
      b.setInsertionPoint(mma);
      sum = issue(b, mma, sum,
                  std::exchange(fromZero, false) ? isLater : b.boolean(true));
      mma->replaceAllUsesWith(ValueRange(sum));
      mma.erase();
    }
  }

  b.setInsertionPoint(loop.getBody()->getTerminator());
  MmaWaitOp::create(b, ValueRange(), mmas.groups);
  for (ReleaseOp release : mmas.releases)
    ReleaseOp::create(b, release.getRing(), isLater);

  b.setInsertionPointAfter(loop);
  auto drain = MmaWaitOp::create(b, pending, /*keep=*/0);

  for (ReleaseOp release : mmas.releases)
    release->moveBefore(loop->getBlock(), loop->getBlock()->end());
  SmallVector<Value> results(loop.getResults());
  for (auto [chain, tile] : llvm::zip_equal(mmas.chains, drain.getTiles()))
    results[chain.first] = tile;
  scf::YieldOp::create(b, results);
}

namespace {
struct IssueMmas : impl::IssueMmasBase<IssueMmas> {
  void runOnOperation() override {
    getOperation()->walk([](scf::ForOp loop) {
      if (std::optional<CarriedMmas> mmas = findCarriedMmas(loop))
        carry(loop, *mmas);
    });
    getOperation()->walk(insertWaits);
  }
};
} // namespace
} // namespace tilec
