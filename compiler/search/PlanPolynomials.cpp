// Beside dots that run by themselves, a softmax waits for the special function
// unit while the ALUs have time to spare. They can take some exponentials over.

#include "compiler/cost/Instructions.h"
#include "compiler/schedule/LoopGraph.h"
#include "compiler/search/Plan.h"
#include "dialects/tile/Accuracy.h"

using namespace mlir;

namespace tilec {

/// What the polynomial takes for each element, beyond the function's own.
constexpr double kPolynomialInstructions = 7.5;

int64_t choosePolynomialPeriod(tile::GridOp grid, const Machine &machine) {
  cost::Instructions all;
  double exponentials = 0;
  for (Block *block : listPipelinedBlocks(grid)) {
    for (Operation &op : *block) {
      cost::Instructions own = cost::countInstructions(&op);
      all += own;
      exponentials += tile::isLooseExponential(&op) ? own.sfu : 0;
    }
  }
  // The shortest that leaves the unit the busier of the two.
  for (int64_t period : {4, 8, 16}) {
    double moved = exponentials / static_cast<double>(period),
           alu = (all.alu / 2) + (moved * kPolynomialInstructions);
    if (moved > 0 && alu / machine.rates.aluRate <=
                         (all.sfu - moved) / machine.rates.sfuRate)
      return period;
  }
  return 0;
}

} // namespace tilec
