#ifndef TILEC_SIMULATOR_PROGRAM_H
#define TILEC_SIMULATOR_PROGRAM_H

#include "simulator/ptx/Kernel.h"

#include <functional>

namespace tilec::sim {

class Warp;

struct Predicate {
  Slot slot = 0;
  bool isNegated = false;
};

/// Executes one instruction in the lanes given, of which there is at least one.
using Action = std::function<void(Warp &, LaneMask)>;

struct Instruction {
  Action action;
  std::optional<Predicate> guard;
};

/// An entry function, decoded. A `pc` is an index into `code`.
struct Program {
  Program(const Module &module, const Function &entry,
          const SymbolTable &symbols);

  bool isSameSource(uint32_t pc, uint32_t other) const {
    const Place &a = places[pc], &b = places[other];
    return pc == other || (a.source.line && a.source == b.source);
  }

  const Module &module;
  const Function &entry;
  /// Without its statements.
  Kernel kernel;
  std::vector<Instruction> code;
  std::vector<Place> places;
  /// See `rankStatements`.
  std::vector<uint32_t> ranks;
  /// Slot -1 is the first.
  std::vector<Lanes> constants;
  /// The most that a `setmaxnreg` asks for.
  uint32_t largestRegisterBudget = 0;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_PROGRAM_H
