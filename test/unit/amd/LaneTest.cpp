#include "test/unit/amd/Snippet.h"

namespace tilec::sim::amd {
namespace {

using Lane = uint32_t;

Snippet move(const std::string &control) {
  return {"v_mov_b32 v2, 99\nv_mov_b32_dpp v2, v0 " + control};
}

TEST(Divergence, RunsBothSidesOfABranch) {
  Snippet branch{R"(
    v_cmp_gt_u32 vcc, 40, v0
    s_and_saveexec_b64 s[12:13], vcc
    v_mov_b32 v2, 1
    s_xor_b64 exec, exec, s[12:13]
    v_mov_b32 v2, 2
    s_mov_b64 exec, s[12:13])"};
  EXPECT_TRUE(gives(branch, [](Lane l) { return l < 40 ? 1 : 2; }));
}

TEST(Divergence, LoopsUntilNoLaneIsLeft) {
  Snippet loop{R"(
    v_mov_b32 v2, 0
  .Lagain:
    v_add_u32 v2, 3, v2
    v_cmpx_lt_u32 vcc, v2, v0
    s_cbranch_execnz .Lagain
    s_mov_b64 exec, -1)"};
  EXPECT_TRUE(gives(loop, [](Lane l) { return l ? (l + 2) / 3 * 3 : 3; }));
}

TEST(Divergence, StartsALastWaveWithOnlyItsLanes) {
  Snippet count{.body = "s_bcnt1_i32_b64 s12, exec\nv_mov_b32 v2, s12",
                .shape = {100}};
  EXPECT_TRUE(gives(count, [](Lane l) { return l < 64 ? 64 : 36; }));
}

TEST(Dpp, MovesWithinRows) {
  EXPECT_TRUE(gives(move("quad_perm:[1,1,3,0]"), [](Lane l) {
    return l / 4 * 4 + (0x0311 >> (l % 4 * 4) & 3);
  }));
  EXPECT_TRUE(
      gives(move("row_shr:3"), [](Lane l) { return l % 16 < 3 ? 99 : l - 3; }));
  EXPECT_TRUE(gives(move("row_shl:2 bound_ctrl:1"),
                    [](Lane l) { return l % 16 < 14 ? l + 2 : 0; }));
  EXPECT_TRUE(
      gives(move("row_ror:1"), [](Lane l) { return l % 16 ? l - 1 : l + 15; }));
  EXPECT_TRUE(gives(move("row_mirror bank_mask:0x1"),
                    [](Lane l) { return l % 16 < 4 ? l ^ 15 : 99; }));
}

TEST(Dpp, MovesBetweenRows) {
  EXPECT_TRUE(gives(move("row_bcast:15 row_mask:0xa"),
                    [](Lane l) { return l & 16 ? l / 16 * 16 - 1 : 99; }));
  EXPECT_TRUE(gives(move("row_bcast:31 row_mask:0xc"),
                    [](Lane l) { return l < 32 ? 99 : 31; }));
  EXPECT_TRUE(gives(move("wave_shr:1"), [](Lane l) { return l ? l - 1 : 99; }));
  EXPECT_TRUE(gives(move("wave_rol:1"), [](Lane l) { return (l + 1) % 64; }));
}

TEST(Permutes, GoThroughLds) {
  EXPECT_TRUE(gives({"ds_bpermute_b32 v2, v1, v0 offset:8"},
                    [](Lane l) { return (l + 2) % 64; }));
  EXPECT_TRUE(gives({"ds_permute_b32 v2, v1, v0 offset:8"},
                    [](Lane l) { return (l + 62) % 64; }));
  auto swizzle = [](const std::string &how) {
    return Snippet{"ds_swizzle_b32 v2, v0 offset:swizzle(" + how + ")"};
  };
  EXPECT_TRUE(gives(swizzle("SWAP,16"), [](Lane l) { return l ^ 16; }));
  EXPECT_TRUE(gives(swizzle("REVERSE,8"), [](Lane l) { return l ^ 7; }));
  EXPECT_TRUE(
      gives(swizzle("BROADCAST,8,3"), [](Lane l) { return l / 8 * 8 + 3; }));
  EXPECT_TRUE(
      gives(swizzle("QUAD_PERM,3,2,1,0"), [](Lane l) { return l ^ 3; }));
  EXPECT_TRUE(gives(swizzle("BITMASK_PERM,\"01pip\""),
                    [](Lane l) { return ((l & 39) | 8) ^ 2; }));
}

TEST(Permutes, SwapHalvesAndRows) {
  Snippet swap{
      "v_mov_b32 v2, v0\nv_add_u32 v3, 100, v0\nv_permlane32_swap_b32 v2, v3"};
  EXPECT_TRUE(gives(swap, [](Lane l) { return l & 32 ? 68 + l : l; }));
  EXPECT_TRUE(gives(swap.edit("lane32", "lane16"),
                    [](Lane l) { return l & 16 ? 84 + l : l; }));
}

TEST(Lanes, AreReadWrittenAndCounted) {
  EXPECT_TRUE(gives({"v_readlane_b32 s12, v1, 50\nv_mov_b32 v2, "
                     "0\nv_writelane_b32 v2, s12, 7"},
                    [](Lane l) { return l == 7 ? 200 : 0; }));
  EXPECT_TRUE(
      gives({"v_mbcnt_lo_u32_b32 v2, -1, 0\nv_mbcnt_hi_u32_b32 v2, -1, v2"},
            [](Lane l) { return l; }));
}

TEST(Registers, AreIndexed) {
  Snippet indexed{
      "s_set_gpr_idx_on 1, gpr_idx(SRC0)\nv_mov_b32 v2, v0\ns_set_gpr_idx_off"};
  EXPECT_TRUE(gives(indexed, [](Lane l) { return 4 * l; }));
  EXPECT_TRUE(reports(indexed.edit("v0", "v255"), "past the last register"));
}

} // namespace
} // namespace tilec::sim::amd
