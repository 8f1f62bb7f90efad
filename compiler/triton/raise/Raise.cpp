#include "compiler/triton/raise/Raise.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/transforms/DropUnitAxes.h"
#include "compiler/triton/raise/Rewrite.h"
#include "dialects/tile/UserError.h"

using namespace mlir;

namespace tilec::triton {
namespace {

constexpr int kFirstInRows = 2, kFlat = 4;

/// One form of one access.
struct Plan {
  std::unique_ptr<Symbols> symbols;
  Pattern pattern;
  Placement placement;
};

class Planner {
public:
  explicit Planner(func::FuncOp kernel)
      : grid(hoistScalars(kernel)), analysis(kernel) {
    grid.walk([&](tile::AccessOpInterface access) {
      if (access.isGather())
        accesses.push_back(access);
    });
  }

  /// Nothing if the access lacks that form.
  std::optional<Plan> plan(tile::AccessOpInterface access, int form);

  tile::GridOp grid;
  SmallVector<tile::AccessOpInterface> accesses;

private:
  static tile::GridOp hoistScalars(func::FuncOp kernel);
  std::optional<Plan> plan(tile::AccessOpInterface access, int form,
                           Split split);

  IndexAnalysis analysis;
};

} // namespace

/// What all programs agree on can be a stride, an extent or a fact.
tile::GridOp Planner::hoistScalars(func::FuncOp kernel) {
  tile::GridOp grid = *kernel.getOps<tile::GridOp>().begin();
  auto isKnown = [&](Value value) {
    return value.getType().isInteger() &&
           value.getParentBlock() == grid->getBlock();
  };
  SmallVector<Operation *> candidates;
  grid.walk([&](Operation *op) {
    if (isa<arith::ArithDialect>(op->getDialect()) &&
        op->getResult(0).getType().isInteger())
      candidates.push_back(op);
  });
  for (Operation *op : candidates)
    if (llvm::all_of(op->getOperands(), isKnown))
      op->moveBefore(grid);
  return grid;
}

std::optional<Plan> Planner::plan(tile::AccessOpInterface access, int form,
                                  Split split) {
  bool isBold = form % 2 == 0;
  auto symbols =
      std::make_unique<Symbols>(grid, tile::getShape(access.getTile()), split);
  Reader reader(*symbols, analysis, isBold);
  Pattern pattern = readPattern(access, *symbols, reader);
  if (split.axis < 0 && pattern.unitAxis < 0 && pattern.spans != pattern.kept) {
    split = reader.getWantedSplit();
    if (split.axis >= 0)
      return plan(access, form, split);
  }
  if (!pattern.spans && pattern.kept == symbols->getAxes(getFrame(access)) &&
      pattern.kept != 0)
    return std::nullopt;

  Memory memory{reader.read(access.getExtents()[0]),
                isWrittenIn(grid, access.getMemory())};
  std::optional<Placement> placement =
      (form < kFirstInRows ? placeInBox : placeInRows)(*symbols, pattern,
                                                       memory);
  if (!placement)
    return std::nullopt;
  refine(*placement, access, *symbols, isBold);
  if (symbols->proof.isHopeless())
    return std::nullopt;
  return Plan{std::move(symbols), std::move(pattern), std::move(*placement)};
}

std::optional<Plan> Planner::plan(tile::AccessOpInterface access, int form) {
  // Axes are bits of a word, and a split adds one.
  if (tile::getShape(access.getTile()).size() + 2 > 8 * sizeof(Axes))
    return std::nullopt;
  return plan(access, form, Split());
}

LogicalResult raiseAccesses(func::FuncOp kernel, StringRef forms) {
  if (forms.find_first_not_of("01234") != StringRef::npos)
    return tile::emitUserError(kernel.getLoc())
           << "the forms of accesses are digits from 0 to 4, and not '" << forms
           << "'";
  Planner planner(kernel);
  SmallVector<std::pair<Operation *, Value>> replaced;
  for (auto [number, access] : llvm::enumerate(planner.accesses)) {
    std::optional<Plan> plan;
    for (int form = number < forms.size() ? forms[number] - '0' : 0;
         !plan && form < kFlat; ++form)
      plan = planner.plan(access, form);
    if (!plan) {
      emitRemark(access.getLoc(), "this access moves single elements: nothing "
                                  "proves that its addresses come in runs");
      continue;
    }
    auto &[symbols, pattern, placement] = *plan;
    replaced.emplace_back(access,
                          rewriteAccess(access, *symbols, pattern, placement));
    if (Proof &proof = symbols->proof;
        !matchPattern(proof.getVerdict(), m_One()))
      tile::AssertOp::create(
          proof.b, access.getLoc(), proof.getVerdict(),
          "these arguments break what this access was compiled to assume; "
          "compile the kernel for them",
          /*blames_arguments=*/true);
  }
  // Until now each was read as a survey reads it: among flat accesses.
  for (auto [op, result] : replaced) {
    if (result)
      op->replaceAllUsesWith(ValueRange(result));
    op->erase();
  }
  // The accesses have lost theirs, and layouts spread best within one rank.
  dropUnitAxes(planner.grid);
  return success();
}

static bool feedsDot(Operation *op) {
  return llvm::any_of(op->getUsers(), [](Operation *user) {
    return isa<tile::DotOp>(user) ||
           (isa<tile::ConvertOp, tile::PermuteOp, tile::ReshapeOp>(user) &&
            feedsDot(user));
  });
}

void surveyAccesses(func::FuncOp kernel, StringRef name, StringRef extent) {
  Planner planner(kernel);
  TileBuilder b(planner.grid);
  SmallVector<Value> digits;
  for (tile::AccessOpInterface access : planner.accesses) {
    SmallVector<std::pair<int, Value>> verdicts;
    for (int form = 0; form < kFlat; ++form)
      if (std::optional<Plan> plan = planner.plan(access, form))
        verdicts.emplace_back(verdicts.empty() ? 0 : form,
                              plan->symbols->proof.getVerdict());
    Value digit =
        b.constant(b.getI8Type(), (verdicts.empty() ? 0 : kFlat) +
                                      (feedsDot(access) * kSlowOperand));
    for (auto [form, verdict] : llvm::reverse(verdicts))
      digit = b.select(verdict, b.constant(b.getI8Type(), form), digit);
    digits.push_back(digit);
  }

  auto addArgument = [&](StringRef named, Type type) {
    unsigned number = kernel.getNumArguments();
    (void)kernel.insertArgument(number, type, nullptr, kernel.getLoc());
    kernel.setArgAttr(number, tile::kNameAttr, b.getStringAttr(named));
    return kernel.getArgument(number);
  };
  Value memory = addArgument(
      name, b.getType<tile::MemoryType>(1, b.getI8Type(), -1, 1, false, false));
  Value count = addArgument(extent, b.getI64Type());
  b.setInsertionPointToEnd(tile::GridOp::create(b, b.i64(1)).getBody());
  for (auto [number, digit] : llvm::enumerate(digits))
    tile::StoreOp::create(b, digit, memory, b.i64(number), count,
                          ArrayRef<int64_t>{-1}, ArrayRef<int64_t>{1},
                          ValueRange(), ArrayRef<int64_t>(), nullptr);
  planner.grid.erase();
}

} // namespace tilec::triton
