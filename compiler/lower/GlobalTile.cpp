#include "compiler/lower/GlobalTile.h"

#include "compiler/analysis/Accesses.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

GlobalTile::GlobalTile(ThreadBuilder &b, tile::AccessOpInterface access,
                       const Layout &layout)
    : b(b), access(access), layout(layout),
      positions(layout.getRegisterPositions()), scalarsInside(b.boolean(true)) {
  Fragment memory = b.get(access.getMemory());
  start = memory.front();
  for (auto [dim, offset, extent, axis, step] :
       llvm::enumerate(access.getOffsets(), access.getExtents(),
                       access.getAxes(), access.getSteps())) {
    strides.push_back(b.mul(memory[dim + 1],
                            tile::getElementBytes(access.getTile().getType())));
    if (isa<RankedTensorType>(offset.getType())) {
      gathers.emplace_back(dim, b.get(offset));
      continue;
    }
    Value position = b.getScalar(offset);
    if (axis < 0)
      scalarsInside =
          b.bitAnd(scalarsInside, b.ult(position, b.getScalar(extent)));
    else
      position = b.add(
          position, b.mul(b.resize(b.getThreadOffset(layout, axis), 64), step));
    start = b.add(start, b.mul(position, strides.back()));
  }
  if (access.getMask())
    mask = b.get(access.getMask());
  for (unsigned axis : llvm::seq(layout.getRank()))
    boundAxis(axis);
  chooseVectors();
}

void GlobalTile::boundAxis(unsigned axis) {
  Value end = b.i64(tile::getShape(access.getTile())[axis]), first = b.i64(0);
  if (std::optional<unsigned> dim = access.getDimAlong(axis)) {
    Value offset = b.getScalar(access.getOffsets()[*dim]);
    // The steps that it takes to reach `bound`. The distance fits, unsigned.
    auto countSteps = [&, capacity = end](Value bound) {
      Value steps = b.sub(bound, offset);
      if (int64_t step = access.getSteps()[*dim]; step != 1)
        steps = b.add(b.udiv(b.sub(steps, 1), step), 1);
      return b.select(b.slt(offset, bound),
                      b.apply<arith::MinUIOp>(steps, capacity), 0);
    };
    first = countSteps(b.i64(0));
    end = countSteps(b.getScalar(access.getExtents()[*dim]));
  }
  if (Value length = access.getLength(axis))
    end = b.smin(end, b.getScalar(length));
  firsts.push_back(b.resize(first, 32));
  ends.push_back(b.resize(end, 32));
  inRange.push_back(testRange(axis));
}

Fragment GlobalTile::testRange(unsigned axis) {
  Fragment inside = b.areBelow(layout, axis, ends[axis]);
  if (!isZero(firsts[axis]))
    for (auto [holds, isEarly] :
         llvm::zip_equal(inside, b.areBelow(layout, axis, firsts[axis])))
      holds = b.bitAnd(holds, b.bitXor(isEarly, 1));
  return inside;
}

GlobalTile GlobalTile::rebound(Emitter &gpu) const {
  GlobalTile copy = *this;
  for (unsigned axis : llvm::seq(layout.getRank())) {
    if (vectorWidth > 1 && axis != vectorAxis)
      continue;
    for (Value *bound : {&copy.firsts[axis], &copy.ends[axis]})
      if (!matchPattern(*bound, m_Constant()))
        *bound = gpu.pin(*bound);
    copy.inRange[axis] = copy.testRange(axis);
  }
  return copy;
}

Value GlobalTile::testWhole() const {
  SetVector<std::pair<Value, Value>> bounded;
  for (const auto &[dim, indices] : gathers)
    for (Value index : indices)
      bounded.insert(
          {index,
           b.getScalar(tile::AccessOpInterface(access).getExtents()[dim])});
  if (2 * bounded.size() > positions.size())
    return nullptr;
  Value isWhole = scalarsInside;
  for (auto [first, end, size] : llvm::zip_equal(
           firsts, ends,
           tile::getShape(tile::AccessOpInterface(access).getTile())))
    isWhole = b.bitAnd(isWhole, b.bitAnd(b.eq(first, 0), b.eq(end, size)));
  for (auto [index, extent] : bounded)
    isWhole = b.bitAnd(isWhole, b.ult(index, extent));
  return isWhole;
}

GlobalTile GlobalTile::assumeWhole() const {
  GlobalTile copy = *this;
  copy.scalarsInside = b.boolean(true);
  copy.areGathersInside = true;
  for (auto [axis, size] :
       llvm::enumerate(tile::getShape(copy.access.getTile())))
    copy.inRange[axis] = b.areBelow(layout, axis, b.i32(size));
  return copy;
}

void GlobalTile::chooseVectors() {
  wholeVectors = b.boolean(true);
  std::optional<Contiguity> contiguity = getContiguity(access);
  if (!contiguity)
    return;
  vectorAxis = contiguity->axis;
  vectorWidth = std::gcd(contiguity->width, layout.getVectorWidth(vectorAxis));
  // Masks and index tiles must be the same along a vector.
  auto isUniform = [&](const Fragment &values) {
    return values.empty() ||
           llvm::all_of(listVectors(), [&](ArrayRef<int64_t> run) {
             return llvm::all_of(run, [&](int64_t index) {
               return values[index] == values[run.front()];
             });
           });
  };
  if (!isUniform(mask) ||
      !llvm::all_of(llvm::make_second_range(gathers), isUniform))
    vectorWidth = 1;

  Value length = access.getLength(vectorAxis);
  bool isSure =
      tile::getShape(access.getTile())[vectorAxis] % vectorWidth == 0 &&
      hasWholeRuns(access, vectorWidth) &&
      (!length || access.getSpanFacts().lengthDivisor >= vectorWidth);
  if (!isSure)
    wholeVectors = b.eq(b.urem(ends[vectorAxis], vectorWidth), 0);
}

SmallVector<SmallVector<int64_t>> GlobalTile::listVectors() const {
  return listRuns(layout, vectorAxis, vectorWidth);
}

Address GlobalTile::getAddress(int64_t index) {
  Address address{start};
  for (auto [axis, step, stride] :
       llvm::zip_equal(access.getAxes(), access.getSteps(), strides))
    if (axis >= 0)
      address.advance(b, b.mul(b.mul(stride, step), positions[index][axis]));
  for (const auto &[dim, indices] : gathers)
    address.base = b.add(address.base, b.mul(indices[index], strides[dim]));
  // A scratch that is still in its program lies in shared memory.
  if (Operation *scratch = access.getMemory().getDefiningOp();
      scratch && getPlace(scratch))
    address.base = b.resize(address.base, 32);
  return address;
}

Value GlobalTile::isActive(int64_t index) {
  Value active = b.bitAnd(b.allHold(inRange, index), scalarsInside);
  for (const auto &[dim, indices] : gathers)
    if (!areGathersInside)
      active = b.bitAnd(
          active, b.ult(indices[index], b.getScalar(access.getExtents()[dim])));
  return mask.empty() ? active : b.bitAnd(active, mask[index]);
}

Value GlobalTile::countActive(int64_t index) {
  if (matchPattern(wholeVectors, m_One()))
    return b.i32(vectorWidth);
  Value room = b.sub(ends[vectorAxis], b.getThreadOffset(layout, vectorAxis));
  return b.smin(b.sub(room, positions[index][vectorAxis]), vectorWidth);
}

} // namespace tilec::lower
