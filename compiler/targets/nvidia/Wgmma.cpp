// WGMMA is inline PTX: NVVM's op takes neither registers for A nor a run-time
// "accumulate", and its wait would let LLVM move uses of the result above it.

#include "compiler/targets/nvidia/Descriptors.h"
#include "compiler/targets/nvidia/PtxEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::nvidia {

/// The columns of one instruction. ptxas wants room for its accumulator in the
/// registers that a thread has at entry, whatever it is given later.
static int64_t chooseWidth(int64_t columns, int64_t entryRegisters) {
  int64_t most = std::min<int64_t>(2 * (entryRegisters - 28), 256);
  return columns <= most ? columns : most / 64 * 64;
}

void PtxEmitter::lower(MmaStartOp op) {
  Type type = op.getType();
  // The empty asm keeps LLVM from computing the values after the fence.
  b.set(op, op.getInitial()
                ? updatePtx(b, "", b.get(op.getInitial()))
                : Fragment(getLayout(type).count(Unit::Register),
                           LLVM::PoisonOp::create(b, getRegisterType(type))));
}

void PtxEmitter::lower(MmaAsyncOp op) {
  Layout layout = getLayout(op.getType());
  // The matrices of a batch stand one below the other.
  unsigned columnAxis = layout.getRank() - 1;
  int64_t rowRegisters = layout.count(columnAxis, Unit::Register);
  Position shape{layout.count(Unit::Register) / rowRegisters, rowRegisters};
  Type left = getElementTypeOrSelf(op.getA()),
       right = getElementTypeOrSelf(op.getB());
  int64_t depth = getStepDepth(left), first = op.getFirstAttr().getInt();
  int64_t steps = op.getDepthAttr().getInt() / depth, blocks = shape[0] / 2,
          columns = 4 * shape[1];
  int64_t width = chooseWidth(columns, b.plan.getRoles().getRegisters());

  Descriptors bMatrix(
      b, getSharedTile(b, op.getB()).transposeIf(op.getTransposeB()),
      op.getOriginB(), columnAxis - 1, layout);
  std::optional<Descriptors> aMatrix;
  Fragment aWords;
  if (isa<BufferType>(op.getA().getType())) {
    aMatrix.emplace(b,
                    getSharedTile(b, op.getA()).transposeIf(op.getTransposeA()),
                    op.getOriginA(), columnAxis, layout);
  } else {
    Fragment fragment = b.get(op.getA());
    for (const Position &at : listPositions({steps, blocks}))
      aWords.append(packLeftOperand(b, fragment,
                                    std::ssize(fragment) / shape[0], at[1],
                                    (first / depth) + at[0]));
    // The empty asm has them computed before the fence. Were it to redefine
    // words that the next iteration needs, they would be copied in each.
    auto loop = op->getParentOfType<LoopLikeOpInterface>();
    if (loop && loop.isDefinedOutsideOfLoop(op.getA()))
      ptx(b, "", aWords);
    else
      aWords = updatePtx(b, "", aWords);
  }

  std::string types = formatv("{0}.{1}.{2}", left.isInteger() ? "s32" : "f32",
                              getOperandTypeName(left, op.getIsUnsigned()),
                              getOperandTypeName(right, op.getIsUnsigned()));
  std::string flags = left.isInteger() ? "" : ", 1, 1";
  if (left.isFloat(16))
    flags += formatv(
        "{0}, {1}",
        aMatrix ? ", " + std::to_string(int{aMatrix->isTransposed()}) : "",
        int{bMatrix.isTransposed()});

  // All the instructions are one asm, since LLVM's time goes by how often the
  // accumulator passes through one.
  Fragment pending = b.get(op.getAcc()), operands;
  Fragment sums(ArrayRef(pending).take_front(layout.count(Unit::Register)));
  auto pass = [&](Value operand) {
    operands.push_back(operand);
    return "$" + std::to_string(sums.size() + operands.size() - 1);
  };
  auto list = [](ArrayRef<std::string> names) {
    return "{" + llvm::join(names, ", ") + "}";
  };
  std::string accumulate = pass(b.getScalar(op.getAccumulate())),
              always = pass(b.boolean(true)), bBase = pass(bMatrix.getBase()),
              aBase = aMatrix ? pass(aMatrix->getBase()) : "";
  SmallVector<Position> rows =
      layout.dropAxis(columnAxis).getRegisterPositions();
  SmallVector<std::string> lines{"{ .reg .b32 low; .reg .b64 a, b;"};
  ptx(b, "wgmma.fence.sync.aligned;");
  for (const Position &at :
       listPositions({steps, blocks, llvm::divideCeilSigned(columns, width)})) {
    int64_t k = first + (at[0] * depth), block = at[1], column = at[2] * width;
    int64_t count = std::min(width, columns - column) / 2;
    auto nameSum = [&](int64_t i) {
      return "$" +
             std::to_string(flatten({(2 * block) + (i / 2 % 2),
                                     (column / 4) + (2 * (i / 4)) + (i % 2)},
                                    shape));
    };
    Position corner = rows[2 * block];
    corner.push_back(column);
    lines.push_back(bMatrix.define("b", bBase, corner, k));
    if (aMatrix)
      lines.push_back(aMatrix->define("a", aBase, corner, k));
    std::string lhs =
        aMatrix ? "a"
                : list(llvm::map_to_vector(
                      ArrayRef(aWords).slice(4 * ((at[0] * blocks) + block), 4),
                      pass));
    lines.push_back(formatv(
        "wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2} {3}, {4}, b, {5}{6};",
        2 * count, depth, types,
        list(llvm::map_to_vector(llvm::seq(count), nameSum)), lhs,
        at[0] == 0 ? accumulate : always, flags));
  }
  sums = updatePtx(b, llvm::join(lines, "\n\t") + " }", sums, operands);
  ptx(b, "wgmma.commit_group.sync.aligned;");
  llvm::copy(sums, pending.begin());
  pending.append(aWords);
  b.set(op, pending);
}

void PtxEmitter::lower(MmaWaitOp op) {
  // After its sums, an accumulator in flight lists the operands' registers. The
  // wait takes them too, or LLVM could give them to other values meanwhile.
  Fragment sums, operands;
  for (Value pending : op.getPending()) {
    Fragment all = b.get(pending);
    Value *end = all.begin() + getLayout(pending).count(Unit::Register);
    sums.append(all.begin(), end);
    operands.append(end, all.end());
  }
  b.setAll(
      op.getTiles(),
      updatePtx(b, formatv("wgmma.wait_group.sync.aligned {0};", op.getKeep()),
                sums, operands));
}

} // namespace tilec::nvidia
