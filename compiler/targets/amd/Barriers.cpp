// How threads meet: shuffles, waits and barriers.

#include "compiler/targets/amd/RocdlEmitter.h"

#include "compiler/analysis/ItemOrder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::amd {

Value RocdlEmitter::shuffleWord(Value word, Shuffle kind, Value source) {
  Type type = b.getI32Type();
  auto moveInRow = [&](int64_t control) {
    return ROCDL::DPPUpdateOp::create(b, type, LLVM::PoisonOp::create(b, type),
                                      word, control, /*rowMask=*/15,
                                      /*bankMask=*/15, /*boundCtrl=*/true);
  };
  std::optional<int64_t> known = getConstantIntValue(source);
  if (known && kind == Shuffle::Index)
    return ROCDL::ReadlaneOp::create(b, type, word, source);
  // Two bits name the source of each lane of a quad.
  if (known && *known < 4)
    return moveInRow(0xE4 ^ (*known * 0x55));
  // A rotation by half a row.
  if (known == 8)
    return moveInRow(0x128);
  if (known && *known < 32)
    return ROCDL::DsSwizzleOp::create(b, type, word,
                                      b.i32((*known << 10) | 31));
  return ROCDL::DsBpermuteOp::create(
      b, type,
      b.shl(kind == Shuffle::Xor ? b.bitXor(b.lane, source) : source, 2), word);
}

Value RocdlEmitter::voteAny(Value holds) {
  return b.ne(ROCDL::BallotOp::create(b, b.getI64Type(), holds), 0);
}

/// LLVM would otherwise branch on it by masking lanes, which an MFMA ignores.
Value RocdlEmitter::declareUniform(Value value) {
  unsigned bits = value.getType().getIntOrFloatBitWidth();
  Value word =
      b.resize(b.bitcast(value, b.getIntegerType(bits)), std::max(bits, 32U));
  return b.bitcast(
      b.resize(ROCDL::ReadfirstlaneOp::create(b, word.getType(), word), bits),
      value.getType());
}

static void fenceRound(ThreadBuilder &b, StringRef scope,
                       function_ref<void()> meet) {
  LLVM::FenceOp::create(b, LLVM::AtomicOrdering::release, scope);
  meet();
  LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acquire, scope);
}

/// No instruction comes of it. It only keeps LLVM from moving accesses across.
void RocdlEmitter::syncWarp() {
  fenceRound(b, "wavefront", [&] {
    LLVM::CallIntrinsicOp::create(
        b, b.getStringAttr("llvm.amdgcn.wave.barrier"), ValueRange());
  });
}

/// An MFMA takes its operands at once.
bool RocdlEmitter::mayCarryReads() {
  if (!carriesReads)
    carriesReads = anyWithin(b.program, [](Operation *op) {
      if (auto mma = dyn_cast<MmaOp>(op))
        return !mma.getPlan().getBy().usesMatrixUnit();
      return isa<ReadOp, PickOp>(op) || (getPlace(op) && !isa<AllocOp>(op));
    });
  return *carriesReads;
}

void RocdlEmitter::syncRole() {
  // LLVM 22 drops a fence's wait if only a back edge calls for it.
  if (!cursors.empty() || mayCarryReads())
    awaitCounts(std::nullopt, 0);
  // A fence would wait for every load to LDS. Global memory needs no wait,
  // since a workgroup's waves share their cache.
  if (cursors.empty())
    fenceRound(b, "workgroup", [&] { ROCDL::SBarrierOp::create(b); });
  else
    ROCDL::SBarrierOp::create(b);
}

void RocdlEmitter::awaitCounts(std::optional<int64_t> global,
                               std::optional<int64_t> lds) {
  // The largest count is no wait, and a smaller one than asked is safe.
  int64_t vector = global ? std::min<int64_t>(*global, 62) : 63;
  ROCDL::SWaitcntOp::create(b, (vector % 16) | (7 << 4) |
                                   (lds.value_or(15) << 8) |
                                   (vector / 16 << 14));
}

void RocdlEmitter::lower(StaggerOp op) {
  isStaggered = !op.getEnd();
  b.ifThen(b.eq(b.slt(b.warp, b.warps / 2), int64_t{op.getEnd()}),
           [&] { ROCDL::SBarrierOp::create(b); });
}

} // namespace tilec::amd
