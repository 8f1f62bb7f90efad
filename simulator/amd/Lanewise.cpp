#include "simulator/amd/Lanewise.h"

#include <algorithm>
#include <cmath>

namespace tilec::sim::amd {
namespace {

/// Turns the bits of `input` into what a formula takes.
void widen(const Input &input, Mode mode, Values &values) {
  const Number &type = input.type;
  auto [shift, width] = input.field;
  uint64_t sign = uint64_t{1} << (type.bits - 1);
  uint64_t cleared = input.isAbsolute ? sign : 0,
           flipped = input.isNegated ? sign : 0;
  for (uint64_t &value : values) {
    value = input.extendsSign ? extendSign(value >> shift, width)
                              : getLowBits(value >> shift, width);
    value = (value & ~cleared) ^ flipped;
  }
  bool flushes = type.isFloat() && mode.flushesInputs(type);
  for (uint64_t &value : values)
    value = type.isFloat() ? std::bit_cast<uint64_t>(type.decode(
                                 flushes ? type.format.flush(value) : value))
                           : type.extend(value);
}

constexpr unsigned kResultOperand = 3;

/// The registers that the operand at `position` means now.
Registers resolve(Wave &wave, Registers registers, unsigned position) {
  if (!(wave.indexedOperands >> position & 1) || !registers.isVector())
    return registers;
  registers.first += wave.readScalar(kM0) & 0xff;
  if (registers.getEnd() > kFirstVector + kVectors)
    wave.warp.fail("the index in m0 leads past the last register");
  return registers;
}

Values read(Wave &wave, const Input &input, unsigned position,
            const std::optional<Dpp> &dpp) {
  Values values = wave.read(
      {resolve(wave, input.source.registers, position), input.source.constant});
  if (dpp && !position)
    values = dpp->permute(values, wave.getExec());
  if (input.type == kLaneBit)
    for (unsigned lane = 0; lane < kWaveSize; ++lane)
      values[lane] >>= lane;
  widen(input, wave.mode, values);
  return values;
}

uint64_t narrowInteger(const Lanewise &lanewise, int64_t value) {
  const Number &type = lanewise.type;
  if (lanewise.clamps && type.bits < 64) {
    bool isSigned = type.kind == Number::Kind::Signed;
    int64_t limit = int64_t{1} << (type.bits - isSigned);
    value = std::clamp(value, isSigned ? -limit : 0, limit - 1);
  }
  return getLowBits(value, type.bits);
}

uint64_t narrowFloat(const Lanewise &lanewise, Mode mode, double value) {
  const Number &type = lanewise.type;
  value *= lanewise.scale;
  if (lanewise.clamps)
    value = value > 0 ? std::min(value, 1.0) : 0;
  uint64_t bits =
      type.encode(value, lanewise.rounding.value_or(mode.getRounding(type)),
                  mode.saturates(type));
  return mode.flushesResults(type) ? type.format.flush(bits) : bits;
}

/// Puts the result of a formula in its `field` of `old`.
uint64_t insert(const Lanewise &lanewise, Mode mode, Field field,
                uint64_t value, uint64_t old) {
  uint64_t bits =
      lanewise.type.isFloat()
          ? narrowFloat(lanewise, mode, std::bit_cast<double>(value))
          : narrowInteger(lanewise, value);
  if (lanewise.rest == Lanewise::Rest::Sign)
    return static_cast<uint64_t>(extendSign(bits, field.width)) << field.shift;
  uint64_t mask = getLowBits(UINT64_MAX, field.width) << field.shift;
  return (old & ~mask) | (bits << field.shift & mask);
}

} // namespace

void Lanewise::operator()(Wave &wave) const {
  if (type.isFloat() && !rounding && formula.arity > 1 &&
      wave.mode.getRounding(type) != Rounding::Nearest)
    wave.warp.fail("the simulator rounds arithmetic only to the nearest");
  WaveMask lanes = dpp ? dpp->getWriters(wave.getExec()) : wave.getExec();
  WaveMask passed = 0;
  Registers target = resolve(wave, result, kResultOperand);
  Values results = rest == Rest::Kept ? wave.read({target}) : Values{};
  for (const Part &part : parts) {
    std::array<Values, Formula::Arguments().size()> inputs;
    for (size_t i = 0; i < part.inputs.size(); ++i)
      inputs[i] = read(wave, part.inputs[i], i, dpp);
    forEachLane(lanes, [&](unsigned lane) {
      Formula::Arguments arguments{};
      for (size_t i = 0; i < part.inputs.size(); ++i)
        arguments[i] = inputs[i][lane];
      if (result.count)
        results[lane] = insert(*this, wave.mode, part.field,
                               formula.compute(arguments), results[lane]);
      if (test)
        passed |= WaveMask{test->compute(arguments) != 0} << lane;
    });
  }
  wave.write(target, results, lanes);
  for (Registers mask : masks)
    wave.writeScalar(mask, passed);
}

Decode makeLanewise(Number type, std::vector<Number> sources, Formula formula,
                    std::optional<Formula> test) {
  return [type, sources = std::move(sources), formula = std::move(formula),
          test = std::move(test)](Decoder &decoder) -> Operation {
    Lanewise lanewise{.type = type, .formula = formula, .test = test};
    lanewise.result = decoder.writeVector(
        decoder.isPacked() ? type.bits / 16 : type.getRegisters());
    if (test)
      lanewise.masks = {decoder.writeScalar(2)};
    takeInputs(decoder, sources, lanewise);
    return lanewise;
  };
}

Decode makeLanewise(Formula formula) {
  return [formula = std::move(formula)](Decoder &decoder) {
    Number type = decoder.getType();
    return makeLanewise(type, std::vector(formula.arity, type),
                        formula)(decoder);
  };
}

double fuseNarrow(double a, double b, double c) {
  // The product is exact. An inexact sum goes to its odd neighbour, which is
  // never a tie in a narrower type.
  double product = a * b, sum = product + c, part = sum - product;
  double error = (product - (sum - part)) + (c - part);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<uint64_t>(sum) & 1))
    return sum;
  return std::nextafter(sum, std::copysign(INFINITY, error));
}

} // namespace tilec::sim::amd
