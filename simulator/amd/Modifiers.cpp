#include "simulator/amd/Lanewise.h"

/// The operands and modifiers of vector arithmetic.
namespace tilec::sim::amd {
namespace {

std::optional<Field> takeSelection(Decoder &decoder, std::string_view name) {
  std::optional<std::string_view> text = decoder.takeValue(name);
  if (!text)
    return std::nullopt;
  if (text == "DWORD")
    return Field{0, 32};
  unsigned width = text->starts_with("BYTE_") ? 8 : 16,
           index = text->back() - '0';
  decoder.require((width == 8 || text->starts_with("WORD_")) &&
                  index < 32 / width);
  return Field{index * width, width};
}

void takeSdwa(Decoder &decoder, Lanewise &lanewise) {
  for (size_t i = 0; i < 2; ++i)
    if (auto field = takeSelection(decoder, i ? "src1_sel" : "src0_sel"))
      for (Lanewise::Part &part : lanewise.parts) {
        decoder.require(i < part.inputs.size());
        Field &own = part.inputs[i].field;
        own = {own.shift + field->shift, field->width};
      }
  if (std::optional<Field> field = takeSelection(decoder, "dst_sel")) {
    using enum Lanewise::Rest;
    lanewise.parts[0].field = *field;
    std::string_view rest = decoder.takeValue("dst_unused").value_or("");
    lanewise.rest = rest == "UNUSED_PAD"    ? Zero
                    : rest == "UNUSED_SEXT" ? Sign
                                            : Kept;
  }
}

void takePacked(Decoder &decoder, std::span<const Number> types,
                Lanewise &lanewise) {
  unsigned bits = lanewise.type.bits;
  std::vector<Input> inputs;
  for (const Number &type : types)
    inputs.push_back({decoder.takeModifiedSource(type, bits / 16), type, {}});
  for (unsigned half : {0, 1}) {
    unsigned halves =
        decoder.takeList(half ? "op_sel_hi" : "op_sel").value_or(half ? 7 : 0);
    unsigned signs = decoder.takeList(half ? "neg_hi" : "neg_lo").value_or(0);
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i].field.shift = (halves >> i & 1) * bits;
      inputs[i].isNegated = signs >> i & 1;
    }
    lanewise.parts.push_back({inputs, {half * bits, bits}});
  }
}

/// Most 16-bit results clear the other half of their register. Those of three
/// sources keep it, as do the others that can choose their halves.
void takeHalves(Decoder &decoder, Lanewise &lanewise) {
  Lanewise::Part &part = lanewise.parts[0];
  std::optional<unsigned> halves = decoder.takeList("op_sel");
  for (size_t i = 0; i < part.inputs.size(); ++i)
    part.inputs[i].field.shift = (halves.value_or(0) >> i & 1) * 16;
  if (lanewise.type.bits != 16 || decoder.hasWord("legacy") ||
      (!halves && part.inputs.size() < 3))
    return;
  part.field = {(halves.value_or(0) >> part.inputs.size() & 1) * 16, 16};
  lanewise.rest = Lanewise::Rest::Kept;
}

/// The last source of `v_fmac` or `v_dot2c` is its result, and that of
/// `v_div_fmas` is `vcc`. Neither is written out.
Input getImplicitInput(Decoder &decoder, const Number &type, Registers result) {
  std::string_view operation = decoder.getWords()[1];
  decoder.require(decoder.hasWord("fmas") || operation == "fmac" ||
                  operation == "mac" ||
                  (operation.starts_with("dot") && operation.ends_with('c')));
  Registers registers = type == kLaneBit ? kVcc : result;
  return {{{decoder.footprint.reads.emplace_back(registers)}}, type, {}};
}

} // namespace

Input takeInput(Decoder &decoder, const Number &type) {
  Input input{decoder.takeModifiedSource(
                  type, type == kLaneBit ? 2 : type.getRegisters()),
              type,
              {}};
  decoder.require(type != kLaneBit || !input.source.registers.isVector());
  return input;
}

void takeInputs(Decoder &decoder, std::span<const Number> types,
                Lanewise &lanewise) {
  if (decoder.isPacked()) {
    takePacked(decoder, types, lanewise);
  } else {
    std::vector<Input> &inputs = lanewise.parts.emplace_back().inputs;
    for (const Number &type : types)
      inputs.push_back(decoder.getOperandsLeft() || &type != &types.back()
                           ? takeInput(decoder, type)
                           : getImplicitInput(decoder, type, lanewise.result));
    // A dot product's halves are inside its formula.
    if (!decoder.getWords()[1].starts_with("dot"))
      takeHalves(decoder, lanewise);
  }
  takeModifiers(decoder, lanewise);
}

void takeModifiers(Decoder &decoder, Lanewise &lanewise) {
  lanewise.clamps = decoder.take("clamp");
  lanewise.scale =
      decoder.take("div:2") ? 0.5 : decoder.takeNumber("mul").value_or(1);
  if (decoder.hasEncoding("_sdwa"))
    takeSdwa(decoder, lanewise);
  if (decoder.hasEncoding("_dpp"))
    lanewise.dpp.emplace(decoder);
}

} // namespace tilec::sim::amd
