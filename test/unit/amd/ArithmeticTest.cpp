#include "test/unit/amd/Snippet.h"

#include <bit>
#include <cfloat>
#include <cmath>

namespace tilec::sim::amd {
namespace {

/// `code` finds the inputs in `v3` on and in `s13` on. `v2` starts as all ones.
uint32_t compute(const std::string &code, const Words &inputs,
                 const std::string &chip = "gfx950") {
  std::string body = "v_mov_b32 v2, -1\n";
  for (size_t i = 0; i < inputs.size(); ++i)
    body += formatText("v_mov_b32 v{}, {:#x}\ns_mov_b32 s{}, {:#x}\n", 3 + i,
                       inputs[i], 13 + i, inputs[i]);
  return Snippet{body + code, chip}.getLanes()[0];
}

uint32_t toBits(float value) { return std::bit_cast<uint32_t>(value); }

/// What `code` leaves in `s12`, and in `scc`.
std::pair<uint32_t, uint32_t> computeScalar(const std::string &code,
                                            const Words &inputs) {
  return {
      compute(code + "\nv_mov_b32 v2, s12", inputs),
      compute(code + "\ns_cselect_b32 s12, 1, 0\nv_mov_b32 v2, s12", inputs)};
}

TEST(Scalars, SetTheFlagByTheirType) {
  using Outcome = std::pair<uint32_t, uint32_t>;
  EXPECT_EQ(computeScalar("s_add_u32 s12, s13, 2", {~0U}), Outcome(1, 1));
  EXPECT_EQ(computeScalar("s_add_i32 s12, s13, 2", {~0U}), Outcome(1, 0));
  EXPECT_EQ(computeScalar("s_add_i32 s12, s13, 1", {INT32_MAX}),
            Outcome(1U << 31, 1));
  EXPECT_EQ(computeScalar("s_sub_u32 s12, 0, 1\ns_subb_u32 s12, 5, 1", {}),
            Outcome(3, 0));
  EXPECT_EQ(computeScalar("s_min_i32 s12, s13, 2", {~0U}), Outcome(~0U, 1));
  EXPECT_EQ(computeScalar("s_lshl_b32 s12, s13, 63", {2}), Outcome(0, 0));
  EXPECT_EQ(computeScalar("s_bfe_i32 s12, s13, 0x40004", {0xe0}),
            Outcome(-2, 1));
  EXPECT_EQ(
      computeScalar("s_movk_i32 s12, 0x8000\ns_cmpk_lt_i32 s12, 0xffff", {}),
      Outcome(0xffff8000, 1));
  EXPECT_EQ(
      computeScalar("s_bfm_b64 s[12:13], 4, 30\ns_bcnt0_i32_b32 s12, s12", {}),
      Outcome(30, 1));
}

TEST(Integers, CarryAndSaturate) {
  EXPECT_EQ(
      compute("v_add_co_u32 v5, vcc, v3, v4\nv_addc_co_u32 v2, vcc, 2, v4, vcc",
              {~0U, 4}),
      7);
  EXPECT_EQ(compute("v_sub_u32_e64 v2, v3, v4 clamp", {1, 2}), 0);
  EXPECT_EQ(compute("v_add_i32 v2, v3, v4 clamp", {INT32_MAX, 2}), INT32_MAX);
  EXPECT_EQ(compute("v_mad_u64_u32 v[6:7], vcc, v3, v3, -1\nv_mov_b32 v2, v7",
                    {1 << 20}),
            255);
  EXPECT_EQ(compute("v_mul_i32_i24 v2, v3, v4", {0x12ffffff, 5}), -5U);
  EXPECT_EQ(compute("v_dot4_i32_i8 v2, v3, v4, 1", {0x01ff0203, 0x05040302}),
            14);
  EXPECT_EQ(compute("v_sat_pk_u8_i16 v2, v3", {0x0123fff0}), 0xff00);
  EXPECT_EQ(compute("v_ashr_pk_i8_i32 v2, v3, v4, 1", {-1000U, 6}), 0xffff0380);
}

TEST(Integers, MoveBits) {
  EXPECT_EQ(
      compute("v_perm_b32 v2, v3, v4, v5", {0x44332211, 0x8877, 0x0c080700}),
      0x00ff4477);
  EXPECT_EQ(
      compute("v_bitop3_b32 v2, v3, v4, v5 bitop3:0x36", {0xf0, 0xcc, 0xaa}),
      0x36);
  EXPECT_EQ(compute("v_alignbit_b32 v2, v3, v4, 8", {0x12, 0x34567800}),
            0x12345678);
  EXPECT_EQ(compute("v_ffbh_u32 v2, v3", {0}), ~0U);
}

TEST(Halves, AreClearedKeptOrChosen) {
  EXPECT_EQ(compute("v_add_u16 v2, v3, v3", {0x18001}), 2);
  EXPECT_EQ(compute("v_mad_legacy_u16 v2, v3, v3, 1", {3}), 10);
  EXPECT_EQ(compute("v_mad_u16 v2, v3, v3, 1 op_sel:[1,0,0,1]", {0x50003}),
            0x10ffff);
  EXPECT_EQ(compute("v_pk_sub_i16 v2, v3, v4 op_sel:[1,0] op_sel_hi:[0,0]",
                    {0x90001, 2}),
            0xffff0007);
  EXPECT_EQ(compute("v_pk_mul_f16 v2, v3, 2.0 op_sel_hi:[1,0] neg_hi:[1,0]",
                    {0x3c004000}),
            0xc0004400);
  EXPECT_EQ(
      compute("v_fma_mix_f32 v2, v3, v4, 1.0 op_sel:[1,0,0] op_sel_hi:[1,0,0]",
              {0x40000000, toBits(3)}),
      toBits(7));
}

TEST(Sdwa, SelectsBytesAndWords) {
  auto add = [](const char *rest) {
    return compute(
        formatText("v_add_u32_sdwa v2, sext(v3), v4 dst_sel:BYTE_2 "
                   "dst_unused:UNUSED_{} src0_sel:BYTE_1 src1_sel:WORD_1",
                   rest),
        {0xf000, 0x10000});
  };
  EXPECT_EQ(add("PAD"), 0x00f10000);
  EXPECT_EQ(add("SEXT"), 0xfff10000);
  EXPECT_EQ(add("PRESERVE"), 0xfff1ffff);
}

TEST(Floats, TakeModifiers) {
  EXPECT_EQ(compute("v_add_f32_e64 v2, -|v3|, -0.5 mul:4", {toBits(-2)}),
            toBits(-10));
  EXPECT_EQ(compute("v_max_f32_e64 v2, v3, v3 clamp", {toBits(NAN)}), 0);
  EXPECT_EQ(compute("v_add_f64 v[4:5], 1.0, 2.0\nv_cvt_f32_f64 v2, v[4:5]", {}),
            toBits(3));
  EXPECT_EQ(compute("v_cvt_f32_f64 v2, 0x40080000", {}), toBits(3));
  EXPECT_EQ(compute("v_dot2_f32_f16 v2, v3, v3, 1.0", {0x40003c00}), toBits(6));
}

TEST(Floats, TreatNansAndZeros) {
  EXPECT_EQ(compute("v_max_f32 v2, v3, v4", {toBits(NAN), toBits(1)}),
            toBits(1));
  EXPECT_EQ(compute("v_maximum3_f32 v2, v3, v4, v4", {toBits(NAN), toBits(1)}),
            toBits(NAN));
  EXPECT_EQ(compute("v_min_f32 v2, v3, v4", {0, toBits(-0.0F)}), toBits(-0.0F));
  EXPECT_EQ(compute("v_cmp_nlt_f32 vcc, v3, v3\nv_cndmask_b32 v2, 0, v2, vcc",
                    {toBits(NAN)}),
            ~0U);
  EXPECT_EQ(compute("v_cmp_class_f32 vcc, v3, v4\nv_cndmask_b32 v2, 0, v2, vcc",
                    {0x80000001, 1 << 4}),
            ~0U);
  EXPECT_EQ(compute("v_cvt_u32_f32 v2, v3", {toBits(-3)}), 0);
  EXPECT_EQ(compute("v_cvt_i32_f32 v2, v3", {toBits(1e30F)}), INT32_MAX);
}

TEST(Floats, FuseWithOneRounding) {
  float a = 1 + 0x1p-12F, c = 0x1p-80F;
  EXPECT_EQ(compute("v_fma_f32 v2, v3, v3, v4", {toBits(a), toBits(c)}),
            toBits(1 + 0x1p-11F + 0x1p-23F));
}

TEST(Floats, FollowTheMode) {
  std::string set = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, ";
  EXPECT_EQ(
      compute("s_getreg_b32 s12, hwreg(HW_REG_MODE, 3, 3)\nv_mov_b32 v2, s12",
              {}),
      6);
  EXPECT_EQ(compute("v_add_f32 v2, v3, v3", {1}), 2);
  EXPECT_EQ(compute(set + "4, 2), 0\nv_add_f32 v2, v3, v3", {1}), 0);
  EXPECT_EQ(compute("v_exp_f32 v2, v3", {toBits(-130)}), 0);
  EXPECT_EQ(compute(set + "2, 2), 3\nv_cvt_f16_f32 v2, v3", {toBits(1.9999F)}),
            0x3fff);
  EXPECT_TRUE(
      reports({set + "0, 2), 3\nv_add_f32 v2, v0, v0"}, "only to the nearest"));
}

TEST(Floats, DivideAtTheEndsOfTheirRange) {
  std::string divide = R"(
    v_div_scale_f32 v5, s[20:21], v4, v4, v3
    v_rcp_f32 v6, v5
    v_div_scale_f32 v7, vcc, v3, v4, v3
    v_fma_f32 v8, -v5, v6, 1.0
    v_fmac_f32 v6, v8, v6
    v_mul_f32 v8, v7, v6
    v_fma_f32 v9, -v5, v8, v7
    v_fmac_f32 v8, v9, v6
    v_fma_f32 v5, -v5, v8, v7
    v_div_fmas_f32 v5, v5, v6, v8
    v_div_fixup_f32 v2, v5, v4, v3)";
  for (float a : {3e-44F, 7e-36F, -3.0F, 1e30F, FLT_MAX})
    for (float b : {0.0F, 1e-42F, 3e-20F, 7.0F, -2e38F, INFINITY})
      EXPECT_EQ(compute(divide, {toBits(a), toBits(b)}), toBits(a / b))
          << a << " / " << b;
}

TEST(SmallFloats, DifferBetweenTheChips) {
  EXPECT_EQ(compute("v_cvt_f32_fp8 v2, v3", {0x40}, "gfx942"), toBits(1));
  EXPECT_EQ(compute("v_cvt_f32_fp8 v2, v3", {0x40}, "gfx950"), toBits(2));
  EXPECT_EQ(compute("v_cvt_f32_bf8 v2, v3", {0x80}, "gfx942"), toBits(NAN));
  EXPECT_EQ(compute("v_cvt_f32_bf8 v2, v3", {0x80}, "gfx950"), toBits(-0.0F));
  Words edges{toBits(-0.0F), toBits(300)};
  std::string narrow = "v_cvt_pk_fp8_f32 v2, v3, v4 op_sel:[0,0,1]";
  EXPECT_EQ(compute(narrow, edges, "gfx942"), 0x8000ffff);
  EXPECT_EQ(compute(narrow, edges, "gfx950"), 0x7980ffff);
  EXPECT_EQ(
      compute("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1\n" + narrow,
              edges, "gfx942"),
      0x7f00ffff);
}

TEST(SmallFloats, AreScaled) {
  EXPECT_EQ(compute("v_cvt_scalef32_pk_f16_fp4 v2, v3, 2.0 op_sel:[0,1,0]",
                    {0x00f10000}),
            0xca003c00);
  EXPECT_EQ(
      compute("v_cvt_scalef32_pk_fp4_f32 v2, v3, v4, 4.0 op_sel:[0,0,1,0]",
              {toBits(6), toBits(100)}),
      0xffff73ff);
}

} // namespace
} // namespace tilec::sim::amd
