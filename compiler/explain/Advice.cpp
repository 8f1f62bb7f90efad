#include "compiler/explain/Advice.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Wording.h"
#include "compiler/schedule/SharedBytes.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::explain {

const TensorView *findTensor(Value memory, const Call &call) {
  auto argument = dyn_cast<BlockArgument>(memory);
  return argument ? call.getTensor(call.getSignature().find(
                        tile::getArgumentName(argument)))
                  : nullptr;
}

std::string adviseOnRows(tile::AccessOpInterface load, CopyKind kind,
                         const Call &call) {
  constexpr int64_t kLineBytes = 128;
  const TensorView *tensor = findTensor(load.getMemory(), call);
  std::optional<Contiguity> contiguity = getContiguity(load);
  ArrayRef<int64_t> shape = tile::getShape(load.getTile());
  if (!tensor || !contiguity ||
      shape[contiguity->axis] * tensor->getElementBytes() < kLineBytes)
    return "";
  for (auto [dim, axis] : llvm::enumerate(load.getAxes())) {
    int64_t gap = tensor->strides[dim] * tensor->getElementBytes();
    if (axis >= 0 && axis != contiguity->axis && gap > kLineBytes &&
        gap % kLineBytes != 0)
      return formatv(
          "{3} needs up to twice the requests for this load: the rows "
          "of {0} are {1} bytes apart; pad them to a multiple of {2} "
          "elements",
          nameTensor(load.getMemory()), gap,
          kLineBytes / tensor->getElementBytes(), kind.getName());
  }
  return "";
}

static bool isWidened(Value operand) {
  auto conversion = operand.getDefiningOp<tile::ConvertOp>();
  return conversion && getElementTypeOrSelf(operand).isF16() &&
         getElementTypeOrSelf(conversion.getSource()).isFloat(8);
}

std::string adviseOnOperands(tile::DotOp dot, const Schedule &schedule) {
  if (isWidened(dot.getA()) && isWidened(dot.getB()))
    return formatv("both operands are widened from 8 bits, which halves the "
                   "rate; this target multiplies {0} as they are",
                   schedule.getTarget().getLimits().multipliesFnuz
                       ? "f8e4m3fnuz and f8e5m2fnuz"
                       : "f8e4m3 and f8e5m2");
  for (Value operand : listWrittenOperands(dot, schedule)) {
    if (tile::LoadOp load = findLoad(operand); load && schedule.getRing(load))
      return formatv("threads transpose each tile of {0} for this dot: {1} "
                     "gets elements of this size only along K; store {0} with "
                     "the contracted dimension contiguous",
                     nameTensor(load.getMemory()),
                     schedule.getPlan(dot).getBy().getName());
  }
  return "";
}

} // namespace tilec::explain
