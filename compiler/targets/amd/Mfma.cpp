#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/lower/Batches.h"
#include "compiler/lower/SharedTile.h"
#include "compiler/targets/amd/RocdlEmitter.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::amd {

/// The registers of a sum that one instruction updates in each lane.
constexpr int64_t kLaneSums = kSide / kGroups;

/// A lane's `elements` of one factor, in the type that LLVM gives `kind`.
static Value formFactor(ThreadBuilder &b, MfmaAttr kind, ValueRange elements) {
  Type element = elements.front().getType();
  if (element.isInteger(8))
    return elements.size() == 8 ? b.bitcast(b.join(elements), b.getI64Type())
                                : b.join(b.pack(elements));
  if (!element.isFloat(16))
    return b.join(elements);
  return b.bitcast(
      b.join(b.pack(elements)),
      VectorType::get(std::ssize(elements), kind.getOpcode().ends_with("1k")
                                                ? b.getI16Type()
                                                : element));
}

/// For the deepest MFMA. Bytes hold e2m1s.
static int64_t encodeType(Value operand) {
  Type element = getElementTypeOrSelf(operand);
  return element.isInteger() ? 4 : isa<Float8E5M2Type>(element);
}

/// Whether the sum of `op` may come straight from an MFMA with another opcode.
/// LLVM pads nothing between such two, though the hardware needs it.
static bool mayChangeOpcode(MmaOp op, ProgramOp program) {
  StringRef own = cast<MfmaAttr>(op.getPlan().getBy()).getOpcode();
  return !isZero(op.getAcc()) && anyWithin(program, [&](Operation *other) {
    auto mma = dyn_cast<MmaOp>(other);
    auto kind = mma ? dyn_cast<MfmaAttr>(mma.getPlan().getBy()) : nullptr;
    return kind && kind.getOpcode() != own;
  });
}

/// One instruction's factor for each of the `lines` rows or columns of
/// `fragment`, from its register `first` along the contraction.
static Fragment formFactors(ThreadBuilder &b, MfmaAttr kind,
                            ValueRange fragment, int64_t lines, int64_t first,
                            bool areRows) {
  int64_t length = std::ssize(fragment) / lines;
  return llvm::map_to_vector(llvm::seq(lines), [&](int64_t line) {
    return formFactor(b, kind,
                      llvm::map_to_vector(
                          llvm::seq(first, first + (kind.getDepth() / kGroups)),
                          [&](int64_t k) {
                            return fragment[areRows ? (line * length) + k
                                                    : (k * lines) + line];
                          }));
  });
}

void RocdlEmitter::multiply(MmaOp op, const Layout &layout, Value matrix,
                            ValueRange left, Fragment &sums) {
  auto kind = cast<MfmaAttr>(op.getPlan().getBy());
  int64_t rows = layout.count(0, Unit::Register),
          columns = layout.count(1, Unit::Register) / kLaneSums,
          step = kind.getStepDepth(), first = op.getFirstAttr().getInt(),
          end = first + op.getDepthAttr().getInt();
  auto read = [&](unsigned operand, int64_t k) {
    Layout wanted = (operand == 0 ? getLeftOperand : getRightOperand)(
        layout, step, kind.getRun());
    Position at{0, 0};
    at[1 - operand] = k;
    for (auto [coordinate, start] :
         llvm::zip(at, operand == 0 ? op.getOriginA() : op.getOriginB()))
      coordinate += start;
    Fragment fragment =
        getSharedTile(b, op.getOperand(operand))
            .transposeIf(operand == 0 ? op.getTransposeA() : op.getTransposeB())
            .getMatrix(b, matrix)
            .read(*this, wanted, at);
    // A buffer may hold more than its operand.
    std::array inside{
        b.areBelow(wanted, 0, b.i32(operand == 1 ? end - k : INT32_MAX)),
        b.areBelow(wanted, 1, b.i32(operand == 0 ? end - k : INT32_MAX))};
    for (auto [index, element] : llvm::enumerate(fragment))
      element = b.select(b.allHold(inside, index), element,
                         b.zero(element.getType()));
    return fragment;
  };
  auto takeScales = [&](unsigned operand, int64_t lines, size_t number) {
    // The constant 0 asks for no scale at all, so none may become one.
    if (op.getScales().empty())
      return Fragment(lines, b.i32(0));
    return llvm::map_to_vector(
        ArrayRef<Value>(b.get(op.getScales()[operand]))
            .slice(number * lines, lines),
        [&](Value scale) { return passThrough(b.resize(scale, 32)); });
  };

  auto changeTurn = [&](bool multiplies) {
    if (!isStaggered)
      return;
    ROCDL::SchedBarrier::create(b, 0);
    if (multiplies)
      syncRole();
    ROCDL::SetPrioOp::create(b, multiplies);
    if (!multiplies)
      ROCDL::SBarrierOp::create(b);
    ROCDL::SchedBarrier::create(b, 0);
  };

  Fragment blocks = llvm::map_to_vector(
      llvm::seq(rows * columns),
      [&, pads = mayChangeOpcode(op, b.program)](int64_t block) {
        Value joined =
            b.join(ArrayRef(sums).slice(block * kLaneSums, kLaneSums));
        return pads ? passThrough(joined, "s_nop 15") : joined;
      });
  // In a ping-pong, all reads come before the turn.
  std::map<int64_t, std::pair<Fragment, Fragment>> steps;
  auto readStep = [&](int64_t k) {
    if (!steps.contains(k))
      steps[k] = {left.empty() ? read(0, k) : Fragment(left), read(1, k)};
    return steps[k];
  };
  for (int64_t k = first; k < end && isStaggered; k += step)
    readStep(k);
  changeTurn(/*multiplies=*/true);
  for (int64_t k = first; k < end; k += kind.getDepth()) {
    int64_t part = (k - first) % step;
    auto [lhs, rhs] = readStep(k - part);
    Fragment rowFactors = formFactors(b, kind, lhs, rows,
                                      (left.empty() ? part : k) / kGroups,
                                      /*areRows=*/true),
             columnFactors = formFactors(b, kind, rhs, columns, part / kGroups,
                                         /*areRows=*/false),
             rowScales = takeScales(0, rows, k / kind.getDepth()),
             columnScales = takeScales(1, columns, k / kind.getDepth());
    for (auto [index, block] : llvm::enumerate(blocks)) {
      size_t m = index / columns, n = index % columns;
      Fragment operands{columnFactors[n], rowFactors[m], block};
      if (kind.getOpcode() == kScaledOpcode)
        operands.append({b.i32(encodeType(op.getB())),
                         b.i32(encodeType(op.getA())), b.i32(0),
                         columnScales[n], b.i32(0), rowScales[m]});
      else
        operands.append(3, b.i32(0));
      block = b.callIntrinsic(("llvm.amdgcn.mfma." + kind.getOpcode()).str(),
                              block.getType(), operands);
    }
  }
  changeTurn(/*multiplies=*/false);
  sums.clear();
  for (Value block : blocks)
    sums.append(b.split(block));
}

void RocdlEmitter::lower(MmaOp op) {
  multiplyEachMatrix(b, op,
                     [&](auto &&...product) { multiply(op, product...); });
}

} // namespace tilec::amd
