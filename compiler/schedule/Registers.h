#ifndef TILEC_COMPILER_SCHEDULE_REGISTERS_H
#define TILEC_COMPILER_SCHEDULE_REGISTERS_H

#include "compiler/schedule/Target.h"
#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec {

/// What a thread needs for addresses and counters, beside its tiles.
inline constexpr int64_t kSpareRegisters = 24;

/// The registers that each thread has.
struct RegisterBudget {
  /// When the kernel starts.
  int64_t entry;
  /// After the producer has given up what it can; else the same as `entry`.
  int64_t producer, consumer;
};

/// A producer that only issues TMA copies needs fewer registers than one whose
/// threads compute addresses.
inline RegisterBudget getRegisterBudget(const Target &target, int64_t warps,
                                        int64_t producerWarps, bool onlyTma) {
  // Each quarter of an SM has 512 registers for each lane, dealt out in eights.
  auto share = [](int64_t registers, int64_t among) {
    return registers / among / 8 * 8;
  };
  int64_t groups =
      (warps + producerWarps + tilegpu::kGroupWarps - 1) / tilegpu::kGroupWarps;
  int64_t entry = std::min<int64_t>(share(512, groups), 255);
  if (!target.isHopper || producerWarps != tilegpu::kGroupWarps ||
      (warps != 8 && warps != 12))
    return {entry, entry, entry};
  int64_t consumer = share((entry * groups) - (onlyTma ? 24 : 56), groups - 1);
  return {entry, (entry * groups) - (consumer * (groups - 1)), consumer};
}

inline bool isFedOnlyByTma(tilegpu::ProgramOp program) {
  return llvm::all_of(program.getOps<tilegpu::RingOp>(),
                      [](tilegpu::RingOp ring) {
                        return ring.getEngine() == tilegpu::CopyEngine::Tma;
                      });
}

inline RegisterBudget getRegisterBudget(tilegpu::ProgramOp program) {
  tilegpu::ScheduleAttr schedule = program.getSchedule();
  return getRegisterBudget(*findTarget(schedule.getTarget()),
                           schedule.getWarps(), schedule.getProducerWarps(),
                           isFedOnlyByTma(program));
}

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_REGISTERS_H
