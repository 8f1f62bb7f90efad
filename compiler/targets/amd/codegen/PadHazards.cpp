// LLVM 22 looks back for a hazard depth first, and enters no block twice. So if
// it takes the long way round a branch first, it pads too little for the short
// one. Here it looks again, with each block's nearest predecessor first.

#include "compiler/targets/amd/codegen/PadHazards.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/ScheduleHazardRecognizer.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

using namespace llvm;

namespace tilec::amd {

static int64_t countWaitStates(const MachineBasicBlock &block,
                               const TargetInstrInfo &info) {
  int64_t count = 0;
  for (const MachineInstr &each : block.instrs()) {
    if (info.getName(each.getOpcode()) == "S_NOP")
      count += each.getOperand(0).getImm() + 1;
    else
      count +=
          !each.isMetaInstruction() && !each.isBundle() && !each.isInlineAsm();
  }
  return count;
}

static void sortPredecessors(MachineFunction &function,
                             const TargetInstrInfo &info) {
  // From the function's start to each block's end.
  DenseMap<MachineBasicBlock *, int64_t> distances;
  auto getDistance = [&](MachineBasicBlock *block) {
    return distances.lookup_or(block, std::numeric_limits<int32_t>::max());
  };
  for (MachineBasicBlock *block :
       ReversePostOrderTraversal<MachineFunction *>(&function)) {
    sort(block->predecessors(),
         [&](auto *a, auto *b) { return getDistance(a) < getDistance(b); });
    int64_t start = block->pred_empty() ? 0 : getDistance(*block->pred_begin());
    distances[block] = start + countWaitStates(*block, info);
  }
}

/// Returns whether anything was missing.
static bool pad(MachineFunction &function, const TargetInstrInfo &info) {
  std::unique_ptr<ScheduleHazardRecognizer> hazards(
      info.CreateTargetPostRAHazardRecognizer(function));
  bool hasPadded = false;
  for (MachineBasicBlock &block : function) {
    for (MachineInstr &each : block) {
      unsigned missing = hazards->PreEmitNoops(&each);
      hasPadded |= missing > 0;
      hazards->EmitNoops(missing);
      info.insertNoops(block, each.getIterator(), missing);
      hazards->EmitInstruction(&each);
      if (hazards->atIssueLimit())
        hazards->AdvanceCycle();
    }
  }
  return hasPadded;
}

namespace {
struct PadHazards : MachineFunctionPass {
  static inline char id = 0;
  PadHazards() : MachineFunctionPass(id) {}

  bool runOnMachineFunction(MachineFunction &function) override {
    const TargetInstrInfo &info = *function.getSubtarget().getInstrInfo();
    // Padding may change which way is the shortest.
    sortPredecessors(function, info);
    while (pad(function, info))
      sortPredecessors(function, info);
    return true;
  }
};
} // namespace

Pass *createPadHazardsPass() { return new PadHazards; }

} // namespace tilec::amd
