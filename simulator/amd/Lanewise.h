#ifndef TILEC_SIMULATOR_AMD_LANEWISE_H
#define TILEC_SIMULATOR_AMD_LANEWISE_H

#include "simulator/amd/Dpp.h"

#include <span>
#include <utility>

/// Vector arithmetic, in which each lane computes on its own.
///
/// A family says only what is computed from plain numbers, as in
/// `[](double a, double b) { return a * b; }`. Types, signs, SDWA, DPP, packing
/// and rounding are the same for all, and are done here. `v_pk_mul_f16 v0, v1,
/// v2 op_sel_hi:[1,0]` has two parts: one multiplies bits 0 to 15 of `v1` and
/// of `v2`, and one multiplies bits 16 to 31 of `v1` by bits 0 to 15 of `v2`.
namespace tilec::sim::amd {

/// One lane's computation. It takes and gives floats of any type as `double`,
/// and integers extended to 64 bits.
struct Formula {
  using Arguments = std::array<uint64_t, 4>;

  template <typename Lambda>
  Formula(Lambda lambda) {
    bind(+lambda);
  }
  Formula(unsigned arity, std::function<uint64_t(const Arguments &)> compute)
      : arity(arity), compute(std::move(compute)) {}

  unsigned arity = 0;
  std::function<uint64_t(const Arguments &)> compute;

private:
  template <typename Result, typename... Parameters>
  void bind(Result (*function)(Parameters...)) {
    arity = sizeof...(Parameters);
    compute = [function](const Arguments &arguments) -> uint64_t {
      Result result = [&]<size_t... I>(std::index_sequence<I...>) {
        return function(std::bit_cast<Parameters>(arguments[I])...);
      }(std::index_sequence_for<Parameters...>());
      if constexpr (std::is_floating_point_v<Result>)
        return std::bit_cast<uint64_t>(result);
      else
        return result;
    };
  }
};

/// Some bits of a register.
struct Field {
  unsigned shift = 0;
  unsigned width = 64;
};

/// The type of an operand that is a pair of scalar registers, with a bit for
/// each lane.
inline constexpr Number kLaneBit{Number::Kind::Unsigned, 1};

struct Input : ModifiedSource {
  Number type;
  Field field;
};

struct Lanewise {
  /// One element of the result.
  struct Part {
    std::vector<Input> inputs;
    Field field;
  };

  void operator()(Wave &wave) const;

  Number type;
  Formula formula;
  /// Empty for a comparison.
  Registers result{};
  std::vector<Part> parts{};
  /// What becomes of the bits of the result that no part has.
  enum class Rest : uint8_t { Zero, Sign, Kept } rest = Rest::Zero;
  bool clamps = false;
  double scale = 1;
  /// If the mode does not decide it.
  std::optional<Rounding> rounding{};
  std::optional<Dpp> dpp{};
  /// A second formula of the same inputs, which gives a bit of each of `masks`.
  std::optional<Formula> test{};
  std::vector<Registers> masks{};
};

Input takeInput(Decoder &decoder, const Number &type);
/// Takes the sources, and the modifiers that choose among their bits or lanes.
/// `lanewise` gets its parts from them.
void takeInputs(Decoder &decoder, std::span<const Number> types,
                Lanewise &lanewise);
/// Takes `clamp`, the output modifier, SDWA and DPP.
void takeModifiers(Decoder &decoder, Lanewise &lanewise);

/// For an instruction whose operands have these types. If it has a `test`, a
/// mask follows its result.
Decode makeLanewise(Number type, std::vector<Number> sources, Formula formula,
                    std::optional<Formula> test = {});
/// For one whose operands all have the type that ends its name.
Decode makeLanewise(Formula formula);

/// `a * b + c`, such that rounding it to `f32` or less rounds only once.
double fuseNarrow(double a, double b, double c);

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_LANEWISE_H
