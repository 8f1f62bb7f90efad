#include "compiler/lower/SharedLoads.h"

#include "compiler/analysis/Accesses.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

void SharedLoads::locate(ThreadBuilder &b, const Neighbourhood::Member &first) {
  tile::LoadOp load = first.load, aligned = neighbourhood.getAligned().load;
  Layout layout = getLayout(load.getType());
  Fragment memory = b.get(load.getMemory());
  address = memory.front();
  for (auto [dim, offset, extent, axis, step] :
       llvm::enumerate(load.getOffsets(), load.getExtents(), load.getAxes(),
                       load.getSteps())) {
    Value start =
        b.add(b.getScalar(offset),
              neighbourhood.getAligned().shift[dim] - first.shift[dim]);
    corner.push_back(
        axis < 0
            ? start
            : b.add(start, b.mul(b.resize(b.getThreadOffset(layout, axis), 64),
                                 step)));
    extents.push_back(b.getScalar(extent));
    strides.push_back(
        b.mul(memory[dim + 1], tile::getElementBytes(load.getType())));
    address = b.add(address, b.mul(corner.back(), strides.back()));
  }
  hasWholeVectors = b.boolean(true);
  if (std::optional<Contiguity> contiguity = getContiguity(aligned)) {
    vectorDim = load.getMemory().getType().getUnitDim();
    width =
        std::gcd(contiguity->width, layout.getVectorWidth(contiguity->axis));
    if (!hasWholeRuns(aligned, width))
      hasWholeVectors = b.eq(b.urem(extents[vectorDim], width), 0);
  }
}

Value SharedLoads::isInside(ThreadBuilder &b, const Position &place) {
  Value inside = b.boolean(true);
  for (auto [start, distance, extent] : llvm::zip_equal(corner, place, extents))
    inside = b.bitAnd(inside, b.ult(b.add(start, distance), extent));
  return inside;
}

void SharedLoads::fetch(Emitter &gpu, ArrayRef<Position> places) {
  ThreadBuilder &b = gpu.b;
  Type element = getRegisterType(
      tile::LoadOp(neighbourhood.members.front().load).getType());
  auto loadBy = [&](int64_t count) {
    Fragment words;
    for (Position place : places) {
      Fragment run;
      for (; std::ssize(run) < width; place[vectorDim] += count) {
        Address from{address};
        for (auto [stride, distance] : llvm::zip_equal(strides, place))
          from.advance(b, b.mul(stride, distance));
        run.append(gpu.load(from, element, count, isInside(b, place)));
      }
      words.append(b.pack(run));
    }
    return words;
  };
  Fragment all = b.unpack(b.ifThenElse(
                              hasWholeVectors, [&] { return loadBy(width); },
                              [&] { return loadBy(1); }),
                          element, std::ssize(places) * width);
  for (auto [number, place] : llvm::enumerate(places))
    vectors[place] = Fragment(ArrayRef(all).slice(number * width, width));
}

Fragment SharedLoads::lower(Emitter &gpu, tile::LoadOp load) {
  ThreadBuilder &b = gpu.b;
  const auto &member = *std::ranges::find(neighbourhood.members, load,
                                          &Neighbourhood::Member::load);
  if (!address)
    locate(b, member);
  // For each register, its vector's place and its own in that.
  SmallVector<std::pair<Position, int64_t>> homes;
  SmallVector<Position> missing;
  for (const Position &position :
       getLayout(load.getType()).getRegisterPositions()) {
    Position place;
    for (auto [axis, step, shift, aligned] :
         llvm::zip_equal(load.getAxes(), load.getSteps(), member.shift,
                         neighbourhood.getAligned().shift))
      place.push_back((axis < 0 ? 0 : step * position[axis]) + shift - aligned);
    int64_t within = llvm::mod(place[vectorDim], width);
    place[vectorDim] -= within;
    if (vectors.try_emplace(place).second)
      missing.push_back(place);
    homes.emplace_back(place, within);
  }
  if (!missing.empty())
    fetch(gpu, missing);

  Fragment fragment = llvm::map_to_vector(homes, [&](const auto &home) {
    return vectors[home.first][home.second];
  });
  if (!load.getOther())
    return fragment;
  std::map<Position, Value> known;
  Fragment inside = llvm::map_to_vector(homes, [&](auto home) {
    home.first[vectorDim] +=
        matchPattern(hasWholeVectors, m_One()) ? 0 : home.second;
    Value &answer = known[home.first];
    return answer = answer ? answer : isInside(b, home.first);
  });
  return b.selectEach(inside, fragment, b.get(load.getOther()));
}

} // namespace tilec::lower
