#ifndef TILEC_SIMULATOR_PROGRAM_H
#define TILEC_SIMULATOR_PROGRAM_H

#include "simulator/Architecture.h"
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

/// A warp's registers and other state, for code that is not PTX.
class WarpExtension {
public:
  virtual ~WarpExtension() = default;

  /// Makes ready to run the kernel from its start.
  virtual void reset() = 0;
};

/// An entry function, decoded. A `pc` is an index into `code`.
struct Program {
  Program(const Module &module, const Function &entry,
          const SymbolTable &symbols);
  /// An empty one, for another vendor's decoder to fill.
  Program(const Module &module, const Architecture &architecture)
      : module(module), architecture(architecture) {}

  bool isSameSource(uint32_t pc, uint32_t other) const {
    const Place &a = places[pc], &b = places[other];
    return pc == other || (a.source.line && a.source == b.source);
  }

  const Module &module;
  Architecture architecture = kNvidia;
  /// Null for PTX.
  std::function<std::unique_ptr<WarpExtension>(Warp &)> makeExtension;
  /// Those of the entry function.
  std::map<std::string_view, uint32_t> directives;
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
  /// The most that a `tcgen05.alloc` asks for.
  uint32_t tensorColumns = 0;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_PROGRAM_H
