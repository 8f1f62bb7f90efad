#include "compiler/analysis/ScalarSlice.h"
#include "compiler/expand/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_SPLITROLES
#include "compiler/expand/Passes.h.inc"

static bool isProducerWork(Operation *op) {
  return isa<AcquireOp, BulkLoadOp, ClaimOp, CopyOp, PublishOp>(op) ||
         getPlan<ProducerWaitsAttr>(op);
}

static bool precedesRelay(Operation *op) {
  return isa<scf::WhileOp>(op->getParentOp()) &&
         std::any_of(op->getIterator(), op->getBlock()->end(),
                     llvm::IsaPred<RelayOp>);
}

/// Cuts the producer down to its copies and what they need.
static void keepProducerWork(RolesOp roles) {
  ScalarSlice slice(roles);
  roles.getProducer().walk([&](Operation *op) {
    if (isProducerWork(op) || isa<RelayOp>(op))
      slice.add(op);
  });
  slice.dropRest(roles.getProducer());
}

static void splitRoles(ProgramOp program) {
  RolesAttr plan = program.getPlan().getRoles();
  if ((program.getOps<RingOp>().empty() || plan.getProducerWarps() == 0) &&
      plan.getIssuerWarps() == 0)
    return;
  Block *body = program.getBody();
  auto b = OpBuilder::atBlockEnd(body);
  auto roles = RolesOp::create(b, program.getLoc(), /*issuers=*/0,
                               /*address_offset=*/0, ColumnPlanAttr());
  Block &consumer = roles.getConsumer().emplaceBlock();
  for (Operation &op : llvm::make_early_inc_range(*body))
    if (!isa<RingOp, RolesOp>(op))
      op.moveBefore(&consumer, consumer.end());
  IRMapping mapping;
  roles.getConsumer().cloneInto(&roles.getProducer(), mapping);

  keepProducerWork(roles);
  consumer.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (auto relay = dyn_cast<RelayOp>(op))
      relay.getSentMutable().clear();
    else if (isProducerWork(op) || precedesRelay(op))
      eraseLeavingPoison(op);
  });
}

namespace {
struct SplitRoles : impl::SplitRolesBase<SplitRoles> {
  void runOnOperation() override { getOperation()->walk(splitRoles); }
};
} // namespace
} // namespace tilec
