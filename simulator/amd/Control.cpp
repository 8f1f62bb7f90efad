#include "simulator/Launch.h"
#include "simulator/Text.h"
#include "simulator/amd/Decoder.h"
#include "simulator/amd/Host.h"

/// Branches, waits, the barrier and the mode.
namespace tilec::sim::amd {
namespace {

void doNothing(Wave &) {}

Decode makeBranch(bool (*isTaken)(Wave &)) {
  return [=](Decoder &decoder) -> Operation {
    uint32_t target = decoder.takeLabel();
    decoder.footprint.target = target;
    decoder.footprint.fallsThrough = !decoder.hasWord("branch");
    if (decoder.getWords().back().starts_with("vcc"))
      decoder.footprint.reads.push_back(kVcc);
    return [=](Wave &wave) {
      if (isTaken(wave))
        wave.warp.jump(wave.warp.getLiveLanes(), target);
    };
  };
}

Operation decodeWait(Decoder &decoder) {
  constexpr Time kMostVector = 63, kMostLds = 15;
  std::optional<Time> vmcnt = decoder.takeNumber("vmcnt"),
                      lgkmcnt = decoder.takeNumber("lgkmcnt");
  decoder.takeNumber("expcnt");
  if (decoder.getOperandsLeft()) {
    int64_t bits = decoder.takeInteger();
    vmcnt = (bits & 15) | (bits >> 14 & 3) << 4;
    lgkmcnt = bits >> 8 & 15;
  }
  decoder.require(vmcnt.value_or(0) >= 0 && vmcnt <= kMostVector &&
                  lgkmcnt.value_or(0) >= 0 && lgkmcnt <= kMostLds);
  // No counter goes past its largest count, so every wait covers what is older.
  vmcnt = vmcnt.value_or(kMostVector);
  lgkmcnt = lgkmcnt.value_or(kMostLds);
  return [=](Wave &wave) { wave.waits.await(vmcnt, lgkmcnt); };
}

/// It waits for no memory, so it passes on only what waits have covered.
void passBarrier(Wave &wave) {
  Warp &warp = wave.warp;
  Barrier &barrier = warp.cta.barriers[0];
  if (!warp.state.isAtBarrier) {
    warp.state.isAtBarrier = true;
    warp.clock.release(kAllLanes, barrier.gathered);
    ++barrier.arrived;
    barrier.waiters.push_back(&warp);
    warp.cta.update(barrier);
  }
  if (!warp.state.barrierVotes)
    return warp.block([&] {
      return formatText("at s_barrier, which {} of {} warps have reached",
                        barrier.arrived, warp.cta.liveWarps);
    });
  warp.state.barrierVotes.reset();
  warp.state.isAtBarrier = false;
}

Operation decodeEnd(Decoder &decoder) {
  decoder.footprint.fallsThrough = false;
  return [](Wave &wave) { wave.warp.exit(wave.warp.getLiveLanes()); };
}

Operation decodeTrap(Decoder &decoder) {
  decoder.takeInteger();
  return [](Wave &wave) {
    if (wave.host)
      wave.host->reportAssertion(wave.warp);
    wave.warp.fail(formatText("{} traps", wave.warp.getName()));
  };
}

Operation decodeInterrupt(Decoder &decoder) {
  decoder.require(decoder.takeText() == "sendmsg(MSG_INTERRUPT)");
  return [](Wave &wave) { wave.host->serve(wave.warp); };
}

Operation decodeNop(Decoder &decoder) {
  decoder.footprint.waitStates += decoder.takeInteger() & 15;
  return doNothing;
}

Operation decodeHint(Decoder &decoder) {
  decoder.takeInteger();
  return doNothing;
}

/// A field as in `hwreg(HW_REG_MODE, 23, 1)`: its lowest bit and its mask.
std::pair<unsigned, uint32_t> takeModeField(Decoder &decoder) {
  constexpr std::string_view kOpening = "hwreg(HW_REG_MODE";
  std::string_view text = decoder.takeText();
  decoder.require(text.starts_with(kOpening) && text.ends_with(')'));
  auto numbers = splitWords(
      text.substr(kOpening.size(), text.size() - kOpening.size() - 1));
  if (numbers.empty())
    return {0, UINT32_MAX};
  uint64_t first = parseInteger(numbers.front()).value_or(-1),
           size = parseInteger(numbers.back()).value_or(-1);
  decoder.require(numbers.size() == 2 && first < 32 && size <= 32);
  return {first, getLowBits(UINT32_MAX, size) << first};
}

Operation decodeSetMode(Decoder &decoder) {
  auto [first, mask] = takeModeField(decoder);
  return [=, source = decoder.takeScalarSource(kU32)](Wave &wave) {
    wave.mode.bits =
        (wave.mode.bits & ~mask) | (wave.readScalar(source) << first & mask);
  };
}

Operation decodeGetMode(Decoder &decoder) {
  Registers result = decoder.writeScalar(1);
  auto [first, mask] = takeModeField(decoder);
  return [=](Wave &wave) {
    wave.writeScalar(result, (wave.mode.bits & mask) >> first);
  };
}

Operation decodeIndexOn(Decoder &decoder) {
  Source index = decoder.takeScalarSource(kU32);
  std::string_view text = decoder.takeText();
  decoder.require(text.starts_with("gpr_idx("));
  unsigned operands = 0;
  for (std::string_view name : {"DST", "SRC2", "SRC1", "SRC0"})
    operands = operands << 1 | (text.find(name) != text.npos);
  return [=](Wave &wave) {
    wave.writeScalar(kM0, wave.readScalar(index) & 0xff);
    wave.indexedOperands = operands;
  };
}

/// It ticks once for each instruction of the launch.
Operation decodeClock(Decoder &decoder) {
  decoder.footprint.queue = Queue::Scalar;
  return [result = decoder.writeScalar(2)](Wave &wave) {
    wave.writeScalar(result, wave.warp.launch.time);
  };
}

/// Code has no addresses here, so those of variables are relative to 0.
Operation decodeGetPc(Decoder &decoder) {
  return [result = decoder.writeScalar(2)](Wave &wave) {
    wave.writeScalar(result, 0);
  };
}

} // namespace

void addControlInstructions(InstructionTable &table) {
  table.add("s_branch", makeBranch([](Wave &) { return true; }));
  table.add("s_cbranch_scc0", makeBranch([](Wave &wave) { return !wave.scc; }));
  table.add("s_cbranch_scc1", makeBranch([](Wave &wave) { return wave.scc; }));
  table.add("s_cbranch_vccz",
            makeBranch([](Wave &wave) { return wave.readScalar(kVcc) == 0; }));
  table.add("s_cbranch_vccnz",
            makeBranch([](Wave &wave) { return wave.readScalar(kVcc) != 0; }));
  table.add("s_cbranch_execz",
            makeBranch([](Wave &wave) { return wave.getExec() == 0; }));
  table.add("s_cbranch_execnz",
            makeBranch([](Wave &wave) { return wave.getExec() != 0; }));
  table.add("s_waitcnt", decodeWait);
  table.add("s_barrier", [](Decoder &) -> Operation { return passBarrier; });
  table.add("s_endpgm", decodeEnd);
  table.add("s_trap", decodeTrap);
  table.add("s_sendmsg", decodeInterrupt);
  table.add("s_nop", decodeNop);
  table.add("v_nop", [](Decoder &) -> Operation { return doNothing; });
  table.add("s_{setprio,sleep}", decodeHint);
  table.add("s_setreg{,_imm32}_b32", decodeSetMode);
  table.add("s_getreg_b32", decodeGetMode);
  table.add("s_memrealtime", decodeClock);
  table.add("s_getpc_b64", decodeGetPc);
  table.add("s_set_gpr_idx_on", decodeIndexOn);
  table.add("s_set_gpr_idx_off", [](Decoder &) -> Operation {
    return [](Wave &wave) { wave.indexedOperands = 0; };
  });
}

} // namespace tilec::sim::amd
