#include "simulator/amd/Lanewise.h"

#include <cmath>

/// Vector comparisons. Each gives a mask, with 0 for the lanes that are off.
namespace tilec::sim::amd {
namespace {

/// A predicate is the set of these for which it holds.
enum Order : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

template <typename Value>
Formula makeTest(unsigned orders) {
  return Formula(2, [orders](const Formula::Arguments &x) {
    auto a = std::bit_cast<Value>(x[0]), b = std::bit_cast<Value>(x[1]);
    return orders & (a < b    ? Less
                     : a == b ? Equal
                     : a > b  ? Greater
                              : Unordered);
  });
}

Operation decodeTest(Decoder &decoder, std::array<Number, 2> types,
                     const Formula &test) {
  Lanewise lanewise{.type = kLaneBit, .formula = test, .test = test};
  lanewise.masks = {decoder.writeScalar(2)};
  if (decoder.hasWord("cmpx"))
    lanewise.masks.push_back(decoder.footprint.writes.emplace_back(kExec));
  takeInputs(decoder, types, lanewise);
  return lanewise;
}

Decode makeComparison(unsigned orders) {
  return [orders](Decoder &decoder) {
    Number type = decoder.getType();
    return decodeTest(decoder, {type, type},
                      type.isFloat() ? makeTest<double>(orders)
                      : type.kind == Number::Kind::Signed
                          ? makeTest<int64_t>(orders)
                          : makeTest<uint64_t>(orders));
  };
}

/// The classes are a signalling and a quiet NaN, and then run from minus
/// infinity by way of normals, subnormals and zeros to infinity.
unsigned classify(uint64_t bits, const Number &type) {
  double value = type.decode(bits);
  if (std::isnan(value))
    return bits >> (type.format.fractionBits - 1) & 1;
  unsigned size = value == 0                        ? 0
                  : type.format.flush(bits) != bits ? 1
                  : std::isfinite(value)            ? 2
                                                    : 3;
  return std::signbit(value) ? 5 - size : 6 + size;
}

Operation decodeClass(Decoder &decoder) {
  Number type = decoder.getType();
  return decodeTest(decoder, {Number{Number::Kind::Unsigned, type.bits}, kU32},
                    Formula(2, [type](const Formula::Arguments &x) {
                      return x[1] >> classify(x[0], type) & 1;
                    }));
}

} // namespace

void addCompareInstructions(InstructionTable &table) {
  // In the order of their sets.
  constexpr std::array kIntegers{"f", "lt", "eq", "le", "gt", "ne", "ge", "t"};
  constexpr std::array kFloats{"f",   "lt",  "eq",  "le",  "gt",  "lg",
                               "ge",  "o",   "u",   "nge", "nlg", "ngt",
                               "nle", "neq", "nlt", "tru"};
  const std::string start = "v_cmp{,x}_";
  for (unsigned orders = 0; orders < kIntegers.size(); ++orders)
    table.add(start + kIntegers[orders] + "_{i,u}{16,32,64}",
              makeComparison(orders));
  for (unsigned orders = 0; orders < kFloats.size(); ++orders)
    table.add(start + kFloats[orders] + "_f{16,32,64}", makeComparison(orders));
  table.add(start + "class_f{16,32,64}", decodeClass);
}

} // namespace tilec::sim::amd
