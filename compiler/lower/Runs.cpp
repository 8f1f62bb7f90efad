// A loop with versions tests at its top which one is due, and the matrix unit
// idles meanwhile. So each lane tests one of the iterations to come, and a run
// of usual ones becomes a loop with no test in it:
//
//   while i < stop:
//     if no verdicts are left: verdicts = ballot(i + lane is usual)
//     count = verdicts in a row that say so
//     if count > 0: for count iterations: usual(i)
//     else: other(i)

#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/lower/Lowering.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

/// With no longer a step, a lane's distance from the counter cannot overflow.
constexpr int64_t kLongestStep = int64_t{1} << 32;

namespace {
struct Version {
  /// The branches that lead to it, outermost first, each with its side.
  SmallVector<std::pair<scf::IfOp, bool>> path;
  size_t size = 0;
};
} // namespace

/// The shortest version of `block` that has dots.
static Version findUsualVersion(Block &block) {
  auto hasDots = [](Operation &op) {
    return anyWithin(&op, llvm::IsaPred<MmaAsyncOp>);
  };
  auto holders = llvm::make_filter_range(block, hasDots);
  if (holders.empty())
    return {{}, std::numeric_limits<size_t>::max()};
  auto branch = dyn_cast<scf::IfOp>(*holders.begin());
  if (!branch || !branch.elseBlock() || !llvm::hasSingleElement(holders))
    return {{}, block.getOperations().size()};
  Version first = findUsualVersion(*branch.thenBlock()),
          second = findUsualVersion(*branch.elseBlock());
  bool side = first.size <= second.size;
  Version &usual = side ? first : second;
  usual.path.insert(usual.path.begin(), {branch, side});
  return usual;
}

LogicalResult Lowering::lowerInRuns(scf::ForOp op) {
  int64_t step = getConstantIntValue(op.getStep()).value_or(0);
  if (step < 1 || step > kLongestStep ||
      !op.getInductionVar().getType().isInteger(64) ||
      op.getBody()
          ->walk([](LoopLikeOpInterface) { return WalkResult::interrupt(); })
          .wasInterrupted())
    return failure();
  Version usual = findUsualVersion(*op.getBody());
  auto tests = findArithmetic(
      llvm::map_to_vector(
          usual.path,
          [](auto way) -> Value { return way.first.getCondition(); }),
      [&](Value value) {
        return value == op.getInductionVar() ||
               op.isDefinedOutsideOfLoop(value);
      },
      /*depth=*/64);
  if (usual.path.empty() || !tests)
    return failure();

  Value stop = b.getScalar(op.getUpperBound());
  // A zero follows the verdicts, and then a one that marks their end.
  constexpr int64_t kVerdicts = 30, kNoneLeft = 2;
  Fragment initial{b.i32(kNoneLeft), b.getScalar(op.getLowerBound())};
  initial.append(b.getAll(op.getInitArgs()));
  auto runs = scf::WhileOp::create(b, ValueRange(initial).getTypes(), initial,
                                   nullptr, nullptr);
  b.setInsertionPointToStart(runs.getBeforeBody());
  scf::ConditionOp::create(b, b.slt(runs.getBeforeArguments()[1], stop),
                           runs.getBeforeArguments());
  b.setInsertionPointToStart(runs.getAfterBody());
  Value left = runs.getAfterArguments().front();
  ValueRange state = runs.getAfterArguments().drop_front();
  auto judge = [&] {
    Value ahead = b.mul(b.resize(gpu.hide(b.lane), 64), step);
    Value isUsual = b.ult(ahead, b.sub(stop, state.front()));
    b.set(op.getInductionVar(), {b.add(state.front(), ahead)});
    for (Operation *test : *tests)
      lowerOp(*test);
    for (auto [branch, side] : usual.path)
      isUsual = b.bitAnd(
          isUsual, b.eq(b.getScalar(branch.getCondition()), int64_t{side}));
    return Fragment{b.bitOr(b.bitAnd(gpu.ballot(isUsual), (1 << kVerdicts) - 1),
                            kNoneLeft << kVerdicts)};
  };
  Value verdicts = b.ifThenElse(b.eq(left, kNoneLeft), judge, [&] {
                      return Fragment{left};
                    }).front();
  Value count = LLVM::CountTrailingZerosOp::create(b, b.bitXor(verdicts, -1),
                                                   /*is_zero_poison=*/true);

  auto iterate = [&](ValueRange before) {
    Fragment after = lowerBlock(*op.getBody(), before);
    after.insert(after.begin(), b.add(before.front(), step));
    return after;
  };
  auto runUsual = [&] {
    for (auto [branch, side] : usual.path)
      decided[branch] = side;
    auto run =
        scf::ForOp::create(b, b.i32(0), count, b.i32(1), state,
                           [](OpBuilder &, Location, Value, ValueRange) {});
    b.setInsertionPointToStart(run.getBody());
    scf::YieldOp::create(b, iterate(run.getRegionIterArgs()));
    b.setInsertionPointAfter(run);
    for (auto [branch, side] : usual.path)
      decided.erase(branch);
    return Fragment(run.getResults());
  };
  auto runOther = [&] {
    auto [last, side] = usual.path.back();
    decided[last] = !side;
    Fragment after = iterate(state);
    decided.erase(last);
    return after;
  };
  Fragment next{b.shr(verdicts, b.smax(count, 1))};
  next.append(b.ifThenElse(b.sgt(count, 0), runUsual, runOther));
  scf::YieldOp::create(b, next);
  b.setInsertionPointAfter(runs);
  b.setAll(op.getResults(), runs.getResults().drop_front(2));
  return success();
}

} // namespace tilec::lower
