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
  /// The PTX version to ask LLVM for: 87 for 8.7.
  int ptxVersion;
  /// The most shared memory that one CTA may have.
  int64_t sharedBytes;
  /// TMA, WGMMA, clusters, `stmatrix`, `setmaxnreg` and dependent launches.
  bool isHopper;
};

inline constexpr std::array<Target, 5> kTargets{{
    {"sm_90a", 90, 87, 232448, true},
    {"sm_80", 80, 87, 166912, false},
    {"sm_86", 86, 87, 101376, false},
    {"sm_89", 89, 87, 101376, false},
    {"sm_120", 120, 87, 101376, false},
}};

/// Null if there is no such target.
inline const Target *findTarget(llvm::StringRef name) {
  const auto *found = llvm::find_if(
      kTargets, [&](const Target &target) { return target.name == name; });
  return found == kTargets.end() ? nullptr : &*found;
}

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_TARGET_H
