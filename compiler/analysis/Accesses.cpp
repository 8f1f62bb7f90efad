#include "compiler/analysis/Accesses.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec {

constexpr int64_t kMaxDivisor = 16;
/// Bounds the time spent on one question.
constexpr int kMaxDepth = 10;

/// The first and the next value of `value`, if a `for` loop carries or gives
/// it.
static std::optional<std::pair<Value, Value>> getCarried(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto loop = dyn_cast<scf::ForOp>(argument ? argument.getOwner()->getParentOp()
                                            : value.getDefiningOp());
  if (!loop)
    return std::nullopt;
  unsigned slot = argument ? argument.getArgNumber() - 1
                           : cast<OpResult>(value).getResultNumber();
  return std::pair(loop.getInitArgs()[slot], loop.getYieldedValues()[slot]);
}

static int64_t getNotedDivisor(BlockArgument argument) {
  auto kernel = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
  auto noted = kernel ? kernel.getArgAttrOfType<IntegerAttr>(
                            argument.getArgNumber(), tile::kDivisorAttr)
                      : nullptr;
  return noted ? noted.getInt() : 1;
}

static int64_t getDivisor(Value value, int depth) {
  APInt constant;
  if (matchPattern(value, m_ConstantInt(&constant)))
    return int64_t{1} << std::min(constant.countr_zero(),
                                  llvm::Log2_64(kMaxDivisor));
  if (depth == 0)
    return 1;
  auto of = [&](Value operand) { return getDivisor(operand, depth - 1); };
  if (scf::ForOp loop = scf::getForInductionVarOwner(value))
    return std::min(of(loop.getLowerBound()), of(loop.getStep()));
  // A rotated loop carries its last index, whose divisor plans have relied on.
  if (auto carried = getCarried(value))
    return std::min(of(carried->first), of(carried->second));
  Operation *op = value.getDefiningOp();
  if (!op)
    return getNotedDivisor(cast<BlockArgument>(value));
  auto ofLastTwo = [&](Operation *) {
    ValueRange operands = op->getOperands().take_back(2);
    return std::min(of(operands[0]), of(operands[1]));
  };
  return TypeSwitch<Operation *, int64_t>(op)
      .Case<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MaxSIOp,
            arith::SelectOp>(ofLastTwo)
      .Case([&](arith::MulIOp mul) {
        return std::min(kMaxDivisor, of(mul.getLhs()) * of(mul.getRhs()));
      })
      .Case<arith::ExtSIOp, arith::ExtUIOp>(
          [&](auto ext) { return of(ext.getIn()); })
      .Case([&](tile::LengthOp length) {
        return std::gcd(ofLastTwo(op), length.getCapacityAttr().getInt());
      })
      .Default(int64_t{1});
}

int64_t getKnownDivisor(Value value) { return getDivisor(value, kMaxDepth); }

static bool isNonNegative(Value value, int depth) {
  APInt constant;
  if (matchPattern(value, m_ConstantInt(&constant)))
    return constant.isNonNegative();
  if (depth == 0)
    return false;
  auto holds = [&](Value operand) { return isNonNegative(operand, depth - 1); };
  if (scf::ForOp loop = scf::getForInductionVarOwner(value))
    return holds(loop.getLowerBound());
  Operation *op = value.getDefiningOp();
  if (!op)
    return isa<tile::GridOp>(value.getParentBlock()->getParentOp());
  if (isa<arith::AddIOp, arith::MulIOp, arith::MinSIOp, arith::CeilDivSIOp,
          arith::FloorDivSIOp, arith::RemSIOp, arith::ShRSIOp>(op))
    return llvm::all_of(op->getOperands(), holds);
  if (isa<arith::MaxSIOp, arith::AndIOp>(op))
    return llvm::any_of(op->getOperands(), holds);
  return isa<arith::ExtUIOp, tile::LengthOp>(op);
}

bool isKnownNonNegative(Value value) { return isNonNegative(value, kMaxDepth); }

bool isZero(Value value) {
  return matchPattern(value, m_Zero()) || matchPattern(value, m_PosZeroFloat());
}

bool mayAlias(Value first, Value second) {
  return first == second ||
         (isa<BlockArgument>(first) && isa<BlockArgument>(second) &&
          first.getParentBlock()->getParentOp()->hasAttr(
              tile::kMayOverlapAttr));
}

bool haveOneIndexing(tile::AccessOpInterface first,
                     tile::AccessOpInterface second) {
  Value memory = first.getMemory();
  return memory == second.getMemory() &&
         !(isa<BlockArgument>(memory) &&
           first->getParentOfType<func::FuncOp>()->hasAttr(
               tile::kMayOverlapAttr));
}

static bool isWrittenByPeersIn(Operation *scope, Value memory) {
  auto argument = cast<BlockArgument>(memory);
  auto kernel = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
  // A view that host code carries round a loop may be of any argument.
  if (kernel && !kernel.getArgAttr(argument.getArgNumber(), tile::kPeersAttr))
    return false;
  return scope
      ->walk([](tile::AccessOpInterface access) {
        return WalkResult(failure(access.getSystemScope()));
      })
      .wasInterrupted();
}

bool isWrittenIn(Operation *scope, Value memory) {
  auto writes = [&](Operation *user) {
    // No other way to read a tensor would do for a load from all ranks.
    auto load = dyn_cast<tile::LoadOp>(user);
    return (isa<tile::StoreOp, tile::AtomicOp, tile::WaitOp>(user) ||
            (load && load.getAllRanks())) &&
           scope->isAncestor(user);
  };
  if (!isa<BlockArgument>(memory))
    return llvm::any_of(memory.getUsers(), writes);
  return llvm::any_of(memory.getParentBlock()->getArguments(),
                      [&](Value other) {
                        return isa<tile::MemoryType>(other.getType()) &&
                               mayAlias(memory, other) &&
                               (llvm::any_of(other.getUsers(), writes) ||
                                isWrittenByPeersIn(scope, other));
                      });
}

std::optional<Contiguity> getContiguity(tile::AccessOpInterface access) {
  tile::MemoryType memory = access.getMemory().getType();
  int dim = memory.getUnitDim();
  if (dim < 0 || access.getAxes()[dim] < 0 || access.getSteps()[dim] != 1)
    return std::nullopt;
  int64_t aligned =
      memory.getAlignment() / tile::getElementBytes(memory.getElementType());
  return Contiguity{static_cast<unsigned>(access.getAxes()[dim]),
                    std::clamp<int64_t>(
                        aligned, 1, getKnownDivisor(access.getOffsets()[dim]))};
}

bool hasWholeRuns(tile::AccessOpInterface access, int64_t width) {
  tile::MemoryType memory = access.getMemory().getType();
  return memory.getWholeRows() ||
         getKnownDivisor(access.getExtents()[memory.getUnitDim()]) >= width;
}

} // namespace tilec
