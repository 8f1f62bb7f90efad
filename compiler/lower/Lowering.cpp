#include "compiler/lower/Lowering.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

static LLVM::GlobalOp getSharedMemory(ModuleOp device) {
  constexpr StringLiteral name = "shared_memory";
  if (auto global = device.lookupSymbol<LLVM::GlobalOp>(name))
    return global;
  auto b = OpBuilder::atBlockBegin(device.getBody());
  return LLVM::GlobalOp::create(
      b, b.getUnknownLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External, name, Attribute(),
      /*alignment=*/1024, /*addrSpace=*/3);
}

/// Works out who this thread is, and where its memory is.
void Lowering::locateThread() {
  Value thread = gpu.getThreadIndex();
  Value cta = gpu.getCtaIndex();
  Value launched = gpu.getCtaCount();
  b.lane = b.urem(thread, b.lanes);
  b.warp = b.udiv(thread, b.lanes);
  // The shuffle tells the assembler that a warp's lanes all take the same role.
  if (b.plan.getRoles().getHelperWarps() > 0)
    b.warp = gpu.shuffle(b.warp, Shuffle::Index, b.i32(0));
  // From here on, the CTAs that share a work item count as one large CTA.
  b.warp = b.add(b.warp, b.mul(b.urem(cta, b.ctas), b.warps / b.ctas));
  cta = b.udiv(cta, b.ctas);
  b.rank = b.urem(cta, b.plan.getCluster());
  b.set(b.program.getClusterIndex(),
        {b.resize(b.udiv(cta, b.plan.getCluster()), 64)});
  b.set(b.program.getClusterCount(),
        {b.resize(b.udiv(launched, b.ctas * b.plan.getCluster()), 64)});
  b.set(b.program.getRank(), {b.resize(b.rank, 64)});

  b.sharedBase = LLVM::PtrToIntOp::create(
      b, b.getI32Type(),
      LLVM::AddressOfOp::create(b, getSharedMemory(b.getModule())));
  if (b.program.getSpill()) {
    Fragment spill = b.get(b.program.getSpill());
    b.spillBase = b.add(spill[0], b.mul(b.resize(cta, 64), spill[1]));
  }
}

LogicalResult Lowering::lowerProgram() {
  locateThread();
  gpu.beginProgram([&](Operation &op) { lowerOp(op); });
  exchanges.initializeMailboxes();
  for (Operation &op : *b.program.getBody())
    lowerOp(op);
  b.setLoc(b.program.getLoc());
  gpu.endProgram();
  LLVM::ReturnOp::create(b, ValueRange());
  return failure(hasFailed);
}

void Lowering::lowerOp(Operation &op) {
  auto leaveToTarget = [&](Operation *own) {
    gpu.lowerOwnOp(*own, [&](Operation &inner) { lowerOp(inner); });
  };
  b.setLoc(op.getLoc());
  auto access = dyn_cast<tile::AccessOpInterface>(op);
  if (access)
    gpu.fenceBefore(access);
  TypeSwitch<Operation *>(&op)
      .Case<arith::ConstantOp, scf::ForOp, scf::IfOp, scf::WhileOp,
            tile::AssertOp, tile::AtomicOp, tile::BroadcastOp, tile::ConcatOp,
            tile::ConvertOp, tile::IotaOp, tile::LoadOp, tile::MaskOp,
            tile::PermuteOp, tile::PrintOp, tile::ReduceOp, tile::ReshapeOp,
            tile::ScanOp, tile::ScratchOp, tile::SliceOp, tile::StoreOp,
            tile::TableOp, AllocOp, ButterflyOp, PickOp, ReadOp, WriteOp>(
          [&](auto known) { lower(known); })
      .Case<tile::WaitOp, AcquireOp, AwaitOp, BulkLoadOp, BulkStoreOp,
            MmaAsyncOp, MmaStartOp, MmaWaitOp, PassTurnOp, ProxyFenceOp,
            PublishOp, ReleaseOp, RingOp, RolesOp, TakeTurnOp>(leaveToTarget)
      .Case<AcceptOp, CollectOp, ColumnsOp, CompleteOp, IssueOp, QueueOp,
            ReadColumnsOp, ScaleColumnsOp, SubmitOp, WriteColumnsOp>(
          leaveToTarget)
      .Case<ClaimOp, CopyWaitOp, RelayOp, StaggerOp>(leaveToTarget)
      .Case([&](CopyOp copy) {
        if (b.plan.getProducerWarps() == 0)
          leaveToTarget(copy);
        else
          lower(copy);
      })
      .Case([&](MmaOp mma) {
        if (mma.getPlan().getBy().usesMatrixUnit())
          leaveToTarget(mma);
        else
          lowerToFma(mma);
      })
      .Case([&](BarrierOp) { gpu.syncRole(); })
      .Case([&](ub::PoisonOp poison) {
        Type type = poison.getType();
        b.set(poison,
              Fragment(getLayout(type).count(Unit::Register),
                       LLVM::PoisonOp::create(b, getRegisterType(type))));
      })
      .Default([&](Operation *) { lowerElementwise(op); });
  if (access)
    gpu.fenceAfter(access);
  if (isa<tile::AtomicOp, tile::ReduceOp, tile::ReshapeOp>(op))
    for (Value result : op.getResults())
      if (result.getType().isIntOrFloat())
        b.set(result, {gpu.declareUniform(b.getScalar(result))});
}

} // namespace tilec::lower
