// WGMMA is inline PTX: NVVM's op takes neither registers for A nor a run-time
// "accumulate", and its wait would let LLVM move uses of the result above it.

#include "compiler/lower/SharedTile.h"
#include "compiler/targets/nvidia/PtxEmitter.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::nvidia {

namespace {

/// Makes the matrix descriptors of one warpgroup's part of an operand.
class Descriptors {
public:
  /// `start` is where that part begins along the axis that is not contracted.
  Descriptors(ThreadBuilder &b, SharedTile tile, unsigned depthAxis,
              Value start)
      : type(tile.type), depthAxis(depthAxis) {
    Fragment corner(2, b.i32(0));
    corner[1 - depthAxis] = start;
    Value address = b.add(tile.base, tile.getOffset(b, corner));
    int64_t leading = isTransposed() ? type.getSlabBytes() / 16 : 1;
    low = b.bitOr(b.shr(b.bitAnd(address, 0x3FFFF), 4), leading << 16);
  }

  /// Whether the contraction runs across rows, not along them.
  bool isTransposed() const { return type.getInner() != depthAxis; }

  Value getBase() const { return low; }

  /// PTX that puts a descriptor in the register `name`, from the operand
  /// `base`. Were they values, LLVM would move them all out of the loop, where
  /// they would exhaust the uniform registers.
  std::string define(StringRef name, StringRef base, int64_t across,
                     int64_t depth) const {
    Position position(2, across);
    position[depthAxis] = depth;
    uint64_t stride = 8 * type.getRowBytes() / 16;
    // Swizzles of 128, 64 and 32 bytes are 1, 2 and 3.
    uint64_t swizzle = 8 - llvm::Log2_64(type.getRowBytes());
    return formatv("add.u32 low, {1}, {2}; mov.b64 {0}, {{low, {3}};", name,
                   base, type.getOffset(position) / 16,
                   stride | (swizzle << 30));
  }

private:
  BufferType type;
  unsigned depthAxis;
  Value low;
};

} // namespace

/// Where the warpgroup's part of a tile starts along `axis`.
static Value getGroupOffset(ThreadBuilder &b, const Layout &layout,
                            unsigned axis) {
  llvm::SaveAndRestore firstOfGroup(b.warp, b.bitAnd(b.warp, -kGroupWarps));
  return b.getThreadOffset(layout, axis, Unit::Warp);
}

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
  Position shape = layout.getFragmentShape();
  Type left = getElementTypeOrSelf(op.getA()),
       right = getElementTypeOrSelf(op.getB());
  int64_t depth = 32 / tile::getElementBytes(left),
          first = op.getFirstAttr().getInt();
  int64_t steps = op.getDepthAttr().getInt() / depth, blocks = shape[0] / 2,
          columns = 4 * shape[1];
  int64_t width = chooseWidth(columns, b.plan.getRoles().getRegisters());

  Descriptors bMatrix(
      b, getSharedTile(b, op.getB()).transposeIf(op.getTransposeB()), 0,
      getGroupOffset(b, layout, 1));
  std::optional<Descriptors> aMatrix;
  Fragment aWords;
  if (isa<BufferType>(op.getA().getType())) {
    aMatrix.emplace(b,
                    getSharedTile(b, op.getA()).transposeIf(op.getTransposeA()),
                    1, getGroupOffset(b, layout, 0));
  } else {
    Fragment fragment = b.get(op.getA());
    for (const Position &at : listPositions({steps, blocks}))
      aWords.append(packLeftOperand(b, fragment,
                                    std::ssize(fragment) / shape[0], at[1],
                                    (first / depth) + at[0]));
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
  SmallVector<int64_t> rowOffsets = layout.getRegisterOffsets(0);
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
    lines.push_back(bMatrix.define("b", bBase, column, k));
    if (aMatrix)
      lines.push_back(aMatrix->define("a", aBase, rowOffsets[2 * block], k));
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
