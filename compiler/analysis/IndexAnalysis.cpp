#include "compiler/analysis/IndexAnalysis.h"

#include "dialects/tile/TileOps.h"

#include "mlir/Analysis/DataFlow/ConstantPropagationAnalysis.h"
#include "mlir/Analysis/DataFlow/DeadCodeAnalysis.h"
#include "mlir/Analysis/DataFlow/SparseAnalysis.h"

using namespace mlir;
using namespace mlir::dataflow;

namespace tilec {

/// No launch that ends has more work items, or a loop more iterations.
constexpr int64_t kMostIterations = int64_t{1} << 48;
/// The extents of a tensor that is `mappable` are below this.
constexpr int64_t kMappableExtent = int64_t{1} << 30;
/// A carried value whose range grows more often is taken to have any value.
constexpr int kMostGrowths = 2;

static bool isInteger(Value value) {
  return getElementTypeOrSelf(value).isInteger();
}

static ConstantIntRanges getRange(int64_t least, int64_t most) {
  return ConstantIntRanges::fromSigned(APInt(64, least, /*isSigned=*/true),
                                       APInt(64, most, /*isSigned=*/true));
}

/// Whether a call of another kernel, which host code may skip, asserts that
/// `extent` is that of some tensor, whose accesses then name it.
static bool mayBeBorrowed(BlockArgument extent) {
  return llvm::any_of(extent.getUsers(), [&](Operation *compare) {
    return isa<arith::CmpIOp>(compare) &&
           llvm::any_of(compare->getUsers(), [&](Operation *user) {
             return isa<tile::AssertOp>(user) &&
                    user->getBlock() != extent.getOwner() &&
                    !user->getParentOfType<tile::GridOp>();
           });
  });
}

/// What the launcher has checked of a tensor holds for its extents wherever
/// they are used, as in a bias or a scratch of the same length.
static IndexFacts inferParameter(BlockArgument parameter) {
  IndexFacts facts = IndexFacts::getUnknown(parameter.getType());
  if (mayBeBorrowed(parameter))
    return facts;
  for (Operation *user : parameter.getUsers()) {
    auto access = dyn_cast<tile::AccessOpInterface>(user);
    if (!access || !llvm::is_contained(access.getExtents(), parameter))
      continue;
    auto tensor = dyn_cast<BlockArgument>(access.getMemory());
    if (!tensor || tensor.getOwner() != parameter.getOwner())
      continue;
    tile::MemoryType type = access.getMemory().getType();
    facts.range = facts.range.intersection(
        getRange(0, type.getMappable() ? kMappableExtent - 1 : INT64_MAX));
    if (type.getWholeRows() &&
        access.getExtents()[type.getUnitDim()] == parameter)
      facts.zeros = std::max<unsigned>(
          facts.zeros, llvm::Log2_32_Ceil(llvm::divideCeil(
                           type.getAlignment(),
                           tile::getElementBytes(type.getElementType()))));
  }
  return facts;
}

/// The facts of a counter. They hold for `start` even if the loop is empty,
/// since a schedule may start on the first iteration before it knows.
static IndexFacts inferCounter(const IndexFacts &start, const IndexFacts &stop,
                               const IndexFacts &step) {
  const APInt &first = start.range.smax();
  APInt farthest = first.sadd_sat(
      step.range.smax().smul_sat(APInt(first.getBitWidth(), kMostIterations)));
  APInt last = llvm::APIntOps::smin(farthest, stop.range.smax());
  unsigned zeros = std::min(start.zeros, step.zeros);
  last = last.sgt(first) ? last - 1 : first;
  last.clearLowBits(zeros);
  return {ConstantIntRanges::fromSigned(start.range.smin(),
                                        llvm::APIntOps::smax(last, first)),
          zeros};
}

namespace {

/// Has no facts until the solver reaches its value.
class IndexLattice : public AbstractSparseLattice {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(IndexLattice)
  using AbstractSparseLattice::AbstractSparseLattice;

  const IndexFacts *getFacts() const { return facts ? &*facts : nullptr; }

  ChangeResult include(const IndexFacts &more) {
    IndexFacts joined = facts ? IndexFacts::join(*facts, more) : more;
    if (facts == joined)
      return ChangeResult::NoChange;
    facts = std::move(joined);
    return ChangeResult::Change;
  }

  /// The solver calls this for what flows into or out of a region.
  ChangeResult join(const AbstractSparseLattice &other) override {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast)
    const IndexFacts *flow =
        static_cast<const IndexLattice &>(other).getFacts();
    if (!flow)
      return ChangeResult::NoChange;
    IndexFacts more = *flow;
    if (facts && isa<BlockArgument>(getAnchor()) &&
        facts->range.rangeUnion(more.range) != facts->range &&
        ++growths > kMostGrowths)
      more.range = ConstantIntRanges::maxRange(more.getWidth());
    return include(more);
  }

  void print(raw_ostream &stream) const override {
    if (facts)
      facts->print(stream);
  }

private:
  std::optional<IndexFacts> facts;
  int growths = 0;
};

class IndexPropagation : public SparseForwardDataFlowAnalysis<IndexLattice> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(IndexPropagation)
  using SparseForwardDataFlowAnalysis::SparseForwardDataFlowAnalysis;

  LogicalResult visitOperation(Operation *op,
                               ArrayRef<const IndexLattice *> operands,
                               ArrayRef<IndexLattice *> results) override {
    SmallVector<const IndexFacts *> given;
    for (const IndexLattice *operand : operands)
      if (!given.emplace_back(operand->getFacts()) &&
          isInteger(operand->getAnchor()))
        return success();
    for (auto [result, lattice] : llvm::zip_equal(op->getResults(), results))
      if (isInteger(result))
        propagateIfChanged(lattice,
                           lattice->include(inferIndexFacts(result, given)));
    return success();
  }

  void visitNonControlFlowArguments(Operation *op,
                                    const RegionSuccessor &successor,
                                    ArrayRef<IndexLattice *> arguments,
                                    unsigned firstIndex) override {
    if (isa<tile::GridOp>(op)) {
      for (auto [count, index] : llvm::zip_equal(op->getOperands(), arguments))
        if (const IndexFacts *stop = getBound(index, count))
          propagateIfChanged(
              index, index->include(inferCounter({getRange(0, 0), 64}, *stop,
                                                 {getRange(1, 1)})));
      return;
    }
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop || successor.isParent() || loop.getUnsignedCmp() ||
        !loop.getStep().getType().isInteger(64))
      return SparseForwardDataFlowAnalysis::visitNonControlFlowArguments(
          op, successor, arguments, firstIndex);
    IndexLattice *counter = arguments.front();
    const IndexFacts *start = getBound(counter, loop.getLowerBound()),
                     *stop = getBound(counter, loop.getUpperBound()),
                     *step = getBound(counter, loop.getStep());
    if (start && stop && step)
      propagateIfChanged(counter,
                         counter->include(inferCounter(*start, *stop, *step)));
  }

private:
  void setToEntryState(IndexLattice *lattice) override {
    Value value = lattice->getAnchor();
    if (!isInteger(value))
      return;
    auto argument = dyn_cast<BlockArgument>(value);
    bool isParameter =
        argument && isa<func::FuncOp>(argument.getOwner()->getParentOp());
    propagateIfChanged(
        lattice, lattice->include(
                     isParameter ? inferParameter(argument)
                                 : IndexFacts::getUnknown(value.getType())));
  }

  /// `counter` is worked out again when these change.
  const IndexFacts *getBound(IndexLattice *counter, Value bound) {
    Block *body = counter->getAnchor().getParentBlock();
    return getLatticeElementFor(getProgramPointBefore(body), bound)->getFacts();
  }
};

/// Tells MLIR's analysis of dead code that any branch may be taken. Constant
/// propagation would take longer than all the rest to say so.
class UnknownConditions : public DataFlowAnalysis {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UnknownConditions)
  using DataFlowAnalysis::DataFlowAnalysis;

  LogicalResult initialize(Operation *root) override {
    root->walk([&](Operation *op) {
      if (op->getNumRegions() == 0 && !op->hasTrait<OpTrait::IsTerminator>())
        return;
      for (Value operand : op->getOperands()) {
        auto *constant = getOrCreate<Lattice<ConstantValue>>(operand);
        propagateIfChanged(constant,
                           constant->join(ConstantValue::getUnknownConstant()));
      }
    });
    return success();
  }
  LogicalResult visit(ProgramPoint *) override { return success(); }
};

} // namespace

IndexAnalysis::IndexAnalysis(Operation *root)
    : solver(DataFlowConfig().setInterprocedural(false)) {
  solver.load<UnknownConditions>();
  solver.load<DeadCodeAnalysis>();
  solver.load<IndexPropagation>();
  if (failed(solver.initializeAndRun(root)))
    solver.eraseAllStates();
}

IndexFacts IndexAnalysis::get(Value value) const {
  const auto *lattice = solver.lookupState<IndexLattice>(value);
  const IndexFacts *facts = lattice ? lattice->getFacts() : nullptr;
  return facts ? *facts : IndexFacts::getUnknown(value.getType());
}

} // namespace tilec
