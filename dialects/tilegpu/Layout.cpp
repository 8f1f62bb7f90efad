#include "dialects/tilegpu/Layout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

using llvm::divideCeilSigned;

namespace tilec::tilegpu {

static int64_t multiplySizes(ArrayRef<Digit> digits) {
  return llvm::product_of(
      llvm::map_range(digits, [](Digit digit) { return digit.size; }));
}

/// Moves the least significant digits, worth `extent` positions, out of
/// `digits`, splitting one if need be.
static std::optional<Digits> popLow(Digits &digits, int64_t extent) {
  Digits low;
  while (extent > 1) {
    if (digits.empty())
      return std::nullopt;
    Digit &last = digits.back();
    int64_t size = std::min(extent, last.size);
    if (extent % size != 0 || last.size % size != 0)
      return std::nullopt;
    low.insert(low.begin(), {last.unit, size, last.stride});
    extent /= size;
    last.size /= size;
    last.stride *= size;
    if (last.size == 1)
      digits.pop_back();
  }
  return low;
}

Layout::Layout(ArrayRef<Digits> given) {
  for (const Digits &digits : given) {
    Digits &simple = axes.emplace_back();
    for (Digit digit : digits) {
      if (digit.size == 1)
        continue;
      if (!simple.empty() && simple.back().unit == digit.unit &&
          simple.back().stride == digit.stride * digit.size)
        digit.size *= simple.pop_back_val().size;
      simple.push_back(digit);
    }
  }
}

Layout Layout::getBlocked(ArrayRef<int64_t> shape, unsigned inner,
                          int64_t vector, Threads threads,
                          std::optional<int64_t> innerLanes) {
  if (shape.empty())
    return {};
  SmallVector<unsigned> order{inner};
  for (unsigned axis : llvm::reverse(llvm::seq<unsigned>(shape.size())))
    if (axis != inner)
      order.push_back(axis);

  SmallVector<Digits> axes(shape.size());
  Position left(shape);
  auto add = [&](unsigned axis, Digit digit) {
    axes[axis].insert(axes[axis].begin(), digit);
    left[axis] = divideCeilSigned(left[axis], digit.size);
  };

  // Idle lanes cost more than narrow accesses.
  int64_t perLane =
      std::max<int64_t>(1, llvm::product_of(shape) / threads.lanes);
  add(inner, Digit::reg(llvm::bit_floor<uint64_t>(
                 std::min({vector, perLane, shape[inner]}))));
  int64_t lanes = 1;
  for (unsigned axis : order) {
    int64_t size = std::min<int64_t>(threads.lanes / lanes,
                                     llvm::PowerOf2Ceil(left[axis]));
    if (axis == inner && innerLanes)
      size = std::min(size, *innerLanes);
    // Lanes along a row of 3 would leave a quarter of them idle.
    if (axis == inner && shape[inner] < 8 &&
        !llvm::isPowerOf2_64(shape[inner]) && perLane >= shape[inner])
      size = 1;
    add(axis, Digit::lane(size, lanes));
    lanes *= size;
  }
  int64_t usedWarps = 1;
  for (unsigned axis : llvm::reverse(order)) {
    int64_t spare = threads.warps / usedWarps;
    int64_t size = std::min<int64_t>(spare, llvm::PowerOf2Ceil(left[axis]));
    // Only the last axis to choose must take whatever surplus comes with it.
    auto wastes = [&] {
      return axis != inner &&
             4 * llvm::alignTo(left[axis], size) > 5ULL * left[axis];
    };
    while (spare % size != 0 || wastes())
      --size;
    add(axis, Digit::warp(size, usedWarps));
    usedWarps *= size;
  }
  for (unsigned axis : order)
    add(axis, Digit::reg(left[axis]));
  return Layout(axes);
}

int64_t Layout::getExtent(unsigned axis) const {
  return multiplySizes(axes[axis]);
}

int64_t Layout::count(unsigned axis, Unit unit) const {
  int64_t product = 1;
  for (Digit digit : axes[axis])
    product *= digit.unit == unit ? digit.size : 1;
  return product;
}

int64_t Layout::count(Unit unit) const {
  return llvm::product_of(llvm::map_range(
      llvm::seq(getRank()), [&](unsigned axis) { return count(axis, unit); }));
}

Position Layout::getFragmentShape() const {
  return llvm::map_to_vector<4>(llvm::seq(getRank()), [&](unsigned axis) {
    return count(axis, Unit::Register);
  });
}

SmallVector<int64_t> Layout::getRegisterOffsets(unsigned axis) const {
  SmallVector<int64_t> offsets{0};
  int64_t weight = 1;
  for (Digit digit : llvm::reverse(axes[axis])) {
    if (digit.unit == Unit::Register) {
      size_t lower = offsets.size();
      for (size_t i = lower; i < lower * digit.size; ++i)
        offsets.push_back(offsets[i - lower] + weight);
    }
    weight *= digit.size;
  }
  return offsets;
}

SmallVector<Position> Layout::getRegisterPositions() const {
  SmallVector<Position> positions = listPositions(getFragmentShape());
  for (unsigned axis : llvm::seq(getRank())) {
    SmallVector<int64_t> offsets = getRegisterOffsets(axis);
    for (Position &position : positions)
      position[axis] = offsets[position[axis]];
  }
  return positions;
}

int64_t Layout::getThreadOffset(unsigned axis, int64_t warp,
                                int64_t lane) const {
  int64_t offset = 0;
  for (Digit digit : axes[axis]) {
    offset *= digit.size;
    if (digit.unit != Unit::Register)
      offset +=
          (digit.unit == Unit::Warp ? warp : lane) / digit.stride % digit.size;
  }
  return offset;
}

int64_t Layout::getVectorWidth(unsigned axis) const {
  ArrayRef<Digit> digits = axes[axis];
  return !digits.empty() && digits.back().unit == Unit::Register
             ? digits.back().size
             : 1;
}

static ArrayRef<Digit> getDigitsWithinWarp(ArrayRef<Digit> digits) {
  auto warp = llvm::find_if(llvm::reverse(digits),
                            [](Digit d) { return d.unit == Unit::Warp; });
  return digits.take_back(warp - digits.rbegin());
}

int64_t Layout::getLaneSpan(unsigned axis) const {
  ArrayRef<Digit> digits = getDigitsWithinWarp(axes[axis]);
  return multiplySizes(
      digits.drop_until([](Digit d) { return d.unit == Unit::Lane; }));
}

int64_t Layout::getWarpSpan(unsigned axis) const {
  return multiplySizes(getDigitsWithinWarp(axes[axis]));
}

Layout Layout::withAxis(unsigned axis, Digits digits) const {
  SmallVector<Digits, 2> changed = axes;
  changed[axis] = std::move(digits);
  return Layout(changed);
}

Layout Layout::select(ArrayRef<int64_t> kept) const {
  return Layout(
      llvm::map_to_vector(kept, [&](int64_t axis) { return axes[axis]; }));
}

Layout Layout::dropAxis(unsigned axis) const {
  Layout rest = *this;
  rest.axes.erase(rest.axes.begin() + axis);
  return rest;
}

std::optional<Layout> Layout::takeFront(unsigned axis, int64_t extent) const {
  Digits digits = axes[axis];
  if (std::optional<Digits> low = popLow(digits, extent))
    return withAxis(axis, *low);
  return std::nullopt;
}

std::optional<Layout> Layout::reshape(ArrayRef<int64_t> to) const {
  Digits all;
  for (const Digits &digits : axes)
    all.append(digits);
  all = Layout(ArrayRef<Digits>(all)).axes.front();
  if (multiplySizes(all) != llvm::product_of(to))
    return std::nullopt;
  SmallVector<Digits> regrouped(to.size());
  for (size_t axis : llvm::reverse(llvm::seq(to.size()))) {
    std::optional<Digits> low = popLow(all, to[axis]);
    if (!low)
      return std::nullopt;
    regrouped[axis] = *low;
  }
  return Layout(regrouped);
}

std::optional<Layout::Flips> Layout::splitMask(unsigned axis,
                                               int64_t mask) const {
  Flips flips;
  int64_t registers = 1;
  for (Digit digit : llvm::reverse(axes[axis])) {
    int64_t own = mask % digit.size;
    if (mask > 0 && (!llvm::isPowerOf2_64(digit.size) ||
                     (own > 0 && digit.unit == Unit::Warp)))
      return std::nullopt;
    if (digit.unit == Unit::Register)
      flips.registers += own * std::exchange(registers, registers * digit.size);
    else
      flips.lanes += own * digit.stride;
    mask /= digit.size;
  }
  return flips;
}

bool Layout::isValid(Threads threads) const {
  for (auto [unit, total] :
       {std::pair{Unit::Lane, threads.lanes}, {Unit::Warp, threads.warps}}) {
    Digits digits;
    for (const Digits &axis : axes)
      llvm::copy_if(axis, std::back_inserter(digits),
                    [&](Digit d) { return d.unit == unit; });
    llvm::sort(digits, [](Digit a, Digit b) { return a.stride < b.stride; });
    int64_t used = 1;
    for (Digit digit : digits) {
      if (digit.stride < 1 || digit.stride % used != 0)
        return false;
      used = digit.stride * digit.size;
    }
    if (total % used != 0)
      return false;
  }
  return true;
}

llvm::hash_code hash_value(const Digit &digit) {
  return llvm::hash_combine(digit.unit, digit.size, digit.stride);
}

llvm::hash_code hash_value(const Layout &layout) {
  llvm::hash_code hash = 0;
  for (const Digits &digits : layout.getAxes())
    hash = llvm::hash_combine(hash, llvm::hash_combine_range(digits));
  return hash;
}

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Layout &layout) {
  llvm::interleaveComma(layout.getAxes(), os, [&](const Digits &digits) {
    os << '[';
    llvm::interleaveComma(digits, os, [&](Digit digit) {
      if (digit.unit == Unit::Register)
        os << "reg " << digit.size;
      else
        os << (digit.unit == Unit::Lane ? "lane " : "warp ") << digit.size
           << '*' << digit.stride;
    });
    os << ']';
  });
  return os;
}

SmallVector<Position> listPositions(ArrayRef<int64_t> shape) {
  SmallVector<Position> positions(llvm::product_of(shape),
                                  Position(shape.size()));
  for (auto [index, position] : llvm::enumerate(positions)) {
    auto rest = static_cast<int64_t>(index);
    for (size_t axis : llvm::reverse(llvm::seq(shape.size()))) {
      position[axis] = rest % shape[axis];
      rest /= shape[axis];
    }
  }
  return positions;
}

int64_t flatten(ArrayRef<int64_t> position, ArrayRef<int64_t> shape) {
  int64_t index = 0;
  for (auto [coordinate, size] : llvm::zip_equal(position, shape))
    index = (index * size) + coordinate;
  return index;
}

} // namespace tilec::tilegpu
