#include "compiler/autodiff/Demand.h"

#include "compiler/analysis/Tiling.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec::autodiff {

static void add(Lengths &lengths, int64_t axis, Value length) {
  if (auto both = length.getDefiningOp<arith::MinSIOp>()) {
    add(lengths, axis, both.getLhs());
    add(lengths, axis, both.getRhs());
  } else if (!llvm::is_contained(lengths, std::pair(axis, length))) {
    lengths.emplace_back(axis, length);
  }
}

Lengths splitMinima(const Lengths &lengths) {
  Lengths split;
  for (auto [axis, length] : lengths)
    add(split, axis, length);
  return split;
}

static void intersect(Lengths &lengths, const Lengths &others) {
  llvm::erase_if(lengths, [&](const auto &length) {
    return !llvm::is_contained(others, length);
  });
}

Demand::Demand(Operation *root) {
  do {
    hasChanged = false;
    root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      // One cotangent goes round a loop, so it needs one set of lengths.
      if (auto loop = dyn_cast<scf::ForOp>(op))
        for (auto [carried, result] :
             llvm::zip_equal(loop.getRegionIterArgs(), loop.getResults()))
          if (std::optional<Lengths> both = meet({carried, result})) {
            narrow(result, *both);
            narrow(carried, known[result]);
          }
      for (OpOperand &use : op->getOpOperands())
        if (isa<TensorType>(use.get().getType()))
          if (std::optional<Lengths> lengths = find(use))
            narrow(use.get(), *lengths);
    });
  } while (hasChanged);
}

void Demand::narrow(Value tile, const Lengths &lengths) {
  auto [entry, isNew] = known.try_emplace(tile, lengths);
  Lengths &own = entry->second;
  size_t count = own.size();
  intersect(own, lengths);
  llvm::erase_if(own, [&](const auto &length) {
    return !Value(length.second)
                .getParentRegion()
                ->isAncestor(tile.getParentRegion());
  });
  hasChanged |= isNew || own.size() < count;
}

std::optional<Lengths> Demand::meet(ValueRange values) const {
  std::optional<Lengths> common;
  for (Value value : values) {
    if (!isa<TensorType>(value.getType()))
      return Lengths();
    if (auto found = known.find(value); found != known.end())
      intersect(common ? *common : common.emplace(found->second),
                found->second);
  }
  return common;
}

Lengths Demand::get(OpOperand &use) const {
  return find(use).value_or(Lengths());
}

/// The axis of an operand that runs along `axis` of the op's results, if any.
static std::optional<int64_t> traceAxis(OpOperand &use, int64_t axis) {
  using Axis = std::optional<int64_t>;
  Operation *op = use.getOwner();
  ArrayRef<int64_t> shape = tile::getShape(use.get()),
                    result = tile::getShape(op->getResult(0));
  return TypeSwitch<Operation *, Axis>(op)
      .Case([&](tile::BroadcastOp broadcast) {
        ArrayRef<int64_t> axes = broadcast.getAxes();
        int64_t own = llvm::find(axes, axis) - axes.begin();
        return own < std::ssize(axes) && shape[own] == result[axis] ? own
                                                                    : Axis();
      })
      .Case([&](tile::PermuteOp permute) { return permute.getOrder()[axis]; })
      .Case([&](tile::ReshapeOp) { return findSameAxis(result, axis, shape); })
      .Case([&](tile::ReduceOp reduce) {
        return axis + (axis >= reduce.getAxisAttr().getInt());
      })
      .Case<tile::ScanOp, tile::SortOp, tile::SliceOp, tile::ConcatOp,
            tile::GatherOp>([&](auto along) {
        return axis == along.getAxisAttr().getInt() ? Axis() : axis;
      })
      .Case([&](tile::DotOp) {
        int64_t summed = std::ssize(shape) - 1 - use.getOperandNumber();
        return use.getOperandNumber() < 2 && axis == summed ? Axis() : axis;
      })
      .Default([&](Operation *) {
        return op->hasTrait<OpTrait::Elementwise>() ||
                       isa<tile::MaskOp, tile::LoadOp>(op)
                   ? axis
                   : Axis();
      });
}

std::optional<Lengths> Demand::find(OpOperand &use) const {
  Operation *op = use.getOwner(), *parent = op->getParentOp();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return meet(loop.getTiedLoopRegionIterArg(&use));
  if (isa<scf::YieldOp>(op) && isa<scf::ForOp, scf::IfOp>(parent))
    return meet(parent->getResult(use.getOperandNumber()));
  if (isa<scf::SCFDialect>(op->getDialect()))
    return Lengths();

  Lengths lengths;
  if (!isa<tile::StoreOp, tile::AtomicOp, tile::WaitOp, tile::PrintOp>(op)) {
    std::optional<Lengths> ofResults = meet(op->getResults());
    if (!ofResults)
      return std::nullopt;
    for (auto [axis, length] : *ofResults)
      if (std::optional<int64_t> own = traceAxis(use, axis))
        lengths.emplace_back(*own, length);
  }
  TypeSwitch<Operation *>(op)
      .Case<tile::AccessOpInterface, tile::MaskOp>([&](auto bounded) {
        for (auto [axis, length] :
             llvm::zip_equal(bounded.getLengthAxes(), bounded.getLengths()))
          add(lengths, axis, length);
      })
      .Case<tile::ScanOp, tile::SortOp>([&](auto along) {
        if (along.getLength())
          add(lengths, along.getAxisAttr().getInt(), along.getLength());
      });
  return lengths;
}

} // namespace tilec::autodiff
