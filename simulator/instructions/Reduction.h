#ifndef TILEC_SIMULATOR_INSTRUCTIONS_REDUCTION_H
#define TILEC_SIMULATOR_INSTRUCTIONS_REDUCTION_H

#include "simulator/instructions/Decoder.h"

namespace tilec::sim {

/// How an atomic, a bulk reduction or `redux` combines two values.
struct Reduction {
  enum class Kind : uint8_t { Add, Min, Max, And, Or, Xor, Inc, Dec, Exchange };
  Kind kind = Kind::Add;
  Type type;
  /// `f32` atomics on global memory flush subnormals.
  bool flushes = false;

  uint64_t apply(uint64_t old, uint64_t value) const;
  /// Updates one element in memory, and returns what it held.
  uint64_t update(std::byte *place, uint64_t value) const;
};

/// Leaves the type to the caller.
Reduction takeReduction(Decoder &decoder);

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_INSTRUCTIONS_REDUCTION_H
