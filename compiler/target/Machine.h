#ifndef TILEC_COMPILER_TARGET_MACHINE_H
#define TILEC_COMPILER_TARGET_MACHINE_H

#include "compiler/target/Rates.h"

#include <array>
#include <cstdint>
#include <string_view>

namespace tilec {

/// The kinds of dot that have a rate of their own.
enum class Arithmetic : uint8_t { Bits8, Bits16, Tf32, Bits64, Fma32, Fma64 };

/// A model of GPU, by its data sheet.
struct Machine {
  /// As `--gpu` spells it.
  std::string_view name;
  /// The code that tilec runs on it.
  std::string_view target;
  uint32_t processors;
  /// The clock at which the matrix units' peak is quoted.
  double gigahertz;
  double dramTerabytes, l2Megabytes;
  /// Dense, in the order of `Arithmetic`.
  std::array<double, 6> teraflops;
  /// What one GPU can send, and at once receive, in GB/s.
  double inNode, acrossNodes;
  Rates rates;

  double getTeraflops(Arithmetic arithmetic) const {
    return teraflops[static_cast<size_t>(arithmetic)];
  }
};

} // namespace tilec

#endif // TILEC_COMPILER_TARGET_MACHINE_H
