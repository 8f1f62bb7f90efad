#ifndef TILEC_SIMULATOR_INSTRUCTIONS_LANEWISE_H
#define TILEC_SIMULATOR_INSTRUCTIONS_LANEWISE_H

#include "simulator/instructions/Decoder.h"

#include <cmath>
#include <type_traits>

/// Instructions whose lanes have nothing to do with one another. Common ones
/// are loops over all 32 lanes, which vectorise; the others visit active lanes.
namespace tilec::sim {

/// Compiles a hot loop a second time, for processors with AVX2 and FMA.
#if defined(__x86_64__)
#define TILEC_SIM_VECTORIZED                                                   \
  __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define TILEC_SIM_VECTORIZED
#endif

/// Computes every lane, so it must be harmless on garbage.
using LaneLoop = void (*)(Lanes &__restrict result, const Lanes &a,
                          const Lanes &b, const Lanes &c);

/// Operand 0 becomes `loop` of the next `arity` operands.
Action decodeLoop(Decoder &decoder, LaneLoop loop, unsigned arity,
                  Type type = {});

template <typename T>
T fromBits(uint64_t bits) {
  if constexpr (std::is_same_v<T, float>)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  else if constexpr (std::is_same_v<T, double>)
    return std::bit_cast<double>(bits);
  else
    return static_cast<T>(bits);
}

template <typename T>
uint64_t toBits(T value) {
  // Arithmetic on `f32` gives one NaN, whatever went in.
  if constexpr (std::is_same_v<T, float>)
    return std::isnan(value) ? 0x7fffffff : std::bit_cast<uint32_t>(value);
  else if constexpr (std::is_same_v<T, double>)
    return std::bit_cast<uint64_t>(value);
  else
    return static_cast<uint64_t>(value);
}

template <typename T, typename F>
constexpr unsigned getArity() {
  if constexpr (std::is_invocable_v<F, T>)
    return 1;
  else
    return std::is_invocable_v<F, T, T> ? 2 : 3;
}

template <typename T, typename F>
auto invoke(const F &f, T a, T b, T c) {
  if constexpr (getArity<T, F>() == 1)
    return f(a);
  else if constexpr (getArity<T, F>() == 2)
    return f(a, b);
  else
    return f(a, b, c);
}

/// `F` is a lambda without captures, of one to three `T`s.
template <typename T, typename F>
void loopOverLanes(Lanes &__restrict result, const Lanes &a, const Lanes &b,
                   const Lanes &c) {
  for (unsigned i = 0; i < kWarpSize; ++i)
    result[i] = toBits(
        invoke(F{}, fromBits<T>(a[i]), fromBits<T>(b[i]), fromBits<T>(c[i])));
}

template <typename T, typename F>
Action decodeLoop(Decoder &decoder, F, Type type = {}) {
  return decodeLoop(decoder, loopOverLanes<T, F>, getArity<T, F>(), type);
}

/// Takes raw register values; those past its arity are zero.
using LaneFunction =
    std::function<uint64_t(uint64_t, uint64_t, uint64_t, uint64_t)>;

/// Operand 0 becomes `function` of the next `arity` operands, lane by lane.
Action decodeEachLane(Decoder &decoder, unsigned arity, Type type,
                      LaneFunction function);

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_INSTRUCTIONS_LANEWISE_H
