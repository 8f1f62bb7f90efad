#include "simulator/Launch.h"
#include "simulator/Text.h"
#include "simulator/instructions/Decoder.h"
#include "simulator/instructions/Library.h"

#include <algorithm>

namespace tilec::sim {
namespace {

Action decodeBranch(Decoder &decoder) {
  decoder.take("uni");
  decoder.require(decoder.getOperandCount() == 1);
  return [target = decoder.getLiteral(0)](Warp &warp, LaneMask lanes) {
    warp.jump(lanes, target);
  };
}

Action decodeIndexedBranch(Decoder &decoder) {
  decoder.take("uni");
  decoder.require(decoder.getOperandCount() == 2);
  Slot index = decoder.getSource(0);
  std::vector<uint32_t> targets;
  for (const Operand &label : decoder.getOperand(1).items) {
    decoder.require(label.kind == Operand::Kind::Bits);
    targets.push_back(label.value);
  }
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes)) {
      uint32_t choice = warp[index][lane];
      if (choice >= targets.size())
        warp.fail(formatText("{} branches to entry {} of a table of {}",
                             warp.getName(), choice, targets.size()));
      warp.jump(getLaneBit(lane), targets[choice]);
    }
  };
}

/// The registers that each thread starts with, or 0 if ptxas cannot know.
uint32_t getEntryRegisters(const Program &program) {
  auto get = [&](std::string_view name) {
    auto found = program.directives.find(name);
    return found == program.directives.end() ? 0 : found->second;
  };
  constexpr uint32_t kProcessorRegisters = 65536;
  uint32_t count = get(".maxnreg");
  uint64_t threads = alignUp(std::max(get(".reqntid"), get(".maxntid")), 128) *
                     get(".minnctapersm");
  if (!count && threads)
    count = kProcessorRegisters / threads / 8 * 8;
  return std::min(count, program.largestRegisterBudget);
}

Action decodeRegisterBudget(Decoder &decoder) {
  bool grows = decoder.takeOne({"dec", "inc"}) == 1;
  decoder.require(decoder.take("sync") && decoder.take("aligned"));
  decoder.takeType();
  uint32_t budget = decoder.getLiteral(0);
  if (budget < 24 || budget > 256 || budget % 8)
    decoder.fail("setmaxnreg takes a multiple of 8 from 24 to 256");
  uint32_t &largest = decoder.program.largestRegisterBudget;
  largest = std::max(largest, budget);
  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.converge(lanes))
      return;
    uint32_t &held = warp.state.registerBudget;
    uint32_t &spare = warp.cta.spareRegisters;
    if (!held)
      held = getEntryRegisters(warp.program);
    if (!held)
      warp.fail("ptxas ignores setmaxnreg unless the kernel has .maxnreg, or "
                ".minnctapersm with .reqntid or .maxntid");
    if (grows ? budget < held : budget > held)
      warp.fail(formatText("{} has {} registers, so it cannot {} them to {}",
                           warp.getName(), held, grows ? "raise" : "lower",
                           budget));
    if (spare + held < budget)
      return warp.block([&, budget] {
        return formatText("to go from {} to {} registers, but other warps "
                          "have given up only {}",
                          held, budget, spare);
      });
    spare += held - budget;
    held = budget;
    if (!grows)
      warp.cta.wake();
  };
}

} // namespace

void addControlInstructions(InstructionTable &table) {
  table["bra"] = decodeBranch;
  table["brx.idx"] = decodeIndexedBranch;
  table["call"] = decodeLibraryCall;
  table["exit"] = [](Decoder &) -> Action { return &Warp::exit; };
  table["trap"] = [](Decoder &) -> Action {
    return [](Warp &warp, LaneMask lanes) {
      warp.fail(formatText("lane {} of {} trapped", getFirstLane(lanes),
                           warp.getName()));
    };
  };
  table["nanosleep.u32"] = [](Decoder &) -> Action { return doNothing; };
  table["setmaxnreg"] = decodeRegisterBudget;
  table["griddepcontrol.launch_dependents"] = [](Decoder &) -> Action {
    return doNothing;
  };
  table["griddepcontrol.wait"] = [](Decoder &) -> Action {
    return [](Warp &warp, LaneMask lanes) {
      warp.clock.acquire(warp.widen(lanes), kPreviousGrid, 1);
    };
  };
}

} // namespace tilec::sim
