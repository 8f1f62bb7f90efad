#include "compiler/analysis/Trends.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilec {

namespace {
/// Gives each integer the sign of its slope along one index.
class Slopes {
public:
  explicit Slopes(Value index) { known[index] = 1; }

  int get(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    int slope = std::clamp(sumOperands(value), -1, 1);
    return known[value] = slope;
  }

private:
  int sumOperands(Value value) {
    Operation *op = value.getDefiningOp();
    if (isa_and_present<arith::SubIOp>(op))
      return get(op->getOperand(0)) - get(op->getOperand(1));
    if (!op || op->getNumRegions() > 0 || !isMemoryEffectFree(op) ||
        isa<arith::CmpIOp, arith::RemSIOp, arith::RemUIOp>(op))
      return 0;
    int sum = 0;
    for (Value operand : op->getOperands())
      sum += get(operand);
    return isa<arith::MulIOp>(op) &&
                   getConstantIntValue(op->getOperand(1)).value_or(1) < 0
               ? -sum
               : sum;
  }

  DenseMap<Value, int> known;
};
} // namespace

int findTrend(scf::ForOp loop, Value index) {
  Slopes slopes(index);
  return slopes.get(loop.getUpperBound()) - slopes.get(loop.getLowerBound());
}

tile::GridOp getItemGrid(tile::GridOp grid) {
  return grid.getInnerGrid() ? getItemGrid(grid.getInnerGrid()) : grid;
}

bool areLoaded(ValueRange values, tile::GridOp grid) {
  SetVector<Value> causes(values.begin(), values.end());
  for (size_t next = 0; next < causes.size(); ++next) {
    Operation *op = causes[next].getDefiningOp();
    if (!op || !grid->isAncestor(op))
      continue;
    if (isa<tile::LoadOp>(op))
      return true;
    causes.insert_range(op->getOperands());
  }
  return false;
}

Unevenness findUnevenness(tile::GridOp grid) {
  tile::GridOp item = getItemGrid(grid);
  SetVector<Operation *> controls;
  item.walk([&](tile::DotOp dot) {
    for (Operation *op = dot->getParentOp(); op != item; op = op->getParentOp())
      controls.insert(op);
  });
  Unevenness found;
  for (Operation *op : controls) {
    auto loop = dyn_cast<scf::ForOp>(op);
    found.isData |= isa<scf::WhileOp>(op) ||
                    areLoaded(op->getOperands().take_front(loop ? 2 : 1), grid);
    for (BlockArgument index : item.getBody()->getArguments())
      if (int trend = loop ? findTrend(loop, index) : 0;
          trend != 0 && std::cmp_greater(index.getArgNumber(), found.axis))
        std::tie(found.axis, found.grows) =
            std::pair(index.getArgNumber(), trend > 0);
  }
  return found;
}

} // namespace tilec
