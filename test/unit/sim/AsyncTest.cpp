#include "test/unit/sim/Expect.h"

/// Faults in the use of TMA, `cp.async`, mbarriers and WGMMA.
namespace tilec::sim {
namespace {

constexpr TensorMap kMap{.elementBytes = 4,
                         .rank = 2,
                         .extents = {32, 32},
                         .strides = {0, 128},
                         .box = {32, 8},
                         .swizzleBytes = 128};

/// Loads one box twice, and reads it after each load.
const Snippet kLoads{.body = R"(
add.u32 %r1, %smem, 2048;
mad.lo.u32 %r2, %t, 4, %smem;
@%first mbarrier.init.shared::cta.b64 [%r1], 1;
fence.mbarrier_init.release.cluster;
bar.sync 0;
mov.u32 %r3, 0;
again:
@%first mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r1], 1024;
@%first cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%smem], [%map, {0, 8}], [%r1];
wait:
mbarrier.try_wait.parity.shared::cta.b64 %p0, [%r1], %r3;
@!%p0 bra wait;
ld.shared.u32 %r4, [%r2];
fence.proxy.async;
bar.sync 1;
add.u32 %r3, %r3, 1;
setp.lt.u32 %p1, %r3, 2;
@%p1 bra again;)",
                     .shape = {64, 1, 4096},
                     .map = kMap};

TEST(BulkLoads, AreCleanWhenRight) { EXPECT_TRUE(isClean(kLoads)); }

TEST(BulkLoads, NeedTheirWait) {
  Snippet snippet = edit(kLoads, "@!%p0 bra wait;");
  EXPECT_NE(getReport(snippet, {Completion::Late}), "");
  EXPECT_TRUE(reports(edit(kLoads, "[%r1], %r3", "[%r1], 0"), "error"));
}

TEST(BulkLoads, MustNotOvertakeReads) {
  EXPECT_TRUE(reports(edit(kLoads, "fence.proxy.async;"),
                      "missing fence.proxy.async before this write by a bulk"));
  EXPECT_TRUE(reports(edit(kLoads, "proxy.async", "proxy.async.global"),
                      "missing fence.proxy.async"));
  EXPECT_TRUE(
      isClean(edit(kLoads, "fence.proxy.async;\nbar.sync 1;",
                   "bar.sync 1;\n@%first fence.proxy.async.shared::cta;")));
  EXPECT_NE(getReport(edit(kLoads, "bar.sync 1;"), {Completion::Late}), "");
}

TEST(BulkLoads, NeedAnMBarrierThatIsReady) {
  EXPECT_TRUE(reports(edit(kLoads, "fence.mbarrier_init.release.cluster;"),
                      "missing fence.mbarrier_init"));
  EXPECT_TRUE(reports(edit(kLoads, "@%first mbarrier.init", "//"),
                      "mbarrier that is not initialised"));
  EXPECT_NE(getReport(edit(kLoads, "bar.sync 0;"), {Completion::Early})
                .find("race on shared memory in this mbarrier operation"),
            std::string::npos);
}

TEST(BulkLoads, HangOnAWrongByteCount) {
  EXPECT_TRUE(reports(edit(kLoads, "1024", "1040"),
                      "waits for phase 0 of the mbarrier at 0xc00, which lacks "
                      "0 of 1 arrivals and 16 bytes"));
  EXPECT_TRUE(reports(edit(kLoads, "1024", "1008"), "deadlock"));
}

TEST(BulkLoads, CheckTheirOperands) {
  for (auto [text, wrong, report] :
       {std::tuple("[%smem], [%map", "[%smem+64], [%map",
                   "not a multiple of 128"),
        {"[%smem], [%map", "[%smem+3200], [%map", "out-of-bounds write"},
        {"{0, 8}", "{2, 8}", "this one starts at byte 8"},
        {"[%map,", "[%in,", "there is no tensor map at global address"},
        {"mov.u32 %r3, 0;", "cvta.shared.u64 %map, %smem;\nmov.u32 %r3, 0;",
         "a tensor map must be a grid constant"},
        {"bytes [%smem], [%map, {0, 8}], [%r1]",
         "bytes.multicast::cluster [%smem], [%map, {0, 8}], [%r1], 3",
         "mask 0x3 does not fit a cluster of 1"},
        {"tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
         "[%smem], [%map, {0, 8}]",
         "shared::cluster.global.mbarrier::complete_tx::bytes [%smem], [%in], "
         "24",
         "needs multiples of 16"}})
    EXPECT_TRUE(reports(edit(kLoads, text, wrong), report));

  Snippet snippet = kLoads;
  snippet.map.emplace(kMap).rank = 1;
  EXPECT_TRUE(reports(snippet, "2 coordinates, but its tensor map has rank 1"));
  snippet.map.emplace(kMap).strides[1] = 1024;
  EXPECT_TRUE(reports(snippet, "is byte 8192 of an allocation of 4096 bytes"));
  snippet.map.emplace(kMap).strides[1] = 136;
  EXPECT_TRUE(reports(snippet, "illegal tensor map"));
  snippet.map.emplace(kMap).box[0] = 16;
  EXPECT_TRUE(reports(snippet, "narrower than their swizzle"));
}

TEST(BulkLoads, CompleteInTheCtaThatTheyWrite) {
  Snippet snippet = edit(kLoads, "[%smem], [%map", "[%r5], [%map");
  snippet = edit(snippet,
                 "again:", "mapa.shared::cluster.u32 %r5, %smem, 0;\nagain:");
  snippet.shape.clusterSize = 2;
  EXPECT_TRUE(reports(snippet, "error"));
  EXPECT_NE(getReport(snippet, {Completion::Late})
                .find("cannot complete on an mbarrier at"),
            std::string::npos);
}

/// Stores one box, reuses its source, and then reads what was stored.
const Snippet kStore{.body = R"(
mad.lo.u32 %r1, %t, 32, %smem;
st.shared.v4.u32 [%r1], {1, 1, 1, 1};
st.shared.v4.u32 [%r1+16], {1, 1, 1, 1};
fence.proxy.async;
bar.warp.sync -1;
@%first cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {0, 0}], [%smem];
@%first cp.async.bulk.commit_group;
@%first cp.async.bulk.wait_group.read 0;
bar.sync 0;
st.shared.u32 [%r1], 2;
@%first cp.async.bulk.wait_group 0;
@%first ld.global.u32 %r2, [%out];)",
                     .map = kMap,
                     .mapsOutput = true};

TEST(BulkStores, AreCleanWhenRight) { EXPECT_TRUE(isClean(kStore)); }

TEST(BulkStores, NeedEveryWriterToHaveFenced) {
  EXPECT_TRUE(reports(edit(kStore, "fence.proxy.async;"),
                      "missing fence.proxy.async before this read by a bulk"));
  EXPECT_TRUE(reports(edit(kStore, "fence.proxy", "@%first fence.proxy"),
                      "missing fence.proxy.async"));
  EXPECT_TRUE(reports(edit(kStore, "bar.warp.sync -1;"), "race on shared"));
}

TEST(BulkStores, HoldTheirSourceUntilAWait) {
  for (auto [text, wrong] : {std::pair("read 0", "read 1"),
                             {"@%first cp.async.bulk.commit_group;", ""},
                             {"@%first cp.async.bulk.wait_group.read",
                              "@!%first cp.async.bulk.wait_group.read"},
                             {"bar.sync 0;", ""}})
    EXPECT_TRUE(
        reports(edit(edit(kStore, text, wrong), "@%first ld", "//"), "error"))
        << text;
  EXPECT_TRUE(
      reports(edit(kStore, "@%first cp.async.bulk.wait_group.read 0;", "ret;"),
              "exit"));
}

TEST(BulkStores, AreVisibleOnlyAfterAFullWait) {
  EXPECT_TRUE(reports(edit(kStore, "wait_group 0", "wait_group.read 0"),
                      "race on global memory"));
}

TEST(BulkStores, CheckTheirOperands) {
  EXPECT_TRUE(
      reports(edit(kStore, "{0, 0}", "{0, -1}"), "negative coordinate"));
  Snippet sum = edit(kStore, "cp.async.bulk.tensor.2d.global.shared::cta",
                     "cp.reduce.async.bulk.tensor.2d.global.shared::cta.max");
  EXPECT_TRUE(isClean(sum));
  sum.map.emplace(kMap).kind = TensorMap::Kind::Float;
  EXPECT_TRUE(reports(sum, "TMA has no such reduction"));
}

/// The first warp copies, and the second reads.
const Snippet kCopies{.body = R"(
@%first mbarrier.init.shared.b64 [%smem+1024], 32;
and.b32 %r1, %t, 31;
mad.wide.u32 %rd1, %r1, 16, %in;
mad.lo.u32 %r1, %r1, 16, %smem;
bar.sync 0;
@%second bra wait;
cp.async.cg.shared.global [%r1], [%rd1], 16;
cp.async.mbarrier.arrive.noinc.shared.b64 [%smem+1024];
ret;
wait:
mbarrier.test_wait.parity.shared.b64 %p0, [%smem+1024], 0;
@!%p0 bra wait;
ld.shared.u32 %r2, [%r1];)",
                      .shape = {64, 1, 2048}};

TEST(Copies, CompleteOnAnMBarrier) {
  EXPECT_TRUE(isClean(kCopies));
  EXPECT_TRUE(reports(edit(kCopies, "noinc."), "deadlock"));
  EXPECT_TRUE(
      isClean(edit(edit(kCopies, "noinc."), "ret;",
                   "mbarrier.arrive.shared.b64 _, [%smem+1024];\nret;")));
  EXPECT_TRUE(reports(edit(kCopies, "[%rd1], 16", "[%rd1], 16, 17"),
                      "reads 17 bytes for a copy of 16"));
}

TEST(Copies, CompleteInGroups) {
  Snippet snippet =
      edit(kCopies, "cp.async.mbarrier.arrive.noinc.shared.b64",
           "cp.async.commit_group;\ncp.async.commit_group;\n"
           "cp.async.wait_group 1;\nmbarrier.arrive.shared.b64 _,");
  EXPECT_TRUE(isClean(snippet));
  EXPECT_TRUE(reports(edit(snippet, "wait_group 1", "wait_group 2"),
                      "write by a cp.async of warp 0"));
}

TEST(MBarriers, CheckTheirUse) {
  Snippet snippet{"@!%first ret;\nmbarrier.init.shared.b64 [%smem], 2;\n"
                  "mbarrier.arrive.shared.b64 _, [%smem];\n"
                  "mbarrier.inval.shared.b64 [%smem];\n"
                  "st.shared.u32 [%smem], 0;"};
  EXPECT_TRUE(isClean(snippet));
  for (auto [text, wrong, report] :
       {std::tuple("mbarrier.inval", "//", "an mbarrier is in the way"),
        {"[%smem], 2", "[%smem], 0", "cannot expect 0 arrivals"},
        {"_, [%smem]", "_, [%smem], 3", "arrives 3 times"},
        {"arrive.shared.b64 _, [%smem]",
         "expect_tx.shared.b64 [%smem], 0x100000",
         "cannot count 1048576 bytes"},
        {"init.shared.b64 [%smem]", "init.b64 [%out]",
         "must be in shared memory"},
        {"[%smem], 2", "[%smem+4], 2", "not a multiple of 8"}})
    EXPECT_TRUE(reports(edit(snippet, text, wrong), report));

  snippet =
      edit(snippet, "mbarrier.init.shared.b64 [%smem]",
           "xor.b32 %r1, %cta, 1;\nmapa.shared::cluster.u32 %r1, %smem, %r1;\n"
           "mbarrier.init.shared::cluster.b64 [%r1]");
  snippet.shape.clusterSize = 2;
  EXPECT_TRUE(
      reports(snippet, "can only arrive on an mbarrier of another CTA"));
}

TEST(MBarriers, AWaiterMustNotBeLapped) {
  // The second warp waits twice, and the first arrives twice.
  Snippet snippet{R"(
@%first mbarrier.init.shared.b64 [%smem], 1;
bar.sync 0;
mov.u32 %r1, 0;
again:
@%first mbarrier.arrive.shared.b64 _, [%smem];
@!%second bra next;
wait:
mbarrier.try_wait.parity.shared.b64 %p0, [%smem], %r1;
@!%p0 bra wait;
next:
bar.sync 1;
add.u32 %r1, %r1, 1;
setp.lt.u32 %p1, %r1, 2;
@%p1 bra again;)",
                  {64, 1, 8}};
  EXPECT_TRUE(isClean(snippet));
  // The first warp is slow enough for the second to keep up.
  Snippet lucky = edit(snippet, "bar.sync 1;",
                       "@%second bra go;\nslow:\n"
                       "add.u32 %r0, %r0, 1;\nsetp.lt.u32 %p2, %r0, "
                       "50000;\n@%p2 bra slow;\ngo:");
  EXPECT_NE(getReport(lucky, {Completion::Early})
                .find("warp 1 of CTA 0 may fall two phases behind"),
            std::string::npos);
}

/// Multiplies registers by 256 bytes of shared memory, and then reuses both.
const Snippet kWgmma{.body = R"(
mad.lo.u32 %r1, %t, 4, %smem;
st.shared.u32 [%r1], 0;
fence.proxy.async;
bar.sync 0;
mov.b64 %rd1, 0x0000000000080040;
add.u32 %r10, %t, 0;
add.u32 %r20, %t, 0;
wgmma.fence.sync.aligned;
wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%r10, %r11, %r12, %r13}, {%r20, %r21, %r22, %r23}, %rd1, 0, 1, 1, 0;
wgmma.commit_group.sync.aligned;
// In flight.
wgmma.wait_group.sync.aligned 0;
add.u32 %r20, %r10, 1;
bar.sync 1;
st.shared.u32 [%r1], 1;)",
                     .shape = {128, 1, 512}};

TEST(Wgmma, IsCleanWhenRight) { EXPECT_TRUE(isClean(kWgmma)); }

TEST(Wgmma, OwnsItsRegistersInFlight) {
  for (auto [wrong, report] :
       {std::pair("add.u32 %r2, %r11, 1;", "reads an accumulator register"),
        {"mov.u32 %r11, 0;", "writes an accumulator register"},
        {"add.u32 %r21, %t, 1;", "writes an operand register"},
        {"mov.b32 %r30, %r11;\nst.global.u32 [%out], %r30;",
         "reads an accumulator register"},
        {"wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%r30, %r31, "
         "%r32, "
         "%r33}, {%r10, %r11, %r12, %r13}, %rd1, 0, 1, 1, 0;",
         "reuses in another way an accumulator"}})
    EXPECT_TRUE(reports(edit(kWgmma, "// In flight.", wrong), report));
  EXPECT_TRUE(isClean(edit(kWgmma, "// In flight.",
                           "mov.b32 %r30, %r10;\nmov.b32 %r10, %r30;")));
  EXPECT_TRUE(reports(edit(kWgmma, "aligned 0;", "aligned 1;"), "in flight"));
  EXPECT_TRUE(reports(edit(kWgmma, "wgmma.commit_group", "//"), "in flight"));
}

TEST(Wgmma, NeedsItsFences) {
  EXPECT_TRUE(reports(edit(kWgmma, "wgmma.fence", "//"),
                      "missing wgmma.fence before a warp's first"));
  EXPECT_TRUE(reports(
      edit(kWgmma, "wgmma.mma_async", "add.u32 %r22, %t, 1;\nwgmma.mma_async"),
      "one of its registers is written here"));
  EXPECT_TRUE(reports(edit(kWgmma, "fence.proxy.async;"),
                      "missing fence.proxy.async before this read by a WGMMA"));
}

TEST(Wgmma, AWaitCoversOnlyItsOwnWarp) {
  EXPECT_TRUE(reports(edit(kWgmma, "bar.sync 1;"), "by a WGMMA of warp"));
}

TEST(Wgmma, ChecksItsDescriptorsAndItsWarpgroup) {
  EXPECT_TRUE(reports(edit(kWgmma, "0x0000", "0x0002"), "with a base offset"));
  EXPECT_TRUE(reports(edit(kWgmma, "80040", "80070"), "out-of-bounds read"));
  EXPECT_TRUE(reports(edit(kWgmma, "add.u32 %r10",
                           "@%first mov.b64 %rd1, 64;\n"
                           "add.u32 %r10"),
                      "give different descriptors"));
  EXPECT_TRUE(
      reports(edit(kWgmma, "wgmma.mma_async", "@%second wgmma.mma_async"),
              "not all four warps of its warpgroup"));
  EXPECT_TRUE(reports(edit(kWgmma, "wgmma.fence", "@%first ret;\nwgmma.fence"),
                      "needs 32 lanes"));
}

} // namespace
} // namespace tilec::sim
