#include "simulator/amd/Lanewise.h"

#include <algorithm>
#include <cmath>

/// Conversions. Their names end in the result's type and the source's.
namespace tilec::sim::amd {
namespace {

double keep(double value) { return value; }

Formula getFormula(const Number &to, const Number &from, bool isScaled) {
  if (isScaled && to.bits > from.bits)
    return
        [](double value, uint64_t scale) { return value * decodeScale(scale); };
  if (isScaled)
    return
        [](double value, uint64_t scale) { return value / decodeScale(scale); };
  if (!from.isFloat() && !to.isFloat())
    return [](int64_t value) { return value; };
  if (!from.isFloat())
    return [](int64_t value) { return static_cast<double>(value); };
  if (to.isFloat())
    return keep;
  return [](double value) {
    return std::isnan(value)
               ? 0
               : static_cast<int64_t>(std::clamp(value, -0x1p40, 0x1p40));
  };
}

/// Where the elements of a conversion lie. Results and sources of less than a
/// register take `op_sel` to say in which part of it.
class Conversion {
public:
  explicit Conversion(Decoder &decoder)
      : decoder(decoder), to(decoder.getType(1)), from(decoder.getType()),
        isScaled(decoder.hasWord("scalef32")),
        count(decoder.hasWord("pk") || decoder.hasWord("pkrtz") ? 2 : 1),
        selection(decoder.takeList("op_sel").value_or(0)) {}

  Lanewise decode() {
    Lanewise lanewise{to, getFormula(to, from, isScaled),
                      decoder.writeVector(count * to.bits > 32 ? 2 : 1)};
    takeParts(lanewise);
    if (to.bits <= 8)
      placeResult(lanewise);
    if (decoder.hasWord("pkrtz"))
      lanewise.rounding = Rounding::Zero;
    takeModifiers(decoder, lanewise);
    lanewise.clamps |= !to.isFloat();
    return lanewise;
  }

private:
  void takeParts(Lanewise &lanewise) {
    Input input = takeInput(decoder, from);
    if (from.bits <= 8)
      input.field.shift = selection % 4 * count * from.bits % 32;
    for (unsigned i = 0; i < count; ++i) {
      if (i && from.bits == 32)
        input = takeInput(decoder, from);
      else if (i)
        input.field.shift += from.bits;
      lanewise.parts.push_back({{input}, {i * to.bits, to.bits}});
    }
    if (!isScaled)
      return;
    Input scale = takeInput(decoder, kU8);
    scale.field.shift = kF32.fractionBits;
    for (Lanewise::Part &part : lanewise.parts)
      part.inputs.push_back(scale);
  }

  void placeResult(Lanewise &lanewise) const {
    // A half is named by the last bit of `op_sel`, and a byte by the last two.
    unsigned place =
        selection >> (to.bits == 8 && isScaled && from.bits == 32 ? 3 : 2);
    for (Lanewise::Part &part : lanewise.parts)
      part.field.shift += place * count * to.bits % 32;
    lanewise.rest = Lanewise::Rest::Kept;
  }

  Decoder &decoder;
  Number to, from;
  bool isScaled;
  unsigned count, selection;
};

Operation decodeConversion(Decoder &decoder) {
  return Conversion(decoder).decode();
}

Operation decodeByte(Decoder &decoder) {
  Lanewise lanewise{kSingle, getFormula(kSingle, kU8, false),
                    decoder.writeVector(1)};
  Input input = takeInput(decoder, kU8);
  input.field.shift = 8 * (decoder.getName().back() - '0');
  lanewise.parts = {{{input}, {}}};
  takeModifiers(decoder, lanewise);
  return lanewise;
}

template <int Least>
uint64_t packBytes(int64_t low, int64_t high) {
  auto saturate = [](int64_t value) {
    return std::clamp<int64_t>(value, Least, Least + 255) & 255;
  };
  return saturate(low) | saturate(high) << 8;
}

template <int Least>
Decode makeShiftAndPack() {
  return makeLanewise(kU16, {kI32, kI32, kU32},
                      [](int64_t a, int64_t b, uint64_t n) {
                        return packBytes<Least>(a >> n % 32, b >> n % 32);
                      });
}

} // namespace

void addConversionInstructions(InstructionTable &table) {
  for (const char *pattern :
       {"v_cvt_f32_{i32,u32,f16,f64,fp8,bf8}", "v_cvt_f64_{i32,u32,f32}",
        "v_cvt_f16_{i16,u16,f32}", "v_cvt_{i,u}32_f{32,64}",
        "v_cvt_{i,u}16_f16", "v_cvt_pkrtz_f16_f32",
        "v_cvt_pk_{f32_fp8,f32_bf8,fp8_f32,bf8_f32,u16_u32,i16_i32}"})
    table.add(pattern, decodeConversion);
  for (const char *pattern : {"v_cvt_f32_bf16", "v_cvt_pk_{f16,bf16}_f32",
                              "v_cvt_scalef32_f32_{fp8,bf8}",
                              "v_cvt_scalef32_pk_{f32,f16,bf16}_{fp8,bf8,fp4}",
                              "v_cvt_scalef32_pk_{fp8,bf8,fp4}_{f32,f16,bf16}"})
    table.addToGfx950(pattern, decodeConversion);
  table.add("v_cvt_f32_ubyte{0,1,2,3}", decodeByte);
  table.add("v_cvt_flr_i32_f32", makeLanewise(kI32, {kSingle}, [](double a) {
              return std::isnan(a) ? 0
                                   : static_cast<int64_t>(std::clamp<double>(
                                         std::floor(a), INT32_MIN, INT32_MAX));
            }));
  table.add("v_sat_pk_u8_i16", makeLanewise(kU16, {kI32}, [](int64_t a) {
              return packBytes<0>(kI16.extend(a), a >> 16);
            }));
  table.addToGfx950("v_ashr_pk_u8_i32", makeShiftAndPack<0>());
  table.addToGfx950("v_ashr_pk_i8_i32", makeShiftAndPack<INT8_MIN>());
  table.add("v_pack_b32_f16",
            makeLanewise(kU32, {kHalf, kHalf}, [](double low, double high) {
              return kHalf.encode(low) | kHalf.encode(high) << 16;
            }));
}

} // namespace tilec::sim::amd
