#include "simulator/amd/Lanewise.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

/// Vector arithmetic on floats.
namespace tilec::sim::amd {
namespace {

/// These two pass over a NaN, and put -0 below 0.
double getMinimum(double a, double b) {
  return a == b ? (std::signbit(a) ? a : b) : std::isnan(a) || b < a ? b : a;
}
double getMaximum(double a, double b) { return -getMinimum(-a, -b); }

bool hasNan(double a, double b, double c) {
  return std::isnan(a) || std::isnan(b) || std::isnan(c);
}

double getMedian(double a, double b, double c) {
  if (hasNan(a, b, c))
    return getMinimum(getMinimum(a, b), c);
  return getMaximum(getMinimum(a, b), getMinimum(getMaximum(a, b), c));
}

/// The hardware is within 1 ulp, and this rounds correctly. Like it, this takes
/// and gives no subnormal `f32`.
Decode makeApproximation(double (*function)(double)) {
  return [=](Decoder &decoder) {
    double least = decoder.getType() == kSingle ? FLT_MIN : 0;
    auto flush = [=](double x) {
      return std::fabs(x) < least ? std::copysign(0.0, x) : x;
    };
    return makeLanewise(Formula(1, [=](const Formula::Arguments &x) {
      return std::bit_cast<uint64_t>(
          flush(function(flush(std::bit_cast<double>(x[0])))));
    }))(decoder);
  };
}

/// `v_sin` and `v_cos` take whole turns.
double toRadians(double turns) {
  return std::remainder(turns, 1) * 2 * std::numbers::pi;
}

/// It stays below 1, even where that is nearer.
Operation decodeFraction(Decoder &decoder) {
  double most = 1 - std::ldexp(0.5, -decoder.getType().format.fractionBits);
  return makeLanewise(Formula(1, [=](const Formula::Arguments &x) {
    auto value = std::bit_cast<double>(x[0]);
    return std::bit_cast<uint64_t>(std::min(value - std::floor(value), most));
  }))(decoder);
}

/// `op_sel_hi` says which sources are `f16`, and `op_sel` in which half.
Operation decodeMixed(Decoder &decoder) {
  Lanewise lanewise{decoder.getType(), fuseNarrow, decoder.writeVector(1)};
  unsigned narrow = decoder.takeList("op_sel_hi").value_or(0);
  unsigned high = narrow & decoder.takeList("op_sel").value_or(0);
  Lanewise::Part &part = lanewise.parts.emplace_back();
  for (unsigned i = 0; i < 3; ++i) {
    part.inputs.push_back(
        takeInput(decoder, narrow >> i & 1 ? kHalf : kSingle));
    part.inputs[i].field.shift = (high >> i & 1) * 16;
  }
  part.field = {decoder.hasWord("mixhi") ? 16U : 0, lanewise.type.bits};
  lanewise.rest = Lanewise::Rest::Kept;
  takeModifiers(decoder, lanewise);
  return lanewise;
}

Operation decodeDot(Decoder &decoder) {
  Number element = decoder.getType();
  return makeLanewise(kSingle, {kU32, kU32, kSingle},
                      Formula(3, [element](const Formula::Arguments &x) {
                        auto sum = std::bit_cast<double>(x[2]);
                        for (unsigned shift : {0, 16})
                          sum += element.decode(x[0] >> shift) *
                                 element.decode(x[1] >> shift);
                        return std::bit_cast<uint64_t>(sum);
                      }))(decoder);
}

void addArithmetic(InstructionTable &table) {
  table.add("v_{add_f16,add_f32,add_f64,pk_add_f16,pk_add_f32}",
            makeLanewise([](double a, double b) { return a + b; }));
  table.add("v_{mul_f16,mul_f32,mul_f64,pk_mul_f16,pk_mul_f32}",
            makeLanewise([](double a, double b) { return a * b; }));
  table.add("v_sub_f{16,32}",
            makeLanewise([](double a, double b) { return a - b; }));
  table.add("v_subrev_f{16,32}",
            makeLanewise([](double a, double b) { return b - a; }));
  table.add("v_mul_legacy_f32", makeLanewise([](double a, double b) {
              return a == 0 || b == 0 ? 0 : a * b;
            }));
  table.add("v_{fma,fmac,fmaak,fmamk,pk_fma}_f32", makeLanewise(fuseNarrow));
  table.add("v_{fma,fma_legacy,pk_fma}_f16", makeLanewise(fuseNarrow));
  table.add("v_{fma,fmac}_f64", makeLanewise([](double a, double b, double c) {
              return std::fma(a, b, c);
            }));
  table.add("v_fma_{mix_f32,mixlo_f16,mixhi_f16}", decodeMixed);
  table.add("v_dot2{,c}_f32_f16", decodeDot);
  table.addToGfx950("v_dot2{,c}_f32_bf16", decodeDot);
}

void addChoices(InstructionTable &table) {
  table.add("v_{min_f16,min_f32,min_f64,pk_min_f16}", makeLanewise(getMinimum));
  table.add("v_{max_f16,max_f32,max_f64,pk_max_f16}", makeLanewise(getMaximum));
  table.add("v_med3_f{16,32}", makeLanewise(getMedian));
  table.add("v_min3_f{16,32}", makeLanewise([](double a, double b, double c) {
              return getMinimum(getMinimum(a, b), c);
            }));
  table.add("v_max3_f{16,32}", makeLanewise([](double a, double b, double c) {
              return getMaximum(getMaximum(a, b), c);
            }));
  table.addToGfx950("v_{minimum3_f32,pk_minimum3_f16}",
                    makeLanewise([](double a, double b, double c) {
                      return hasNan(a, b, c) ? NAN
                                             : getMinimum(getMinimum(a, b), c);
                    }));
  table.addToGfx950("v_{maximum3_f32,pk_maximum3_f16}",
                    makeLanewise([](double a, double b, double c) {
                      return hasNan(a, b, c) ? NAN
                                             : getMaximum(getMaximum(a, b), c);
                    }));
}

void addParts(InstructionTable &table) {
  table.add("v_floor_f{16,32,64}",
            makeLanewise([](double a) { return std::floor(a); }));
  table.add("v_ceil_f{16,32,64}",
            makeLanewise([](double a) { return std::ceil(a); }));
  table.add("v_trunc_f{16,32,64}",
            makeLanewise([](double a) { return std::trunc(a); }));
  table.add("v_rndne_f{16,32,64}",
            makeLanewise([](double a) { return std::nearbyint(a); }));
  table.add("v_fract_f{16,32,64}", decodeFraction);
  table.add("v_frexp_mant_f{16,32,64}", makeLanewise([](double a) {
              int exponent = 0;
              return std::frexp(a, &exponent);
            }));
  table.add("v_frexp_exp_{i16_f16,i32_f32,i32_f64}", [](Decoder &decoder) {
    return makeLanewise(decoder.getType(1), {decoder.getType()}, [](double a) {
      return std::isfinite(a) && a != 0 ? std::ilogb(a) + 1 : 0;
    })(decoder);
  });
  table.add("v_ldexp_f{16,32,64}", [](Decoder &decoder) {
    Number type = decoder.getType();
    return makeLanewise(type, {type, type == kHalf ? kI16 : kI32},
                        [](double a, int64_t n) { return std::ldexp(a, n); })(
        decoder);
  });
}

void addApproximations(InstructionTable &table) {
  table.add("v_rcp_{f16,f32,f64,iflag_f32}",
            makeApproximation([](double a) { return 1 / a; }));
  table.add("v_rsq_f{16,32,64}",
            makeApproximation([](double a) { return 1 / std::sqrt(a); }));
  table.add("v_sqrt_f{16,32,64}",
            makeApproximation([](double a) { return std::sqrt(a); }));
  table.add("v_exp_f{16,32}",
            makeApproximation([](double a) { return std::exp2(a); }));
  table.add("v_log_f{16,32}",
            makeApproximation([](double a) { return std::log2(a); }));
  table.add("v_sin_f{16,32}",
            makeLanewise([](double a) { return std::sin(toRadians(a)); }));
  table.add("v_cos_f{16,32}",
            makeLanewise([](double a) { return std::cos(toRadians(a)); }));
}

} // namespace

void addFloatInstructions(InstructionTable &table) {
  for (auto add : {addArithmetic, addChoices, addParts, addApproximations})
    add(table);
}

} // namespace tilec::sim::amd
