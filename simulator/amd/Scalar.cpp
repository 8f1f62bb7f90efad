#include "simulator/amd/Decoder.h"

#include <algorithm>

/// Arithmetic on scalar registers, which includes that on `exec`.
namespace tilec::sim::amd {
namespace {

/// The sources are extended as the opcode's type says.
struct Operands {
  int64_t a, b;
  bool scc;
  unsigned bits;
};
using Compute = int64_t (*)(Operands);

/// What becomes of `scc`.
enum class Flag : uint8_t {
  Kept,
  NonZero,
  /// The exact result does not fit the type: a carry, a borrow or an overflow.
  Inexact,
  /// The result is the first source, and not the second.
  First
};

/// `result`, `first` and `second` are the types of the operands.
struct Form {
  Number result, first;
  std::optional<Number> second;
};

/// With `k`, the first source is the result and the second has 16 bits.
Source takeShort(Decoder &decoder, const Number &type) {
  Number narrow = type.kind == Number::Kind::Signed ? kI16 : kU16;
  return {{}, static_cast<uint64_t>(narrow.extend(decoder.takeInteger()))};
}

Operation decodeArithmetic(Decoder &decoder, Form form, Flag flag,
                           Compute compute) {
  Registers result = decoder.writeScalar(form.result.getRegisters());
  Source a, b;
  std::string_view operation = decoder.getWords()[1];
  bool isShort = operation.ends_with('k') && operation != "pack";
  if (isShort || operation.starts_with("bitset")) {
    a.registers = result;
    b = isShort ? takeShort(decoder, kI32) : decoder.takeScalarSource(kU32);
  } else {
    a = decoder.takeScalarSource(form.first);
    b = form.second ? decoder.takeScalarSource(*form.second) : Source();
  }
  return [=](Wave &wave) {
    Operands operands{form.first.extend(wave.readScalar(a)),
                      form.second.value_or(kU32).extend(wave.readScalar(b)),
                      wave.scc, form.first.bits};
    int64_t exact = compute(operands), value = form.result.extend(exact);
    wave.writeScalar(result, value);
    if (flag != Flag::Kept)
      wave.scc = flag == Flag::NonZero   ? value != 0
                 : flag == Flag::Inexact ? value != exact
                                         : value != operands.b;
  };
}

/// All operands have the opcode's type.
Decode makeBinary(Flag flag, Compute compute) {
  return [=](Decoder &decoder) {
    Number type = decoder.getType();
    return decodeArithmetic(decoder, {type, type, type}, flag, compute);
  };
}

/// The second source has 32 bits, whatever the first has.
Decode makeShift(Flag flag, Compute compute) {
  return [=](Decoder &decoder) {
    Number type = decoder.getType();
    return decodeArithmetic(decoder, {type, type, kU32}, flag, compute);
  };
}

/// Where the opcode has two types, the first is the result's.
Decode makeUnary(Flag flag, Compute compute) {
  return [=](Decoder &decoder) {
    Number type = decoder.getType();
    Number result = decoder.getWords().size() > 3 ? decoder.getType(1) : type;
    return decodeArithmetic(decoder, {result, type, {}}, flag, compute);
  };
}

/// Also in the form that keeps `exec` in the result and puts its own there.
void addLogic(InstructionTable &table, const std::string &name,
              Compute compute) {
  table.add("s_" + name + "_b{32,64}", makeBinary(Flag::NonZero, compute));
  table.add("s_" + name + "_saveexec_b64", [=](Decoder &decoder) -> Operation {
    Registers result = decoder.writeScalar(2);
    return [=, source = decoder.takeScalarSource(kU64)](Wave &wave) {
      WaveMask old = wave.getExec();
      wave.writeScalar(kExec, compute({kU64.extend(wave.readScalar(source)),
                                       kU64.extend(old), false, 64}));
      wave.writeScalar(result, old);
      wave.scc = wave.getExec();
    };
  });
}

Decode makeTest(Compute compute) {
  return [=](Decoder &decoder) -> Operation {
    Number type = decoder.getType();
    Source a = decoder.takeScalarSource(type);
    Source b =
        decoder.hasWord("cmpk")
            ? takeShort(decoder, type)
            : decoder.takeScalarSource(decoder.hasWord("cmp") ? type : kU32);
    return [=](Wave &wave) {
      wave.scc = compute({type.extend(wave.readScalar(a)),
                          type.extend(wave.readScalar(b)), false, type.bits});
    };
  };
}

uint64_t getBit(Operands x) { return uint64_t{1} << (x.b & (x.bits - 1)); }
int64_t shiftLeft(Operands x) {
  return static_cast<uint64_t>(x.a) << (x.b & (x.bits - 1));
}
int64_t shiftRight(Operands x) {
  return static_cast<uint64_t>(x.a) >> (x.b & (x.bits - 1));
}
int64_t shiftRightSigned(Operands x) { return x.a >> (x.b & (x.bits - 1)); }
unsigned getFieldWidth(Operands x) {
  return std::min<unsigned>(x.b >> 16 & 127, 64);
}

void addSums(InstructionTable &table) {
  using enum Flag;
  table.add("s_{add_i32,add_u32,addk_i32}",
            makeBinary(Inexact, [](Operands x) { return x.a + x.b; }));
  table.add("s_sub_{i,u}32",
            makeBinary(Inexact, [](Operands x) { return x.a - x.b; }));
  table.add("s_addc_u32",
            makeBinary(Inexact, [](Operands x) { return x.a + x.b + x.scc; }));
  table.add("s_subb_u32",
            makeBinary(Inexact, [](Operands x) { return x.a - x.b - x.scc; }));
  table.add("s_lshl1_add_u32",
            makeBinary(Inexact, [](Operands x) { return x.a * 2 + x.b; }));
  table.add("s_lshl2_add_u32",
            makeBinary(Inexact, [](Operands x) { return x.a * 4 + x.b; }));
  table.add("s_lshl3_add_u32",
            makeBinary(Inexact, [](Operands x) { return x.a * 8 + x.b; }));
  table.add("s_lshl4_add_u32",
            makeBinary(Inexact, [](Operands x) { return x.a * 16 + x.b; }));
  table.add("s_mul{,k}_i32",
            makeBinary(Kept, [](Operands x) { return x.a * x.b; }));
  table.add("s_mul_hi_{i,u}32", makeBinary(Kept, [](Operands x) -> int64_t {
              return static_cast<uint64_t>(x.a) * x.b >> 32;
            }));
  table.add("s_min_{i,u}32",
            makeBinary(First, [](Operands x) { return std::min(x.a, x.b); }));
  table.add("s_max_{i,u}32",
            makeBinary(First, [](Operands x) { return std::max(x.a, x.b); }));
  table.add("s_abs_i32",
            makeUnary(NonZero, [](Operands x) { return std::abs(x.a); }));
  table.add("s_absdiff_i32", makeBinary(NonZero, [](Operands x) {
              return std::abs(kI32.extend(x.a - x.b));
            }));
}

void addMoves(InstructionTable &table) {
  using enum Flag;
  table.add("s_{mov_b32,mov_b64,sext_i32_i8,sext_i32_i16}",
            makeUnary(Kept, [](Operands x) { return x.a; }));
  table.add("s_movk_i32", makeBinary(Kept, [](Operands x) { return x.b; }));
  table.add("s_cselect_b{32,64}",
            makeBinary(Kept, [](Operands x) { return x.scc ? x.a : x.b; }));
  table.add("s_cmovk_i32",
            makeBinary(Kept, [](Operands x) { return x.scc ? x.b : x.a; }));
  auto addPack = [&](const char *name, Compute compute) {
    table.add(name, [=](Decoder &decoder) {
      return decodeArithmetic(decoder, {kU32, kU32, kU32}, Kept, compute);
    });
  };
  addPack("s_pack_ll_b32_b16",
          [](Operands x) { return (x.a & 0xffff) | x.b << 16; });
  addPack("s_pack_lh_b32_b16",
          [](Operands x) { return (x.a & 0xffff) | x.b >> 16 << 16; });
  addPack("s_pack_hh_b32_b16",
          [](Operands x) { return x.a >> 16 | x.b >> 16 << 16; });
}

void addBits(InstructionTable &table) {
  using enum Flag;
  addLogic(table, "and", [](Operands x) { return x.a & x.b; });
  addLogic(table, "or", [](Operands x) { return x.a | x.b; });
  addLogic(table, "xor", [](Operands x) { return x.a ^ x.b; });
  addLogic(table, "andn2", [](Operands x) { return x.a & ~x.b; });
  addLogic(table, "orn2", [](Operands x) { return x.a | ~x.b; });
  addLogic(table, "nand", [](Operands x) { return ~(x.a & x.b); });
  addLogic(table, "nor", [](Operands x) { return ~(x.a | x.b); });
  addLogic(table, "xnor", [](Operands x) { return ~(x.a ^ x.b); });
  table.add("s_not_b{32,64}",
            makeUnary(NonZero, [](Operands x) { return ~x.a; }));
  table.add("s_brev_b{32,64}", makeUnary(Kept, [](Operands x) -> int64_t {
              return reverseBits(x.a, x.bits);
            }));
  table.add("s_bcnt1_i32_b{32,64}",
            makeUnary(NonZero, [](Operands x) -> int64_t {
              return std::popcount<uint64_t>(x.a);
            }));
  table.add("s_bcnt0_i32_b{32,64}",
            makeUnary(NonZero, [](Operands x) -> int64_t {
              return x.bits - std::popcount<uint64_t>(x.a);
            }));
  table.add("s_ff1_i32_b{32,64}",
            makeUnary(Kept, [](Operands x) { return findLowestBit(x.a); }));
  table.add("s_flbit_{i32,i32_i64}", makeUnary(Kept, [](Operands x) {
              return findHighestBit(x.a < 0 ? ~x.a : x.a, x.bits);
            }));
  table.add("s_flbit_i32_b{32,64}", makeUnary(Kept, [](Operands x) {
              return findHighestBit(x.a, x.bits);
            }));
  table.add("s_bitset0_b{32,64}", makeShift(Kept, [](Operands x) -> int64_t {
              return x.a & ~getBit(x);
            }));
  table.add("s_bitset1_b{32,64}", makeShift(Kept, [](Operands x) -> int64_t {
              return x.a | getBit(x);
            }));
}

void addShifts(InstructionTable &table) {
  using enum Flag;
  table.add("s_lshl_b{32,64}", makeShift(NonZero, shiftLeft));
  table.add("s_lshr_b{32,64}", makeShift(NonZero, shiftRight));
  table.add("s_ashr_i{32,64}", makeShift(NonZero, shiftRightSigned));
  table.add("s_bfe_u{32,64}", makeShift(NonZero, [](Operands x) -> int64_t {
              return getLowBits(shiftRight(x), getFieldWidth(x));
            }));
  table.add("s_bfe_i{32,64}", makeShift(NonZero, [](Operands x) {
              return getFieldWidth(x)
                         ? extendSign(shiftRightSigned(x), getFieldWidth(x))
                         : 0;
            }));
  table.add("s_bfm_b32", makeShift(Kept, [](Operands x) -> int64_t {
              return getLowBits(UINT32_MAX, x.a & 31) << (x.b & 31);
            }));
  table.add("s_bfm_b64", [](Decoder &decoder) {
    return decodeArithmetic(
        decoder, {kU64, kU32, kU32}, Kept, [](Operands x) -> int64_t {
          return getLowBits(UINT64_MAX, x.a & 63) << (x.b & 63);
        });
  });
}

void addTests(InstructionTable &table) {
  table.add("s_{cmp_eq_u64,cmp_eq_i32,cmp_eq_u32,cmpk_eq_i32,cmpk_eq_u32}",
            makeTest([](Operands x) -> int64_t { return x.a == x.b; }));
  table.add("s_{cmp_lg_u64,cmp_lg_i32,cmp_lg_u32,cmpk_lg_i32,cmpk_lg_u32}",
            makeTest([](Operands x) -> int64_t { return x.a != x.b; }));
  table.add("s_cmp{,k}_lt_{i,u}32",
            makeTest([](Operands x) -> int64_t { return x.a < x.b; }));
  table.add("s_cmp{,k}_le_{i,u}32",
            makeTest([](Operands x) -> int64_t { return x.a <= x.b; }));
  table.add("s_cmp{,k}_gt_{i,u}32",
            makeTest([](Operands x) -> int64_t { return x.a > x.b; }));
  table.add("s_cmp{,k}_ge_{i,u}32",
            makeTest([](Operands x) -> int64_t { return x.a >= x.b; }));
  table.add("s_bitcmp0_b{32,64}",
            makeTest([](Operands x) { return ~shiftRight(x) & 1; }));
  table.add("s_bitcmp1_b{32,64}",
            makeTest([](Operands x) { return shiftRight(x) & 1; }));
}

} // namespace

void addScalarInstructions(InstructionTable &table) {
  for (auto add : {addSums, addMoves, addBits, addShifts, addTests})
    add(table);
}

} // namespace tilec::sim::amd
