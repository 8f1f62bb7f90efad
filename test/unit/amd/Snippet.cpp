#include "test/unit/amd/Snippet.h"

#include "tilec/Error.h"

#include <array>
#include <numeric>

namespace tilec::sim::amd {

std::string Snippet::getAssembly() const {
  return formatText(R"(.amdgcn_target "amdgcn-amd-amdhsa--{}"
.type snippet,@function
snippet:
s_mov_b64 s[30:31], s[0:1]
s_mov_b64 s[0:1], s[2:3]
s_mov_b32 s2, s4
s_load_dwordx4 s[4:7], s[0:1], 0x0
v_lshlrev_b32_e32 v1, 2, v0
s_waitcnt lgkmcnt(0)
s_mov_b64 s[8:9], s[4:5]
s_movk_i32 s10, 0x1000
s_mov_b32 s11, 0x27000
{}
s_endpgm
.section .rodata
{}
.amdhsa_kernel snippet
  .amdhsa_private_segment_fixed_size 16
  .amdhsa_user_sgpr_dispatch_ptr 1
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 160
  .amdhsa_next_free_sgpr 32
  .amdhsa_accum_offset 128
  .amdhsa_float_denorm_mode_32 3
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.kernels:
  - .args:
      - .offset: 0
        .size: 8
        .value_kind: global_buffer
      - .offset: 8
        .size: 8
        .value_kind: global_buffer
      - .offset: 16
        .size: 4
        .value_kind: hidden_block_count_x
      - .offset: 24
        .size: 8
        .value_kind: hidden_hostcall_buffer
    .group_segment_fixed_size: 0
    .max_flat_workgroup_size: 1024
    .name: snippet
.end_amdgpu_metadata
)",
                    chip, body, data);
}

Words Snippet::run(Simulator &simulator) const {
  std::unique_ptr<DeviceModule> module = simulator.load(getAssembly(), "");
  Words words(1024);
  std::span bytes = std::as_writable_bytes(std::span(words));
  uint64_t in = simulator.allocate(bytes.size(), nullptr);
  uint64_t out = simulator.allocate(bytes.size(), nullptr);
  simulator.write(out, bytes);
  std::iota(words.begin(), words.end(), 0);
  simulator.write(in, bytes);
  module->getFunction("snippet", shape)
      ->launch(ctas, std::array<void *, 2>{&in, &out}, nullptr);
  simulator.read(out, bytes);
  return words;
}

Words Snippet::getLanes() const {
  Snippet storing = *this;
  storing.body +=
      "\ns_waitcnt 0\ns_nop 15\ns_nop 3\nglobal_store_dword v1, v2, s[6:7]";
  Words words = storing.run();
  words.resize(shape.threads);
  return words;
}

LineCounters Snippet::getCounters() const {
  std::unique_ptr<Simulator> simulator = createSimulator();
  run(*simulator);
  return simulator->getCounters().back();
}

std::string Snippet::getReport(const Options &options) const try {
  run(*createSimulator(options));
  return "";
} catch (const Error &error) {
  return error.what();
}

Snippet Snippet::edit(std::string_view text,
                      std::string_view replacement) const {
  Snippet edited = *this;
  edited.body.replace(body.find(text), text.size(), replacement);
  return edited;
}

testing::AssertionResult reports(const Snippet &snippet,
                                 std::string_view part) {
  using enum Completion;
  for (const Options &options : std::initializer_list<Options>{
           {Early}, {Late}, {Seeded, 1}, {Seeded, 2}, {Seeded, 3}}) {
    std::string report = snippet.getReport(options);
    if (part.empty() ? !report.empty() : report.find(part) == report.npos)
      return testing::AssertionFailure()
             << snippet.body << "\norder "
             << static_cast<int>(options.completion) << ", seed "
             << options.seed << ": " << (report.empty() ? "no report" : report);
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult isClean(const Snippet &snippet) {
  return reports(snippet, "");
}

testing::AssertionResult
gives(const Snippet &snippet,
      const std::function<uint32_t(uint32_t)> &getExpected) {
  Words lanes = snippet.getLanes();
  for (uint32_t lane = 0; lane < lanes.size(); ++lane)
    if (lanes[lane] != getExpected(lane))
      return testing::AssertionFailure()
             << formatText("{}\nlane {} has {:#x}, not {:#x}", snippet.body,
                           lane, lanes[lane], getExpected(lane));
  return testing::AssertionSuccess();
}

} // namespace tilec::sim::amd
