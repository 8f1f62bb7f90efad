#include "compiler/targets/nvidia/PtxEmitter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

constexpr uint64_t kMaxParameterBytes = 32764, kMaxParameterBytesInPtx80 = 4096;

PtxEmitter::PtxEmitter(ThreadBuilder &b, const Gpu &target)
    : Emitter(b), target(target) {
  for (RolesOp only : b.program.getOps<RolesOp>())
    roles = only;
}

void PtxEmitter::requirePtx(int version) {
  ModuleOp module = b.getModule();
  auto asked = module->getAttrOfType<IntegerAttr>(kPtxVersionAttr);
  if (version > (asked ? asked.getInt() : target.leastPtxVersion))
    module->setAttr(kPtxVersionAttr, b.getI64IntegerAttr(version));
}

void PtxEmitter::requireFamily() {
  requirePtx(88);
  b.getModule()->setAttr(kFamilyAttr, b.getUnitAttr());
}

uint64_t PtxEmitter::getMaxParameterBytes() const { return kMaxParameterBytes; }

void PtxEmitter::declareKernel(LLVM::LLVMFuncOp function, int64_t threads,
                               uint64_t parameterBytes) {
  function->setAttr("nvvm.kernel", b.getUnitAttr());
  function->setAttr("nvvm.reqntid",
                    b.getDenseI32ArrayAttr({static_cast<int32_t>(threads)}));
  // Without this, ptxas does not know the registers at entry.
  if (b.plan.getRoles().getHelperWarps() > 0 ||
      b.plan.getRoles().getResident() > 1)
    function->setAttr("nvvm.minctasm",
                      b.getI32IntegerAttr(b.plan.getRoles().getResident()));
  if (parameterBytes > kMaxParameterBytesInPtx80)
    requirePtx(81);
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
    if (isa<LLVM::LLVMPointerType>(type))
      function.setArgAttrs(
          index,
          {b.getNamedAttr("llvm.byval", TypeAttr::get(LLVM::LLVMArrayType::get(
                                            b.getI8Type(), kTensorMapBytes))),
           b.getNamedAttr("llvm.align",
                          b.getI64IntegerAttr(kTensorMapAlignment)),
           b.getNamedAttr("nvvm.grid_constant", b.getUnitAttr())});
}

Value PtxEmitter::getThreadIndex() {
  return NVVM::ThreadIdXOp::create(b, b.getI32Type());
}

Value PtxEmitter::getCtaIndex() {
  return NVVM::BlockIdXOp::create(b, b.getI32Type());
}

Value PtxEmitter::getCtaCount() {
  return NVVM::GridDimXOp::create(b, b.getI32Type());
}

void PtxEmitter::beginProgram(LowerOp lowerOp) {
  if (b.plan.getHeadStart())
    prefetchFirstTiles(lowerOp);
  beginRoles();
  if (b.ctas > 1)
    initializeMailboxBarriers();
  if (target.getLimits().overlapsLaunches)
    awaitPreviousLaunch();
}

void PtxEmitter::endProgram() {
  if (hasBulkStores)
    ptx(b, "cp.async.bulk.wait_group.read 0;");
  // A read from a ring of sums has had its fence.
  if (!llvm::all_of(b.program.getOps<QueueOp>(),
                    std::mem_fn(&QueueOp::getAhead)))
    ptx(b, "tcgen05.fence::before_thread_sync;");
  // A CTA must outlive its peers' arrivals on its barriers, and their writes.
  if (b.plan.getCluster() > 1 ||
      (b.ctas > 1 && anyWithin(b.program, llvm::IsaPred<WriteOp>))) {
    ptx(b, "barrier.cluster.arrive;");
    ptx(b, "barrier.cluster.wait;");
  } else if (hasIssuers()) {
    NVVM::BarrierOp::create(b);
  }
  if (hasIssuers())
    freeTensorMemory();
}

void PtxEmitter::lowerOwnOp(Operation &op, LowerOp lowerOp) {
  TypeSwitch<Operation *>(&op)
      .Case<tile::WaitOp, AcquireOp, AwaitOp, BulkLoadOp, BulkStoreOp,
            MmaAsyncOp, MmaOp, MmaStartOp, MmaWaitOp, PassTurnOp, PublishOp,
            ReleaseOp, TakeTurnOp>([&](auto known) { lower(known); })
      .Case<AcceptOp, CollectOp, ColumnsOp, CompleteOp, IssueOp, ReadColumnsOp,
            ScaleColumnsOp, SubmitOp, WriteColumnsOp>(
          [&](auto known) { lower(known); })
      .Case<ClaimOp, RelayOp>([&](auto known) { lower(known); })
      .Case([&](RolesOp) { lower(roles, lowerOp); })
      .Case([&](ProxyFenceOp) { fenceAsyncProxy(); })
      .Case<QueueOp, RingOp>([](Operation *) {})
      .DefaultUnreachable("not an op of the target's own kinds");
}

Value PtxEmitter::hide(Value value) { return updatePtx(b, "", value).front(); }

Value PtxEmitter::pin(Value value) {
  return ptx(b, "mov.b32 $0, $1;", value, b.getI32Type()).front();
}

Value PtxEmitter::hideLowHalf(Value value) {
  return purePtx(b, "cvt.u32.u64 $0, $1;", b.getI32Type(), value);
}

void PtxEmitter::failAssertion(StringRef message, StringRef file, unsigned line,
                               StringRef kernel) {
  b.callExternal("__assertfail", b.getType<LLVM::LLVMVoidType>(),
                 {b.createString(message), b.createString(file), b.i32(line),
                  b.createString(kernel), b.i64(1)});
}

void PtxEmitter::print(StringRef format, ValueRange arguments) {
  auto type = LLVM::LLVMArrayType::get(b.getI64Type(), kMaxPrintArguments);
  Value list = b.createVariable(type);
  for (auto [index, argument] : llvm::enumerate(arguments))
    LLVM::StoreOp::create(b, argument,
                          LLVM::GEPOp::create(b, list.getType(), b.getI64Type(),
                                              list, ValueRange{b.i32(index)}));
  b.callExternal("vprintf", b.getI32Type(), {b.createString(format), list});
}

} // namespace tilec::nvidia
