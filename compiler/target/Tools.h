/// What a target's own programs, such as its assembler, take and give.

#ifndef TILEC_COMPILER_TARGET_TOOLS_H
#define TILEC_COMPILER_TARGET_TOOLS_H

#include "tilec/Error.h"

#include "llvm/Support/VersionTuple.h"

#include <optional>
#include <string>
#include <vector>

namespace tilec {

/// Of the driver that is to load the code, if that is known.
using DriverVersion = std::optional<llvm::VersionTuple>;

/// What an assembler says of one device function.
struct FunctionReport {
  std::string name;
  int registers = 0;
  /// Bytes for each thread.
  int stack = 0, spillStores = 0, spillLoads = 0;
};

/// The assembler made code slower than it was written, and still succeeded.
struct Slowdown {
  /// Empty if it does not say which.
  std::string function;
  std::string message;
  bool isSteep = false;
};

/// What a driver loads.
struct Binary {
  std::string bytes;
  std::vector<FunctionReport> functions;
  std::vector<Slowdown> slowdowns;
};

/// The assembler ran, and refused the text.
class RefusedAssembly : public Error {
public:
  using Error::Error;
};

/// There is no assembler that can serve.
class NoAssembler : public Error {
public:
  using Error::Error;
};

/// A kernel that `tilec doctor` compares with the interpreter.
struct Trial {
  std::string name, source;
  std::vector<std::string> bindings;
  std::string schedule{};
  /// It has more items than any GPU has SMs, and must be given all of those.
  bool fillsGpu = false;
};

/// What stands between a target and a GPU that has never run its code.
struct Probation {
  /// They use each family of instructions that only the simulator has run.
  std::vector<Trial> trials;
  /// A target without those, whose code runs on the same GPUs. Empty if there
  /// is none.
  std::string fallback;
};

/// A line of `tilec doctor`.
struct Finding {
  /// Empty if it goes on from the line before.
  std::string topic;
  std::string text;
  /// Empty unless `text` tells of a fault.
  std::string cure{};
};

} // namespace tilec

#endif // TILEC_COMPILER_TARGET_TOOLS_H
