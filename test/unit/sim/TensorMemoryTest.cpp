// Blackwell's rules of order. `make test-peers` holds the layouts to Triton's.

#include "test/unit/sim/Expect.h"

#include <gmock/gmock.h>

#include <bit>

namespace tilec::sim {
namespace {

using testing::ElementsAre;

/// Four warps set an accumulator to 1.0, add to it a product of ones that is 16
/// deep, and write out its first column. The mbarrier is at `%r10`.
Snippet makeProduct() {
  return {.body = R"(
add.u32 %r10, %smem, 4096;
mov.b32 %r1, 0x3f803f80;
mad.lo.u32 %r2, %t, 32, %smem;
st.shared.v4.b32 [%r2], {%r1, %r1, %r1, %r1};
st.shared.v4.b32 [%r2+16], {%r1, %r1, %r1, %r1};
@%first mbarrier.init.shared.b64 [%r10], 1;
fence.proxy.async;
@%second tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%r10+8], 32;
@%second tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;
bar.sync 0;
ld.shared.b32 %r11, [%r10+8];
mad.lo.u32 %r12, %r0, 0x200000, %r11;
mov.b32 %r1, 0x3f800000;
tcgen05.st.sync.aligned.32x32b.x8.b32 [%r12], {%r1, %r1, %r1, %r1, %r1, %r1, %r1, %r1};
tcgen05.wait::st.sync.aligned;
tcgen05.fence::before_thread_sync; // stored
bar.sync 0;
tcgen05.fence::after_thread_sync; // issuer
shr.u32 %r3, %smem, 4;
cvt.u64.u32 %rd1, %r3;
or.b64 %rd1, %rd1, 0x401000080000;
@%first tcgen05.mma.cta_group::1.kind::f16 [%r11], %rd1, %rd1, 0x08020490, %first;
@%first tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%r10];
wait: mbarrier.try_wait.parity.shared.b64 %p1, [%r10], 0; @!%p1 bra wait;
tcgen05.fence::after_thread_sync; // reader
tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r4}, [%r12];
tcgen05.wait::ld.sync.aligned;
mad.wide.u32 %rd2, %t, 4, %out;
st.global.b32 [%rd2], %r4;
tcgen05.fence::before_thread_sync; // loaded
bar.sync 0;
@%second tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r11, 32;
)",
          .shape = {128, 1, 8192}};
}

TEST(TensorMemory, AnMmaAddsToWhatWasStored) {
  EXPECT_TRUE(isClean(makeProduct()));
  EXPECT_EQ(getWords(makeProduct(), 128),
            std::vector(128, std::bit_cast<uint32_t>(17.0F)));
}

TEST(TensorMemory, EachWaitAndFenceIsNeeded) {
  for (auto [line, report] :
       std::initializer_list<std::pair<const char *, const char *>>{
           {"fence.proxy.async;", "missing fence.proxy.async"},
           {"tcgen05.wait::st.sync.aligned;", "race on tensor memory"},
           {"tcgen05.fence::before_thread_sync; // stored",
            "race on tensor memory"},
           {"tcgen05.fence::after_thread_sync; // issuer",
            "missing tcgen05.fence::after_thread_sync"},
           {"wait: mbarrier.try_wait.parity.shared.b64 %p1, [%r10], 0; @!%p1 "
            "bra wait;",
            "race on tensor memory"},
           {"tcgen05.fence::after_thread_sync; // reader",
            "missing tcgen05.fence::after_thread_sync"},
           {"tcgen05.wait::ld.sync.aligned;", "race on tensor memory"},
           {"tcgen05.fence::before_thread_sync; // loaded",
            "race on tensor memory"},
           {"@%second tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r11, 32;",
            "has not freed"}})
    EXPECT_TRUE(reports(edit(makeProduct(), line), report)) << line;
}

TEST(TensorMemory, OtherCompilersMayLeaveOutTheFences) {
  Snippet bare = makeProduct();
  for (const char *fence :
       {"before_thread_sync; // stored", "after_thread_sync; // issuer",
        "after_thread_sync; // reader", "before_thread_sync; // loaded"})
    bare = edit(bare, std::string("tcgen05.fence::") + fence);
  EXPECT_EQ(getReport(bare, {.isLenient = true}), "");
  EXPECT_NE(getReport(edit(bare, "tcgen05.wait::st.sync.aligned;"),
                      {.isLenient = true}),
            "");
}

TEST(TensorMemory, OperandsStayUntilTheCommitArrives) {
  EXPECT_TRUE(reports(
      edit(makeProduct(), "wait: ", "@%first st.shared.b32 [%smem], 0; wait: "),
      "race on shared memory"));
}

TEST(TensorMemory, Misuses) {
  struct Case {
    const char *text, *replacement, *report;
  };
  for (auto [text, replacement, report] : std::initializer_list<Case>{
           {"{%r4}, [%r12]", "{%r4}, [%r11]", "reaches only lanes"},
           {"{%r4}, [%r12]", "{%r4}, [%r12+8]", "uninitialised tensor memory"},
           {"{%r4}, [%r12]", "{%r4}, [%r12+32]", "not all allocated"},
           {"f16 [%r11]", "f16 [0]", "not all allocated"},
           {"[%r10+8], 32", "[%r10+8], 48", "a power of two"},
           {"b32 %r11, 32", "b32 %r11, 64", "no allocation"},
           {"0x08020490", "0xFFFFFFFF", "illegal instruction descriptor"},
           {"0x08020490", "0x06020490", "no such M"},
           {"0x401000080000", "0x001000080000", "bit 46"},
           {"@%first tcgen05.mma", "tcgen05.mma", "one thread issues"},
           {"@%first tcgen05.commit",
            "setp.eq.u32 %p2, %t, 1; @%p2 tcgen05.commit", "not in order"},
           {"mma.cta_group::1", "mma.cta_group::2", "no such N"}})
    EXPECT_TRUE(reports(edit(makeProduct(), text, replacement), report))
        << replacement;
}

/// Each cluster counts its own item, and then those that it takes over.
Snippet makeStealing() {
  return {.body = R"(
mbarrier.init.shared.b64 [%smem], 1;
fence.proxy.async;
mov.u32 %r1, %cta;
mov.u32 %r2, 0;
item:
mad.wide.u32 %rd1, %r1, 4, %out;
red.global.add.u32 [%rd1], 1;
mbarrier.arrive.expect_tx.shared.b64 _, [%smem], 16;
clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [%smem+16], [%smem];
wait: mbarrier.try_wait.parity.shared.b64 %p1, [%smem], %r2; @!%p1 bra wait;
xor.b32 %r2, %r2, 1;
ld.shared.v2.b64 {%rd2, %rd3}, [%smem+16];
fence.proxy.async; // reply
{ .reg .b128 reply; mov.b128 reply, {%rd2, %rd3};
clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p2, reply;
clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %r1, reply; }
@%p2 bra item;
red.global.add.u32 [%out+24], 1;
)",
          .shape = {1, 1, 4096},
          .clusters = 6};
}

TEST(LaunchControl, EachItemRunsOnceInFewerClusters) {
  EXPECT_TRUE(isClean(makeStealing()));
  EXPECT_THAT(getWords(makeStealing(), 7, {.completion = Completion::Late}),
              ElementsAre(1, 1, 1, 1, 1, 1, 2));
}

TEST(LaunchControl, Misuses) {
  EXPECT_TRUE(reports(edit(makeStealing(), "fence.proxy.async; // reply"),
                      "missing fence.proxy.async"));
  EXPECT_TRUE(
      reports(edit(makeStealing(), "@%p2 bra item", "mov.u32 %r1, 0; bra item"),
              "has seen a refusal"));
}

} // namespace
} // namespace tilec::sim
