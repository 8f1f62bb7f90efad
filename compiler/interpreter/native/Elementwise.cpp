#include "compiler/interpreter/native/Elementwise.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <type_traits>

namespace tilec::interpreter {
namespace {

using Call = ElementwiseCall;
using Table = std::map<std::string_view, Elementwise>;
__extension__ using Int128 = __int128;
__extension__ using UInt128 = unsigned __int128;

/// Floats are widened in batches that stay in the first-level cache.
constexpr size_t kBatch = 256;

/// Applies `Fn` to one or two integers, read as `Int`, and then their type if
/// it takes that. The result wraps.
template <typename Int, typename Fn>
void mapIntegers(const Call &call) {
  NumberType type = call.from;
  Word mask = call.to.getMask(), *result = call.result;
  auto read = [type, operands = call.operands](int operand, size_t i) -> Int {
    Word bits = operands[operand][i];
    return std::is_signed_v<Int> ? type.signExtend(bits) : bits;
  };
  for (size_t i = 0, count = call.count; i < count; ++i) {
    if constexpr (std::is_invocable_v<Fn, Int>)
      result[i] = Fn{}(read(0, i)) & mask;
    else if constexpr (std::is_invocable_v<Fn, Int, Int>)
      result[i] = Fn{}(read(0, i), read(1, i)) & mask;
    else if constexpr (std::is_invocable_v<Fn, Int, NumberType>)
      result[i] = Fn{}(read(0, i), type) & mask;
    else
      result[i] = Fn{}(read(0, i), read(1, i), type) & mask;
  }
}

template <typename Fn>
Elementwise onUnsigned(Fn) {
  return mapIntegers<Word, Fn>;
}

template <typename Fn>
Elementwise onSigned(Fn) {
  return mapIntegers<int64_t, Fn>;
}

/// Applies `Fn` to `Arity` floats. It gives a float to round, or an integer.
template <size_t Arity, typename Fn>
void mapFloats(const Call &call) {
  double x[Arity][kBatch];
  auto apply = [&](size_t i) {
    if constexpr (Arity == 3)
      return Fn{}(x[0][i], x[1][i], x[2][i], call.to);
    else if constexpr (Arity == 2)
      return Fn{}(x[0][i], x[1][i]);
    else if constexpr (std::is_invocable_v<Fn, double>)
      return Fn{}(x[0][i]);
    else
      return Fn{}(x[0][i], call.to);
  };
  for (size_t first = 0; first < call.count; first += kBatch) {
    size_t count = std::min(kBatch, call.count - first);
    Word *result = call.result + first;
    for (size_t operand = 0; operand < Arity; ++operand)
      decode(call.from, call.operands[operand] + first, x[operand], count);
    if constexpr (std::is_floating_point_v<decltype(apply(0))>) {
      for (size_t i = 0; i < count; ++i)
        x[0][i] = apply(i);
      encode(call.to, x[0], result, count);
    } else {
      for (size_t i = 0; i < count; ++i)
        result[i] = apply(i);
    }
  }
}

template <size_t Arity = 1, typename Fn>
Elementwise onFloats(Fn) {
  return mapFloats<Arity, Fn>;
}

template <double (*Fn)(double)>
Elementwise onFloat() {
  return onFloats([](double x) { return Fn(x); });
}

template <typename Fn>
Elementwise onSignedDivision(Fn) {
  return onSigned([](int64_t a, int64_t b, NumberType type) -> Word {
    bool overflows = b == -1 && a == type.signExtend(type.getSignBit());
    return b == 0 || overflows ? type.getPoison() : Fn{}(a, b);
  });
}

template <typename Fn>
Elementwise onUnsignedDivision(Fn) {
  return onUnsigned([](Word a, Word b, NumberType type) {
    return b == 0 ? type.getPoison() : Fn{}(a, b);
  });
}

template <typename Int, typename Fn>
Elementwise onShift(Fn) {
  auto shift = [](Int a, Int b, NumberType type) -> Word {
    return static_cast<Word>(b) >= type.width ? type.getPoison() : Fn{}(a, b);
  };
  return mapIntegers<Int, decltype(shift)>;
}

void addIntegerFunctions(Table &table) {
  auto same = [](Word a) { return a; };
  auto larger = [](auto a, auto b) { return std::max(a, b); };
  auto smaller = [](auto a, auto b) { return std::min(a, b); };
  auto shiftRight = [](auto a, auto b) { return a >> b; };
  table.insert({
      {"addi", onUnsigned(std::plus<>())},
      {"subi", onUnsigned(std::minus<>())},
      {"muli", onUnsigned(std::multiplies<>())},
      {"andi", onUnsigned(std::bit_and<>())},
      {"ori", onUnsigned(std::bit_or<>())},
      {"xori", onUnsigned(std::bit_xor<>())},
      {"maxsi", onSigned(larger)},
      {"maxui", onUnsigned(larger)},
      {"minsi", onSigned(smaller)},
      {"minui", onUnsigned(smaller)},
      {"absi", onSigned([](int64_t a) { return a < 0 ? -Word(a) : Word(a); })},
      {"shli", onShift<Word>([](Word a, Word b) { return a << b; })},
      {"shrsi", onShift<int64_t>(shiftRight)},
      {"shrui", onShift<Word>(shiftRight)},
      {"divsi", onSignedDivision(std::divides<>())},
      {"divui", onUnsignedDivision(std::divides<>())},
      {"remsi", onSignedDivision(std::modulus<>())},
      {"remui", onUnsignedDivision(std::modulus<>())},
      {"floordivsi", onSignedDivision([](int64_t a, int64_t b) {
         return (a / b) - (a % b != 0 && (a < 0) != (b < 0));
       })},
      {"ceildivsi", onSignedDivision([](int64_t a, int64_t b) {
         return (a / b) + (a % b != 0 && (a < 0) == (b < 0));
       })},
      {"ceildivui", onUnsignedDivision(
                        [](Word a, Word b) { return (a / b) + (a % b != 0); })},
      {"mulsi_extended", onUnsigned(std::multiplies<>())},
      {"mului_extended", onUnsigned(std::multiplies<>())},
      {"mulsi_extended high",
       onSigned([](int64_t a, int64_t b, NumberType type) {
         return static_cast<Word>(Int128{a} * b >> type.width);
       })},
      {"mului_extended high", onUnsigned([](Word a, Word b, NumberType type) {
         return static_cast<Word>(UInt128{a} * b >> type.width);
       })},
      {"cmpi eq", onUnsigned(std::equal_to<>())},
      {"cmpi ne", onUnsigned(std::not_equal_to<>())},
      {"cmpi slt", onSigned(std::less<>())},
      {"cmpi sle", onSigned(std::less_equal<>())},
      {"cmpi sgt", onSigned(std::greater<>())},
      {"cmpi sge", onSigned(std::greater_equal<>())},
      {"cmpi ult", onUnsigned(std::less<>())},
      {"cmpi ule", onUnsigned(std::less_equal<>())},
      {"cmpi ugt", onUnsigned(std::greater<>())},
      {"cmpi uge", onUnsigned(std::greater_equal<>())},
      {"extsi", onSigned([](int64_t a) { return a; })},
      {"extui", onUnsigned(same)},
      {"trunci", onUnsigned(same)},
      {"bitcast", onUnsigned(same)},
  });
}

double takeMaximum(double a, double b) {
  if (a == b)
    return std::signbit(a) ? b : a;
  return a > b || std::isnan(a) ? a : b;
}

void addFloatFunctions(Table &table) {
  table.insert({
      {"addf", onFloats<2>(std::plus<>())},
      {"subf", onFloats<2>(std::minus<>())},
      {"mulf", onFloats<2>(std::multiplies<>())},
      {"divf", onFloats<2>(std::divides<>())},
      {"remf", onFloats<2>([](double a, double b) { return std::fmod(a, b); })},
      {"powf", onFloats<2>([](double a, double b) { return std::pow(a, b); })},
      {"maximumf",
       onFloats<2>([](double a, double b) { return takeMaximum(a, b); })},
      {"minimumf",
       onFloats<2>([](double a, double b) { return -takeMaximum(-a, -b); })},
      {"maxnumf",
       onFloats<2>([](double a, double b) { return std::fmax(a, b); })},
      {"minnumf",
       onFloats<2>([](double a, double b) { return std::fmin(a, b); })},
      {"fma", onFloats<3>([](double a, double b, double c, NumberType type) {
         // The product of narrower floats is exact.
         return type.kind == NumberType::F64 ? std::fma(a, b, c)
                                             : addRoundingToOdd(a * b, c);
       })},
      {"negf", onUnsigned([](Word a, NumberType type) {
         return a ^ type.getSignBit();
       })},
      {"absf", onUnsigned([](Word a, NumberType type) {
         return a & ~type.getSignBit();
       })},
      {"copysign", onUnsigned([](Word a, Word b, NumberType type) {
         return (a & ~type.getSignBit()) | (b & type.getSignBit());
       })},
      {"floor", onFloat<std::floor>()},
      {"ceil", onFloat<std::ceil>()},
      {"trunc", onFloat<std::trunc>()},
      {"round", onFloat<std::round>()},
      {"roundeven", onFloat<std::rint>()},
      {"exp", onFloat<std::exp>()},
      {"exp2", onFloat<std::exp2>()},
      {"log", onFloat<std::log>()},
      {"log2", onFloat<std::log2>()},
      {"log1p", onFloat<std::log1p>()},
      {"sqrt", onFloat<std::sqrt>()},
      {"rsqrt", onFloats([](double x) { return 1 / std::sqrt(x); })},
      {"sin", onFloat<std::sin>()},
      {"cos", onFloat<std::cos>()},
      {"tanh", onFloat<std::tanh>()},
      {"erf", onFloat<std::erf>()},
      {"erfc", onFloat<std::erfc>()},
      {"expm1", onFloat<std::expm1>()},
      {"log10", onFloat<std::log10>()},
      {"cbrt", onFloat<std::cbrt>()},
      {"tan", onFloat<std::tan>()},
      {"sinh", onFloat<std::sinh>()},
      {"cosh", onFloat<std::cosh>()},
      {"asin", onFloat<std::asin>()},
      {"acos", onFloat<std::acos>()},
      {"atan", onFloat<std::atan>()},
      {"asinh", onFloat<std::asinh>()},
      {"acosh", onFloat<std::acosh>()},
      {"atanh", onFloat<std::atanh>()},
      {"atan2",
       onFloats<2>([](double a, double b) { return std::atan2(a, b); })},
      {"isnan", onFloats([](double x) { return std::isnan(x); })},
      {"isinf", onFloats([](double x) { return std::isinf(x); })},
      {"isfinite", onFloats([](double x) { return std::isfinite(x); })},
  });
}

/// Adds a comparison, and the one that holds exactly where it does not.
template <typename Fn>
void addComparison(Table &table, std::string_view name,
                   std::string_view opposite, Fn) {
  table[name] = onFloats<2>(Fn{});
  table[opposite] = onFloats<2>([](double a, double b) { return !Fn{}(a, b); });
}

void addFloatComparisons(Table &table) {
  addComparison(table, "cmpf oeq", "cmpf une", std::equal_to<>());
  addComparison(table, "cmpf olt", "cmpf uge", std::less<>());
  addComparison(table, "cmpf ole", "cmpf ugt", std::less_equal<>());
  addComparison(table, "cmpf ogt", "cmpf ule", std::greater<>());
  addComparison(table, "cmpf oge", "cmpf ult", std::greater_equal<>());
  addComparison(table, "cmpf one", "cmpf ueq",
                [](double a, double b) { return std::islessgreater(a, b); });
  addComparison(table, "cmpf uno", "cmpf ord",
                [](double a, double b) { return std::isunordered(a, b); });
}

template <typename Int>
void convertToFloat(const Call &call) {
  double values[kBatch];
  for (size_t first = 0; first < call.count; first += kBatch) {
    size_t count = std::min(kBatch, call.count - first);
    for (size_t i = 0; i < count; ++i) {
      Word bits = call.operands[0][first + i];
      Int value = std::is_signed_v<Int> ? call.from.signExtend(bits) : bits;
      // Each half is exact as a `double`, which the whole may not be.
      Int low = value & 0xffffffff;
      values[i] = call.from.width < 64 || call.to.kind == NumberType::F64
                      ? static_cast<double>(value)
                      : addRoundingToOdd(static_cast<double>(value - low),
                                         static_cast<double>(low));
    }
    encode(call.to, values, call.result + first, count);
  }
}

/// Truncates and saturates. `arith` leaves more undefined, so this serves it.
template <bool IsSigned>
Elementwise convertToInteger() {
  return onFloats([](double x, NumberType type) -> Word {
    auto half = static_cast<double>(type.getSignBit());
    if (std::isnan(x))
      return 0;
    if constexpr (!IsSigned)
      return x >= 2 * half ? type.getMask() : Word(std::max(x, 0.0));
    if (x >= half)
      return type.getSignBit() - 1;
    return static_cast<int64_t>(std::max(x, -half)) & type.getMask();
  });
}

void addConversions(Table &table) {
  Elementwise round = onFloats([](double x) { return x; });
  table.insert({{"extf", round},
                {"truncf", round},
                {"sitofp", convertToFloat<int64_t>},
                {"uitofp", convertToFloat<Word>},
                {"fptosi", convertToInteger<true>()},
                {"fptoui", convertToInteger<false>()}});
}

void select(const Call &call) {
  auto [condition, ifTrue, ifFalse] = call.operands;
  Word *result = call.result;
  for (size_t i = 0, count = call.count; i < count; ++i)
    result[i] = (ifTrue[i] & -condition[i]) | (ifFalse[i] & (condition[i] - 1));
}

} // namespace

Elementwise findElementwise(std::string_view name) {
  static const Table functions = [] {
    Table table{{"select", select}};
    addIntegerFunctions(table);
    addFloatFunctions(table);
    addFloatComparisons(table);
    addConversions(table);
    return table;
  }();
  auto found = functions.find(name);
  return found == functions.end() ? nullptr : found->second;
}

} // namespace tilec::interpreter
