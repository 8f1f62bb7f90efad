#include "compiler/autodiff/Residents.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec::autodiff {

bool rises(Value value, Value counter) {
  if (value == counter ||
      !listSources(value, counter.getParentRegion()).contains(counter))
    return true;
  if (tile::LengthOp length = findSpanEndingAt(value))
    return rises(length.getStart(), counter) &&
           rises(length.getStop(), counter);
  Operation *op = value.getDefiningOp();
  bool scales = isa_and_present<arith::MulIOp>(op) &&
                getConstantIntValue(op->getOperand(1)) > 0;
  return (scales ||
          isa_and_present<arith::AddIOp, arith::MinSIOp, arith::MaxSIOp>(op)) &&
         rises(op->getOperand(0), counter) && rises(op->getOperand(1), counter);
}

Value Residents::buildAtEnd(Value value, Level level, IRMapping &last) {
  if (value == level.counter)
    return b.sub(get(level.getStop()), 1);
  if (isOwned(value))
    return get(value);
  Operation *op = value.getDefiningOp();
  for (Value operand : op->getOperands())
    if (!last.contains(operand))
      last.map(operand, buildAtEnd(operand, level, last));
  return b.clone(*op, last)->getResult(0);
}

Value Residents::buildHull(Value length) {
  if (isOwned(length))
    return get(length);
  if (auto known = hulls.find(length); known != hulls.end())
    return known->second;
  auto span = length.getDefiningOp<tile::LengthOp>();
  auto counters = llvm::filter_to_vector(
      listSources(length, &launch.getRegion()), [&](Value source) {
        return isa<BlockArgument>(source) && !isOwned(source);
      });
  if (!span || !isOwned(span.getStart()) || counters.size() != 1 ||
      !isCounter(counters.front()))
    return nullptr;
  Level level{cast<BlockArgument>(counters.front())};
  if (level.getLoop() || !isOwned(level.getStop()) ||
      !rises(span.getStop(), level.counter))
    return nullptr;
  IRMapping last;
  Value hull = buildAtEnd(length, level, last);
  return hulls[length] = hull;
}

Value Residents::build(Value tile, bool loosens) {
  if (auto known = built.find(tile); known != built.end())
    return known->second;
  Operation *op = tile.getDefiningOp();
  Value resident;
  if (auto load = dyn_cast_if_present<tile::LoadOp>(op)) {
    Place place = Place::of(load);
    if (load.getMask() || load.getOther() ||
        !llvm::all_of(llvm::concat<Value>(place.offsets, place.extents),
                      isOwned))
      return nullptr;
    for (Value &index : llvm::concat<Value>(place.offsets, place.extents))
      index = get(index);
    for (auto &[axis, length] : place.lengths)
      length = buildHull(length);
    llvm::erase_if(place.lengths, [](auto bound) { return !bound.second; });
    b.setLoc(load.getLoc());
    resident = b.load(get(load.getMemory()), place, tile::getShape(tile));
  } else if (auto turn = dyn_cast_if_present<tile::PermuteOp>(op)) {
    if (Value source = build(turn.getSource(), loosens))
      resident = tile::PermuteOp::create(b, source, turn.getOrder());
  } else if (auto mask = dyn_cast_if_present<tile::MaskOp>(op);
             mask && matchPattern(mask.getFill(), m_AnyZeroFloat())) {
    Value source = build(mask.getSource(), loosens);
    Lengths kept;
    for (auto [axis, length] :
         llvm::zip_equal(mask.getLengthAxes(), mask.getLengths())) {
      if (llvm::is_contained(demand.get(tile), std::pair(axis, length)))
        continue;
      Value hull =
          source && (loosens || isOwned(length)) ? buildHull(length) : nullptr;
      source = hull ? source : nullptr;
      kept.emplace_back(axis, hull);
    }
    resident = source ? b.mask(source, kept) : nullptr;
  }
  return built[tile] = resident;
}

} // namespace tilec::autodiff
