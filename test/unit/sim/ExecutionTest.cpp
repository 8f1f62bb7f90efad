#include "test/unit/sim/Expect.h"

#include <gmock/gmock.h>

#include <bit>
#include <set>

/// What the probes leave out: control flow, calls, data, timing and counters.
namespace tilec::sim {
namespace {

using testing::ElementsAre;

constexpr const char *kStoreR1 =
    "\nmad.wide.u32 %rd1, %t, 4, %out;\nst.global.u32 [%rd1], %r1;";

TEST(ControlFlow, DivergedLanesKeepTheirValuesAndMeetAgain) {
  // The odd step lies after the kernel's end, where compilers put cold code.
  Snippet snippet{std::string(R"(
add.u32 %r2, %t, 1;
mov.u32 %r1, 0;
bra test;
counted:
add.u32 %r1, %r1, 1;
test:
setp.eq.u32 %p0, %r2, 1;
@%p0 bra done;
and.b32 %r3, %r2, 1;
setp.eq.u32 %p1, %r3, 1;
@%p1 bra odd;
shr.u32 %r2, %r2, 1;
bra counted;
done:
activemask.b32 %r4;
popc.b32 %r4, %r4;
mad.lo.u32 %r1, %r4, 1000, %r1;)") +
                  kStoreR1 + R"(
ret;
odd:
mul.lo.u32 %r5, %r2, 3;
add.u32 %r2, %r5, 1;
bra counted;)"};
  EXPECT_THAT(getWords(snippet, 7),
              ElementsAre(32000, 32001, 32007, 32002, 32005, 32008, 32016));
}

TEST(ControlFlow, TablesAndPartialWarps) {
  Snippet snippet{std::string(R"(
table: .branchtargets zero, one, two;
rem.u32 %r2, %t, 3;
brx.idx %r2, table;
zero: mov.u32 %r1, 10; bra end;
two: ret;
one: mov.u32 %r1, %ntid.x;
end: bar.sync 0;)") + kStoreR1,
                  {5}};
  EXPECT_THAT(getWords(snippet, 7), ElementsAre(10, 5, 0, 10, 5, 0, 0));
}

TEST(Calls, PassParametersAndHaveLocalMemory) {
  Snippet snippet{.body = std::string(R"(
mov.u32 %r1, 9;
{
.param .b32 argument;
.param .align 4 .b8 result[8];
st.param.b32 [argument], %t;
@!%first call.uni (result), lookUp, (argument);
@!%first ld.param.b32 %r1, [result+4];
})") + kStoreR1,
                  .shape = {4},
                  .declarations = R"(
.const .align 4 .u32 squares[] = {0, 1, 4, 9};
.global .align 4 .u32 hundred[2] = {7, 100};
.global .align 8 .u64 pointer = generic(hundred)+4;
.func (.param .align 4 .b8 pair[8]) lookUp(.param .b32 index) {
.local .align 4 .b8 depot[16];
.reg .b32 %r<4>;
.reg .b64 %rd<4>;
ld.param.b32 %r0, [index];
mad.wide.u32 %rd0, %r0, 4, squares;
ld.const.u32 %r1, [%rd0];
cvta.local.u64 %rd1, depot;
st.u32 [%rd1+8], %r1;
ld.global.u64 %rd2, [pointer];
ld.u32 %r2, [%rd2];
ld.local.u32 %r3, [depot+8];
add.u32 %r3, %r3, %r2;
st.param.b32 [pair+4], %r3;
ret;
})"};
  EXPECT_THAT(getWords(snippet, 4), ElementsAre(9, 101, 104, 109));
}

std::string declareString(const char *name, std::string_view text) {
  std::string bytes;
  for (char c : text)
    bytes += formatText("{}, ", int{c});
  return formatText(".global .b8 {}[] = {{{}0}};\n", name, bytes);
}

TEST(Calls, PrintAndAssert) {
  Snippet snippet{.body = R"(
.local .align 8 .b8 values[32];
.param .b64 a, b, c;
st.local.u32 [values], -3;
st.local.f64 [values+8], 2.5;
st.local.u64 [values+16], word;
st.local.u64 [values+24], 0x100000000;
cvta.local.u64 %rd1, values;
st.param.b64 [a], format;
st.param.b64 [b], %rd1;
@%first call (c), vprintf, (a, b);)",
                  .declarations =
                      declareString("format", "%3d%% %g %s %llu\n") +
                      declareString("word", "x %n")};
  testing::internal::CaptureStdout();
  EXPECT_EQ(getReport(snippet), "");
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            " -3% 2.5 x %n 4294967296\n");
  snippet = edit(snippet, "format;", "word;");
  EXPECT_TRUE(reports(snippet, "cannot print '%n'"));
  EXPECT_TRUE(reports(
      edit(snippet, "(c), vprintf, (a, b)", "__assertfail, (a, b, b, b, b)"),
      "assertion failed in lane 0 of warp 0 of CTA 0: x %n"));
}

TEST(Arithmetic, FlushesAQuotientAfterRoundingItTo24Bits) {
  // The products fall short of the smallest normal by 2^-24 and 2^-46 of it.
  for (auto [operands, bits] : {std::pair("0f00C00000, 0f3FC00001", 0),
                                {"0f00800001, 0f3F800001", 0x00800000}}) {
    Snippet snippet{
        formatText("div.approx.ftz.f32 %r1, {};{}", operands, kStoreR1)};
    EXPECT_EQ(getWords(snippet, 1)[0], bits) << operands;
  }
}

TEST(Arithmetic, MixesPrecisionsAsGpusAfterHopperDo) {
  for (auto [text, exact] :
       {std::pair("fma.rn.f32.f16 %r1, %h0, %h0, 0.25;", 9.25F),
        {"add.f32.bf16 %r1, %h0, 0.25;", 32.25F},
        {"sub.f32.f16 %r1, %h0, 0.25;", 2.75F}}) {
    Snippet snippet{formatText("mov.b16 %h0, 0x4200;\n{}{}", text, kStoreR1)};
    EXPECT_EQ(std::bit_cast<float>(getWords(snippet, 1)[0]), exact) << text;
  }
}

TEST(Completion, IsEarlyLateOrSeeded) {
  // Counts how long the warp works before it sees its copy complete.
  Snippet snippet{std::string(R"(
@!%first ret;
mbarrier.init.shared.b64 [%smem], 1;
fence.mbarrier_init.release.cluster;
mbarrier.arrive.expect_tx.shared.b64 _, [%smem], 16;
cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%smem+16], [%in], 16, [%smem];
mov.u32 %r2, 0;
work:
add.u32 %r2, %r2, 1;
setp.lt.u32 %p1, %r2, 5000;
@%p1 bra work;
mov.u32 %r1, 0;
wait:
add.u32 %r1, %r1, 1;
mbarrier.test_wait.parity.shared.b64 %p0, [%smem], 0;
@!%p0 bra wait;)") +
                  kStoreR1};
  EXPECT_EQ(getWords(snippet, 1, {Completion::Early})[0], 1);
  EXPECT_EQ(getWords(snippet, 1, {Completion::Late})[0], 2);
  std::set<uint32_t> polls;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Options options{Completion::Seeded, seed};
    EXPECT_EQ(getWords(snippet, 1, options), getWords(snippet, 1, options));
    polls.insert(getWords(snippet, 1, options)[0]);
  }
  EXPECT_THAT(polls, ElementsAre(1, 2));
}

TEST(Device, HoldsAsManyClustersAsFit) {
  auto device = createSimulator();
  auto module = device->load(Snippet().getPtx(), "");
  auto count = [&](LaunchShape shape) {
    return module->getFunction("snippet", shape)->getResidentClusters();
  };
  EXPECT_EQ(count({384, 2, 200 << 10}), 66);
  EXPECT_EQ(count({128, 1, 64 << 10}), 3 * 132);
  EXPECT_EQ(count({1024, 1, 0}), 2 * 132);
}

TEST(Device, UsesHugeAllocationsSparsely) {
  Snippet snippet{"st.global.u32 [%out+0x200000000], 5;\nbar.sync 0;\n"
                  "ld.global.u32 %r1, [%out+0x200000000];\n"
                  "st.global.u32 [%out], %r1;"};
  auto device = createSimulator();
  auto module = device->load(snippet.getPtx(), "");
  uint64_t address = device->allocate(size_t{9} << 30, nullptr);
  EncodedTensorMap map;
  module->getFunction("snippet", {32})
      ->launch(1, std::array<void *, 3>{&address, &address, &map}, nullptr);
  std::array<std::byte, 1> first{};
  device->read(address, first);
  EXPECT_EQ(first[0], std::byte{5});
}

TEST(Counters, GoBySourceLine) {
  Snippet snippet{.body = R"(
mad.wide.u32 %rd1, %t, 4, %in;
mad.wide.u32 %rd2, %t, 64, %in;
mad.lo.u32 %r1, %t, 16, %smem;
mad.lo.u32 %r2, %t, 128, %smem;
.loc 1 1 1
ld.global.u32 %r3, [%rd1];
.loc 1 2 1
ld.global.u32 %r3, [%rd2];
.loc 1 3 1
st.shared.v4.u32 [%r1], {0, 0, 0, 0};
bar.sync 0;
ld.shared.u32 %r3, [%smem];
.loc 1 4 1
ld.shared.u32 %r3, [%r1];
bar.sync 0;
.loc 1 5 1
stmatrix.sync.aligned.m8n8.x2.shared.b16 [%r2], {%r3, %r3};
mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r4, %r5}, {%r3, %r3}, {%r3}, {0, 0};
.loc 1 6 1)",
                  .declarations = ".file 1 \"k.tile\""};
  auto device = createSimulator();
  snippet.run(*device);
  EXPECT_EQ(
      formatCounters(device->getCounters()),
      "  instructions  tensor core bank conflicts global sectors  line\n"
      "            14            0              0              0  (none)\n"
      "             1            0              0              4  k.tile:1\n"
      "             1            0              0             32  k.tile:2\n"
      "             3            0              0              0  k.tile:3\n"
      "             2            0              3              0  k.tile:4\n"
      "             2            1             14              0  k.tile:5\n"
      "             1            0              0              0  k.tile:6\n");
}

} // namespace
} // namespace tilec::sim
