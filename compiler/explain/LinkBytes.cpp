#include "compiler/explain/LinkBytes.h"

#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/cost/Estimate.h"
#include "compiler/interpreter/Interpreter.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tilec::explain {
namespace {

/// Puts beside each access an addition of its bytes to a new argument: a table
/// with a row for each rank and two more, and a column for reads and for
/// writes.
class Tally {
public:
  Tally(func::FuncOp kernel, int64_t world)
      : allRanks(world), anyRank(world + 1), kernel(kernel), needed(kernel) {
    Builder b(kernel);
    (void)kernel.insertArgument(
        kernel.getNumArguments(),
        b.getType<tile::MemoryType>(2, b.getI64Type(), 1, 1, false, false), {},
        kernel.getLoc());
  }

  void add(tile::AccessOpInterface access);
  void dropRest() { needed.dropRest(kernel.getBody()); }

  /// The two further rows.
  const int64_t allRanks, anyRank;
  bool dependsOnData = false;

private:
  /// Fails if the row or the count would need an element of a tensor.
  LogicalResult tryAdding(tile::AccessOpInterface access, Value row,
                          Value bytes);

  func::FuncOp kernel;
  ScalarSlice needed;
};

} // namespace

/// The bytes of `access` in one rank's copy. Without `clips`, its spans and
/// scalar indices are taken to lie inside the tensor, as index tiles always
/// are.
static Value countBytes(TileBuilder &b, tile::AccessOpInterface access,
                        bool clips) {
  Value bytes = b.i64(tile::getElementBytes(access.getTile().getType()));
  for (auto [axis, size] : llvm::enumerate(tile::getShape(access.getTile()))) {
    std::optional<unsigned> dim = access.getDimAlong(axis);
    if (dim == 0)
      continue;
    Value length = access.getLength(axis), first = b.i64(0);
    Value end = length && clips ? length : b.i64(size);
    if (dim && clips) {
      auto countSteps = [&](Value bound) {
        return b.apply<arith::CeilDivSIOp>(
            b.sub(bound, access.getOffsets()[*dim]), access.getSteps()[*dim]);
      };
      first = b.smax(countSteps(first), 0);
      end = b.smin(end, countSteps(access.getExtents()[*dim]));
    }
    bytes = b.mul(bytes, b.smax(b.sub(end, first), 0));
  }
  for (auto [axis, offset, extent] : llvm::zip_equal(
           access.getAxes(), access.getOffsets(), access.getExtents()))
    if (clips && axis < 0 && tile::getShape(offset).empty())
      bytes = b.select(b.ult(offset, extent), bytes, 0);
  return bytes;
}

LogicalResult Tally::tryAdding(tile::AccessOpInterface access, Value row,
                               Value bytes) {
  TileBuilder b(access);
  Operation *addition = tile::AtomicOp::create(
      b, tile::AtomicKind::Add, tile::MemoryOrder::Relaxed, bytes,
      kernel.getArguments().back(),
      ValueRange{row, b.i64(isa<tile::LoadOp>(access) ? 0 : 1)},
      ValueRange{b.i64(anyRank + 1), b.i64(2)}, ArrayRef<int64_t>{-1, -1},
      ArrayRef<int64_t>{1, 1}, ValueRange(), ArrayRef<int64_t>(), Value(),
      Value());
  ScalarSlice slice(kernel);
  slice.add(addition);
  if (anyWithin(kernel, [&](Operation *op) {
        return op != addition && isa<tile::AccessOpInterface>(op) &&
               slice.contains(op);
      })) {
    dependsOnData = true;
    return failure();
  }
  needed.add(addition);
  return success();
}

void Tally::add(tile::AccessOpInterface access) {
  TileBuilder b(access);
  Value owner = access.getOffsets().front();
  int64_t axis = access.getAxes().front();
  dependsOnData |= access.isGather() || access.getMask();
  SmallVector<Value> rows;
  if (access.getAllRanks()) {
    rows.push_back(b.i64(allRanks));
  } else if (!tile::getShape(owner).empty()) {
    rows.push_back(b.i64(anyRank));
  } else if (axis < 0) {
    rows.push_back(owner);
  } else {
    Value length = access.getLength(axis);
    for (int64_t i : llvm::seq(tile::getShape(access.getTile())[axis])) {
      Value row = b.add(owner, i * access.getSteps().front());
      Value isInside = b.ult(row, allRanks);
      rows.push_back(b.select(
          length ? b.bitAnd(isInside, b.sgt(length, i)) : isInside, row, -1));
    }
  }
  Value exact = countBytes(b, access, /*clips=*/true),
        rough = countBytes(b, access, /*clips=*/false);
  for (Value row : rows)
    if (failed(tryAdding(access, row, exact)) &&
        failed(tryAdding(access, row, rough)))
      (void)tryAdding(access, b.i64(anyRank), rough);
}

/// The arguments of `kernel` on `rank`, with no memory but the `table`.
static SmallVector<interpreter::Argument>
listArguments(func::FuncOp kernel, const Call &call, int64_t rank,
              std::span<int64_t> table) {
  SmallVector<interpreter::Argument> arguments;
  for (BlockArgument argument : kernel.getArguments().drop_back()) {
    StringRef name = tile::getArgumentName(argument);
    int parameter = call.getSignature().find(name);
    if (call.getSignature().parameters[parameter].isList)
      arguments.emplace_back(interpreter::List());
    else if (auto memory = dyn_cast<tile::MemoryType>(argument.getType()))
      arguments.emplace_back(interpreter::Tensor{
          nullptr, SmallVector<int64_t, 5>(memory.getRank())});
    else if (name == StringRef(kRank))
      arguments.emplace_back(interpreter::Scalar{static_cast<uint64_t>(rank)});
    else
      arguments.emplace_back(interpreter::Scalar{call.isBound(parameter)
                                                     ? call.getBits(parameter)
                                                     : cost::kLargeExtent});
  }
  arguments.emplace_back(interpreter::Tensor{table.data(), {2, 1}});
  return arguments;
}

LinkBytes countLinkBytes(func::FuncOp kernel, const Call &call, int64_t world,
                         uint32_t processors) {
  SmallVector<tile::AccessOpInterface> accesses;
  kernel.walk([&](tile::AccessOpInterface access) {
    if (mayReachPeer(access) && !isa<tile::WaitOp>(access))
      accesses.push_back(access);
  });
  Tally tally(kernel, world);
  for (tile::AccessOpInterface access : accesses)
    tally.add(access);
  tally.dropRest();
  PassManager cleanUp(kernel.getContext());
  cleanUp.addPass(createCanonicalizerPass());
  (void)cleanUp.run(kernel->getParentOp());

  std::vector<double> zeros(world);
  LinkBytes bytes{std::vector(world, zeros), zeros, zeros, tally.dependsOnData};
  for (int64_t rank : llvm::seq(world)) {
    std::vector<int64_t> table(2 * (tally.anyRank + 1));
    bytes.dependsOnData |= failed(interpreter::interpret(
        kernel, listArguments(kernel, call, rank, table), {processors}));
    auto get = [&](int64_t row, bool isWrite) {
      return static_cast<double>(table[(2 * row) + (isWrite ? 1 : 0)]);
    };
    bytes.reduced[rank] = get(tally.allRanks, false);
    bytes.multicast[rank] = get(tally.allRanks, true);
    for (int64_t other : llvm::seq(world)) {
      if (other == rank)
        continue;
      for (bool isWrite : {false, true})
        (isWrite ? bytes.direct[rank][other] : bytes.direct[other][rank]) +=
            get(other, isWrite) +
            (get(tally.anyRank, isWrite) / static_cast<double>(world));
    }
  }
  return bytes;
}

} // namespace tilec::explain
