#ifndef TILEC_SIMULATOR_PTX_KERNEL_H
#define TILEC_SIMULATOR_PTX_KERNEL_H

#include "simulator/Lanes.h"
#include "simulator/ptx/Syntax.h"

#include <map>
#include <vector>

namespace tilec::sim {

/// A register that holds its value from the moment that a warp starts.
struct Preset {
  enum class Kind : uint8_t {
    Constant,
    Thread,
    Threads,
    Lane,
    Warp,
    Cta,
    Ctas,
    Cluster,
    Clusters,
    Rank,
    ClusterSize,
    Processor,
    Processors,
    LanesEqual,
    LanesBelow,
    LanesUpTo,
    LanesAbove,
    LanesFrom,
    DynamicSharedBytes,
    /// The address of `value` in this CTA's shared memory.
    StaticShared,
    DynamicShared
  };
  Kind kind = Kind::Constant;
  uint32_t value = 0;
  Slot slot = 0;
};

/// An entry function as one run of statements: calls are inlined, and names
/// are replaced by registers, addresses and statement indices.
struct Kernel {
  struct Parameter {
    uint32_t offset;
    uint32_t bytes;
  };

  std::vector<Statement> statements;
  std::vector<Preset> presets;
  std::vector<Parameter> parameters;
  uint32_t parameterBytes = 0;
  /// Of each thread.
  uint32_t localBytes = 0;
  /// The shared address at which the launch's own bytes begin.
  uint32_t dynamicSharedStart = 0;
  /// Register 0 takes the results that are written to `_`.
  uint32_t registers = 1;
  /// Registers 1 to this are those of WGMMAs, and their copies.
  uint32_t lastMatrixRegister = 0;
};

/// The addresses of a module's `.global` and `.const` variables.
using SymbolTable = std::map<std::string_view, uint64_t>;

Kernel link(const Module &module, const Function &entry,
            const SymbolTable &symbols);

/// Gives an approximation its last operand as a literal, if a `mov` of that is
/// all that writes the register. ptxas does, and then computes it differently.
void inlineConstantsIntoApproximations(Kernel &kernel);

/// Renumbers the registers so that those never live together share a number.
/// Compilers name thousands, and each takes 256 bytes in every resident warp.
void packRegisters(Kernel &kernel);

/// Ranks the statements so that, loops apart, each comes after all that lead to
/// it. Diverged lanes meet again if the lowest rank always runs first.
std::vector<uint32_t> rankStatements(const Kernel &kernel);

/// Whether the last operand of `statement` is a label or a list of them.
bool isBranch(const Statement &statement);

/// Whether `statement` is `.approx` or `div.full`.
bool isApproximation(const Statement &statement);

/// Whether `statement` only copies one register to another.
bool isRegisterCopy(const Statement &statement);

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_PTX_KERNEL_H
