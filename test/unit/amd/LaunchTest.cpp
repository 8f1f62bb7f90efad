#include "test/unit/amd/Snippet.h"

#include "tilec/Error.h"

namespace tilec::sim::amd {
namespace {

TEST(Reports, NameTheSourceAndTheAssembly) {
  Snippet early{R"(.file 1 "/nowhere" "sum.tile"
    .loc 1 7 5 prologue_end ; sum.tile:7:5
    global_load_dword v2, v1, s[4:5]
    .loc 1 8 9
    v_mov_b32 v3, v2)"};
  EXPECT_EQ(early.getReport(),
            "/nowhere/sum.tile:8:9: error: missing s_waitcnt vmcnt(0): warp 0 "
            "of CTA 0 reads v2 before a wait covers the load to it\n"
            "  assembly line 17: v_mov_b32 v3, v2\n"
            "/nowhere/sum.tile:7:5: note: the load is here\n"
            "  assembly line 15: global_load_dword v2, v1, s[4:5]");
}

TEST(Instructions, AreRefusedByNameEvenIfNotReached) {
  EXPECT_TRUE(reports({"s_endpgm\nv_cubeid_f32 v2, v0, v0, v0"},
                      "does not know the instruction 'v_cubeid_f32'"));
  EXPECT_TRUE(reports({"v_permlane32_swap_b32 v2, v3", "gfx942"},
                      "gfx942 has no instruction 'v_permlane32_swap_b32'"));
  EXPECT_TRUE(reports({"v_mfma_f32_16x16x8_xf32 v[4:7], v[2:3], v[2:3], 0"},
                      "gfx950 has no instruction"));
  EXPECT_TRUE(reports({"", "gfx90a"}, "knows only gfx942 and gfx950"));
  EXPECT_TRUE(reports({"s_branch .Lnowhere"}, "has no label '.Lnowhere'"));
}

TEST(Instructions, AreRefusedWithUnknownOperands) {
  for (const char *line :
       {"v_mov_b32 v2", "v_mov_b32 v2, v0, v0", "v_mov_b32 v256, 0",
        "v_mov_b32 v[2:3], 0", "v_mov_b32 s12, 0", "s_mov_b32 s12, v0",
        "v_mov_b32 v2, src_shared_base", "v_mov_b32_dpp v2, v0 row_shr:16",
        "buffer_load_dword v2, v1, s[8:11], 0 idxen", "s_waitcnt vmcnt(64)",
        "ds_read_b32 v2, v1 gds",
        "v_mfma_f32_16x16x4_f32 v[4:7], v2, v2, s[4:7]"})
    EXPECT_TRUE(reports({line}, "with these operands"));
}

TEST(Kernels, StopAtATrapOrAtTheirEnd) {
  EXPECT_TRUE(reports({"s_trap 2"}, "warp 0 of CTA 0 traps"));
  EXPECT_TRUE(reports({.body = "s_branch .Lpast", .data = ".Lpast:"},
                      "runs past the end"));
}

TEST(Kernels, GetTheirPlaceAndHiddenArguments) {
  Words out = Snippet{.body = R"(
    s_load_dword s12, s[0:1], 0x10
    v_lshl_add_u32 v1, s2, 8, v1
    s_waitcnt lgkmcnt(0)
    v_mad_u32_u24 v2, s12, 10, v0
    global_store_dword v1, v2, s[6:7])",
                      .ctas = 3}
                  .run();
  EXPECT_EQ(out[2 * 64 + 5], 35);
}

TEST(Kernels, ReadTheDispatchPacket) {
  Snippet size{
      .body = "s_load_dword s12, s[30:31], 0xc\ns_waitcnt 0\nv_mov_b32 v2, s12",
      .shape = {48}};
  EXPECT_EQ(size.getLanes()[0], 48);
  EXPECT_EQ(size.edit("0xc", "0x4").getLanes()[0], 0x10030);
}

TEST(Shapes, MustFitTheChip) {
  EXPECT_TRUE(isClean({"", "gfx950", {64, 1, 160 << 10}}));
  EXPECT_TRUE(reports({"", "gfx942", {64, 1, 65537}}, "and a CTA has 65536"));
  EXPECT_TRUE(reports({.shape = {64, 2}}, "has no clusters"));
  EXPECT_TRUE(reports({.shape = {1025}}, "cannot have 1025 threads"));
  EXPECT_TRUE(reports({.shape = {1024}}, "too few registers"));
}

TEST(Occupancy, FollowsRegistersAndLds) {
  auto module =
      createSimulator({.processors = 10})->load(Snippet().getAssembly(), "");
  EXPECT_EQ(module->getFunction("snippet", {256})->getResidentClusters(), 30);
  EXPECT_EQ(
      module->getFunction("snippet", {256, 1, 80 << 10})->getResidentClusters(),
      20);
  EXPECT_THROW(module->getFunction("other", {256}), Error);
}

} // namespace
} // namespace tilec::sim::amd
