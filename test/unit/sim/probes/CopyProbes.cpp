#include "test/unit/sim/probes/Probes.h"

namespace tilec::sim {
namespace {

constexpr size_t kSharedBytes = 8192, kTensorBytes = 32 << 10;

/// A box at a corner of a tensor whose rows have gaps between them.
struct Box {
  std::string name;
  uint32_t elementBytes;
  std::vector<uint32_t> extents, box;
  std::vector<int> corner;
  uint32_t swizzle = 0;
  /// In shared memory.
  uint32_t offset = 0;

  TensorMap getMap() const {
    TensorMap map{.address = 16,
                  .elementBytes = elementBytes,
                  .rank = static_cast<uint32_t>(extents.size()),
                  .swizzleBytes = swizzle};
    uint64_t stride = elementBytes;
    for (size_t i = 0; i < extents.size(); ++i) {
      map.extents[i] = extents[i];
      map.box[i] = box[i];
      map.strides[i] = stride;
      stride = (stride * extents[i] + 31) / 16 * 16;
    }
    return map;
  }

  size_t getBytes() const {
    size_t bytes = elementBytes;
    for (uint32_t extent : box)
      bytes *= extent;
    return bytes;
  }

  std::string getOperand() const {
    std::string list;
    for (int coordinate : corner)
      list += formatText("{}{}", list.empty() ? "" : ", ", coordinate);
    return formatText("[%map, {{{}}}]", list);
  }
};

/// Runs `copy` between filling shared memory and writing it out. `%r1` is an
/// mbarrier that expects `bytes` in every CTA.
Snippet makeLoad(const std::string &copy, size_t bytes, uint32_t ctas = 1) {
  const char *meet = "barrier.cluster.arrive;\nbarrier.cluster.wait;\n";
  return {.body = fillShared(kSharedBytes, 32) +
                  formatText(R"(add.u32 %r1, %smem, {0};
@%first mbarrier.init.shared::cta.b64 [%r1], 1;
fence.mbarrier_init.release.cluster;
{1}@!%first bra wait;
mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r1], {2};
{3}
wait:
mbarrier.try_wait.parity.shared::cta.b64 %p0, [%r1], 0;
@!%p0 bra wait;
{1})",
                             kSharedBytes, meet, bytes, copy) +
                  dumpShared(kSharedBytes, 32),
          .shape = {32, ctas, kSharedBytes + 8},
          .input = makeRandomBytes(kTensorBytes),
          .output = Bytes(kSharedBytes * ctas)};
}

Snippet makeStore(const std::string &copy) {
  return {.body = fillShared(kSharedBytes, 32) + "@%first " + copy +
                  "\ncp.async.bulk.commit_group;\ncp.async.bulk.wait_group 0;",
          .shape = {32, 1, kSharedBytes},
          .input = makeRandomBytes(kSharedBytes),
          .output = makeRandomBytes(kTensorBytes, 2),
          .mapsOutput = true};
}

constexpr const char *kLoad =
    "shared::cluster.global.mbarrier::complete_tx::bytes";

Trial loadBox(const Box &box) {
  Snippet snippet =
      makeLoad(formatText("cp.async.bulk.tensor.{}d.{} [%smem+{}], {}, [%r1];",
                          box.box.size(), kLoad, box.offset, box.getOperand()),
               box.getBytes());
  snippet.map = box.getMap();
  return {"load " + box.name, snippet};
}

Trial storeBox(const Box &box, const std::string &reduction = "") {
  Snippet snippet = makeStore(formatText(
      "cp{}.async.bulk.tensor.{}d.global.shared::cta{}.bulk_group {}, "
      "[%smem+{}];",
      reduction.empty() ? "" : ".reduce", box.box.size(), reduction,
      box.getOperand(), box.offset));
  snippet.map = box.getMap();
  return {"store" + reduction + " " + box.name, snippet};
}

std::vector<Trial> copyBothWays(const std::vector<Box> &boxes) {
  std::vector<Trial> trials;
  for (const Box &box : boxes) {
    trials.push_back(loadBox(box));
    trials.push_back(storeBox(box));
  }
  return trials;
}

std::vector<Trial> makeSwizzleTrials() {
  std::vector<Box> boxes;
  for (uint32_t swizzle : {0, 32, 64, 128})
    for (uint32_t size : {1, 2, 4, 8})
      for (uint32_t offset : {0, 384})
        if (size == 2 || !offset)
          boxes.push_back({formatText("swizzle={} size={} offset={}", swizzle,
                                      size, offset),
                           size,
                           {320 / size, 40},
                           {(swizzle ? swizzle : 48) / size, 19},
                           {16, 3},
                           swizzle,
                           offset});
  return copyBothWays(boxes);
}

std::vector<Trial> makeRankTrials() {
  return copyBothWays(
      {{"1d", 4, {1000}, {200}, {12}},
       {"3d", 2, {80, 9, 7}, {32, 4, 3}, {8, 2, 1}, 64},
       {"4d", 2, {24, 5, 6, 4}, {16, 3, 2, 3}, {8, 1, 3, 0}, 32},
       {"5d", 1, {48, 3, 4, 3, 5}, {16, 2, 3, 2, 2}, {32, 1, 0, 1, 2}}});
}

std::vector<Trial> makeEdgeTrials() {
  return copyBothWays(
      {{"past the last row", 2, {64, 20}, {64, 16}, {0, 13}, 128},
       {"past the last column", 2, {88, 20}, {64, 16}, {64, 0}, 128},
       {"row of 83 halves", 2, {83, 20}, {64, 16}, {64, 8}, 128},
       {"row of 37 bytes", 1, {37, 20}, {32, 8}, {16, 2}},
       {"row of 9 words", 4, {9, 20}, {8, 8}, {4, 2}},
       {"1d of 101 words", 4, {101}, {64}, {64}},
       {"wholly outside", 2, {64, 20}, {32, 8}, {64, 24}},
       {"past the corner in 3d", 2, {40, 5, 4}, {32, 4, 3}, {16, 3, 2}, 64}});
}

std::vector<Trial> makeNegativeTrials() {
  return {loadBox({"above", 2, {64, 20}, {64, 16}, {0, -5}, 128}),
          loadBox({"left", 2, {64, 20}, {64, 16}, {-24, 2}, 128}),
          loadBox({"wholly before", 4, {64, 20}, {16, 4}, {-32, -9}}),
          loadBox({"on both sides", 4, {10, 5}, {24, 9}, {-4, -2}})};
}

std::vector<Trial> makeLargeBoxTrials() {
  return copyBothWays({{"more rows", 2, {64, 3}, {64, 64}, {0, 0}, 128},
                       {"more columns", 2, {8, 40}, {64, 32}, {0, 0}, 128},
                       {"one element", 2, {1, 1}, {64, 64}, {0, 0}, 128}});
}

std::vector<Trial> makeMulticastTrials() {
  Box box{"", 2, {128, 40}, {64, 16}, {}, 128};
  std::vector<Trial> trials;
  for (uint32_t ctas : {2, 4}) {
    // Each CTA sends its own box to all.
    Snippet snippet = makeLoad(
        formatText("mad.lo.u32 %r2, %cta, 2048, %smem;\n"
                   "mul.lo.u32 %r3, %cta, 11;\nmov.b16 %h0, {};\n"
                   "cp.async.bulk.tensor.2d.{}.multicast::cluster [%r2], "
                   "[%map, {{8, %r3}}], [%r1], %h0;",
                   (1 << ctas) - 1, kLoad),
        ctas * box.getBytes(), ctas);
    snippet.map = box.getMap();
    trials.push_back({formatText("all of {}", ctas), snippet});
  }
  Snippet snippet = makeLoad(
      formatText("mad.lo.u32 %r3, %cta, 8, 1;\nmov.u32 %r2, 2;\n"
                 "shr.u32 %r2, %r2, %cta;\ncvt.u16.u32 %h0, %r2;\n"
                 "cp.async.bulk.tensor.2d.{}.multicast::cluster [%smem], "
                 "[%map, {{0, %r3}}], [%r1], %h0;",
                 kLoad),
      box.getBytes(), 2);
  snippet.map = box.getMap();
  trials.push_back({"only to the peer", snippet});
  return trials;
}

std::vector<Trial> makeReductionTrials() {
  using enum TensorMap::Kind;
  struct Form {
    const char *name;
    uint32_t bytes;
    TensorMap::Kind kind;
    std::vector<const char *> operations;
    FloatFormat format{};
  };
  std::vector<Trial> trials;
  for (const Form &form :
       std::vector<Form>{{"u32",
                          4,
                          Unsigned,
                          {".add", ".min", ".max", ".and", ".or", ".xor"}},
                         {"s32", 4, Signed, {".add", ".min", ".max"}},
                         {"u64", 8, Unsigned, {".add", ".max"}},
                         {"f32", 4, Float, {".add"}, kF32},
                         {"f16", 2, Float, {".add", ".min", ".max"}, kF16},
                         {"bf16", 2, BFloat, {".add", ".min", ".max"}, kBF16},
                         {"f64", 8, Float, {".add"}, kF64}}) {
    for (const char *operation : form.operations) {
      Trial trial = storeBox({form.name,
                              form.bytes,
                              {168 / form.bytes, 20},
                              {128 / form.bytes, 16},
                              {16, 8},
                              128},
                             operation);
      trial.snippet.map->kind = form.kind;
      if (form.format.exponentBits) {
        trial.snippet.input =
            makeSmallNumbers(kSharedBytes, form.format, form.bytes, 1);
        trial.snippet.output =
            makeSmallNumbers(kTensorBytes, form.format, form.bytes, 2);
      }
      trials.push_back(trial);
    }
  }
  return trials;
}

std::vector<Trial> makeRunTrials() {
  return {
      {"load", makeLoad(formatText("cp.async.bulk.{} [%smem+48], [%in+9008], "
                                   "1040, [%r1];",
                                   kLoad),
                        1040)},
      {"store", makeStore("cp.async.bulk.global.shared::cta.bulk_group "
                          "[%out+80], [%smem+16], 528;")},
      {"reduce", makeStore("cp.reduce.async.bulk.global.shared::cta.bulk_group"
                           ".add.u32 [%out+80], [%smem+16], 528;")},
      {"to a peer",
       makeLoad("xor.b32 %r2, %cta, 1;\n"
                "mapa.shared::cluster.u32 %r3, %smem, %r2;\n"
                "mapa.shared::cluster.u32 %r4, %r1, %r2;\n"
                "mad.lo.u32 %r5, %cta, 64, %smem;\n"
                "cp.async.bulk.shared::cluster.shared::cta.mbarrier::"
                "complete_tx::bytes [%r3+4096], [%r5], 256, [%r4];",
                256, 2)}};
}

std::vector<Trial> makeThreadCopyTrials() {
  std::vector<Trial> trials;
  for (unsigned size : {4, 8, 16})
    trials.push_back(
        {formatText("{} bytes, partly read", size),
         {.body = fillShared(1024, 32) +
                  formatText("mad.lo.u32 %r1, %t, 32, %smem;\n"
                             "mad.wide.u32 %rd1, %t, 16, %in;\n"
                             "rem.u32 %r2, %t, {};\n"
                             "cp.async.ca.shared.global [%r1], [%rd1+2048], "
                             "{}, %r2;\ncp.async.wait_all;\nbar.sync 0;\n",
                             size + 1, size) +
                  dumpShared(1024, 32),
          .input = makeRandomBytes(4096)}});
  return trials;
}

/// Writes down both parities of an mbarrier after each step.
std::vector<Trial> makePhaseTrials() {
  std::string body =
      "@!%first ret;\nmbarrier.init.shared::cta.b64 [%smem], 2;\n";
  size_t at = 0;
  for (const char *step : {"expect_tx.shared::cta.b64 [%smem], 16",
                           "arrive.shared::cta.b64 _, [%smem]",
                           "arrive.shared::cta.b64 _, [%smem]",
                           "complete_tx.shared::cta.b64 [%smem], 16",
                           "complete_tx.shared::cta.b64 [%smem], 32",
                           "arrive.shared::cta.b64 _, [%smem]",
                           "arrive.expect_tx.shared::cta.b64 _, [%smem], 32",
                           "arrive.shared::cta.b64 _, [%smem], 2",
                           "arrive_drop.shared::cta.b64 _, [%smem]",
                           "arrive.shared::cta.b64 _, [%smem]",
                           "arrive.shared::cta.b64 _, [%smem]"}) {
    body += formatText("mbarrier.{};\n", step);
    for (int parity : {0, 1})
      body += formatText(
          "mbarrier.test_wait.parity.shared::cta.b64 %p0, [%smem], {};\n"
          "@%p0 st.global.u8 [%out+{}], 1;\n",
          parity, at++);
  }
  return {{"phases", {.body = body}},
          {"shared addresses in a cluster",
           {.body = "mad.wide.u32 %rd1, %cta, 8, %out;\n"
                    "mapa.shared::cluster.u32 %r1, %smem, 2;\n"
                    "@%first st.global.v2.u32 [%rd1], {%smem, %r1};",
            .shape = {32, 4, 1024}}}};
}

} // namespace

void addCopyProbes(Probes &probes) {
  probes["tma_swizzles"] = makeSwizzleTrials;
  probes["tma_ranks"] = makeRankTrials;
  probes["tma_edges"] = makeEdgeTrials;
  probes["tma_negative"] = makeNegativeTrials;
  probes["tma_large_box"] = makeLargeBoxTrials;
  probes["tma_multicast"] = makeMulticastTrials;
  probes["tma_reductions"] = makeReductionTrials;
  probes["tma_runs"] = makeRunTrials;
  probes["cp_async"] = makeThreadCopyTrials;
  probes["mbarrier"] = makePhaseTrials;
}

} // namespace tilec::sim
