#include "test/unit/amd/Snippet.h"

namespace tilec::sim::amd {
namespace {

const std::string kShort =
    "v_mfma_f32_16x16x16_f16 v[16:19], v[4:5], v[6:7], v[32:35]";
const std::string kLong =
    "v_mfma_f32_32x32x8_f16 v[16:31], v[4:5], v[6:7], v[32:47]";

/// Whether `second` needs just `count` wait states after `first`.
testing::AssertionResult needs(const std::string &first,
                               const std::string &second, unsigned count,
                               const std::string &chip = "gfx950") {
  auto pad = [&](unsigned states) {
    std::string body = first + "\n";
    for (unsigned i = 0; i < states; ++i)
      body += "s_nop 0\n";
    return Snippet{body + second, chip};
  };
  testing::AssertionResult passes = isClean(pad(count));
  if (!passes || !count)
    return passes;
  return reports(pad(count - 1), formatText("needs {} wait states but has {}",
                                            count, count - 1));
}

TEST(Hazards, GuardAResult) {
  EXPECT_TRUE(needs(kShort, "v_mov_b32 v2, v19", 7, "gfx942"));
  EXPECT_TRUE(needs(kShort, "v_mov_b32 v2, v19", 8));
  EXPECT_TRUE(needs(kShort, "v_mov_b32 v2, v20", 0));
  EXPECT_TRUE(needs(kLong, "ds_write_b32 v1, v31", 12));
  EXPECT_TRUE(needs(kLong, "v_mov_b32 v16, 0", 11, "gfx942"));
  EXPECT_TRUE(needs("v_mfma_f32_32x32x2_f32 a[0:15], v4, v5, 0",
                    "v_accvgpr_read_b32 v2, a3", 18));
  std::string wide = "v_mfma_f64_16x16x4_f64 v[16:23], v[4:5], v[6:7], 0";
  EXPECT_TRUE(needs(wide, "v_mov_b32 v2, v16", 11, "gfx942"));
  EXPECT_TRUE(needs(wide, "v_mov_b32 v2, v16", 19));
  EXPECT_TRUE(needs(wide, "ds_write_b32 v1, v16", 18));
}

TEST(Hazards, DependOnTheTypesOfSmallFloats) {
  std::string start = "v_mfma_f32_32x32x64_f8f6f4 v[16:31], ";
  EXPECT_TRUE(needs(start + "v[4:11], v[4:11], 0", "v_mov_b32 v2, v16", 20));
  EXPECT_TRUE(needs(start + "v[4:7], v[4:7], 0 cbsz:4 blgp:4",
                    "v_mov_b32 v2, v16", 12));
}

TEST(Hazards, GuardOperands) {
  EXPECT_TRUE(needs("v_mov_b32 v6, 0", kShort, 2));
  EXPECT_TRUE(needs("v_cmpx_eq_u32 vcc, v0, v0", kShort, 4));
  EXPECT_TRUE(needs(kLong, "v_mov_b32 v40, 0", 7));
  EXPECT_TRUE(needs(kLong, "v_mov_b32 v4, 0", 0));
}

TEST(Hazards, LetOnlyOneOpcodeChainAnAccumulator) {
  std::string next = "v_mfma_f32_16x16x16_f16 v[40:43], ";
  EXPECT_TRUE(needs(kShort, next + "v[4:5], v[6:7], v[16:19]", 0));
  EXPECT_TRUE(needs(kShort, next + "v[4:5], v[6:7], v[18:21]", 6));
  EXPECT_TRUE(needs(kShort, next + "v[16:17], v[6:7], v[16:19]", 8));
  EXPECT_TRUE(needs(
      kShort, "v_mfma_f32_16x16x32_f16 v[16:19], v[4:7], v[4:7], v[16:19]", 5));
}

TEST(Hazards, EndWhereALaterMfmaHasWritten) {
  std::string both =
      kLong + "\nv_mfma_f32_16x16x16_f16 v[16:19], v[4:5], v[6:7], 0";
  EXPECT_TRUE(needs(both, "v_mov_b32 v2, v16", 8));
  EXPECT_TRUE(reports({both + "\ns_nop 9\nv_mov_b32 v2, v20"},
                      "needs 12 wait states but has 11"));
}

TEST(Hazards, CountBothBranchesAtTheEndOfABlock) {
  Snippet fork{kShort + "\ns_nop 5\ns_cbranch_execz .Luse\ns_branch "
                        ".Lend\n.Luse:\nv_mov_b32 v2, v16\n.Lend:"};
  EXPECT_TRUE(isClean(fork));
  EXPECT_TRUE(reports(fork.edit("s_nop 5", "s_nop 4"),
                      "needs 8 wait states but has 7"));
}

TEST(Branches, MayBeLong) {
  EXPECT_TRUE(gives({R"(
    v_mov_b32 v2, 1
    s_getpc_b64 s[12:13]
.Lpost_getpc0:
    s_add_u32 s12, s12, (.Lfar-.Lpost_getpc0)&4294967295
    s_addc_u32 s13, s13, (.Lfar-.Lpost_getpc0)>>32
    s_setpc_b64 s[12:13]
    v_mov_b32 v2, 2
.Lfar:)"},
                    [](uint32_t) { return 1; }));
}

TEST(Hazards, AreFoundOnPathsThatAreNotTaken) {
  Snippet loop{".Lagain:\nv_mov_b32 v2, v16\n" + kShort +
               "\ns_nop 5\ns_cbranch_execz .Lagain"};
  EXPECT_TRUE(reports(loop, "add 's_nop 0' between"));
  EXPECT_TRUE(isClean(loop.edit("s_nop 5", "s_nop 6")));
  EXPECT_TRUE(
      isClean({kShort + "\ns_branch .Lend\nv_mov_b32 v2, v16\n.Lend:"}));
}

} // namespace
} // namespace tilec::sim::amd
