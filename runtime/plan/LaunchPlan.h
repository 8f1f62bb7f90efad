/// A kernel's host code, as plain data that needs no compiler to run.
///
/// It is a program over 64-bit registers. A number takes one, as in Numbers.h.
/// A tensor takes a run of them: its address, then each stride in elements. An
/// encoded tensor map takes 16. A launch passes registers as its parameters.
///
///   for n in grid(tiles(N, 64)): y[n] = x[n]
///
/// has the inputs x in r0-r1, y in r2-r3 and N in r4, starts with 64 in r5, and
/// takes two steps:
///
///   Compute{CeilDivide, I64, r6, r4, r5}
///   Launch{"copy", clusters: r6, parameters: r0, r2, r4}

#ifndef TILEC_RUNTIME_PLAN_LAUNCHPLAN_H
#define TILEC_RUNTIME_PLAN_LAUNCHPLAN_H

#include "runtime/kernel/Arithmetic.h"
#include "runtime/plan/Device.h"

#include <algorithm>
#include <variant>
#include <vector>

namespace tilec::plan {

using Register = uint32_t;

inline constexpr uint32_t kTensorMapRegisters =
    sizeof(EncodedTensorMap) / sizeof(uint64_t);

struct Compute {
  Opcode opcode;
  ElementType type;
  Register result;
  std::array<Register, 3> operands;
};

/// Gives 1 if `a` stands to `b` in one of the `relations`, else 0.
struct Compare {
  uint8_t relations;
  ElementType type;
  Register result, a, b;
};

struct Convert {
  ElementType from, to;
  Register result, source;
};

/// Copies `count` registers.
struct Copy {
  Register result, source;
  uint32_t count;
};

/// Goes on at step `target` if `condition` is 0.
struct JumpUnless {
  Register condition;
  uint32_t target;
};

struct GetProcessors {
  Register result;
};

/// Fails the call with `message`, which is complete, if `condition` is 0.
struct Assert {
  Register condition;
  std::string message;
  /// The error is a `ValueError`.
  bool blamesArguments = false;
};

/// Prints a line, with each value between two pieces of `text`.
struct Print {
  std::vector<std::string> text;
  std::vector<std::pair<Register, ElementType>> values;
};

/// Makes a row-major tensor, with its rows padded to `alignment` bytes.
/// Lifetimes.h says when its memory goes back.
struct Scratch {
  Register result;
  ElementType type;
  std::vector<Register> extents;
  uint32_t alignment;
  bool zeroed;
  /// The tensor's facts promise that a tensor map can describe it.
  bool mappable;
  /// What goes before and after the reason, if it cannot be made.
  std::string errorPrefix, errorSuffix;
};

/// Completes `map` from registers, innermost dimension first, and encodes it.
struct MakeTensorMap {
  Register result;
  TensorMap map;
  Register address;
  std::vector<Register> extents, strides;
};

struct Launch {
  std::string function;
  LaunchShape shape;
  /// Launches no more clusters than can be resident.
  bool persistent;
  Register clusters;
  std::vector<Register> parameters;
  /// Its clusters take over from those that have not started. So it launches
  /// all, unless it has to leave some of the GPU to others.
  bool isStealing = false;
};

/// Fills an `Out` with zeros, if it was allocated for this call.
struct ZeroOutput {
  /// Its index in the signature.
  int parameter;
};

struct ZeroScratch {
  Register address, bytes;
};

/// Gives a member of a list as a tensor's registers, and then its extents. All
/// are 0 if `index` is outside the list.
struct GetMember {
  Register result;
  /// The list's index in the signature.
  int parameter;
  Register index;
};

using Step = std::variant<Compute, Compare, Convert, Copy, JumpUnless,
                          GetProcessors, Assert, Print, Scratch, MakeTensorMap,
                          Launch, ZeroOutput, ZeroScratch, GetMember>;

/// Where a parameter's value goes before the first step.
struct Input {
  /// Its index in the signature.
  int parameter;
  Register first;
};

struct LaunchPlan {
  /// What each register starts as.
  std::vector<uint64_t> registers;
  std::vector<Input> inputs;
  std::vector<Step> steps;

  /// The most that a CTA of any launch takes.
  uint32_t getSharedBytes() const {
    uint32_t most = 0;
    for (const Step &step : steps)
      if (const auto *launch = std::get_if<Launch>(&step))
        most = std::max(most, launch->shape.sharedBytes);
    return most;
  }
};

} // namespace tilec::plan

#endif // TILEC_RUNTIME_PLAN_LAUNCHPLAN_H
