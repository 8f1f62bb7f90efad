#include "test/unit/amd/Snippet.h"

namespace tilec::sim::amd {
namespace {

constexpr LaunchShape kTwoWaves{128, 1, 4096};

TEST(Waits, CoverLoadsOldestFirst) {
  Snippet loads{R"(
    global_load_dword v2, v1, s[4:5]
    global_load_dword v3, v1, s[4:5]
    global_store_dword v1, v0, s[6:7]
    s_waitcnt vmcnt(2)
    v_mov_b32 v4, v2)"};
  EXPECT_TRUE(isClean(loads));
  EXPECT_TRUE(reports(loads.edit("v4, v2", "v4, v3"),
                      "missing s_waitcnt vmcnt(1): warp 0 of CTA 0 reads v3"));
  EXPECT_TRUE(reports(loads.edit("v4, v2", "v3, 0"), "writes v3"));
  EXPECT_TRUE(reports(loads.edit("vmcnt(2)", "lgkmcnt(0)"),
                      "missing s_waitcnt vmcnt(2)"));
  EXPECT_TRUE(isClean(loads.edit("vmcnt(2)", "0xf72")));
  EXPECT_TRUE(reports(loads.edit("vmcnt(2)", "0x4f72"), "missing s_waitcnt"));
}

TEST(Waits, LetALoadFollowAnotherOnlyInOneQueue) {
  std::string first = "global_load_dword v2, v1, s[4:5]\n";
  EXPECT_TRUE(isClean({first + first}));
  EXPECT_TRUE(reports({first + "ds_bpermute_b32 v2, v1, v0"}, "writes v2"));
}

TEST(Waits, CoverWhatAFullCounterCannotHold) {
  auto readAfter = [](int stores) {
    std::string body = "global_load_dword v2, v1, s[4:5]\n";
    for (int i = 0; i < stores; ++i)
      body += "global_store_dword v1, v0, s[6:7]\n";
    return Snippet{body + "s_waitcnt lgkmcnt(0)\nv_mov_b32 v3, v2"};
  };
  EXPECT_TRUE(isClean(readAfter(63)));
  EXPECT_TRUE(reports(readAfter(62), "missing s_waitcnt vmcnt(62)"));
}

TEST(Waits, CoverTheClock) {
  Snippet clock{
      "s_memrealtime s[12:13]\ns_waitcnt lgkmcnt(0)\nv_mov_b32 v2, s12"};
  EXPECT_TRUE(isClean(clock));
  EXPECT_TRUE(reports(clock.edit("s_waitcnt lgkmcnt(0)"),
                      "missing s_waitcnt lgkmcnt(0)"));
}

TEST(Waits, CoverScalarLoadsOnlyAtZero) {
  Snippet loads{R"(
    s_load_dword s12, s[4:5], 0x0
    ds_bpermute_b32 v2, v1, v0
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v3, s12)"};
  EXPECT_TRUE(isClean(loads));
  EXPECT_TRUE(
      reports(loads.edit("cnt(0)", "cnt(1)"),
              "missing s_waitcnt lgkmcnt(0): warp 0 of CTA 0 reads s12"));
}

TEST(Races, DoNotAriseBetweenTheInstructionsOfAWave) {
  EXPECT_TRUE(isClean({R"(
    v_xor_b32 v3, 0x80, v1
    ds_write_b32 v1, v0
    ds_read_b32 v2, v3
    ds_write_b32 v3, v0
    global_store_dword v1, v0, s[6:7]
    global_load_dword v4, v3, s[6:7])"}));
}

TEST(Races, AriseBetweenLanesThatStoreDifferentValues) {
  Snippet store{"v_mov_b32 v3, 0\nds_write_b32 v3, v3"};
  EXPECT_TRUE(isClean(store));
  EXPECT_TRUE(reports(store.edit("v3, v3", "v3, v0"),
                      "race on shared memory in this write by lane 1"));
}

TEST(Races, AriseWithAWavesOwnLoadToLds) {
  Snippet copy{R"(
    s_mov_b32 m0, 0
    buffer_load_dword v1, s[8:11], 0 offen lds
    s_waitcnt vmcnt(0)
    ds_read_b32 v2, v1)",
               "gfx942"};
  EXPECT_TRUE(isClean(copy));
  EXPECT_TRUE(reports(copy.edit("s_waitcnt vmcnt(0)"),
                      "after this write by a load to LDS of warp 0"));
}

TEST(Barriers, OrderGlobalMemoryWithNoWait) {
  Snippet exchange{.body = R"(
    global_store_dword v1, v0, s[6:7]
    s_barrier
    v_xor_b32 v3, 0x100, v1
    global_load_dword v2, v3, s[6:7])",
                   .shape = kTwoWaves};
  EXPECT_TRUE(isClean(exchange));
  EXPECT_TRUE(
      reports(exchange.edit("s_barrier"), "error: race on global memory"));
}

TEST(Barriers, DoNotWaitForWavesThatHaveEnded) {
  EXPECT_TRUE(isClean(
      {.body =
           "v_cmp_gt_u32 vcc, 64, v0\ns_cbranch_vccz .Lend\ns_barrier\n.Lend:",
       .shape = kTwoWaves}));
}

/// Two stages of loads to LDS, of which each wave reads the other's part. Then
/// the waves trade their sums.
const Snippet kPipeline{.body = R"(
    v_readfirstlane_b32 s12, v1
    v_xor_b32 v3, 0x100, v1
    s_mov_b32 m0, s12
    buffer_load_dword v1, s[8:11], 0 offen lds
    v_mov_b32 v2, 0
    s_mov_b32 s13, 0
  .Lstep:
    s_addk_i32 s13, 0x200
    s_xor_b32 m0, m0, 0x200
    buffer_load_dword v1, s[8:11], s13 offen lds
    s_waitcnt vmcnt(1)
    s_barrier
    ds_read_b32 v4, v3
    s_waitcnt lgkmcnt(0)
    s_barrier
    v_add_u32 v2, v2, v4
    v_xor_b32 v3, 0x200, v3
    s_cmpk_lt_u32 s13, 0x800
    s_cbranch_scc1 .Lstep
    ds_write_b32 v1, v2 offset:1024
    s_waitcnt lgkmcnt(0)
    s_barrier
    ds_read_b32 v2, v3 offset:1024)",
                        .shape = kTwoWaves};

/// Each with one wait, barrier or fence deleted, or one count raised.
std::vector<Snippet> mutate(const Snippet &snippet) {
  std::vector<Snippet> mutants;
  const std::string &body = snippet.body;
  for (const char *guard :
       {"s_waitcnt", "s_barrier", "buffer_wbl2", "buffer_inv"})
    for (size_t at = body.find(guard); at != body.npos;
         at = body.find(guard, at + 1))
      mutants.emplace_back(snippet).body.insert(at, ";");
  for (size_t at = body.find("cnt("); at != body.npos;
       at = body.find("cnt(", at + 1))
    ++mutants.emplace_back(snippet).body[at + 4];
  return mutants;
}

TEST(Mutants, OfAPipelineAreAllReported) {
  EXPECT_TRUE(isClean(kPipeline));
  EXPECT_TRUE(
      gives(kPipeline, [](uint32_t thread) { return 4 * thread + 768; }));
  std::vector<Snippet> mutants = mutate(kPipeline);
  EXPECT_EQ(mutants.size(), 9);
  for (const Snippet &mutant : mutants)
    EXPECT_TRUE(reports(mutant, "assembly line"));
}

TEST(Barriers, PassOnOnlyTheReadsThatAWaitHasCovered) {
  Snippet late = kPipeline.edit("s_waitcnt lgkmcnt(0)\n    s_barrier",
                                "s_barrier\ns_waitcnt lgkmcnt(0)");
  EXPECT_TRUE(
      reports(late, "race on shared memory in this write by a load to LDS"));
}

/// CTA 1 stores and raises a flag, for which CTA 0 waits.
const Snippet kMessage{.body = R"(
    v_mov_b32 v3, 0
    v_mov_b32 v4, 1
    s_cmp_eq_u32 s2, 0
    s_cbranch_scc1 .Lpoll
    global_store_dword v1, v0, s[4:5] offset:4
    buffer_wbl2 sc1
    s_waitcnt vmcnt(0)
    global_atomic_add v3, v4, s[4:5]
    s_endpgm
  .Lpoll:
    global_load_dword v5, v3, s[4:5] sc1
    s_waitcnt vmcnt(0)
    buffer_inv sc1
    v_cmp_eq_u32 vcc, 0, v5
    s_cbranch_vccnz .Lpoll
    global_load_dword v2, v1, s[4:5] offset:4)",
                       .ctas = 2};

TEST(Mutants, OfAMessageBetweenCtasAreAllReported) {
  EXPECT_TRUE(isClean(kMessage));
  std::vector<Snippet> mutants = mutate(kMessage);
  EXPECT_EQ(mutants.size(), 6);
  for (const Snippet &mutant : mutants)
    EXPECT_TRUE(reports(mutant, "assembly line"));
}

TEST(Fences, NeedTheirScopeAndTheirOrder) {
  EXPECT_TRUE(
      reports(kMessage.edit("wbl2 sc1", "wbl2 sc0"), "work items race"));
  EXPECT_TRUE(reports(kMessage.edit("inv sc1", "inv sc0"), "work items race"));
  EXPECT_TRUE(reports(kMessage.edit("s_waitcnt vmcnt(0)\n    buffer_inv sc1",
                                    "buffer_inv sc1\ns_waitcnt vmcnt(0)"),
                      "work items race"));
}

TEST(Deadlock, NamesThePlaceThatIsPolled) {
  EXPECT_TRUE(reports(kMessage.edit("global_atomic_add v3, v4, s[4:5]"),
                      "warp 0 of CTA 0 waits for global address"));
}

TEST(Races, SpareTheFirstGuessOfALoopOfSwaps) {
  Snippet increment{.body = R"(
    global_load_dword v5, v1, s[6:7]
  .Lagain:
    s_waitcnt vmcnt(0)
    v_add_u32 v4, 1, v5
    global_atomic_cmpswap v2, v1, v[4:5], s[6:7] sc0
    s_waitcnt vmcnt(0)
    v_cmpx_ne_u32 vcc, v2, v5
    v_mov_b32 v5, v2
    s_cbranch_execnz .Lagain)",
                    .ctas = 3};
  EXPECT_TRUE(isClean(increment));
  EXPECT_EQ(increment.run()[63], 3);
  EXPECT_TRUE(reports(
      increment.edit("global", "global_load_dword v6, v1, s[6:7]\nglobal"),
      "work items race"));
}

} // namespace
} // namespace tilec::sim::amd
