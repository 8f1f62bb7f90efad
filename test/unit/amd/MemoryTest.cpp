#include "test/unit/amd/Snippet.h"

namespace tilec::sim::amd {
namespace {

using Lane = uint32_t;

/// Word i of LDS gets i, up to 255.
const std::string kFill = R"(
  v_lshlrev_b32 v3, 4, v0
  s_mov_b32 m0, 0
  buffer_load_dwordx4 v3, s[8:11], 0 offen lds
  s_waitcnt vmcnt(0)
)";

TEST(Global, AddsBasesAndOffsets) {
  EXPECT_TRUE(gives({"global_load_dword v2, v1, s[4:5] offset:8"},
                    [](Lane l) { return l + 2; }));
  EXPECT_TRUE(gives({"global_load_sbyte v2, v1, s[4:5] offset:512"},
                    [](Lane l) { return l - 128; }));
  EXPECT_TRUE(
      gives({"v_mov_b64 v[4:5], s[4:5]\nflat_load_dword v2, v[4:5] offset:12"},
            [](Lane) { return 3; }));
  EXPECT_TRUE(reports({"global_load_dword v2, v1, s[4:5] offset:3900"},
                      "out-of-bounds read by lane 49 of warp 0"));
}

TEST(Buffers, GiveZerosForEachWordOutOfRange) {
  Snippet load{"s_movk_i32 s10, 42\nbuffer_load_dwordx2 v[4:5], v1, s[8:11], 0 "
               "offen\ns_waitcnt 0\nv_add_u32 v2, v4, v5"};
  EXPECT_TRUE(gives(load, [](Lane l) {
    return l < 9 ? 2 * l + 1 : l == 9 ? 9 : 0;
  }));
}

TEST(Buffers, DropStoresOutOfRange) {
  Words out =
      Snippet{"s_mov_b64 s[8:9], s[6:7]\ns_movk_i32 s10, "
              "16\nbuffer_store_dword v1, v1, s[8:11], 0 offen offset:4"}
          .run();
  EXPECT_EQ(Words(out.begin(), out.begin() + 6), Words({0, 0, 4, 8, 0, 0}));
}

TEST(Buffers, CountTheScalarOffsetOnlyWhereThatIsKnown) {
  Snippet load{
      "s_movk_i32 s10, 0x100\nbuffer_load_dword v2, v1, s[8:11], 8 offen"};
  EXPECT_TRUE(gives(load, [](Lane l) { return l < 62 ? l + 2 : 0; }));
  load.chip = "gfx942";
  EXPECT_TRUE(reports(load, "only the scalar offset puts lane 62"));
}

TEST(Buffers, DoNotHideAnAllocationsEnd) {
  EXPECT_TRUE(reports({"s_movk_i32 s10, 0x2000\nbuffer_load_dword v2, v1, "
                       "s[8:11], 0 offen offset:4000"},
                      "out-of-bounds read by lane 24"));
}

TEST(ScalarLoads, AreBoundedAndNotCoherent) {
  Snippet load{"s_buffer_load_dwordx2 s[12:13], s[8:11], 0xffc\ns_waitcnt "
               "0\ns_add_u32 s12, s12, s13\nv_mov_b32 v2, s12"};
  EXPECT_TRUE(gives(load, [](Lane) { return 1023; }));
  EXPECT_TRUE(reports({"global_store_dword v1, v0, s[6:7]\ns_waitcnt "
                       "0\ns_load_dword s12, s[6:7], 0x0"},
                      "non-coherent read"));
}

TEST(Scratch, IsEachLanesOwn) {
  Snippet spill{"scratch_store_dword off, v1, off "
                "offset:12\nscratch_load_dword v2, off, off offset:12"};
  EXPECT_TRUE(gives(spill, [](Lane l) { return 4 * l; }));
  EXPECT_TRUE(reports(spill.edit(":12", ":16"), "out-of-bounds write"));
}

TEST(Tables, AreFoundRelativeToTheCode) {
  Snippet load{.body = R"(
    s_getpc_b64 s[12:13]
    s_add_u32 s12, s12, table@rel32@lo+4
    s_addc_u32 s13, s13, table@rel32@hi+12
    global_load_ubyte v2, v0, s[12:13])",
               .shape = {8},
               .data = R"(.type table,@object
    table:
    .ascii "\";\n\101"
    .short 258
    .zero 2
    .size table, 8)"};
  EXPECT_EQ(load.getLanes(), Words({'"', ';', '\n', 'A', 2, 1, 0, 0}));
}

TEST(Lds, TakesLoadsInTheOrderOfLanes) {
  EXPECT_TRUE(gives({kFill + "ds_read_b32 v2, v1 offset:16"},
                    [](Lane l) { return l + 4; }));
  EXPECT_TRUE(gives({"s_movk_i32 s10, 40" + kFill + "ds_read_b32 v2, v1"},
                    [](Lane l) { return l < 10 ? l : 0; }));
  EXPECT_TRUE(reports({kFill, "gfx942"}, "gfx942 has no instruction"));
}

TEST(Lds, ReadsTwoPlacesOrTransposes) {
  EXPECT_TRUE(gives({kFill + "ds_read2st64_b32 v[2:3], v1 offset0:2 offset1:1"},
                    [](Lane l) { return l + 128; }));
  // The 16-bit elements are 0, 0, 1, 0, 2, 0 and so on.
  Snippet transpose{kFill +
                    "v_lshlrev_b32 v3, 3, v0\nds_read_b64_tr_b16 v[2:3], v3"};
  EXPECT_TRUE(gives(transpose, [](Lane l) {
    uint32_t first = l / 16 * 32 + l % 16 / 2;
    return l % 2 ? 0 : first | (first + 8) << 16;
  }));
  EXPECT_TRUE(reports(transpose.edit("ds_read", "s_mov_b64 exec, 1\nds_read"),
                      "needs all 64 lanes"));
}

TEST(Lds, IsBoundedAndStartsUninitialised) {
  EXPECT_TRUE(reports({"ds_write_b32 v1, v0 offset:3844"},
                      "the address is 0x1000, and the CTA has 0x0 to 0x1000"));
  EXPECT_TRUE(reports({kFill + "ds_read_b32 v2, v1 offset:800"},
                      "uninitialised shared memory in this read by lane 56"));
}

TEST(Atomics, ReturnWhatWasThere) {
  std::string start = "v_mov_b32 v3, 0\nv_mov_b32 v2, 2\n";
  EXPECT_TRUE(gives({kFill + start + "ds_add_rtn_u32 v2, v3, v2 offset:20"},
                    [](Lane l) { return 5 + 2 * l; }));
  EXPECT_TRUE(gives({start + "buffer_atomic_sub v2, off, s[8:11], 0 sc0"},
                    [](Lane l) { return -2 * l; }));
  EXPECT_TRUE(
      gives({start +
             "v_sub_u32 v2, 0, v0\nglobal_atomic_smin v2, v3, v2, s[4:5] sc0"},
            [](Lane l) { return l ? 1 - l : 0; }));
  EXPECT_TRUE(reports({"global_atomic_add v0, v0, s[4:5]"},
                      "misaligned write by lane 1"));
}

TEST(Atomics, CompareInTheirOwnOrder) {
  std::string start = "v_mov_b32 v4, 7\nv_mov_b32 v5, 3\n";
  auto isSwapped = [](Lane l) { return l == 3 ? 7 : l; };
  EXPECT_TRUE(gives({start + "global_atomic_cmpswap v1, v[4:5], "
                             "s[4:5]\nglobal_load_dword v2, v1, s[4:5]"},
                    isSwapped));
  EXPECT_TRUE(
      gives({kFill + start + "ds_cmpst_b32 v1, v5, v4\nds_read_b32 v2, v1"},
            isSwapped));
}

/// `access` finds lane l's `stride * l` in `v3`.
uint64_t countConflicts(const std::string &chip, const std::string &access,
                        unsigned stride) {
  std::string body;
  for (unsigned offset = 0; offset < 64 * stride; offset += 256)
    body += formatText("ds_write_b32 v1, v0 offset:{}\n", offset);
  body += formatText("v_mul_u32_u24 v3, {}, v0\n{}", stride, access);
  return Snippet{body, chip, {64, 1, 16384}}.getCounters().bankConflicts;
}

TEST(Banks, ConflictWithinAPhase) {
  EXPECT_EQ(countConflicts("gfx942", "ds_read_b32 v2, v3", 4), 0);
  EXPECT_EQ(countConflicts("gfx942", "ds_read_b32 v2, v3", 128), 2 * 31);
  EXPECT_EQ(countConflicts("gfx950", "ds_read_b32 v2, v3", 128), 31);
  EXPECT_EQ(countConflicts("gfx942", "ds_read_b64 v[4:5], v3", 16), 4);
  EXPECT_EQ(countConflicts("gfx950", "ds_read_b64 v[4:5], v3", 16), 2);
  EXPECT_EQ(countConflicts("gfx950", "ds_write_b64 v3, v[4:5]", 16), 4);
  EXPECT_EQ(countConflicts("gfx942", "ds_write_b128 v3, v[4:7]", 32), 8);
  EXPECT_EQ(
      countConflicts("gfx942", "v_and_b32 v3, 3, v3\nds_read_u8 v2, v3", 5), 0);
}

TEST(Banks, ServeWideReadsInPhasesThatAreNotRuns) {
  for (const char *chip : {"gfx942", "gfx950"}) {
    auto count = [&](const char *lanes) {
      return countConflicts(chip,
                            formatText("s_mov_b32 exec_hi, 0\ns_mov_b32 "
                                       "exec_lo, {}\nds_read_b128 v[4:7], v3",
                                       lanes),
                            256);
    };
    EXPECT_EQ(count("0x11"), 0);
    EXPECT_EQ(count("0x100001"), 1);
    EXPECT_EQ(count("0x1001"), chip == std::string("gfx950"));
    EXPECT_EQ(countConflicts(chip, "ds_read_b128 v[4:7], v3", 16), 0);
  }
}

TEST(Counters, CountSectorsOnceForAWave) {
  EXPECT_EQ(Snippet{"global_load_dword v2, v1, s[4:5] offset:4"}
                .getCounters()
                .globalSectors,
            9);
}

} // namespace
} // namespace tilec::sim::amd
