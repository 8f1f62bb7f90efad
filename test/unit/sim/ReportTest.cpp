#include "test/unit/sim/Expect.h"
#include "tilec/Error.h"

#include <gmock/gmock.h>

#include <fstream>
#include <random>

/// Reports that need no second party: bad PTX, bad addresses, and hangs.
namespace tilec::sim {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Reports, NameTheSourceLineAndThePtxLine) {
  std::string path = testing::TempDir() + "report.tile";
  std::ofstream(path) << "def f():\n    y[0] = 1\n    z = y[0]\n";
  Snippet snippet{.body = ".loc 1 2 5\n@%first st.shared.u32 [%smem], 1;\n"
                          ".loc 1 3 9, function_name $f, inlined_at 1 9 1\n"
                          "@%second ld.shared.u32   %r1, [%smem];",
                  .shape = {64, 1, 16},
                  .declarations = formatText(".file 1 \"{}\"", path)};
  EXPECT_EQ(
      getReport(snippet, {Completion::Early}),
      formatText(
          R"({0}:3:9: error: race on shared memory in this read by warp 1 of CTA 0: shared address 0x400 of CTA 0
    z = y[0]
        ^
  called from {0}:9:1
  PTX line 27: @%second ld.shared.u32 %r1, [%smem];
{0}:2:5: note: nothing orders it after this write by lane 0 of warp 0 of CTA 0
    y[0] = 1
    ^
  PTX line 25: @%first st.shared.u32 [%smem], 1;)",
          path));
  std::remove(path.c_str());
}

void expectReports(
    std::initializer_list<std::pair<const char *, const char *>> cases,
    LaunchShape shape = {64, 1, 64}) {
  for (auto [body, report] : cases)
    EXPECT_TRUE(reports({body, shape}, report)) << body;
}

TEST(Reports, BadAddresses) {
  expectReports(
      {{"ld.global.u32 %r1, [%in+4096];", "byte 4096 of an allocation of 4096"},
       {"st.global.u8 [%out+-1], 0;", "byte -1 of an allocation"},
       {"mov.u64 %rd1, 0;\nld.u32 %r1, [%rd1];", "0x0 is near no allocation"},
       {"ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%in+8];", "misaligned read"},
       {"st.shared.u32 [%smem+64], 0;", "the CTA has 0x400 to 0x440"},
       {"st.shared.u32 [%smem+0x1000000], 0;", "is not in this CTA"},
       {"st.shared::cluster.u32 [%smem+0x1000000], 0;", "not in this cluster"},
       {"ld.shared.u32 %r1, [%smem];",
        "nothing has written shared address 0x400"},
       {".local .b32 own[2];\nst.local.u32 [own+8], 0;", "of local memory"},
       {"st.u32 [%map], 0;", "it is read-only"}});
}

TEST(Reports, UnknownInstructions) {
  expectReports(
      {{"tcgen05.shift.cta_group::1.down [%r0];",
        "does not know the instruction 'tcgen05.shift.cta_group::1.down'"},
       {"add.wrongly.u32 %r1, %r1, 1;", "instruction 'add.wrongly.u32'"},
       {"ex2.f32 %r1, %r1;", "instruction 'ex2.f32'"},
       {"sin.approx.f64 %rd1, %rd1;", "instruction 'sin.approx.f64'"},
       {"lg2.approx.f16 %h1, %h1;", "instruction 'lg2.approx.f16'"},
       {"add.u32 %r1, %r1;", "'add.u32' with these operands"},
       {"call malloc, ();", "does not know the function 'malloc'"}});
}

TEST(Reports, BadPtx) {
  expectReports({{"mov.u32 %r1 2;", "expected ';' in the PTX, but found '2'"},
                 {"mov.u32 %r1, 0x;", "expected a number"},
                 {"{", "but found its end"},
                 {"mov.u32 %r160, 0;", "'%r160' is not declared"},
                 {"{ inner: }\nbra inner;", "'inner' is not declared"},
                 {"bra 77;", "names no label"},
                 {".global .b32 x;", "declared outside the function"},
                 {".local .b8 x[600000];", "too much local memory"},
                 {".shared .b8 x[600000];", "too much shared memory"},
                 {".reg .b32 %x<20000000>;", "too many registers"}});
  EXPECT_TRUE(reports({std::string(1000, '{')}, "fewer nested blocks"));
  Snippet calls{.body = "call f;", .declarations = ".func f() { call f; }"};
  EXPECT_TRUE(reports(calls, "does not run recursive calls"));
  EXPECT_TRUE(reports(edit(calls, "f;", "f, (%t);"), "does not match"));
}

TEST(Reports, NoEditOfAKernelCrashesTheSimulator) {
  const Snippet whole{.body = R"(
.local .align 4 .b8 own[8];
mad.lo.u32 %r1, %t, 16, %smem;
st.shared.v4.u32 [%r1], {%t, 1, 2, 0f3F800000};
bar.sync 0, 32;
ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r2, %r3}, [%r1];
mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r4, %r5}, {%r2, %r3}, {%r2}, {%r4, %r5};
shfl.sync.bfly.b32 %r6|%p1, %r4, 1, 31, -1;
{ .reg .pred p; setp.ne.and.u32 p, %r6, 0, !%p1; @p bra skip; st.local.u32 [own+4], %r6; skip: }
mov.b64 {%r7, %r8}, %in;
cvt.rn.bf16x2.f32 %r9, %r7, %r8;
atom.global.add.u32 %r9, [%out+8], %r9;
@%first mbarrier.init.shared.b64 [%smem+1024], 1;)"};
  ASSERT_TRUE(isClean(whole));
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  int refused = 0;
  for (int i = 0; i < 3000; ++i) {
    Snippet snippet = whole;
    size_t size = whole.body.size(), at = random() % size, cut = random() % 6;
    size_t from = random() % size;
    snippet.body.replace(at, cut, whole.body.substr(from, random() % 6));
    refused += !getReport(snippet).empty();
  }
  EXPECT_GT(refused, 2000);
}

TEST(Reports, Traps) {
  expectReports({{"@%second trap;", "lane 0 of warp 1 of CTA 0 trapped"},
                 {"table: .branchtargets end;\nbrx.idx %t, table;\nend:",
                  "of a table of 1"}});
}

TEST(Reports, MisusedBarriers) {
  expectReports(
      {{"bar.sync 16;", "names barrier 16"},
       {"bar.sync 1, 48;", "multiple of 32, but is 48"},
       {"@%second bar.sync 1, 96;\n@!%second bar.sync 1, 64;",
        "another warp is there, and expects"},
       {"@%first bar.sync 0;", "all lanes must execute this instruction"},
       {"@%first bar.warp.sync -1;", "but its mask names 0xffffffff"},
       {"barrier.cluster.wait;", "without having arrived"},
       {"barrier.cluster.arrive;\nbarrier.cluster.arrive;",
        "again without having waited"}});
}

TEST(Deadlocks, SayWhoWaitsOnWhat) {
  expectReports(
      {{"@%second bar.sync 1;\n@!%second bar.sync 2;",
        "warp 1 of CTA 0 waits at barrier 1, which 32 of 64 threads have"},
       {"@%second bar.sync 1;\nbarrier.cluster.arrive;\nbarrier.cluster.wait;",
        "waits at the cluster's barrier, which 1 of 2 warps have reached"},
       {"@%first bra apart;\nbar.sync 0;\nret;\napart:\nbar.warp.sync -1;",
        "waits for its lanes 0x00000001 to get here"},
       {"spin:\nld.volatile.global.u32 %r1, [%in];\nbar.sync 0;\n"
        "nanosleep.u32 20;\nbra spin;",
        "to change"}});
}

TEST(Deadlocks, AreNotLoopsThatGiveUp) {
  EXPECT_TRUE(isClean({R"(
@%first mbarrier.init.shared.b64 [%smem], 1;
bar.sync 0;
mov.u32 %r1, 0;
again:
mbarrier.test_wait.parity.shared.b64 %p0, [%smem], 0;
add.u32 %r1, %r1, 1;
setp.lt.u32 %p1, %r1, 90;
@%p1 bra again;)"}));
}

TEST(RegisterBudgets, MustFitThePool) {
  Snippet snippet{.body =
                      "setp.lt.u32 %p0, %t, 128;\n"
                      "@%p0 setmaxnreg.dec.sync.aligned.u32 24;\n"
                      "@!%p0 setmaxnreg.inc.sync.aligned.u32 240;\nbar.sync 0;",
                  .shape = {384, 1, 0},
                  .directives = ".reqntid 384\n.minnctapersm 1"};
  EXPECT_TRUE(isClean(snippet));
  EXPECT_TRUE(reports(edit(snippet, "24;", "40;"),
                      "waits to go from 168 to 240 registers"));
  EXPECT_TRUE(
      reports(edit(snippet, "24;", "176;"), "cannot lower them to 176"));
  EXPECT_TRUE(reports(edit(snippet, "24;", "20;"), "multiple of 8 from 24"));
  snippet.directives = ".reqntid 384";
  EXPECT_TRUE(reports(snippet, "ptxas ignores setmaxnreg"));
}

TEST(Launches, CheckTheirShape) {
  EXPECT_TRUE(reports({.directives = ".reqntid 64, 1, 1"}, "have 32 threads"));
  EXPECT_TRUE(reports({.shape = {2048}}, "cannot have 2048 threads"));
  EXPECT_TRUE(reports({.directives = ".reqnctapercluster 2"}, "have 1 CTAs"));
  EXPECT_TRUE(reports({.shape = {32, 1, 232449}}, "232449 bytes of shared"));
  EXPECT_TRUE(reports({.clusters = 0}, "cannot have 0 clusters"));

  auto device = createSimulator();
  auto module = device->load(Snippet().getPtx(), "");
  EXPECT_THAT([&] { module->getFunction("other", {32}); },
              ThrowsMessage<Error>(HasSubstr("no kernel 'other'")));
  EXPECT_THAT([&] { module->getFunction("snippet", {32})->launch(1, {}, {}); },
              ThrowsMessage<Error>(HasSubstr("3 parameters, but is given 0")));
}

TEST(Device, ChecksTheHostsRequests) {
  auto device = createSimulator();
  uint64_t address = device->allocate(16, nullptr);
  EXPECT_THAT([&] { device->fillZero(address + 1, 16, nullptr); },
              ThrowsMessage<Error>(HasSubstr("16 bytes is out of bounds")));
  device->release(address, nullptr);
  EXPECT_THAT([&] { device->release(address, nullptr); },
              ThrowsMessage<Error>(HasSubstr("no allocation starts there")));
  EXPECT_THAT([&] { device->allocate(size_t{1} << 60, nullptr); },
              ThrowsMessage<Error>(HasSubstr("bytes of host memory")));
  EXPECT_THAT([] { createSimulator({.processors = 0}); },
              ThrowsMessage<Error>(HasSubstr("at least one processor")));
}

} // namespace
} // namespace tilec::sim
