// A CTA takes all of its SM's tensor memory. An address there is a lane in the
// upper half and a column in the lower, and each warp reaches a quarter of the
// lanes.

#include "compiler/lower/Pairs.h"
#include "compiler/targets/nvidia/PtxEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::nvidia {

/// The registers of one load or store. A tile that is scaled needs no more.
constexpr int64_t kMostWords = 32;
/// A test of more factors would cost about as much as their use.
constexpr size_t kFewFactors = 4;

std::string PtxEmitter::getCtaGroup() const {
  return b.plan.getPaired() ? "cta_group::2" : "cta_group::1";
}

void PtxEmitter::allocateTensorMemory() {
  b.ifThen(b.eq(b.warp, 0), [&] {
    ptx(b,
        formatv("tcgen05.alloc.{0}.sync.aligned.shared::cta.b32 [$0], {1};",
                getCtaGroup(), kTensorColumns),
        b.add(b.sharedBase, roles.getAddressOffsetAttr().getInt()));
    ptx(b, formatv("tcgen05.relinquish_alloc_permit.{0}.sync.aligned;",
                   getCtaGroup()));
  });
}

void PtxEmitter::locateTensorMemory() {
  // The shuffle lets it stay in a uniform register.
  tensorBase =
      shuffleWord(load({b.sharedBase, roles.getAddressOffsetAttr().getInt()},
                       b.getI32Type(), 1, nullptr)
                      .front(),
                  Shuffle::Index, b.i32(0));
}

void PtxEmitter::freeTensorMemory() {
  b.ifThen(b.eq(b.warp, 0), [&] {
    ptx(b,
        formatv("tcgen05.dealloc.{0}.sync.aligned.b32 $0, {1};", getCtaGroup(),
                kTensorColumns),
        tensorBase);
  });
}

void PtxEmitter::lower(ColumnsOp op) {
  Value column =
      b.add(b.mul(b.udiv(b.warp, kGroupWarps), op.getGroupStepAttr().getInt()),
            op.getFirstAttr().getInt());
  if (op.getStage())
    column = b.add(column, b.mul(b.getScalar(op.getStage()),
                                 op.getStageStepAttr().getInt()));
  b.set(op, {b.add(tensorBase, column)});
}

namespace {

/// A run of a thread's words that one instruction moves.
struct Transfer {
  int64_t first, count, column;
  /// Where the upper 16 lanes start if they have the second half of a row, or
  /// 0.
  int64_t half;

  std::string getName(StringRef verb) const {
    return formatv("tcgen05.{0}.sync.aligned.{1}.x{2}.b32", verb,
                   half ? "16x32bx2" : "32x32b", count);
  }
  std::string getPlace(size_t operand) const {
    return formatv("[${0} + {1}]{2}", operand, column,
                   half ? ", " + std::to_string(half) : "");
  }
  Fragment load(ThreadBuilder &b, Value address) const {
    return ptx(b,
               formatv("{0} {1}, {2};", getName("ld"), listOperands(0, count),
                       getPlace(count)),
               address, SmallVector<Type>(count, b.getI32Type()));
  }
  void store(ThreadBuilder &b, Value address, ValueRange words) const {
    Fragment operands(words);
    operands.push_back(address);
    ptx(b,
        formatv("{0} {1}, {2};", getName("st"), getPlace(count),
                listOperands(0, count)),
        operands);
  }
};

} // namespace

static SmallVector<Transfer> listTransfers(ColumnsType type) {
  Layout layout = getLayout(type);
  unsigned last = layout.getRank() - 1;
  // Whole rows follow one another, and so move as one.
  int64_t parts = layout.count(last, Unit::Lane),
          rows = parts > 1 ? layout.dropAxis(last).count(Unit::Register) : 1,
          words = type.count() / (rows * parts);
  SmallVector<Transfer> transfers;
  for (int64_t row : llvm::seq(rows))
    for (int64_t word = 0; word < words; word += transfers.back().count)
      transfers.push_back(
          {(row * words) + word,
           std::min<int64_t>(llvm::bit_floor<uint64_t>(words - word),
                             kMostWords),
           (row * words * parts) + word, parts > 1 ? words : 0});
  return transfers;
}

static Value getWarpAddress(ThreadBuilder &b, Value columns) {
  return b.add(b.getScalar(columns),
               b.mul(b.urem(b.warp, kGroupWarps), kWarpLanes << 16));
}

void PtxEmitter::lower(ReadColumnsOp op) {
  Value address = getWarpAddress(b, op.getColumns());
  Fragment words;
  for (const Transfer &transfer : listTransfers(op.getColumns().getType()))
    words.append(transfer.load(b, address));
  ptx(b, "tcgen05.wait::ld.sync.aligned;");
  b.set(op, b.unpack(words, getRegisterType(op.getType()), std::ssize(words)));
}

void PtxEmitter::lower(WriteColumnsOp op) {
  Value address = getWarpAddress(b, op.getColumns());
  Fragment words = b.pack(b.get(op.getTile()));
  for (const Transfer &transfer : listTransfers(op.getColumns().getType()))
    transfer.store(b, address,
                   ArrayRef(words).slice(transfer.first, transfer.count));
  ptx(b, "tcgen05.wait::st.sync.aligned;");
}

void PtxEmitter::lower(ScaleColumnsOp op) {
  Value address = getWarpAddress(b, op.getColumns());
  Fragment factors = b.get(op.getFactors());
  // The rows of an online softmax soon stop changing their scale.
  SetVector<Value> distinct(llvm::from_range, factors);
  Value changes = b.boolean(distinct.size() > kFewFactors);
  if (distinct.size() <= kFewFactors) {
    Value one = arith::ConstantOp::create(b, b.getF32FloatAttr(1));
    for (Value factor : distinct)
      changes = b.bitOr(changes, arith::CmpFOp::create(
                                     b, arith::CmpFPredicate::UNE, factor, one)
                                     .getResult());
    changes = voteAny(changes);
  }
  b.ifThen(changes, [&] {
    for (const Transfer &transfer : listTransfers(op.getColumns().getType())) {
      Fragment sums =
          b.unpack(transfer.load(b, address), b.getF32Type(), transfer.count);
      ptx(b, "tcgen05.wait::ld.sync.aligned;");
      Fragment own(ArrayRef(factors).slice(transfer.first, transfer.count));
      transfer.store(b, address,
                     b.pack(computeInPairs(b, arith::MulFOp::getOperationName(),
                                           {sums, own})));
    }
    ptx(b, "tcgen05.wait::st.sync.aligned;");
  });
}

} // namespace tilec::nvidia
