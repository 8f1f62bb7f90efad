#include "compiler/interpreter/native/Places.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace tilec::interpreter {

static bool isOutside(Word index, Word extent) {
  return static_cast<int64_t>(extent) < 0 || index >= extent;
}

static Word getByteStride(const Access &access, size_t dim) {
  return access.memory[1 + dim] * access.type.getBytes();
}

/// Calls `visit` with a zero of the unsigned type that is as wide as `type`.
template <typename Visitor>
static auto visitStorage(NumberType type, Visitor visit) {
  switch (type.getBytes()) {
  case 1:
    return visit(uint8_t{});
  case 2:
    return visit(uint16_t{});
  case 4:
    return visit(uint32_t{});
  default:
    return visit(uint64_t{});
  }
}

template <typename Bits>
static Word readAs(Bits bits, Word address, NumberType type) {
  std::memcpy(&bits, reinterpret_cast<const void *>(address), sizeof(bits));
  return sizeof(bits) == 1 && type.width == 1 ? bits != 0 : bits;
}

template <typename Bits>
static void writeAs(Bits bits, Word address, Word value) {
  bits = value;
  std::memcpy(reinterpret_cast<void *>(address), &bits, sizeof(bits));
}

/// Repeats the places so far for each position of `axis`, which goes before
/// the axes that they have.
void Places::addAxis(const Access &access, size_t axis) {
  auto [capacity, length] = access.axes[axis];
  auto dim = std::ranges::find(access.dimensions, static_cast<int64_t>(axis),
                               &Access::Dimension::axis);
  bool moves = dim != access.dimensions.end();
  Word stride =
      moves ? getByteStride(access, dim - access.dimensions.begin()) : 0;
  Word *address = addresses.data();
  uint8_t *flag = flags.data();
  size_t inner = count;
  // Position 0 is what the others are made from, so it changes last.
  for (int64_t position = capacity - 1; position >= 0; --position) {
    Word index = moves ? *dim->offset + (Word(dim->step) * position) : 0;
    uint8_t added = moves && isOutside(index, *dim->extent) ? Dropped : 0;
    if (length && position >= static_cast<int64_t>(*length))
      added |= PastLength;
    for (size_t i = 0; i < inner; ++i)
      address[(position * inner) + i] = address[i] + (index * stride);
    for (size_t i = 0; i < inner; ++i)
      flag[(position * inner) + i] = flag[i] | added;
  }
  count *= capacity;
}

const Places &Places::locate(const Access &access) {
  thread_local Places places;
  size_t total = 1;
  for (const Access::Axis &axis : access.axes)
    total *= axis.capacity;
  if (places.flags.size() < total) {
    places.addresses.resize(total);
    places.flags.resize(total);
  }
  Word *address = places.addresses.data();
  uint8_t *flag = places.flags.data();
  auto addOffsets = [&](bool tiles, size_t count) {
    for (size_t d = 0; d < access.dimensions.size(); ++d) {
      const Access::Dimension &dim = access.dimensions[d];
      if (dim.axis >= 0 || dim.offsetIsTile != tiles)
        continue;
      for (size_t i = 0; i < count; ++i) {
        address[i] += dim.offset[i] * getByteStride(access, d);
        flag[i] |= isOutside(dim.offset[i], *dim.extent) ? Dropped : 0;
      }
    }
  };

  places.type = access.type;
  places.count = 1;
  address[0] = access.memory[0];
  flag[0] = 0;
  addOffsets(/*tiles=*/false, 1);
  for (size_t axis = access.axes.size(); axis-- > 0;)
    places.addAxis(access, axis);
  addOffsets(/*tiles=*/true, total);
  for (size_t i = 0; access.mask && i < total; ++i)
    flag[i] |= access.mask[i] ? 0 : Dropped;
  return places;
}

Word Places::read(size_t i) const {
  return visitStorage(
      type, [&](auto bits) { return readAs(bits, addresses[i], type); });
}

void Places::write(size_t i, Word value) const {
  visitStorage(type, [&](auto bits) { writeAs(bits, addresses[i], value); });
}

bool Places::replace(size_t i, Word expected, Word bits) const {
  auto attempt = [&]<typename T>(T old) {
    return std::atomic_ref(*reinterpret_cast<T *>(addresses[i]))
        .compare_exchange_strong(old, static_cast<T>(bits));
  };
  return type.getBytes() == 2   ? attempt(static_cast<uint16_t>(expected))
         : type.getBytes() == 4 ? attempt(static_cast<uint32_t>(expected))
                                : attempt(expected);
}

void Places::load(Word *tile, const Word *other, Word padding) const {
  visitStorage(type, [=, address = addresses.data(), flag = flags.data(),
                      count = count, type = type](auto bits) {
    for (size_t i = 0; i < count; ++i) {
      if (flag[i] == 0)
        tile[i] = readAs(bits, address[i], type);
      else if (flag[i] & PastLength)
        tile[i] = padding;
      else
        tile[i] = other ? other[i] : 0;
    }
  });
}

void Places::store(const Word *tile) const {
  visitStorage(type, [&](auto bits) {
    for (size_t i = 0; i < count; ++i)
      if (isLive(i))
        writeAs(bits, addresses[i], tile[i]);
  });
}

} // namespace tilec::interpreter
