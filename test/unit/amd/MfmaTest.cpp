#include "test/unit/amd/Snippet.h"

namespace tilec::sim::amd {
namespace {

using Lane = uint32_t;

/// Fills the registers `first` to `last`.
std::string fill(unsigned first, unsigned last, const std::string &value) {
  std::string code;
  for (unsigned i = first; i <= last; ++i)
    code += formatText("v_mov_b32 v{}, {}\n", i, value);
  return code;
}

/// Runs `mfma`, and converts the `f32` in `result`.
Snippet multiply(const std::string &before, const std::string &mfma,
                 const std::string &result = "v16",
                 const std::string &chip = "gfx950") {
  return {before + "s_nop 1\n" + mfma +
              "\ns_nop 15\ns_nop 3\nv_cvt_i32_f32 v2, " + result,
          chip};
}

TEST(Mfma, GivesEachLaneAColumnInRunsOfFour) {
  // A[i][k] is i + 32k and B[k][j] is j + 32k. Register 5 is in the second run.
  Snippet product =
      multiply("v_cvt_f32_u32 v4, v0\n",
               "v_mfma_f32_32x32x2_f32 v[16:31], v4, v4, 1.0", "v21");
  EXPECT_TRUE(gives(product, [](Lane l) {
    uint32_t row = 8 + l / 32 * 4 + 1, column = l % 32;
    return row * column + (row + 32) * (column + 32) + 1;
  }));
  EXPECT_EQ(product.getCounters().tensorCoreInstructions, 1);
}

TEST(Mfma, SumsOverAllOfK) {
  auto sum = [](const char *ones, const std::string &form, const char *chip) {
    return multiply(fill(4, 11, ones), "v_mfma_f32_" + form + ", 0", "v16",
                    chip)
        .getLanes()[63];
  };
  EXPECT_EQ(
      sum("0x3c003c00", "16x16x16_f16 v[16:19], v[4:5], v[4:5]", "gfx942"), 16);
  EXPECT_EQ(
      sum("0x3f803f80", "32x32x16_bf16 v[16:31], v[4:7], v[4:7]", "gfx950"),
      16);
  EXPECT_EQ(
      sum("0x3f801fff", "16x16x8_xf32 v[16:19], v[4:5], v[4:5]", "gfx942"), 8);
  EXPECT_EQ(
      sum("0x40404040", "16x16x32_fp8_bf8 v[16:19], v[4:5], v[4:5]", "gfx942"),
      32);
  EXPECT_EQ(
      sum("0x40404040", "16x16x32_fp8_bf8 v[16:19], v[4:5], v[4:5]", "gfx950"),
      128);
}

TEST(Mfma, MultipliesSignedBytes) {
  Snippet product{fill(4, 5, "-1") + fill(6, 7, "0x2020202") +
                  "s_nop 1\nv_mfma_i32_16x16x32_i8 v[2:5], v[4:5], v[6:7], 4"};
  EXPECT_TRUE(gives(product, [](Lane) { return -60; }));
}

TEST(Mfma, ScalesEachBlockOfEachColumn) {
  // All elements are 1. Byte 1 of B's scales is 2^(l % 3), and A's are 1.
  std::string before =
      fill(4, 11, "0x38383838") + fill(12, 15, "0x22222222") + R"(
    v_mul_u32_u24 v3, 43, v0
    v_lshrrev_b32 v3, 7, v3
    v_mad_i32_i24 v3, v3, -3, v0
    v_mov_b32 v2, 0x7f
    v_add_lshl_u32 v3, v3, v2, 8
  )";
  Snippet product = multiply(
      before, "v_mfma_scale_f32_32x32x64_f8f6f4 v[16:31], v[4:11], v[12:15], "
              "0, v2, v3 op_sel:[0,1,0] op_sel_hi:[0,0,0] blgp:4");
  EXPECT_TRUE(gives(product, [](Lane l) {
    return (32 << l % 32 % 3) + (32 << (l % 32 + 32) % 3);
  }));
}

TEST(Mfma, ReadsSixBitsAcrossRegisters) {
  // In e2m3, 001000 is 1.
  std::string before;
  for (unsigned i : {4, 7})
    before += fill(i, i, "0x8208208") + fill(i + 1, i + 1, "0x82082082") +
              fill(i + 2, i + 2, "0x20820820");
  EXPECT_TRUE(gives(multiply(before, "v_mfma_f32_16x16x128_f8f6f4 v[16:19], "
                                     "v[4:9], v[4:9], 0 cbsz:2 blgp:2"),
                    [](Lane) { return 128; }));
}

} // namespace
} // namespace tilec::sim::amd
