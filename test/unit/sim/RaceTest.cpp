#include "test/unit/sim/Expect.h"

/// Each test has a correct kernel, which must pass, and takes one thing from
/// it.
namespace tilec::sim {
namespace {

constexpr LaunchShape kTwoWarps{64, 1, 4096};

/// Each thread stores a word and loads that of thread `%t ^ distance`.
Snippet makeExchange(int distance, const char *barrier) {
  return {formatText(R"(
mad.lo.u32 %r1, %t, 4, %smem;
xor.b32 %r2, %r1, {};
st.shared.u32 [%r1], 0;
bar.sync 1;
st.shared.u32 [%r1], %t;
{}
ld.shared.u32 %r3, [%r2];)",
                     4 * distance, barrier),
          kTwoWarps};
}

TEST(SharedRaces, BetweenWarps) {
  EXPECT_TRUE(isClean(makeExchange(32, "bar.sync 0;")));
  EXPECT_TRUE(isClean(makeExchange(32, "barrier.sync 5, 64;")));
  EXPECT_TRUE(
      reports(makeExchange(32, "bar.warp.sync -1;"), "race on shared memory"));
}

TEST(SharedRaces, BetweenLanes) {
  EXPECT_TRUE(isClean(makeExchange(0, "")));
  EXPECT_TRUE(isClean(makeExchange(1, "bar.warp.sync -1;")));
  EXPECT_TRUE(reports(makeExchange(1, ""), "race on shared memory"));
  EXPECT_TRUE(reports(makeExchange(1, "shfl.sync.idx.b32 %r9, %t, 0, 31, -1;"),
                      "race on shared memory"));
}

TEST(SharedRaces, BetweenHalfWarps) {
  const char *halves = "and.b32 %r5, %t, 16;\nshl.b32 %r5, 0xffff, %r5;\n"
                       "bar.warp.sync %r5;";
  EXPECT_TRUE(isClean(makeExchange(1, halves)));
}

TEST(SharedRaces, StmatrixOrdersNoLanes) {
  Snippet snippet{R"(
mad.lo.u32 %r1, %t, 16, %smem;
stmatrix.sync.aligned.m8n8.x4.shared.b16 [%r1], {%t, %t, %t, %t};
bar.warp.sync -1;
ld.shared.u32 %r2, [%smem];
bar.warp.sync 0xffffffff;
stmatrix.sync.aligned.m8n8.x4.shared.b16 [%r1], {%r1, %t, %t, %t};)"};
  EXPECT_TRUE(isClean(snippet));
  EXPECT_TRUE(reports(edit(snippet, "bar.warp.sync -1;"), "race"));
  EXPECT_TRUE(reports(edit(snippet, "bar.warp.sync 0xffffffff;"), "race"));
}

TEST(SharedRaces, WriteAfterTheReadsOfManyWarps) {
  Snippet snippet{R"(
@%first st.shared.u32 [%smem], 1;
bar.sync 0;
ld.shared.u32 %r1, [%smem];
@%second ret;
bar.sync 1, 992;
@%first st.shared.u32 [%smem], 2;)",
                  {1024, 1, 16}};
  EXPECT_TRUE(reports(snippet, "warp 1 of CTA 0"));
  EXPECT_TRUE(
      isClean(edit(snippet, "@%second ret;\nbar.sync 1, 992;", "bar.sync 1;")));
}

TEST(SharedRaces, ArrivingOrdersOnlyOneWay) {
  Snippet snippet{R"(
@%second bra consume;
@%first st.shared.u32 [%smem], 1;
bar.arrive 2, 64;
ret;
consume:
bar.sync 2, 64;
ld.shared.u32 %r1, [%smem];)",
                  kTwoWarps};
  EXPECT_TRUE(isClean(snippet));
  EXPECT_TRUE(reports(edit(snippet, "ret;",
                           "@%first st.shared.u32 [%smem], 2;\n"
                           "ret;"),
                      "race on shared memory"));
}

TEST(SharedRaces, BytesOfOneWordAreApart) {
  Snippet snippet{R"(
shr.u32 %r1, %t, 5;
and.b32 %r2, %t, 31;
mad.lo.u32 %r2, %r2, 4, %smem;
add.u32 %r1, %r1, %r2;
st.shared.u8 [%r1], %t;
ld.shared.u8 %r3, [%r1];
bar.sync 0;
ld.shared.u32 %r3, [%r2];)",
                  {128, 1, 128}};
  EXPECT_TRUE(isClean(snippet));
  snippet.shape.threads = 96;
  EXPECT_TRUE(reports(snippet, "uninitialised shared memory"));
}

TEST(SharedRaces, OneStatementMayStoreOneValueTwice) {
  Snippet snippet{"st.shared.u32 [%smem], 7;", kTwoWarps};
  EXPECT_TRUE(isClean(snippet));
  EXPECT_TRUE(reports(edit(snippet, "7", "%t"), "race on shared memory"));
}

TEST(SharedRaces, AtomicsRaceOnlyWithPlainAccesses) {
  Snippet snippet{R"(
@%first st.shared.u32 [%smem], 0;
bar.sync 0;
red.shared.add.u32 [%smem], 1;
bar.sync 1;
ld.shared.u32 %r1, [%smem];
st.global.u32 [%out], %r1;)",
                  kTwoWarps};
  EXPECT_TRUE(isClean(snippet));
  EXPECT_EQ(getWords(snippet, 1)[0], 64);
  EXPECT_TRUE(reports(edit(snippet, "bar.sync 1;"), "race on shared memory"));
  EXPECT_TRUE(reports(edit(snippet, "bar.sync 0;"), "shared memory"));
  EXPECT_TRUE(reports(edit(snippet, "@%first", "//"), "uninitialised"));
}

TEST(SharedRaces, OneLaneArrivesForItsWarpOnlyAfterASync) {
  Snippet snippet{R"(
@%first mbarrier.init.shared.b64 [%smem+512], 1;
and.b32 %r1, %t, 31;
mad.lo.u32 %r1, %r1, 4, %smem;
bar.sync 0;
@%second bra consume;
st.shared.u32 [%r1], %t;
bar.warp.sync -1;
@%first mbarrier.arrive.shared.b64 _, [%smem+512];
ret;
consume:
mbarrier.try_wait.parity.shared.b64 %p0, [%smem+512], 0;
@!%p0 bra consume;
ld.shared.u32 %r2, [%r1];)",
                  kTwoWarps};
  EXPECT_TRUE(isClean(snippet));
  EXPECT_TRUE(reports(edit(snippet, "bar.warp.sync -1;"), "lane 1 of warp 0"));
  EXPECT_TRUE(reports(edit(snippet, "arrive.", "arrive.relaxed.cta."),
                      "race on shared memory"));
}

/// Each CTA writes into the other's shared memory.
const Snippet kNeighbours{R"(
barrier.cluster.arrive.aligned;
barrier.cluster.wait.aligned;
xor.b32 %r1, %cta, 1;
mapa.shared::cluster.u32 %r1, %smem, %r1;
@%first st.shared::cluster.u32 [%r1], %cta;
barrier.cluster.arrive;
barrier.cluster.wait;
ld.shared.u32 %r2, [%smem];
mad.wide.u32 %rd1, %cta, 4, %out;
st.global.u32 [%rd1], %r2;)",
                          {32, 2, 16}};

TEST(Clusters, ShareMemoryAcrossTheirBarrier) {
  EXPECT_TRUE(isClean(kNeighbours));
  EXPECT_EQ(getWords(kNeighbours, 2), (std::vector<uint32_t>{1, 0}));
  EXPECT_TRUE(reports(edit(kNeighbours, "arrive;", "arrive.relaxed;"),
                      "race on shared memory"));
}

TEST(Clusters, ACtaMustOutliveItsVisitors) {
  Snippet early = edit(kNeighbours, "barrier.cluster.arrive;", "ret;");
  EXPECT_TRUE(reports(early, "exit"));
  Snippet oneWay = edit(early, "@%first", "setp.eq.u32 %p0, %cta, 1;\n@%p0");
  EXPECT_NE(getReport(oneWay, {Completion::Early})
                .find("exits while its shared memory may still be in use"),
            std::string::npos);
  Snippet late = edit(early, "barrier.cluster.arrive.aligned;",
                      "setp.eq.u32 %p0, %cta, 1;\n@%p0 ret;\n"
                      "barrier.cluster.arrive.aligned;");
  EXPECT_TRUE(reports(late, "of CTA 1, which has exited"));
  EXPECT_TRUE(reports(edit(edit(kNeighbours, "arrive;", "arrive.relaxed;"),
                           "ld.shared", "ret;\nld.shared"),
                      "exits while"));
}

TEST(GlobalRaces, BetweenWorkItems) {
  Snippet snippet{.body = "mad.wide.u32 %rd1, %cta, 4, %out;\n"
                          "@%first ld.global.u32 %r1, [%in];\n"
                          "@%first st.global.u32 [%rd1], %r1;",
                  .clusters = 40};
  EXPECT_TRUE(isClean(snippet));
  EXPECT_TRUE(reports(edit(snippet, "[%rd1]", "[%out]"), "work items race"));
  EXPECT_TRUE(reports(edit(snippet, "[%in]", "[%out+156]"), "work items race"));
}

TEST(GlobalRaces, WithinAWorkItem) {
  Snippet snippet{"@%first st.global.u32 [%out], 1;\nbar.sync 0;\n"
                  "ld.global.u32 %r1, [%out];",
                  kTwoWarps};
  EXPECT_TRUE(isClean(snippet));
  EXPECT_TRUE(
      reports(edit(snippet, "bar.sync 0;"), "error: race on global memory"));
  EXPECT_TRUE(
      reports(edit(snippet, "ld.global", "ld.global.nc"), "non-coherent read"));
}

TEST(GlobalRaces, OneOfAScattersPositionsWins) {
  EXPECT_TRUE(isClean({"st.global.u32 [%out], %t;", kTwoWarps}));
}

/// CTA i waits for CTA i + `step`, and adds one to its count. Word 2i of the
/// output is the count and the next its flag.
Snippet makeChain(uint32_t ctas, int step) {
  return {.body = formatText(R"(
mad.wide.u32 %rd1, %cta, 8, %out;
mov.u32 %r2, 0;
setp.eq.u32 %p0, %cta, {0};
@%p0 bra write;
@!%first bra meet;
spin:
ld.acquire.gpu.global.u32 %r1, [%rd1+{1}];
setp.eq.u32 %p1, %r1, 0;
@%p1 bra spin;
meet:
bar.sync 0;
ld.global.u32 %r2, [%rd1+{2}];
write:
add.u32 %r2, %r2, 1;
@%second st.global.u32 [%rd1], %r2;
bar.sync 1;
@%first red.release.gpu.global.add.u32 [%rd1+4], 1;)",
                             step < 0 ? 0 : ctas - 1, 8 * step + 4, 8 * step),
          .shape = {64, 1, 0},
          .clusters = ctas};
}

TEST(Signals, OrderAChainOfWorkItems) {
  Snippet chain = makeChain(300, -1);
  EXPECT_TRUE(isClean(chain));
  EXPECT_EQ(getWords(chain, 600)[598], 300);
  for (auto [text, weaker] : {std::pair("acquire", "relaxed"),
                              {"release", "relaxed"},
                              {"release.gpu", "release.cta"},
                              {"bar.sync 1;", ""}})
    EXPECT_TRUE(reports(edit(chain, text, weaker), "work items race")) << text;
}

TEST(Signals, FencesLendOrderToRelaxedAccesses) {
  Snippet chain =
      edit(edit(makeChain(5, -1), "acquire", "relaxed"), "@%first red.release",
           "membar.gl;\n@%first red.relaxed");
  EXPECT_TRUE(reports(chain, "work items race"));
  EXPECT_TRUE(isClean(edit(chain, "meet:", "fence.acq_rel.gpu;\nmeet:")));
}

TEST(Signals, WaitingForALaterCtaNeedsItResident) {
  Snippet chain = makeChain(40, 1);
  EXPECT_TRUE(isClean(chain));
  EXPECT_EQ(getWords(chain, 1)[0], 40);
  std::string report = getReport(chain, {.processors = 1});
  EXPECT_NE(report.find("8 CTAs have no room to start"), report.npos) << report;
  EXPECT_NE(report.find("waits for global address"), report.npos) << report;
}

TEST(Signals, ALockWorksWithinAWarpAndAcrossCtas) {
  Snippet snippet{.body = R"(
lock:
atom.acquire.gpu.global.cas.b32 %r1, [%out+4], 0, 1;
setp.ne.u32 %p0, %r1, 0;
@%p0 bra lock;
ld.global.u32 %r2, [%out];
add.u32 %r2, %r2, 1;
st.global.u32 [%out], %r2;
st.release.gpu.global.u32 [%out+4], 0;)",
                  .shape = kTwoWarps,
                  .clusters = 3};
  EXPECT_TRUE(isClean(snippet));
  EXPECT_EQ(getWords(snippet, 1)[0], 192);
}

TEST(GlobalRaces, WithTheLaunchBefore) {
  Snippet snippet{
      "@%first griddepcontrol.wait;\nbar.sync 0;\n"
      "griddepcontrol.launch_dependents;\nld.global.u32 %r1, [%in];",
      {64, 1, 0, true}};
  EXPECT_TRUE(isClean(snippet));
  EXPECT_TRUE(
      reports(edit(snippet, "bar.sync 0;"), "before griddepcontrol.wait"));
}

} // namespace
} // namespace tilec::sim
