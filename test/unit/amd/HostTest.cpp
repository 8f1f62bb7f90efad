#include "test/unit/amd/Snippet.h"

#include <algorithm>
#include <cstring>

namespace tilec::sim::amd {
namespace {

/// The halves of a message's words, as operands.
using Halves = std::vector<std::string>;

Halves operator+(Halves left, const Halves &right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Halves spell(std::string text) {
  text.resize(text.size() / 8 * 8 + 8);
  Halves halves;
  for (size_t i = 0; i < text.size(); i += 4) {
    uint32_t half = 0;
    std::memcpy(&half, &text[i], 4);
    halves.push_back(formatText("{:#x}", half));
  }
  return halves;
}

/// Pops a packet, for the lanes of `s[20:21]`: `v[4:5]` points at it, its
/// header is at `v8` and each lane's payload at `v9`.
constexpr std::string_view kTakePacket = R"(
s_load_dwordx2 s[12:13], s[0:1], 0x18
s_waitcnt 0
s_load_dwordx4 s[16:19], s[12:13], 0x0
s_load_dwordx2 s[14:15], s[12:13], 0x28
v_mov_b32 v2, 0
s_mov_b64 exec, 1
.Lpop:
global_load_dwordx2 v[6:7], v2, s[12:13] offset:24 sc0 sc1
s_waitcnt 0
v_and_b32 v3, s14, v6
v_mul_lo_u32 v8, v3, 24
global_load_dwordx2 v[4:5], v8, s[16:17] sc0 sc1
s_waitcnt 0
global_atomic_cmpswap_x2 v[4:5], v2, v[4:7], s[12:13] offset:24 sc0 sc1
s_waitcnt 0
v_cmp_ne_u64 vcc, v[4:5], v[6:7]
s_cbranch_vccnz .Lpop
v_readfirstlane_b32 s22, v3
s_mov_b64 s[20:21], 9
s_mov_b64 exec, s[20:21]
v_and_b32 v9, 63, v0
v_lshl_add_u32 v9, s22, 6, v9
v_lshlrev_b32 v9, 6, v9
v_mov_b32 v10, 1
v_mov_b32 v11, 0
)";

/// Sends the payload, and leaves the answer in `v[10:11]`.
constexpr std::string_view kCallHost = R"(
global_store_dwordx2 v9, v[10:11], s[18:19]
s_mov_b64 exec, 1
v_mov_b64 v[12:13], s[20:21]
v_mov_b32 v14, 2 ; the service
v_mov_b32 v15, 1
global_store_dwordx4 v8, v[12:15], s[16:17] offset:8
.Lpush{0}:
global_load_dwordx2 v[6:7], v2, s[12:13] offset:32 sc0 sc1
s_waitcnt 0
global_store_dwordx2 v8, v[6:7], s[16:17]
global_atomic_cmpswap_x2 v[12:13], v2, v[4:7], s[12:13] offset:32 sc0 sc1
s_waitcnt 0
v_cmp_ne_u64 vcc, v[12:13], v[6:7]
s_cbranch_vccnz .Lpush{0}
s_sendmsg sendmsg(MSG_INTERRUPT)
.Lspin{0}:
global_load_dword v12, v8, s[16:17] offset:20 sc0 sc1
s_waitcnt 0
v_cmp_ne_u32 vcc, 0, v12
s_cbranch_vccnz .Lspin{0}
s_mov_b64 exec, s[20:21]
global_load_dwordx2 v[10:11], v9, s[18:19]
s_waitcnt 0
)";

/// Lanes 0 and 3 of each wave send a message, in as many calls as it takes.
Snippet send(bool toStderr, const Halves &text) {
  constexpr size_t kHalvesPerCall = 14;
  Halves halves = Halves{toStderr ? "1" : "0", "0"} + text;
  std::string body(kTakePacket);
  for (size_t first = 0; first < halves.size(); first += kHalvesPerCall) {
    size_t count = std::min(kHalvesPerCall, halves.size() - first);
    for (size_t i = 0; i < count; ++i)
      body += formatText("v_mov_b32 v12, {}\n"
                         "global_store_dword v9, v12, s[18:19] offset:{}\n",
                         halves[first + i], 8 + 4 * i);
    bool ends = first + count == halves.size();
    body += formatText("v_or_b32 v10, {}, v10", count / 2 << 5 | 2 * ends);
    body += formatText(kCallHost, first);
  }
  return {.body = body, .shape = {128, 1, 0}, .ctas = 3};
}

TEST(Host, PrintsEachLanesMessageWhole) {
  const std::string kLong(60, '.');
  Snippet snippet =
      send(false, spell("%d:%lld %s %g%%" + kLong + "\n") +
                      Halves{"s2", "7", "v0", "0"} + spell("8 bytes.") +
                      Halves{"0", "0x40040000"});
  using enum Completion;
  for (const char *chip : {"gfx942", "gfx950"})
    for (const Options &options :
         std::initializer_list<Options>{{Early}, {Late}, {Seeded, 1}}) {
      snippet.chip = chip;
      testing::internal::CaptureStdout();
      std::string report = snippet.getReport(options);
      std::string text = testing::internal::GetCapturedStdout();
      EXPECT_EQ(report, "");
      EXPECT_EQ(std::ranges::count(text, '\n'), 12);
      for (int cta : {0, 1, 2})
        for (int thread : {0, 3, 64, 67})
          EXPECT_NE(text.find(formatText("{}:{} 8 bytes. 2.5%{}\n", cta, thread,
                                         kLong)),
                    text.npos);
    }
}

TEST(Host, ReportsTheAssertionOfTheWaveThatTraps) {
  Snippet snippet =
      send(true, spell("a.tile:7: k: assertion failed: CTA %d: too far\n") +
                     Halves{"s2", "0"});
  snippet.shape.threads = 64;
  testing::internal::CaptureStderr();
  EXPECT_EQ(snippet.getReport(), "");
  EXPECT_NE(testing::internal::GetCapturedStderr().find(
                "a.tile:7: k: assertion failed: CTA 1: too far\n"),
            std::string::npos);

  snippet.body += "s_cmp_eq_u32 s2, 2\ns_cbranch_scc0 .Lend\ns_trap 2\n.Lend:";
  const std::string kReport =
      "error: assertion failed in lane 0 of warp 0 of CTA 2: CTA 2: too far";
  EXPECT_TRUE(reports(snippet, "a.tile:7: " + kReport));
  EXPECT_TRUE(
      reports(snippet.edit("s_trap", ".file 1 \"a.tile\"\n.loc 1 7 5\ns_trap"),
              "a.tile:7:5: " + kReport));
}

TEST(Host, HidesNoRaceOfTheKernel) {
  Snippet snippet = send(true, spell(""));
  EXPECT_TRUE(isClean(snippet));
  // The first wave writes before its call, and the second reads after its own.
  snippet.ctas = 1;
  snippet.body = "global_store_dword v1, v0, s[6:7]" + snippet.body +
                 "v_mov_b32 v3, 0\nglobal_load_dword v3, v3, s[6:7]";
  EXPECT_TRUE(reports(snippet, "race on global memory"));
}

TEST(Host, ReportsWhatItCannotServe) {
  EXPECT_TRUE(reports(send(false, spell("%d")), "a printf ends before"));
  EXPECT_TRUE(reports(send(false, spell("%n")), "cannot print '%n'"));
  Snippet snippet = send(false, spell(""));
  EXPECT_TRUE(reports(snippet.edit("2 ; the service", "3"),
                      "does not know the host's service 3"));
  EXPECT_TRUE(reports(snippet.edit("v_mov_b32 v10, 1", "v_mov_b32 v10, 0"),
                      "a printf goes on that has not begun"));
  EXPECT_TRUE(reports(snippet.edit("v_mov_b32 v15, 1", "v_mov_b32 v15, 0"),
                      "but not ready"));
}

} // namespace
} // namespace tilec::sim::amd
