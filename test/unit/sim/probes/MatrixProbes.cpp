#include "test/unit/sim/probes/Probes.h"

#include <cstring>

namespace tilec::sim {
namespace {

struct Element {
  const char *name;
  size_t bytes;
  /// None for integers.
  std::optional<FloatFormat> format;

  Bytes makeData(size_t size, uint64_t seed) const {
    if (!format)
      return makeRandomBytes(size, seed);
    Bytes data = makeSmallNumbers(size, *format, bytes, seed);
    if (std::string_view(name) != "tf32")
      return data;
    // Sets the 13 bits that must be dropped, not rounded.
    for (size_t at = 0; at < size; at += bytes) {
      data[at] = std::byte{0xff};
      data[at + 1] = std::byte{0x1f};
    }
    return data;
  }
};

constexpr Element kHalf{"f16", 2, kF16}, kBFloat{"bf16", 2, kBF16},
    kTensorFloat{"tf32", 4, kF32}, kFloat{"f32", 4, kF32},
    kNarrow{"e4m3", 1, kE4M3}, kWide{"e5m2", 1, kE5M2}, kSigned{"s8", 1, {}},
    kUnsigned{"u8", 1, {}}, kInteger{"s32", 4, {}};

struct Types {
  Element d, a, b;
};

constexpr std::array<Types, 11> kTypes{{{kFloat, kHalf, kHalf},
                                        {kHalf, kHalf, kHalf},
                                        {kFloat, kBFloat, kBFloat},
                                        {kFloat, kTensorFloat, kTensorFloat},
                                        {kFloat, kNarrow, kNarrow},
                                        {kFloat, kWide, kWide},
                                        {kFloat, kNarrow, kWide},
                                        {kHalf, kWide, kNarrow},
                                        {kInteger, kSigned, kSigned},
                                        {kInteger, kUnsigned, kUnsigned},
                                        {kInteger, kSigned, kUnsigned}}};

/// The input holds A, and then B from here on.
constexpr size_t kOperandBytes = 32 << 10;

std::string listRegisters(size_t first, size_t count) {
  std::string list;
  for (size_t i = first; i < first + count; ++i)
    list += formatText("{}%r{}", list.empty() ? "{" : ", ", i);
  return list + "}";
}

/// Moves `count` registers from or to each thread's own words of a buffer.
std::string moveRegisters(bool stores, const char *buffer, size_t offset,
                          size_t first, size_t count) {
  std::string text =
      formatText("mad.wide.u32 %rd1, %t, {}, {};\n", 4 * count, buffer);
  for (size_t i = 0; i < count; ++i)
    text += stores ? formatText("st.global.b32 [%rd1+{}], %r{};\n",
                                offset + 4 * i, first + i)
                   : formatText("ld.global.b32 %r{}, [%rd1+{}];\n", first + i,
                                offset + 4 * i);
  return text;
}

/// The accumulator is in the output, and is registers 16 and up in between.
Snippet wrapProduct(const Types &types, unsigned threads, size_t registers,
                    const std::string &product) {
  Snippet snippet;
  snippet.shape = {threads, 1, 2 * kOperandBytes};
  snippet.input = types.a.makeData(kOperandBytes, 1);
  Bytes b = types.b.makeData(kOperandBytes, 2);
  snippet.input.insert(snippet.input.end(), b.begin(), b.end());
  snippet.output = types.d.makeData(4 * registers * threads, 3);
  // Near the limits, where sums wrap or saturate.
  for (size_t at = 0; !types.d.format && at < snippet.output.size(); at += 8) {
    uint32_t limit = 0x7fffffff + at / 8 % 2;
    std::memcpy(&snippet.output[at], &limit, sizeof(limit));
  }
  snippet.body = moveRegisters(false, "%out", 0, 16, registers) + product +
                 moveRegisters(true, "%out", 0, 16, registers);
  return snippet;
}

struct Wgmma {
  Types types;
  unsigned swizzle = 128;
  /// 'K' or 'M' for the contiguous dimension; for A, 'R' for registers.
  char a = 'K', b = 'K';
  unsigned columns = 128;
  /// Of both operands, from a 1024-aligned address.
  unsigned offset = 0;
  bool keepsD = true, negatesA = false, saturates = false;

  /// Strides that no dense layout has, so that mixing them up shows.
  std::string describe(const char *result, size_t start, char major) const {
    uint64_t leading = major == 'K' ? 384 : 3072, stride = 1024;
    if (columns > 128 && swizzle < 128)
      stride = 512;
    uint64_t mode = swizzle == 128 ? 1 : swizzle == 64 ? 2 : swizzle ? 3 : 0;
    return formatText("add.u32 %r1, %smem, {1};\n"
                      "bfe.u32 %r1, %r1, 4, 14;\n"
                      "cvt.u64.u32 {0}, %r1;\n"
                      "or.b64 {0}, {0}, {2:#x};\n",
                      result, start + offset,
                      mode << 62 | stride / 16 << 32 | leading / 16 << 16);
  }

  Trial makeTrial() const {
    size_t registers = columns * types.d.bytes / 8;
    std::string opcode =
        formatText("m64n{}k{}{}.{}.{}.{}", columns, 32 / types.a.bytes,
                   saturates ? ".satfinite" : "", types.d.name, types.a.name,
                   types.b.name);
    std::string tail;
    if (types.d.format)
      tail = negatesA ? ", -1, 1" : ", 1, 1";
    if (types.a.bytes == 2 && a != 'R')
      tail += a == 'K' ? ", 0" : ", 1";
    if (types.a.bytes == 2)
      tail += b == 'K' ? ", 0" : ", 1";
    std::string product =
        fillShared(2 * kOperandBytes, 128) +
        moveRegisters(false, "%in", 0, 4, 4) + describe("%rd2", 0, a) +
        describe("%rd3", kOperandBytes, b) +
        formatText("setp.ne.u32 %p0, %cta, {};\n"
                   "wgmma.fence.sync.aligned;\n"
                   "wgmma.mma_async.sync.aligned.{} {}, {}, %rd3, %p0{};\n"
                   "wgmma.commit_group.sync.aligned;\n"
                   "wgmma.wait_group.sync.aligned 0;\n",
                   int{keepsD}, opcode, listRegisters(16, registers),
                   a == 'R' ? listRegisters(4, 4) : "%rd2", tail);
    return {formatText("{} a={} b={} swizzle={} offset={}{}{}", opcode, a, b,
                       swizzle, offset, keepsD ? "" : " fresh",
                       negatesA ? " negated" : ""),
            wrapProduct(types, 128, registers, product)};
  }
};

std::vector<Trial> makeWgmmaOrders(const Types &types) {
  std::vector<Trial> trials;
  for (unsigned swizzle : {0, 32, 64, 128})
    for (char a : {'K', 'M', 'R'})
      for (char b : {'K', 'M'})
        if (types.a.bytes == 2 || (a != 'M' && b != 'M'))
          trials.push_back(Wgmma{types, swizzle, a, b}.makeTrial());
  return trials;
}

std::vector<Trial> makeWgmmaVariants() {
  const Types &types = kTypes[2];
  std::vector<Trial> trials;
  for (unsigned columns : {8, 24, 176, 256})
    for (char b : {'K', 'M'})
      trials.push_back(Wgmma{types, 128, 'K', b, columns}.makeTrial());
  // Steps along K within a swizzled row, and starts within a swizzle's period.
  for (unsigned swizzle : {64, 128})
    for (unsigned offset : {32, 96, 128, 512})
      for (char major : {'K', 'M'})
        if (offset % swizzle == 0 || (major == 'K' && offset < swizzle))
          trials.push_back(
              Wgmma{types, swizzle, major, major, 64, offset}.makeTrial());
  trials.push_back(Wgmma{.types = types, .keepsD = false}.makeTrial());
  trials.push_back(Wgmma{.types = types, .negatesA = true}.makeTrial());
  trials.push_back(Wgmma{.types = kTypes[8], .saturates = true}.makeTrial());
  return trials;
}

std::vector<Trial> makeMmaTrials() {
  std::vector<Trial> trials;
  for (const Types &types : kTypes) {
    for (size_t bytes : {16, 32}) {
      if (bytes == 16 && types.a.bytes == 1 && types.a.format)
        continue;
      std::string opcode = formatText(
          "mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1}",
          bytes / types.a.bytes, types.d.name, types.a.name, types.b.name);
      std::string d = listRegisters(16, types.d.bytes);
      std::string product = moveRegisters(false, "%in", 0, 4, 4) +
                            moveRegisters(false, "%in", kOperandBytes, 8, 2) +
                            formatText("{} {}, {}, {}, {};\n", opcode, d,
                                       listRegisters(4, bytes / 8),
                                       listRegisters(8, bytes / 16), d);
      trials.push_back(
          {opcode, wrapProduct(types, 32, types.d.bytes, product)});
    }
  }
  return trials;
}

std::vector<Trial> makeFragmentTrials() {
  constexpr size_t kBytes = 2048;
  // Each lane points at a row of its own, out of order.
  std::string start = fillShared(kBytes, 32) +
                      moveRegisters(false, "%in", kBytes, 4, 4) +
                      "mul.lo.u32 %r1, %t, 37;\nand.b32 %r1, %r1, 127;\n"
                      "mad.lo.u32 %r1, %r1, 16, %smem;\n";
  std::vector<Trial> trials;
  auto add = [&](const std::string &name, const std::string &body) {
    trials.push_back(
        {name, {.body = start + body, .input = makeRandomBytes(4096)}});
  };
  for (size_t count : {1, 2, 4}) {
    for (const char *order : {"", ".trans"}) {
      std::string form =
          formatText("matrix.sync.aligned.m8n8.x{}{}.shared.b16", count, order);
      std::string registers = listRegisters(4, count);
      add("ld" + form, formatText("ld{} {}, [%r1];\n", form, registers) +
                           moveRegisters(true, "%out", 0, 4, count));
      add("st" + form,
          formatText("st{} [%r1], {};\nbar.sync 0;\n", form, registers) +
              dumpShared(kBytes, 32));
    }
  }
  add("movmatrix", "movmatrix.sync.aligned.m8n8.trans.b16 %r5, %r4;\n" +
                       moveRegisters(true, "%out", 0, 5, 1));
  return trials;
}

} // namespace

void addMatrixProbes(Probes &probes) {
  for (const Types &types : kTypes)
    probes[formatText("wgmma_{}_{}_{}", types.d.name, types.a.name,
                      types.b.name)] = [&] { return makeWgmmaOrders(types); };
  probes["wgmma_variants"] = makeWgmmaVariants;
  probes["mma"] = makeMmaTrials;
  probes["fragments"] = makeFragmentTrials;
}

} // namespace tilec::sim
