#include "compiler/expand/Passes.h"
#include "compiler/schedule/SharedMap.h"
#include "compiler/target/Target.h"
#include "dialects/tile/TileBuilder.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_ALLOCATESHARED
#include "compiler/expand/Passes.h.inc"

static void place(Operation *op, int64_t offset, bool spilled = false) {
  setPlace(op,
           PlaceAttr::get(op->getContext(), offset, spilled, hasMailbox(op)));
}

static void spillToGlobal(ProgramOp program, int64_t bytes) {
  mlir::emitWarning(program.getLoc())
      << "the tiles of this grid need more shared memory than an SM has, so "
      << bytes
      << " bytes spill to global memory; smaller tiles would be faster";
  TileBuilder b(program);
  Value clusters = b.clamp(program.getClusters(), 0,
                           tile::ProcessorsOp::create(b).getCount());
  program.getClustersMutable().assign(clusters);
  auto type = b.getType<tile::MemoryType>(2, b.getI8Type(), 1, 16, true, false);
  program.getSpillMutable().assign(tile::ScratchOp::create(
      b, type,
      ValueRange{b.mul(clusters, program.getPlan().getCluster()),
                 b.i64(bytes)}));
}

static LogicalResult allocate(ProgramOp program) {
  Arena shared, spilled;
  for (const Lease &lease : listPassingLeases(program)) {
    PlaceAttr planned = getPlace(lease.op);
    bool spills = planned && planned.getSpilled();
    place(lease.op, *(spills ? spilled : shared).place(lease), spills);
  }
  if (spilled.getSize() > 0)
    spillToGlobal(program, llvm::alignTo(spilled.getSize(), 1024));

  SharedMap map(program, shared.getSize());
  for (auto [op, offset] : map.offsets)
    place(op, offset);
  for (auto [ring, offset] : map.barriers)
    ring.setBarrierOffset(offset);
  program.setReplyOffset(map.replies);
  program.setSharedBytes(map.end);
  if (int64_t most = getTarget(program.getPlan()).getLimits().sharedBytes;
      map.end > most)
    return program.emitOpError("needs ")
           << map.end << " bytes of shared memory, and has " << most;
  return success();
}

namespace {
struct AllocateShared : impl::AllocateSharedBase<AllocateShared> {
  void runOnOperation() override {
    getOperation()->walk([&](ProgramOp program) {
      if (failed(allocate(program)))
        signalPassFailure();
    });
  }
};
} // namespace
} // namespace tilec
