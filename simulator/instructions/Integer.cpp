#include "simulator/instructions/Lanewise.h"

#include <algorithm>
#include <limits>

namespace tilec::sim {
namespace {

using Wide = __int128;
using U = uint64_t;

Wide widen(Type type, U raw) {
  U value = type.extend(raw);
  return type.isSigned() ? static_cast<Wide>(static_cast<int64_t>(value))
                         : static_cast<Wide>(value);
}

Type takeIntegerType(Decoder &decoder) {
  Type type = decoder.takeType();
  decoder.require(!type.isFloat() && type.bits >= 16);
  return type;
}

/// For operations whose low bits do not depend on the high ones, so that one
/// loop serves all widths.
template <typename F>
Action decodeModular(Decoder &decoder, Type type, F f) {
  if (type.count == 2)
    return decodeEachLane(decoder, getArity<U, F>(), type,
                          [f](U a, U b, U c, U) {
                            return getLowBits(invoke(f, a, b, c), 16) |
                                   invoke(f, a >> 16, b >> 16, c >> 16) << 16;
                          });
  return type.bits == 64 ? decodeLoop<uint64_t>(decoder, f)
                         : decodeLoop<uint32_t>(decoder, f);
}

template <typename F>
Action decodeTyped(Decoder &decoder, Type type, F f) {
  decoder.require(type.count == 1);
  if (type.bits == 16)
    return type.isSigned() ? decodeLoop<int16_t>(decoder, f)
                           : decodeLoop<uint16_t>(decoder, f);
  if (type.bits == 32)
    return type.isSigned() ? decodeLoop<int32_t>(decoder, f)
                           : decodeLoop<uint32_t>(decoder, f);
  return type.isSigned() ? decodeLoop<int64_t>(decoder, f)
                         : decodeLoop<uint64_t>(decoder, f);
}

U multiplyHigh(Type type, U a, U b) {
  auto product = static_cast<unsigned __int128>(widen(type, a)) *
                 static_cast<unsigned __int128>(widen(type, b));
  return static_cast<U>(product >> type.bits);
}

/// The sums that read or write the carry flag.
Action decodeWithCarry(Decoder &decoder, bool setsCarry) {
  std::string_view name = decoder.getName();
  bool usesCarry = name.ends_with('c');
  bool subtracts = name.starts_with("sub"), multiplies = name[0] == 'm';
  bool isHigh = multiplies && decoder.takeOne({"lo", "hi"}) == 1;
  Type type = takeIntegerType(decoder);
  Slot result = decoder.getResult(0), a = decoder.getSource(1),
       b = decoder.getSource(2), last = multiplies ? decoder.getSource(3) : b;
  return [=](Warp &warp, LaneMask lanes) {
    LaneMask &carry = warp.state.carry;
    for (unsigned i : EachLane(lanes)) {
      U first = warp[a][i];
      if (multiplies)
        first =
            isHigh ? multiplyHigh(type, first, warp[b][i]) : first * warp[b][i];
      Wide term = Wide{getLowBits(warp[last][i], type.bits)} +
                  (usesCarry && (carry & getLaneBit(i)));
      Wide sum = getLowBits(first, type.bits) + (subtracts ? -term : term);
      warp.getResult(result)[i] = static_cast<U>(sum);
      if (setsCarry)
        carry = (carry & ~getLaneBit(i)) | (sum >> type.bits ? 1U << i : 0);
    }
  };
}

Action decodeSum(Decoder &decoder) {
  if (decoder.take("cc"))
    return decodeWithCarry(decoder, true);
  bool subtracts = decoder.getName() == "sub";
  Type type = takeIntegerType(decoder);
  if (decoder.take("sat"))
    return decodeEachLane(decoder, 2, type, [=](U a, U b, U, U) {
      using Limits = std::numeric_limits<int32_t>;
      Wide sum = widen(type, a) + (subtracts ? -1 : 1) * widen(type, b);
      return static_cast<U>(
          std::clamp<Wide>(sum, Limits::min(), Limits::max()));
    });
  if (subtracts)
    return decodeModular(decoder, type, [](auto a, auto b) { return a - b; });
  return decodeModular(decoder, type, [](auto a, auto b) { return a + b; });
}

template <typename T>
void multiplyWide(Lanes &__restrict result, const Lanes &a, const Lanes &b,
                  const Lanes &c) {
  for (unsigned i = 0; i < kWarpSize; ++i)
    result[i] = toBits(fromBits<T>(a[i])) * toBits(fromBits<T>(b[i])) + c[i];
}

/// `mul` is `mad` with a missing operand, which reads as zero.
Action decodeProduct(Decoder &decoder) {
  if (decoder.take("cc"))
    return decodeWithCarry(decoder, true);
  unsigned arity = decoder.getName() == "mad" ? 3 : 2;
  enum Part : uint8_t { Low, High, Both };
  auto part = static_cast<Part>(decoder.takeOne({"lo", "hi", "wide"}));
  Type type = takeIntegerType(decoder);
  if (part == High)
    return decodeEachLane(decoder, arity, type, [=](U a, U b, U c, U) {
      return multiplyHigh(type, a, b) + c;
    });
  LaneLoop loop = multiplyWide<uint32_t>;
  if (type.bits == 64)
    loop = multiplyWide<uint64_t>;
  else if (part == Both && type.bits == 16)
    loop = type.isSigned() ? multiplyWide<int16_t> : multiplyWide<uint16_t>;
  else if (part == Both && type.isSigned())
    loop = multiplyWide<int32_t>;
  return decodeLoop(decoder, loop, arity);
}

Action decodeProduct24(Decoder &decoder) {
  unsigned shift = decoder.takeOne({"lo", "hi"}) * 16;
  Type type = takeIntegerType(decoder);
  type.bits = 24;
  return decodeEachLane(decoder, decoder.getName() == "mad24" ? 3 : 2, type,
                        [=](U a, U b, U c, U) {
                          return (type.extend(a) * type.extend(b) >> shift) + c;
                        });
}

Action decodeDivision(Decoder &decoder) {
  bool isRemainder = decoder.getName() == "rem";
  Type type = takeIntegerType(decoder);
  return decodeEachLane(decoder, 2, type, [=](U a, U b, U, U) -> U {
    a = type.extend(a);
    b = type.extend(b);
    if (!b)
      return ~U{0};
    if (!type.isSigned())
      return isRemainder ? a % b : a / b;
    auto x = static_cast<int64_t>(a), y = static_cast<int64_t>(b);
    if (y == -1)
      return isRemainder ? 0 : -a;
    return isRemainder ? x % y : x / y;
  });
}

Action decodeExtremum(Decoder &decoder) {
  bool isMax = decoder.getName() == "max", isRelu = decoder.take("relu");
  Type type = takeIntegerType(decoder);
  if (type.count == 1 && !isRelu)
    return isMax ? decodeTyped(decoder, type,
                               [](auto a, auto b) { return std::max(a, b); })
                 : decodeTyped(decoder, type,
                               [](auto a, auto b) { return std::min(a, b); });
  Type element{type.kind, type.bits};
  return decodeEachLane(decoder, 2, type, [=](U a, U b, U, U) {
    U result = 0;
    for (unsigned shift = 0; shift < 32; shift += type.bits) {
      Wide x = widen(element, a >> shift), y = widen(element, b >> shift);
      Wide best = isMax ? std::max(x, y) : std::min(x, y);
      if (!isRelu || best > 0)
        result |= getLowBits(static_cast<U>(best), type.bits) << shift;
    }
    return result;
  });
}

template <typename F>
Action decodeLogic(Decoder &decoder, F f) {
  Type type = decoder.takeType();
  if (!type.isPredicate())
    return decodeLoop<U>(decoder, f);
  Slot result = decoder.getResult(0);
  Predicate a = decoder.getPredicate(1),
            b = decoder.getPredicate(getArity<U, F>());
  return [=](Warp &warp, LaneMask lanes) {
    warp.writePredicate(result, invoke<U>(f, warp.read(a), warp.read(b), 0),
                        lanes);
  };
}

/// The amount is always a `u32`.
template <typename T, bool isLeft>
void shift(Lanes &__restrict result, const Lanes &a, const Lanes &b,
           const Lanes &) {
  auto apply = [](uint64_t raw, uint32_t amount) -> U {
    T value = fromBits<T>(raw);
    if (amount >= 8 * sizeof(T))
      return !isLeft && value < 0 ? ~U{0} : 0;
    return isLeft ? raw << amount : value >> amount;
  };
  for (unsigned i = 0; i < kWarpSize; ++i)
    result[i] = apply(a[i], b[i]);
}

Action decodeShift(Decoder &decoder) {
  Type type = takeIntegerType(decoder);
  bool isSigned = type.isSigned();
  LaneLoop loop = shift<uint64_t, true>;
  if (decoder.getName() == "shr")
    loop = type.bits == 16
               ? (isSigned ? shift<int16_t, false> : shift<uint16_t, false>)
           : type.bits == 32
               ? (isSigned ? shift<int32_t, false> : shift<uint32_t, false>)
               : (isSigned ? shift<int64_t, false> : shift<uint64_t, false>);
  return decodeLoop(decoder, loop, 2);
}

Action decodeFunnelShift(Decoder &decoder) {
  bool isLeft = decoder.takeOne({"r", "l"}) == 1;
  bool clamps = decoder.takeOne({"wrap", "clamp"}) == 1;
  return decodeEachLane(decoder, 3, decoder.takeType(), [=](U a, U b, U c, U) {
    U amount = clamps ? std::min<uint32_t>(c, 32) : c & 31;
    U both = b << 32 | getLowBits(a, 32);
    return isLeft ? both << amount >> 32 : both >> amount;
  });
}

Action decodeExtract(Decoder &decoder) {
  Type type = takeIntegerType(decoder);
  return decodeEachLane(decoder, 3, type, [=](U a, U start, U length, U) -> U {
    length = std::min<U>(length & 0xff, 64);
    if (!length)
      return 0;
    auto field =
        static_cast<U>(widen(type, a) >> std::min<U>(start & 0xff, 64));
    return type.isSigned() ? extendSign(field, length)
                           : getLowBits(field, length);
  });
}

Action decodeInsert(Decoder &decoder) {
  return decodeEachLane(decoder, 4, decoder.takeType(),
                        [](U field, U base, U start, U length) {
                          start &= 0xff;
                          if (start >= 64)
                            return base;
                          U mask = getLowBits(~U{0}, length & 0xff) << start;
                          return (base & ~mask) | (field << start & mask);
                        });
}

Action decodePermute(Decoder &decoder) {
  decoder.takeType();
  return decodeLoop<uint32_t>(
      decoder, [](uint32_t a, uint32_t b, uint32_t selectors) {
        U bytes = U{b} << 32 | a;
        uint32_t result = 0;
        for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
          uint32_t byte = bytes >> 8 * (selectors & 7) & 0xff;
          result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
        }
        return result;
      });
}

Action decodeTruthTable(Decoder &decoder) {
  return decodeEachLane(decoder, 4, decoder.takeType(),
                        [](U a, U b, U c, U table) {
                          U result = 0;
                          for (unsigned row : EachLane(table & 0xff))
                            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) &
                                      (row & 1 ? c : ~c);
                          return result;
                        });
}

template <U (*f)(Type, U)>
Action decodeUnary(Decoder &decoder) {
  Type type = takeIntegerType(decoder);
  return decodeEachLane(decoder, 1, type,
                        [=](U a, U, U, U) { return f(type, type.extend(a)); });
}

U getMagnitude(Type, U a) { return static_cast<int64_t>(a) < 0 ? -a : a; }
U countOnes(Type, U a) { return std::popcount(a); }
U countLeadingZeros(Type type, U a) { return type.bits - std::bit_width(a); }
U isZero(Type, U a) { return !a; }
U reverseBits(Type type, U a) {
  U result = 0;
  for (unsigned i = 0; i < type.bits; ++i)
    result = result << 1 | (a >> i & 1);
  return result;
}

Action decodeFindBit(Decoder &decoder) {
  bool isAmount = decoder.take("shiftamt");
  Type type = takeIntegerType(decoder);
  return decodeEachLane(decoder, 1, type, [=](U a, U, U, U) -> U {
    U width = std::bit_width(type.extend(widen(type, a) < 0 ? ~a : a));
    return isAmount && width ? type.bits - width : width - 1;
  });
}

/// `szext` and `bmsk`, whose widths either wrap or are clamped.
Action decodeMask(Decoder &decoder) {
  bool clamps = decoder.takeOne({"wrap", "clamp"}) == 1;
  bool extends = decoder.getName() == "szext";
  Type type = takeIntegerType(decoder);
  return decodeEachLane(decoder, 2, type, [=](U a, U b, U, U) -> U {
    auto limit = [=](uint32_t n) { return clamps ? std::min(n, 32U) : n & 31; };
    unsigned width = limit(b);
    if (!extends)
      return getLowBits(~U{0}, width) << limit(a);
    return type.isSigned() && width ? extendSign(a, width)
                                    : getLowBits(a, width);
  });
}

Action decodeByteDot(Decoder &decoder) {
  Type left = decoder.takeType(), right = decoder.takeType();
  left.bits = right.bits = 8;
  return decodeEachLane(decoder, 3, {}, [=](U a, U b, U sum, U) {
    for (unsigned shift = 0; shift < 32; shift += 8)
      sum += left.extend(a >> shift) * right.extend(b >> shift);
    return sum;
  });
}

} // namespace

void addIntegerInstructions(InstructionTable &table) {
  table["addc"] = table["subc"] = table["madc"] = [](Decoder &decoder) {
    return decodeWithCarry(decoder, decoder.take("cc"));
  };
  table["add"] = table["sub"] = decodeSum;
  table["mul"] = table["mad"] = decodeProduct;
  table["mul24"] = table["mad24"] = decodeProduct24;
  table["div"] = table["rem"] = decodeDivision;
  table["min"] = table["max"] = decodeExtremum;
  table["neg"] = [](Decoder &decoder) {
    return decodeModular(decoder, takeIntegerType(decoder),
                         [](auto a) { return -a; });
  };
  table["and"] = [](Decoder &d) { return decodeLogic(d, std::bit_and<>()); };
  table["or"] = [](Decoder &d) { return decodeLogic(d, std::bit_or<>()); };
  table["xor"] = [](Decoder &d) { return decodeLogic(d, std::bit_xor<>()); };
  table["not"] = [](Decoder &d) { return decodeLogic(d, std::bit_not<>()); };
  table["shl"] = table["shr"] = decodeShift;
  table["shf"] = decodeFunnelShift;
  table["bfe"] = decodeExtract;
  table["bfi"] = decodeInsert;
  table["prmt"] = decodePermute;
  table["lop3"] = decodeTruthTable;
  table["abs"] = decodeUnary<getMagnitude>;
  table["popc"] = decodeUnary<countOnes>;
  table["clz"] = decodeUnary<countLeadingZeros>;
  table["cnot"] = decodeUnary<isZero>;
  table["brev"] = decodeUnary<reverseBits>;
  table["bfind"] = decodeFindBit;
  table["szext"] = table["bmsk"] = decodeMask;
  table["dp4a"] = decodeByteDot;
}

} // namespace tilec::sim
