#include "compiler/targets/amd/RocdlEmitter.h"

#include "compiler/analysis/ItemOrder.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::amd {

constexpr int64_t kDies = 8;

RocdlEmitter::RocdlEmitter(ThreadBuilder &b, const Gpu &target)
    : Emitter(b), target(target) {
  b.variableSpace = kPrivateSpace;
  b.stringSpace = kConstantSpace;
  b.carriesVectors = true;
}

/// HIP takes 4 KB, with the hidden ones.
uint64_t RocdlEmitter::getMaxParameterBytes() const { return 4096 - 256; }

void RocdlEmitter::declareKernel(LLVM::LLVMFuncOp function, int64_t threads,
                                 uint64_t) {
  function->setAttr("rocdl.kernel", b.getUnitAttr());
  function->setAttr(
      "rocdl.reqd_work_group_size",
      b.getDenseI32ArrayAttr({static_cast<int32_t>(threads), 1, 1}));
  // Otherwise LLVM leaves registers for 1024 threads.
  function->setAttr("rocdl.flat_work_group_size",
                    b.getStringAttr(Twine(threads) + "," + Twine(threads)));
}

Value RocdlEmitter::getThreadIndex() {
  return ROCDL::ThreadIdXOp::create(b, b.getI32Type());
}

/// Workgroup w runs on die w % 8, and each die has an L2 of its own. So where
/// neighbouring items share operands, each die gets a run of them.
Value RocdlEmitter::getCtaIndex() {
  Value index = ROCDL::BlockIdXOp::create(b, b.getI32Type());
  if (!anyWithin(b.program, llvm::IsaPred<MmaOp>))
    return index;
  Value die = b.urem(index, kDies), count = getCtaCount();
  return b.add(b.add(b.mul(die, b.udiv(count, kDies)),
                     b.smin(die, b.urem(count, kDies))),
               b.udiv(index, kDies));
}

/// It is the first of the hidden arguments.
Value RocdlEmitter::getCtaCount() {
  return LLVM::LoadOp::create(
      b, b.getI32Type(),
      b.callIntrinsic("llvm.amdgcn.implicitarg.ptr",
                      b.getType<LLVM::LLVMPointerType>(kConstantSpace), {}));
}

void RocdlEmitter::beginProgram(LowerOp) {
  b.warp = declareUniform(b.warp);
  // All of LDS is dynamic.
  b.sharedBase = b.i32(0);
  for (RingOp ring : b.program.getOps<RingOp>())
    LLVM::StoreOp::create(b, b.i32(0),
                          cursors[ring] = b.createVariable(b.getI32Type()));
  chooseSwizzles();
}

void RocdlEmitter::lowerOwnOp(Operation &op, LowerOp) {
  TypeSwitch<Operation *>(&op)
      .Case<tile::WaitOp, CopyOp, CopyWaitOp, MmaOp, StaggerOp>(
          [&](auto known) { lower(known); })
      .Case<AcquireOp, AwaitOp>([&](Operation *step) { takeStage(step); })
      .Case<PublishOp, ReleaseOp, RingOp>([](Operation *) {})
      .DefaultUnreachable("not an op of the target's own kinds");
}

Value RocdlEmitter::passThrough(Value value, StringRef text) {
  return LLVM::InlineAsmOp::create(b, value.getType(), value, text, "=v,0",
                                   /*has_side_effects=*/true,
                                   /*is_align_stack=*/false,
                                   LLVM::TailCallKind::None, nullptr, nullptr)
      .getResult(0);
}

} // namespace tilec::amd
