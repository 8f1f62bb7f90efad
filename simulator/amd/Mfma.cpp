#include "simulator/Launch.h"
#include "simulator/amd/Decoder.h"

/// D = A B + C on an n x n tile, by all 64 lanes whatever `exec` is.
///
/// Lane l is at i = l % n in group g = l / n. It holds a run of k in row i of A
/// and in column i of B, the groups one after another, and of C and D it holds
/// column i in runs of 4 rows.
namespace tilec::sim::amd {
namespace {

constexpr unsigned kLargestFactor = 2048, kScaleBlock = 32;

/// Element [k][i] is at k * n + i.
using Matrix = std::array<double, kLargestFactor>;

/// A or B.
struct Factor {
  Number type;
  Registers registers;
  std::optional<Source> scale;
  unsigned scaleByte = 0;
};

/// By `cbsz` or `blgp`.
Number takeSmallType(Decoder &decoder, std::string_view modifier) {
  using enum Number::Kind;
  constexpr std::array kTypes{Number{Float, 8, kE4M3}, Number{Float, 8, kE5M2},
                              Number{Finite, 6, {2, 3}},
                              Number{Finite, 6, {3, 2}}, kFp4};
  uint64_t index = decoder.takeNumber(modifier).value_or(0);
  decoder.require(index < kTypes.size());
  return kTypes[index];
}

/// Element `index` of those that a lane holds in `registers`.
uint64_t getBits(Wave &wave, Registers registers, unsigned lane, unsigned index,
                 unsigned bits) {
  unsigned word = index * bits / 32, shift = index * bits % 32;
  uint64_t high =
      shift + bits > 32 ? wave.getRow(registers, word + 1)[lane] : 0;
  return (high << 32 | wave.getRow(registers, word)[lane]) >> shift;
}

double toDouble(const Number &type, uint64_t bits) {
  return type.isFloat() ? type.decode(bits) : type.extend(bits);
}

class Mfma {
public:
  explicit Mfma(Decoder &decoder)
      : isSmall(decoder.hasWord("f8f6f4")), truncates(decoder.hasWord("xf32")) {
    size_t first = 2 + decoder.hasWord("scale");
    std::string_view shape = decoder.getWords()[first + 1];
    type = *findNumber(decoder.getWords()[first], decoder.chip);
    side = *parseInteger(shape.substr(0, shape.find('x')));
    depth = *parseInteger(shape.substr(shape.rfind('x') + 1));
    takeTypes(decoder);
    result = decoder.writeVector(side * side / kWaveSize * type.getRegisters());
    for (Factor &factor : factors)
      factor.registers = decoder.readVector(getRun() * factor.type.bits / 32);
    addend = decoder.takeSource(type, result.count);
    decoder.require(!addend.registers.count || addend.registers.isVector());
    if (decoder.hasWord("scale"))
      takeScales(decoder);
    std::string_view name = decoder.getName();
    decoder.footprint.matrix = {getPipe(), getPasses(decoder.chip),
                                name.substr(name.find(shape)),
                                addend.registers};
  }

  void operator()(Wave &wave) const {
    ++wave.warp.launch.counters[wave.warp.getPc()].tensorCoreInstructions;
    Matrix a = load(wave, factors[0]), b = load(wave, factors[1]), sums;
    forEachSum([&](unsigned lane, unsigned index, unsigned place) {
      sums[place] = toDouble(
          type, addend.registers.count
                    ? getBits(wave, addend.registers, lane, index, type.bits)
                    : addend.constant);
    });
    for (unsigned row = 0; row < side; ++row)
      for (unsigned k = 0; k < depth; ++k)
        for (unsigned column = 0; column < side; ++column)
          sums[row * side + column] += a[k * side + row] * b[k * side + column];
    unsigned words = type.getRegisters();
    forEachSum([&](unsigned lane, unsigned index, unsigned place) {
      uint64_t bits = type.isFloat() ? type.encode(sums[place])
                                     : static_cast<int64_t>(sums[place]);
      for (unsigned i = 0; i < words; ++i)
        wave.getRow(result, index * words + i)[lane] = bits >> (32 * i);
    });
  }

private:
  unsigned getGroups() const { return kWaveSize / side; }
  /// How many elements of a factor a lane holds.
  unsigned getRun() const { return depth / getGroups(); }

  void takeTypes(Decoder &decoder) {
    if (isSmall) {
      factors[0].type = takeSmallType(decoder, "cbsz");
      factors[1].type = takeSmallType(decoder, "blgp");
      return;
    }
    factors[1].type = truncates ? kSingle : decoder.getType();
    factors[0].type = decoder.hasWord("fp8") || decoder.hasWord("bf8")
                          ? decoder.getType(1)
                          : factors[1].type;
  }

  void takeScales(Decoder &decoder) {
    unsigned low = decoder.takeList("op_sel").value_or(0),
             high = decoder.takeList("op_sel_hi").value_or(0);
    for (unsigned i = 0; i < factors.size(); ++i) {
      factors[i].scale = decoder.takeSource(kU32);
      factors[i].scaleByte = (low >> i & 1) + 2 * (high >> i & 1);
    }
  }

  MatrixUse::Pipe getPipe() const {
    using enum MatrixUse::Pipe;
    return type == kDouble                            ? Double
           : factors[0].type == kSingle && !truncates ? Single
                                                      : Xdl;
  }

  unsigned getPasses(Chip chip) const {
    if (type == kDouble)
      return chip == Chip::Gfx950 ? 16 : 8;
    bool isSlow =
        getPipe() == MatrixUse::Pipe::Single ||
        (isSmall && (factors[0].type.bits == 8 || factors[1].type.bits == 8));
    return side / 4 * (isSlow ? 2 : 1);
  }

  /// Visits element `index` of each lane's C and D, at `place` by rows.
  template <typename Visit>
  void forEachSum(Visit visit) const {
    unsigned run = type == kDouble ? 1 : 4;
    for (unsigned index = 0; index < side / getGroups(); ++index)
      for (unsigned group = 0; group < getGroups(); ++group) {
        unsigned row = (index / run * getGroups() + group) * run + index % run;
        for (unsigned i = 0; i < side; ++i)
          visit(group * side + i, index, row * side + i);
      }
  }

  Matrix load(Wave &wave, const Factor &factor) const {
    // The 8-bit operands of `f8f6f4` come in two runs of 16.
    unsigned run = isSmall && factor.type.bits == 8 ? 16 : getRun();
    uint64_t dropped = truncates ? getLowBits(UINT64_MAX, kTF32Shift) : 0;
    Matrix matrix;
    for (unsigned index = 0; index < getRun(); ++index)
      for (unsigned group = 0; group < getGroups(); ++group) {
        unsigned k = (index / run * getGroups() + group) * run + index % run;
        for (unsigned i = 0; i < side; ++i)
          matrix[k * side + i] = toDouble(
              factor.type, getBits(wave, factor.registers, group * side + i,
                                   index, factor.type.bits) &
                               ~dropped);
      }
    if (factor.scale)
      applyScales(wave.read(*factor.scale), factor.scaleByte, matrix);
    return matrix;
  }

  /// Group g has the scales of the g-th block of k.
  void applyScales(const Values &scales, unsigned byte, Matrix &matrix) const {
    for (unsigned lane = 0; lane < kWaveSize; ++lane) {
      double scale = decodeScale(scales[lane] >> (8 * byte));
      for (unsigned k = 0; k < kScaleBlock; ++k)
        matrix[(lane / side * kScaleBlock + k) * side + lane % side] *= scale;
    }
  }

  bool isSmall;
  /// `xf32` drops the last bits of its `f32` factors.
  bool truncates;
  unsigned side, depth;
  Number type;
  Registers result;
  std::array<Factor, 2> factors;
  Source addend;
};

Operation decodeMfma(Decoder &decoder) { return Mfma(decoder); }

} // namespace

void addMfmaInstructions(InstructionTable &table) {
  for (const char *pattern :
       {"v_mfma_f32_{16x16x16,32x32x8}_{f16,bf16}",
        "v_mfma_f32_{16x16x32,32x32x16}_{fp8,bf8}_{fp8,bf8}",
        "v_mfma_i32_{16x16x32,32x32x16}_i8", "v_mfma_f32_{16x16x4,32x32x2}_f32",
        "v_mfma_f64_16x16x4_f64"})
    table.add(pattern, decodeMfma);
  for (const char *pattern :
       {"v_mfma_f32_{16x16x32,32x32x16}_{f16,bf16}",
        "v_mfma_i32_{16x16x64,32x32x32}_i8",
        "v_mfma{,_scale}_f32_{16x16x128,32x32x64}_f8f6f4"})
    table.addToGfx950(pattern, decodeMfma);
  table.add("v_mfma_f32_{16x16x8,32x32x4}_xf32", [](Decoder &decoder) {
    decoder.requireChip(Chip::Gfx942);
    return decodeMfma(decoder);
  });
}

} // namespace tilec::sim::amd
