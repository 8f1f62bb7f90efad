#include "test/unit/sim/probes/Probes.h"

#include <cmath>
#include <cstring>
#include <random>

namespace tilec::sim {
namespace {

constexpr unsigned kThreads = 256, kCtas = 8, kInputs = 4;

/// How an operand is made, named by one letter:
///
///   s i l   integers of 16, 32 and 64 bits     n   an amount from 0 to 70
///   h H     f16 and f16x2                      b B bf16 and bf16x2
///   f d     f32 and f64                        p   a predicate, as a result
struct Kind {
  explicit Kind(char letter) : letter(letter) {}

  unsigned getBits() const {
    return std::strchr("shb", letter)  ? 16
           : std::strchr("ld", letter) ? 64
                                       : 32;
  }

  std::string getRegister(unsigned index) const {
    const char *file = letter == 'p'     ? "p"
                       : getBits() == 16 ? "h"
                       : getBits() == 32 ? "r"
                                         : "rd";
    return formatText("%{}{}", file, index);
  }

  static uint64_t drawFloat(std::mt19937_64 &random, FloatFormat format) {
    static constexpr std::array kEdges{
        0.0,      1.0,       0.5,     1.5,     2.5,     127.5,    255.5,
        448.0,    464.0,     57344.0, 61440.0, 65504.0, 65520.0,  0x1p31,
        0x1p32,   0x1p63,    0x1p64,  0x1p-10, 0x1p-25, 0x1p-126, 0x1p-140,
        0x1.01p0, 0x1.002p0, 0x1p127, HUGE_VAL};
    unsigned width = format.exponentBits + format.fractionBits;
    uint64_t bits = random(), choice = random() % 16;
    if (choice < 6) // An edge, or its neighbour.
      bits = format.encode(kEdges[bits % kEdges.size()]) + (choice == 0);
    else if (choice < 13)
      bits = format.encode(std::ldexp(static_cast<double>(bits >> 11),
                                      static_cast<int>(random() % 24) - 65));
    else if (choice == 13)
      bits = format.encode(NAN);
    return (bits & ((uint64_t{1} << width) - 1)) | (random() & 1) << width;
  }

  uint64_t draw(std::mt19937_64 &random) const {
    if (letter == 'n')
      return random() % 71;
    if (letter == 'f' || letter == 'd')
      return drawFloat(random, letter == 'f' ? kF32 : kF64);
    if (std::strchr("hHbB", letter)) {
      FloatFormat format = letter == 'h' || letter == 'H' ? kF16 : kBF16;
      uint64_t low = drawFloat(random, format);
      return low | drawFloat(random, format) << 16;
    }
    uint64_t bits = random(), choice = random() % 4,
             shift = random() % getBits();
    if (choice == 0) // Near a power of two.
      bits = (uint64_t{1} << shift) + bits % 3 - 1;
    else if (choice == 1)
      bits >>= 63 - shift;
    return random() & 1 ? bits : -bits;
  }

  char letter;
};

/// `kinds` is the result's, then the inputs'. `text` is an opcode, or else PTX
/// in which {0} is the result, {1} and up are the inputs, and %rd6 is a place
/// of the thread's own whose first 8 bytes hold input 1.
Trial makeTrial(const std::string &text, std::string_view kinds) {
  Snippet snippet{.shape = {kThreads, 1, 0}, .clusters = kCtas};
  constexpr size_t kCount = size_t{kThreads} * kCtas;
  snippet.input.resize(kCount * kInputs * 8);
  snippet.output.resize(kCount * 16);
  std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed)
  std::array<std::string, kInputs + 1> names;
  std::string operands = "{0}";
  snippet.body = formatText("mad.lo.u32 %r7, %cta, {}, %t;\n"
                            "mad.wide.u32 %rd7, %r7, {}, %in;\n"
                            "mad.wide.u32 %rd6, %r7, 16, %out;\n",
                            kThreads, kInputs * 8);
  for (size_t i = 1; i < kinds.size(); ++i) {
    Kind kind(kinds[i]);
    for (size_t thread = 0; thread < kCount; ++thread) {
      uint64_t value = kind.draw(random);
      std::memcpy(&snippet.input[(thread * kInputs + i - 1) * 8], &value, 8);
      if (i == 1 && text.find("%rd6") != text.npos)
        std::memcpy(&snippet.output[thread * 16], &value, 8);
    }
    names[i] = kind.getRegister(i);
    operands += formatText(", {{{}}}", i);
    snippet.body += formatText("ld.global.b{} {}, [%rd7+{}];\n", kind.getBits(),
                               names[i], 8 * (i - 1));
  }
  Kind result(kinds[0]);
  names[0] = result.getRegister(0);
  snippet.body += formatText(
      fmt::runtime(text.ends_with(';') ? text : text + " " + operands + ";"),
      names[0], names[1], names[2], names[3], names[4]);
  // Which NaN comes out of `f64` arithmetic is not specified.
  if (result.letter == 'd')
    snippet.body += "\nsetp.nan.f64 %p7, %rd0, %rd0;\n@%p7 mov.b64 %rd0, -1;";
  snippet.body += result.letter == 'p'
                      ? "\n@%p0 st.global.u8 [%rd6+8], 1;"
                      : formatText("\nst.global.b{} [%rd6+8], {};",
                                   result.getBits(), names[0]);
  return {text, snippet};
}

/// Expands each `<a|b>` in a text, as a shell does its braces.
std::vector<std::string> expand(const std::string &text) {
  size_t open = text.find('<');
  if (open == text.npos)
    return {text};
  size_t close = text.find('>', open);
  std::vector<std::string> texts;
  for (size_t start = open + 1, end = 0; start <= close; start = end + 1) {
    end = std::min(text.find('|', start), close);
    for (const std::string &rest : expand(text.substr(close + 1)))
      texts.push_back(text.substr(0, open) + text.substr(start, end - start) +
                      rest);
  }
  return texts;
}

struct Form {
  const char *kinds;
  const char *text;
};

void add(Probes &probes, const char *name, const std::vector<Form> &forms) {
  probes[name] = [forms] {
    std::vector<Trial> trials;
    for (const Form &form : forms)
      for (const std::string &text : expand(form.text))
        trials.push_back(makeTrial(text, form.kinds));
    return trials;
  };
}

void addIntegerProbes(Probes &probes) {
  add(probes, "integer_arithmetic",
      {{"sss", "<add|sub|mul.lo>.s16"},
       {"sss", "<mul.hi|min|max>.<s|u>16"},
       {"iss", "mul.wide.<s|u>16"},
       {"iii", "<add|sub>.<s32|sat.s32>"},
       {"iii", "<add|min|max>.<s|u>16x2"},
       {"iii", "<mul.hi|min|max|mul24.lo|mul24.hi>.<s|u>32"},
       {"iiii", "mad.<lo|hi>.s32"},
       {"iiii", "dp4a.<s32.s32|u32.s32>"},
       {"liil", "mad.wide.<s|u>32"},
       {"lll", "<mul.lo|mul.hi|min>.<s|u>64"},
       {"ss", "<abs|neg>.s16"},
       {"ii", "<abs|neg>.s32"},
       {"ll", "<abs|neg>.s64"},
       {"iii", "or.b32 {2}, {2}, 1; <div|rem>.<s|u>32 {0}, {1}, {2};"},
       {"lll", "or.b64 {2}, {2}, 1; <div|rem>.<s|u>64 {0}, {1}, {2};"},
       {"iiiii", "add.cc.u32 {0}, {1}, {2}; addc.u32 {0}, {3}, {4};"},
       {"iiiii", "sub.cc.u32 {0}, {1}, {2}; subc.u32 {0}, {3}, {4};"},
       {"iiiii", "mad.lo.cc.u32 {0}, {1}, {2}, {3}; "
                 "madc.hi.u32 {0}, {1}, {2}, {4};"},
       {"pss", "setp.<lt|ge>.<s|u>16"},
       {"pii", "setp.<le|gt|ne>.<s|u>32"},
       {"pll", "setp.<lt|eq>.<s|u>64"}});
  add(probes, "integer_bits",
      {{"ssn", "<shl.b|shr.s|shr.u>16"},
       {"iin", "<shl.b|shr.s|shr.u>32"},
       {"lln", "<shl.b|shr.s|shr.u>64"},
       {"iiin", "shf.<l|r>.<wrap|clamp>.b32"},
       {"iinn", "bfe.<s|u>32"},
       {"llnn", "bfe.<s|u>64"},
       {"iiinn", "bfi.b32"},
       {"lllnn", "bfi.b64"},
       {"iiii", "prmt.b32"},
       {"iiii", "lop3.b32 {0}, {1}, {2}, {3}, 0x6b;"},
       {"ii", "<popc|clz|brev|not|cnot>.b32"},
       {"il", "<popc|clz>.b64"},
       {"ll", "brev.b64"},
       {"ii", "bfind<|.shiftamt>.<s|u>32"},
       {"iin", "szext.<wrap|clamp>.<s|u>32"},
       {"inn", "bmsk.<wrap|clamp>.b32"}});
}

void addFloatProbes(Probes &probes) {
  add(probes, "float_single",
      {{"fff", "<add|mul|div>.<rn|rz|rm|rp|rn.ftz>.f32"},
       {"fff", "<sub|add.sat|copysign>.f32"},
       {"ffff", "fma.<rn|rz|rm|rp|rn.ftz|rn.sat>.f32"},
       {"ff", "<sqrt|rcp>.<rn|rz|rp|rn.ftz>.f32"},
       {"ff", "<abs|neg><|.ftz>.f32"},
       {"fff", "<min|max><|.NaN|.ftz>.f32"},
       {"pff", "setp.<eq|ne|lt|geu|neu|num|nan|gt.ftz>.f32"},
       {"iff", "set.lt.<u32|f32>.f32"},
       {"pf", "testp.<finite|infinite|notanumber|normal|subnormal>.f32"}});
  add(probes, "float_double",
      {{"ddd", "<add|mul|div>.<rn|rz|rm|rp>.f64"},
       {"dddd", "fma.<rn|rz|rm>.f64"},
       {"dd", "<sqrt.rn|sqrt.rp|rcp.rn|abs|neg>.f64"},
       {"ddd", "<min|max|copysign>.f64"},
       {"pdd", "setp.<le|gtu>.f64"}});
  add(probes, "float_half",
      {{"hhh", "<add|sub|mul|min|max|max.NaN|add.ftz|mul.sat>.f16"},
       {"HHH", "<add|mul|min.NaN|max>.f16x2"},
       {"hhhh", "fma.rn<|.relu>.f16"},
       {"HHHH", "fma.rn.f16x2"},
       {"HH", "<abs|neg>.f16x2"},
       {"bbb", "<add|sub|mul|min|max.NaN>.bf16"},
       {"BBB", "<add|mul|max>.bf16x2"},
       {"BBBB", "fma.rn<|.relu>.bf16x2"},
       {"bb", "<abs|neg>.bf16"},
       {"phh", "setp.<lt|neu>.f16"},
       {"pBB", "setp.ge.bf16x2 %p1|{0}, {1}, {2};"},
       {"iHH", "set.gt.<u32|f16x2>.f16x2"}});
}

void addApproximationProbes(Probes &probes) {
  // Integers, read as floats, are rich in subnormals, huge numbers and NaNs.
  add(probes, "approximate_single",
      {{"ff", "<rcp|rsqrt|sqrt|ex2|lg2|sin|cos>.approx<|.ftz>.f32"},
       {"ff", "tanh.approx.f32"},
       {"fi", "<rcp|rsqrt|sqrt|lg2|sin|tanh>.approx.f32 {0}, {1};"},
       {"ff", "sub.rn.f32 {1}, {1}, 126.0; ex2.approx<|.ftz>.f32 {0}, {1};"},
       {"fff", "div.<approx|full><|.ftz>.f32"},
       {"ffi", "div.<approx|full><|.ftz>.f32 {0}, {1}, {2};"}});
  add(probes, "approximate_others",
      {{"dd", "<rcp.approx.ftz|rsqrt.approx.ftz|rsqrt.approx>.f64"},
       {"dl", "<rcp.approx.ftz|rsqrt.approx.ftz|rsqrt.approx>.f64 {0}, {1};"},
       {"hh", "<ex2|tanh>.approx.f16"},
       {"HH", "<ex2|tanh>.approx.f16x2"},
       {"bb", "<ex2.approx.ftz|tanh.approx>.bf16"},
       {"BB", "<ex2.approx.ftz|tanh.approx>.bf16x2"}});
  // 100,000 numbers from 2^-9 to 16, so that every coefficient has its say.
  add(probes, "approximate_tables",
      {{"i", "mov.b32 {0}, 0; mad.lo.u32 %r1, %r7, 1021, 0x3b000000; "
             "next: <rcp|rsqrt|sqrt|ex2|lg2|sin|cos|tanh>.approx.f32 %r2, %r1; "
             "mad.lo.u32 {0}, {0}, 31, %r2; add.u32 %r1, %r1, 2091008; "
             "setp.lt.u32 %p1, %r1, 0x41800000; @%p1 bra next;"}});
  add(probes, "approximate_constants",
      {{"f", "<rcp|rsqrt|sqrt|ex2|lg2|sin|cos|tanh>.approx.f32 {0}, 18.5;"},
       {"ff",
        "mov.f32 %r2, <18.5|2.0e38>; div.<approx|full>.f32 {0}, {1}, %r2;"},
       {"fi", "mov.f32 %r2, 18.5; setp.lt.s32 %p1, {1}, 0; "
              "@%p1 ld.global.f32 %r2, [%rd7]; rcp.approx.f32 {0}, %r2;"}});
}

void addConversionProbes(Probes &probes) {
  add(probes, "convert_floats",
      {{"hf", "cvt.<rn|rz|rm|rp|rn.satfinite|rn.relu|rn.sat>.f16.f32"},
       {"bf", "cvt.<rn|rz|rn.satfinite>.bf16.f32"},
       {"Hff", "cvt.<rn|rz|rn.relu>.<f16x2|bf16x2>.f32"},
       {"sff", "cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.f32"},
       {"sH", "cvt.rn.satfinite.<e4m3x2|e5m2x2>.f16x2"},
       {"Hs", "cvt.rn.f16x2.<e4m3x2|e5m2x2>"},
       {"if", "cvt.<rna|rn|rz>.tf32.f32"},
       {"fh", "cvt.f32.f16"},
       {"fb", "cvt.f32.bf16"},
       {"bh", "cvt.rn.bf16.f16"},
       {"hb", "cvt.rn.f16.bf16"},
       {"df", "cvt<|.ftz>.f64.f32"},
       {"fd", "cvt.<rn|rz|rm|rp>.f32.f64"},
       {"hd", "cvt.rn.<f16|bf16>.f64"},
       {"ff", "cvt.<rni|rzi|rmi|rpi|sat|ftz>.f32.f32"},
       {"dd", "cvt.<rni|rmi>.f64.f64"},
       {"hh", "cvt.<rni|rpi>.f16.f16"}});
  add(probes, "convert_integers",
      {{"if", "cvt.<rni|rzi|rmi|rpi>.<s|u>32.f32"},
       {"lf", "cvt.rzi.<s|u>64.f32"},
       {"sf", "cvt.rzi.<s16|u16|s8|u8>.f32"},
       {"id", "cvt.rzi.<s|u>32.f64"},
       {"sd", "cvt.rzi.<s|u>16.f64"},
       {"ld", "cvt.rzi.<s|u>64.f64"},
       {"ih", "cvt.rzi.<s|u>32.f16"},
       {"lh", "cvt.rzi.<s|u>64.f16"},
       {"ib", "cvt.rzi.s32.bf16"},
       {"fi", "cvt.<rn|rz|rm>.f32.<s|u>32"},
       {"fl", "cvt.<rn|rz>.f32.<s|u>64"},
       {"dl", "cvt.rn.f64.<s|u>64"},
       {"hi", "cvt.rn.<f16|bf16>.s32"},
       {"hl", "cvt.rn.<f16|bf16>.u64"},
       {"fs", "cvt.rn.f32.<s16|u16|s8|u8>"},
       {"ii", "cvt<|.sat>.<s8|u8|s16|u16>.s32"},
       {"ii", "cvt.<s32.s8|u32.s16|sat.u32.s32|sat.s32.u32>"},
       {"li", "cvt.<s|u>64.<s|u>32"},
       {"il", "cvt<|.sat>.s32.s64"}});
}

void addCollectiveProbes(Probes &probes) {
  add(probes, "collectives",
      {{"iin", "shfl.sync.<idx|down|bfly>.b32 {0}, {1}, {2}, <31|0x181f>, -1;"},
       {"iin", "shfl.sync.up.b32 {0}, {1}, {2}, <0|0x1800>, -1;"},
       {"pi", "shfl.sync.<up|down>.b32 %r0|{0}, {1}, 3, 0x1007, -1;"},
       {"in", "setp.lt.u32 %p1, {1}, 9; vote.sync.ballot.b32 {0}, !%p1, -1;"},
       {"pn", "setp.ne.u32 %p1, {1}, 9; "
              "vote.sync.<all|any|uni>.pred {0}, %p1, -1;"},
       {"in", "match.any.sync.b32 {0}, {1}, -1;"},
       {"ii", "redux.sync.<add.s32|min.s32|max.u32|xor.b32> {0}, {1}, -1;"},
       {"p", "elect.sync _|{0}, -1;"},
       {"in", "setp.lt.u32 %p1, {1}, 9; bar.red.popc.u32 {0}, 1, %p1;"}});
  add(probes, "atomics",
      {{"iii", "atom.global.<add.u32|min.s32|max.u32|and.b32|or.b32|xor.b32|"
               "exch.b32> {0}, [%rd6], {2};"},
       {"inn", "atom.global.<inc|dec>.u32 {0}, [%rd6], {2};"},
       {"inni", "atom.global.cas.b32 {0}, [%rd6], {2}, {3};"},
       {"lll", "atom.global.<add.u64|min.s64|max.u64> {0}, [%rd6], {2};"},
       {"fff", "atom.global.add.f32 {0}, [%rd6], {2};"},
       {"hhh", "atom.global.add.noftz.f16 {0}, [%rd6], {2};"},
       {"BBB", "atom.global.add.noftz.bf16x2 {0}, [%rd6], {2};"}});
}

} // namespace

void addArithmeticProbes(Probes &probes) {
  addIntegerProbes(probes);
  addFloatProbes(probes);
  addApproximationProbes(probes);
  addConversionProbes(probes);
  addCollectiveProbes(probes);
}

} // namespace tilec::sim
