#ifndef TILEC_COMPILER_SCHEDULE_TARGET_H
#define TILEC_COMPILER_SCHEDULE_TARGET_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

#include <array>

namespace tilec {

/// What the scheduler and the lowering need to know about a kind of GPU.
struct Target {
  /// As ptxas and LLVM spell it.
  llvm::StringLiteral name;
  /// 90 for sm_90a.
  int capability;
  /// 80 for PTX 8.0. A kernel asks for more only if it has newer instructions.
  int leastPtxVersion;
  /// The most shared memory that one CTA may have.
  int64_t sharedBytes;
  /// TMA, WGMMA, clusters, `stmatrix`, `setmaxnreg` and dependent launches.
  bool isHopper;
};

inline constexpr std::array<Target, 5> kTargets{{
    {"sm_90a", 90, 80, 232448, true},
    {"sm_80", 80, 80, 166912, false},
    {"sm_86", 86, 80, 101376, false},
    {"sm_89", 89, 80, 101376, false},
    {"sm_120", 120, 87, 101376, false},
}};

/// On a module of device code that needs more than its target's least PTX.
inline constexpr llvm::StringLiteral kPtxVersionAttr = "tilegpu.ptx_version";

/// Null if there is no such target.
inline const Target *findTarget(llvm::StringRef name) {
  const auto *found = llvm::find_if(
      kTargets, [&](const Target &target) { return target.name == name; });
  return found == kTargets.end() ? nullptr : &*found;
}

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_TARGET_H
