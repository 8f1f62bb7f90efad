#include "simulator/amd/Lanewise.h"

#include <algorithm>

/// Vector arithmetic on integers and bits.
namespace tilec::sim::amd {
namespace {

using Bits = uint64_t;
using Integer = int64_t;

/// The type of a shift's count, of which only the lowest bits matter.
constexpr Number getCountType(unsigned bits) {
  return {Number::Kind::Unsigned, static_cast<uint8_t>(std::countr_zero(bits))};
}
constexpr Number kCount = getCountType(32);

Decode makeShift(Formula formula) {
  return [formula = std::move(formula)](Decoder &decoder) {
    Number type = decoder.getType();
    return makeLanewise(type, {getCountType(type.bits), type},
                        formula)(decoder);
  };
}

/// For names such as `v_mad_u32_u24`: the factors have the second type.
Decode makeProduct(Formula formula) {
  return [formula = std::move(formula)](Decoder &decoder) {
    std::vector<Number> sources(2, decoder.getType());
    sources.resize(formula.arity, decoder.getType(1));
    return makeLanewise(decoder.getType(1), sources, formula)(decoder);
  };
}

/// The carry or borrow is that the exact result does not fit.
Decode makeCarrying(const Formula &formula) {
  std::vector<Number> sources{kU32, kU32, kLaneBit};
  sources.resize(formula.arity);
  return makeLanewise(
      kU32, sources, formula,
      Formula(formula.arity,
              [compute = formula.compute](const Formula::Arguments &arguments) {
                return compute(arguments) >> 32;
              }));
}

/// Bit 4a + 2b + c of the table is the result for the bits a, b and c.
Operation decodeTruthTable(Decoder &decoder) {
  Bits table = decoder.takeNumber("bitop3").value_or(0);
  return makeLanewise(Formula(3, [table](const Formula::Arguments &x) {
    Bits result = 0;
    for (unsigned row = 0; row < 8; ++row)
      if (table >> row & 1)
        result |= (row & 4 ? x[0] : ~x[0]) & (row & 2 ? x[1] : ~x[1]) &
                  (row & 1 ? x[2] : ~x[2]);
    return result;
  }))(decoder);
}

/// Selectors from 8 to 11 give the sign of an odd byte, 12 zeros and more ones.
Bits permuteBytes(Bits high, Bits low, Bits selectors) {
  Bits bytes = high << 32 | low, result = 0;
  for (unsigned shift = 0; shift < 32; shift += 8) {
    Bits selector = selectors >> shift & 0xff;
    Bits byte = selector < 8    ? bytes >> (8 * selector)
                : selector < 12 ? -(bytes >> (16 * (selector - 8) + 15) & 1)
                                : -Bits{selector > 12};
    result |= (byte & 0xff) << shift;
  }
  return result;
}

Operation decodeDot(Decoder &decoder) {
  Number element = decoder.getType(), type = decoder.getType(1);
  return makeLanewise(
      type, {kU32, kU32, type},
      Formula(3, [element](const Formula::Arguments &x) {
        Bits sum = x[2];
        for (unsigned shift = 0; shift < 32; shift += element.bits)
          sum += element.extend(x[0] >> shift) * element.extend(x[1] >> shift);
        return sum;
      }))(decoder);
}

void addSums(InstructionTable &table) {
  Formula add = [](Bits a, Bits b) { return a + b; },
          subtract = [](Bits a, Bits b) { return a - b; },
          reverse = [](Bits a, Bits b) { return b - a; };
  table.add("v_{add_u32,add_i32,add_u16,add_i16,pk_add_u16,pk_add_i16}",
            makeLanewise(add));
  table.add("v_{sub_u32,sub_i32,sub_u16,sub_i16,pk_sub_u16,pk_sub_i16}",
            makeLanewise(subtract));
  table.add("v_subrev_u{16,32}", makeLanewise(reverse));
  table.add("v_add_co_u32", makeCarrying(add));
  table.add("v_sub_co_u32", makeCarrying(subtract));
  table.add("v_subrev_co_u32", makeCarrying(reverse));
  table.add("v_addc_co_u32",
            makeCarrying([](Bits a, Bits b, Bits c) { return a + b + c; }));
  table.add("v_subb_co_u32",
            makeCarrying([](Bits a, Bits b, Bits c) { return a - b - c; }));
  table.add("v_subbrev_co_u32",
            makeCarrying([](Bits a, Bits b, Bits c) { return b - a - c; }));
  table.add("v_add3_u32",
            makeLanewise([](Bits a, Bits b, Bits c) { return a + b + c; }));
  table.add("v_xad_u32",
            makeLanewise([](Bits a, Bits b, Bits c) { return (a ^ b) + c; }));
  table.add("v_sad_u32", makeLanewise([](Integer a, Integer b, Integer c) {
              return std::abs(a - b) + c;
            }));
  table.add("v_add_lshl_u32", makeLanewise([](Bits a, Bits b, Bits c) {
              return (a + b) << (c & 31);
            }));
  Formula shiftAndAdd = [](Bits a, Bits b, Bits c) { return (a << b) + c; };
  table.add("v_lshl_add_u32",
            makeLanewise(kU32, {kU32, kCount, kU32}, shiftAndAdd));
  table.add("v_lshl_add_u64",
            makeLanewise(kU64, {kU64, getCountType(8), kU64}, shiftAndAdd));
}

void addProducts(InstructionTable &table) {
  Formula low = [](Bits a, Bits b) { return a * b; },
          high = [](Bits a, Bits b) { return a * b >> 32; },
          mad = [](Bits a, Bits b, Bits c) { return a * b + c; };
  table.add("v_{mul_lo_u32,mul_lo_u16,pk_mul_lo_u16}", makeLanewise(low));
  table.add("v_mul_hi_{i,u}32", makeLanewise(high));
  table.add("v_mul_{i32_i24,u32_u24}", makeProduct(low));
  table.add("v_mul_hi_{i32_i24,u32_u24}", makeProduct(high));
  table.add("v_mad_{i32_i24,u32_u24,i32_i16,u32_u16}", makeProduct(mad));
  table.add("v_{mad,mad_legacy,pk_mad}_{i,u}16", makeLanewise(mad));
  table.add("v_mad_u64_u32",
            makeLanewise(kU64, {kU32, kU32, kU64}, mad,
                         [](Bits a, Bits b, Bits c) { return a * b + c < c; }));
  table.add("v_mad_i64_i32", makeLanewise(kI64, {kI32, kI32, kI64}, mad,
                                          [](Integer a, Integer b, Integer c) {
                                            return c < -(a * b);
                                          }));
  table.add("v_dot{4_i32_i8,4c_i32_i8,4_u32_u8,2_i32_i16,2c_i32_i16,2_u32_u16}",
            decodeDot);
}

void addChoices(InstructionTable &table) {
  table.add(
      "v_{mov_b32,mov_b64,accvgpr_mov_b32,accvgpr_read_b32,accvgpr_write_b32}",
      makeLanewise([](Bits a) { return a; }));
  table.add("v_cndmask_b32",
            makeLanewise(kU32, {kU32, kU32, kLaneBit},
                         [](Bits a, Bits b, Bits c) { return c ? b : a; }));
  table.add("v_{min_i32,min_u32,min_i16,min_u16,pk_min_i16,pk_min_u16}",
            makeLanewise([](Integer a, Integer b) { return std::min(a, b); }));
  table.add("v_{max_i32,max_u32,max_i16,max_u16,pk_max_i16,pk_max_u16}",
            makeLanewise([](Integer a, Integer b) { return std::max(a, b); }));
  table.add("v_min3_{i,u}{16,32}",
            makeLanewise([](Integer a, Integer b, Integer c) {
              return std::min({a, b, c});
            }));
  table.add("v_max3_{i,u}{16,32}",
            makeLanewise([](Integer a, Integer b, Integer c) {
              return std::max({a, b, c});
            }));
  table.add("v_med3_{i,u}{16,32}",
            makeLanewise([](Integer a, Integer b, Integer c) {
              return std::clamp(c, std::min(a, b), std::max(a, b));
            }));
}

void addLogic(InstructionTable &table) {
  table.add("v_not_b32", makeLanewise([](Bits a) { return ~a; }));
  table.add("v_and_b32", makeLanewise([](Bits a, Bits b) { return a & b; }));
  table.add("v_or_b32", makeLanewise([](Bits a, Bits b) { return a | b; }));
  table.add("v_xor_b32", makeLanewise([](Bits a, Bits b) { return a ^ b; }));
  table.add("v_xnor_b32",
            makeLanewise([](Bits a, Bits b) { return ~(a ^ b); }));
  table.add("v_or3_b32",
            makeLanewise([](Bits a, Bits b, Bits c) { return a | b | c; }));
  table.add("v_and_or_b32",
            makeLanewise([](Bits a, Bits b, Bits c) { return (a & b) | c; }));
  table.add("v_bfi_b32", makeLanewise([](Bits a, Bits b, Bits c) {
              return (a & b) | (~a & c);
            }));
  table.addToGfx950("v_bitop3_b{16,32}", decodeTruthTable);
  table.add("v_bcnt_u32_b32",
            makeLanewise([](Bits a, Bits b) { return std::popcount(a) + b; }));
  table.add("v_bfrev_b32",
            makeLanewise([](Bits a) { return reverseBits(a, 32); }));
  table.add("v_ffbl_b32",
            makeLanewise([](Bits a) { return findLowestBit(a); }));
  table.add("v_ffbh_{i,u}32", makeLanewise([](Integer a) {
              return findHighestBit(a < 0 ? ~a : a, 32);
            }));
}

void addShifts(InstructionTable &table) {
  table.add("v_{lshlrev_b16,lshlrev_b32,lshlrev_b64,pk_lshlrev_b16}",
            makeShift([](Bits n, Bits a) { return a << n; }));
  table.add("v_{lshrrev_b16,lshrrev_b32,lshrrev_b64,pk_lshrrev_b16}",
            makeShift([](Bits n, Bits a) { return a >> n; }));
  table.add("v_{ashrrev_i16,ashrrev_i32,ashrrev_i64,pk_ashrrev_i16}",
            makeShift([](Bits n, Integer a) { return a >> n; }));
  table.add("v_lshl_or_b32", makeLanewise([](Bits a, Bits n, Bits c) {
              return a << (n & 31) | c;
            }));
  table.add("v_bfe_u32", makeLanewise(kU32, {kU32, kCount, kCount},
                                      [](Bits a, Bits n, Bits width) {
                                        return getLowBits(a >> n, width);
                                      }));
  table.add("v_bfe_i32", makeLanewise(kI32, {kI32, kCount, kCount},
                                      [](Integer a, Bits n, Bits width) {
                                        return width ? extendSign(a >> n, width)
                                                     : 0;
                                      }));
  table.add("v_bfm_b32",
            makeLanewise(kU32, {kCount, kCount}, [](Bits width, Bits n) {
              return getLowBits(UINT32_MAX, width) << n;
            }));
  table.add("v_alignbit_b32", makeLanewise([](Bits a, Bits b, Bits n) {
              return (a << 32 | b) >> (n & 31);
            }));
  table.add("v_alignbyte_b32", makeLanewise([](Bits a, Bits b, Bits n) {
              return (a << 32 | b) >> (n % 4 * 8);
            }));
  table.add("v_perm_b32", makeLanewise(permuteBytes));
}

} // namespace

void addIntegerInstructions(InstructionTable &table) {
  for (auto add : {addSums, addProducts, addChoices, addLogic, addShifts})
    add(table);
}

} // namespace tilec::sim::amd
