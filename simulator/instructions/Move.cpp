#include "simulator/AddressMap.h"
#include "simulator/Launch.h"
#include "simulator/instructions/Lanewise.h"

#include <algorithm>

/// Moves, comparisons, selections and address arithmetic.
namespace tilec::sim {
namespace {

using U = uint64_t;

Action decodePack(Decoder &decoder, Type type) {
  Slot result = decoder.getResult(0);
  std::vector<Slot> parts = decoder.getSources(1);
  unsigned bits = 8 * type.getBytes() / parts.size();
  return [=](Warp &warp, LaneMask lanes) {
    Lanes values{};
    for (unsigned part = 0; part < parts.size(); ++part) {
      const Lanes &source = warp[parts[part]];
      for (unsigned i = 0; i < kWarpSize; ++i)
        values[i] |= getLowBits(source[i], bits) << part * bits;
    }
    warp.write(result, values, lanes);
  };
}

Action decodeUnpack(Decoder &decoder, Type type) {
  std::vector<Slot> parts = decoder.getResults(0);
  Slot source = decoder.getSource(1, type);
  unsigned bits = 8 * type.getBytes() / parts.size();
  return [=](Warp &warp, LaneMask lanes) {
    Lanes values = warp[source];
    for (Slot part : parts) {
      warp.write(part, values, lanes);
      for (U &value : values)
        value = value >> 1 >> (bits - 1);
    }
  };
}

Action decodeMove(Decoder &decoder) {
  Type type = decoder.takeType();
  if (decoder.getOperand(0).kind == Operand::Kind::List)
    return decodeUnpack(decoder, type);
  if (decoder.getOperand(1).kind == Operand::Kind::List)
    return decodePack(decoder, type);
  Slot result = decoder.getResult(0);
  // The only names that linking leaves here are those of clocks.
  if (decoder.getOperand(1).kind == Operand::Kind::Name)
    return [=](Warp &warp, LaneMask lanes) {
      for (unsigned i : EachLane(lanes))
        warp.getResult(result)[i] = warp.launch.time;
    };
  if (type.isPredicate())
    return [=, source = decoder.getPredicate(1)](Warp &warp, LaneMask lanes) {
      warp.writePredicate(result, warp.read(source), lanes);
    };
  return [=, source = decoder.getSource(1, type)](Warp &warp, LaneMask lanes) {
    warp.write(result, warp[source], lanes);
  };
}

Action decodeSelect(Decoder &decoder) {
  Type type = decoder.takeType();
  Slot result = decoder.getResult(0), a = decoder.getSource(1, type),
       b = decoder.getSource(2, type);
  Predicate condition = decoder.getPredicate(3);
  return [=](Warp &warp, LaneMask lanes) {
    LaneMask takesA = warp.read(condition);
    if (takesA == kAllLanes)
      return warp.write(result, warp[a], lanes);
    Lanes values = warp[b];
    for (unsigned i : EachLane(takesA))
      values[i] = warp[a][i];
    warp.write(result, values, lanes);
  };
}

/// The lanes in which one value is below the other, and above or equal to it.
struct Order {
  LaneMask less = 0, equal = 0, greater = 0;
};

template <typename Get>
Order findOrder(const Lanes &a, const Lanes &b, Get get) {
  Order order;
  for (unsigned i = 0; i < kWarpSize; ++i) {
    auto x = get(a[i]), y = get(b[i]);
    order.less |= static_cast<LaneMask>(x < y) << i;
    order.equal |= static_cast<LaneMask>(x == y) << i;
    order.greater |= static_cast<LaneMask>(x > y) << i;
  }
  return order;
}

TILEC_SIM_VECTORIZED
Order orderIntegers(const Lanes &a, const Lanes &b, unsigned shift, U flip) {
  LaneMask less = 0, greater = 0;
  for (unsigned i = 0; i < kWarpSize; ++i) {
    U x = (a[i] << shift) ^ flip, y = (b[i] << shift) ^ flip;
    less |= static_cast<LaneMask>(x < y) << i;
    greater |= static_cast<LaneMask>(x > y) << i;
  }
  return {less, ~(less | greater), greater};
}

/// What `setp` and `set` share.
class Comparison {
public:
  Comparison(Decoder &decoder, Type type)
      : type(type), flushes(decoder.take("ftz")), a(decoder.getSource(1, type)),
        b(decoder.getSource(2, type)) {
    // One bit each for less, equal, greater and unordered.
    static constexpr std::array<uint8_t, 18> kOutcomes{
        2, 5, 1, 3, 4, 6, 1, 3, 4, 6, 10, 13, 9, 11, 12, 14, 7, 8};
    outcomes = kOutcomes[decoder.takeOne(
        {"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ",
         "neu", "ltu", "leu", "gtu", "geu", "num", "nan"})];
    logic = decoder.takeAny({"and", "or", "xor"});
    if (logic)
      other = decoder.getPredicate(3);
  }

  LaneMask compare(const Warp &warp, unsigned element) const {
    Order order;
    if (!type.isFloat())
      order = orderIntegers(warp[a], warp[b], 64 - type.bits,
                            type.isSigned() ? U{1} << 63 : 0);
    else if (type.format == kF32 && !flushes)
      order = findOrder(warp[a], warp[b],
                        [](U raw) { return fromBits<float>(raw); });
    else
      order = findOrder(warp[a], warp[b], [&](U raw) {
        raw >>= element * type.bits;
        return type.format.decode(flushes ? type.format.flush(raw) : raw);
      });
    LaneMask unordered = ~(order.less | order.equal | order.greater);
    return (outcomes & 1 ? order.less : 0) | (outcomes & 2 ? order.equal : 0) |
           (outcomes & 4 ? order.greater : 0) | (outcomes & 8 ? unordered : 0);
  }

  LaneMask combine(const Warp &warp, LaneMask value) const {
    if (!logic)
      return value;
    LaneMask c = warp.read(other);
    return std::array{value & c, value | c, value ^ c}[*logic];
  }

private:
  Type type;
  bool flushes;
  Slot a, b;
  uint8_t outcomes = 0;
  std::optional<size_t> logic;
  Predicate other;
};

Action decodeSetPredicate(Decoder &decoder) {
  Type type = decoder.takeType();
  Comparison comparison(decoder, type);
  std::vector<Slot> results = decoder.getResults(0);
  results.resize(2);
  return [=, p = results[0], q = results[1]](Warp &warp, LaneMask lanes) {
    LaneMask first = comparison.compare(warp, 0);
    LaneMask second = comparison.combine(
        warp, type.count == 2 ? comparison.compare(warp, 1) : ~first);
    warp.writePredicate(p, comparison.combine(warp, first), lanes);
    warp.writePredicate(q, second, lanes);
  };
}

Action decodeSet(Decoder &decoder) {
  Type resultType = decoder.takeType(), type = decoder.takeType();
  Comparison comparison(decoder, type);
  Slot result = decoder.getResult(0);
  unsigned bits = 8 * resultType.getBytes() / type.count;
  U truth = resultType.isFloat() ? resultType.format.encode(1.0)
                                 : getLowBits(~U{0}, bits);
  return [=](Warp &warp, LaneMask lanes) {
    Lanes values{};
    for (unsigned element = 0; element < type.count; ++element)
      for (unsigned i : EachLane(
               comparison.combine(warp, comparison.compare(warp, element))))
        values[i] |= truth << element * bits;
    warp.write(result, values, lanes);
  };
}

Action decodeConvertAddress(Decoder &decoder) {
  bool isToSpace = decoder.take("to");
  Space space = decoder.takeSpace();
  Type type = decoder.takeType();
  decoder.require(space != Space::Generic);
  U window = getWindow(space);
  return decodeEachLane(decoder, 1, type, [=](U address, U, U, U) {
    if (isToSpace || space == Space::Global)
      return address - window;
    return getLowBits(address, 32) + window;
  });
}

Action decodeIsSpace(Decoder &decoder) {
  Space space = decoder.takeSpace();
  Slot result = decoder.getResult(0), source = decoder.getSource(1);
  return [=](Warp &warp, LaneMask lanes) {
    LaneMask passed = 0;
    for (unsigned i : EachLane(lanes)) {
      U address = warp[source][i];
      bool isOwn =
          static_cast<uint32_t>(address) >> kSharedOffsetBits == warp.cta.rank;
      if (getWindow(getSpaceOfGeneric(address)) == getWindow(space) &&
          (space != Space::Shared || isOwn))
        passed |= getLaneBit(i);
    }
    warp.writePredicate(result, passed, lanes);
  };
}

Action decodeMapAddress(Decoder &decoder) {
  decoder.takeSpace();
  decoder.takeType();
  Slot result = decoder.getResult(0), address = decoder.getSource(1),
       rank = decoder.getSource(2);
  return [=](Warp &warp, LaneMask lanes) {
    constexpr U kRankBits = U{0xff} << kSharedOffsetBits;
    // A rank outside the cluster is harmless until the address is used.
    for (unsigned i : EachLane(lanes))
      warp.getResult(result)[i] =
          (warp[address][i] & ~kRankBits) |
          (std::min<U>(static_cast<uint32_t>(warp[rank][i]), 0xff)
           << kSharedOffsetBits);
  };
}

} // namespace

void addMoveInstructions(InstructionTable &table) {
  table["mov"] = decodeMove;
  table["selp"] = decodeSelect;
  table["setp"] = decodeSetPredicate;
  table["set"] = decodeSet;
  table["cvta"] = decodeConvertAddress;
  table["isspacep"] = decodeIsSpace;
  table["mapa"] = decodeMapAddress;
}

} // namespace tilec::sim
