/// The limits on a program's size. Each is far above real use, and keeps the
/// time, memory and stack that a refusal takes small. docs/language.md lists
/// them.

#ifndef TILEC_COMPILER_SYNTAX_LIMITS_H
#define TILEC_COMPILER_SYNTAX_LIMITS_H

#include <cstdint>

namespace tilec::limits {

/// Bytes in a program's files together.
inline constexpr uint64_t kSourceBytes = 2 << 20;
/// Bytes in a name.
inline constexpr unsigned kNameBytes = 256;
/// Levels of blocks, brackets and operators within one another in a file.
inline constexpr unsigned kNesting = 100;
/// Levels of imports, of calls, and of tuples within tuples.
inline constexpr unsigned kDepth = 64;
/// Levels of blocks and expressions, once calls are inlined.
inline constexpr unsigned kInlinedNesting = 400;
/// Levels of run-time branches and loops. The code after a conditional `break`,
/// `continue` or `return` lies one level down.
inline constexpr unsigned kRegionNesting = 300;
/// Members of a tuple, nested ones included, and turns of a `static_range`.
inline constexpr int64_t kMembers = 65536;
/// Expressions evaluated and operations built for one kernel.
inline constexpr int64_t kSteps = 1'000'000;
/// Bits of a constant integer, with its sign.
inline constexpr unsigned kIntegerBits = 512;
inline constexpr unsigned kTileRank = 5;
inline constexpr int64_t kTileElements = 1 << 20;
/// Errors reported in one run.
inline constexpr unsigned kErrors = 20;

} // namespace tilec::limits

#endif // TILEC_COMPILER_SYNTAX_LIMITS_H
