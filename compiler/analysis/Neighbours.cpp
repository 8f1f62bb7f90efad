#include "compiler/analysis/Neighbours.h"

#include "compiler/analysis/Accesses.h"

#include <map>
#include <set>

using namespace mlir;

namespace tilec {

/// Loads that are further apart have little in common.
constexpr int64_t kMaxShift = 128;

static int64_t getWidth(const Neighbourhood::Member &member) {
  std::optional<Contiguity> contiguity =
      getContiguity(tile::LoadOp(member.load));
  return contiguity ? contiguity->width : 1;
}

const Neighbourhood::Member &Neighbourhood::getAligned() const {
  return *std::ranges::max_element(members, {}, getWidth);
}

SmallVector<int64_t> Neighbourhood::listShifts(int64_t axis) const {
  tile::AccessOpInterface first = tile::LoadOp(members.front().load);
  std::optional<unsigned> dim = first.getDimAlong(axis);
  std::set<int64_t> shifts;
  for (const Member &member : members)
    shifts.insert(dim ? member.shift[*dim] : 0);
  return llvm::to_vector(shifts);
}

int64_t Neighbourhood::countElements(ArrayRef<int64_t> shape) const {
  // Each member adds what sticks out of the nearest one before it.
  tile::LoadOp first = members.front().load;
  int64_t all = llvm::product_of(shape), total = 0;
  for (auto [number, member] : llvm::enumerate(members)) {
    int64_t shared = 0;
    for (const Member &earlier : ArrayRef(members).take_front(number)) {
      int64_t overlap = all;
      for (auto [axis, step, own, other] : llvm::zip_equal(
               first.getAxes(), first.getSteps(), member.shift, earlier.shift))
        if (int64_t gap = std::abs(own - other); gap > 0)
          overlap = gap % step != 0
                        ? 0
                        : overlap / shape[axis] *
                              std::max<int64_t>(shape[axis] - (gap / step), 0);
      shared = std::max(shared, overlap);
    }
    total += all - shared;
  }
  return total;
}

/// Whether all that `load` gives is what lies in the tensor, or nothing.
static bool isPlain(tile::LoadOp load) {
  return !tile::getShape(load.getType()).empty() && !load.getMask() &&
         !load.getAllRanks() &&
         !cast<tile::AccessOpInterface>(*load).isGather() &&
         (!load.getZeroPadded() || load.getLengths().empty()) &&
         llvm::all_of(load.getSteps(), [](int64_t step) {
           return step > 0 && step <= kMaxShift;
         });
}

SmallVector<Neighbourhood> findNeighbourhoods(Block &block, Operation *scope) {
  struct Site {
    size_t number;
    SmallVector<uint64_t> constants;
  };
  // By all that the members have in common.
  std::map<SmallVector<uint64_t>, Site> sites;
  SmallVector<Neighbourhood> found;
  for (tile::LoadOp load :
       llvm::make_filter_range(block.getOps<tile::LoadOp>(), isPlain)) {
    auto identify = [](auto thing) {
      return reinterpret_cast<uint64_t>(thing.getAsOpaquePointer());
    };
    SmallVector<uint64_t> key{identify(load.getMemory()),
                              identify(load.getType())},
        constants;
    for (auto [offset, extent, axis, step] :
         llvm::zip_equal(load.getOffsets(), load.getExtents(), load.getAxes(),
                         load.getSteps())) {
      auto [base, constant] = splitConstant(offset);
      auto [extentBase, extentConstant] = splitConstant(extent);
      constants.push_back(constant);
      key.append(
          {identify(base),
           axis < 0 ? constant : (constant + kMaxShift) / (2 * kMaxShift),
           identify(extentBase), extentConstant, static_cast<uint64_t>(axis),
           static_cast<uint64_t>(step)});
    }
    auto [site, isNew] = sites.try_emplace(key, Site{found.size(), constants});
    if (isNew)
      found.emplace_back();
    auto &member = found[site->second.number].members.emplace_back(load);
    for (auto [own, first] : llvm::zip_equal(constants, site->second.constants))
      member.shift.push_back(static_cast<int64_t>(own - first));
  }
  llvm::erase_if(found, [&](Neighbourhood &each) {
    tile::LoadOp first = each.members.front().load;
    ArrayRef<int64_t> shape = tile::getShape(first.getType());
    return each.countElements(shape) ==
               std::ssize(each.members) * llvm::product_of(shape) ||
           isWrittenIn(scope, first.getMemory());
  });
  return found;
}

} // namespace tilec
