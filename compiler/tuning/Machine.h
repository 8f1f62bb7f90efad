#ifndef TILEC_COMPILER_TUNING_MACHINE_H
#define TILEC_COMPILER_TUNING_MACHINE_H

#include "compiler/tuning/Costs.h"

namespace tilec::tuning {

/// A model of GPU, by its data sheet.
struct Machine {
  /// As `--gpu` spells it.
  std::string_view name;
  /// The code that tilec runs on it.
  std::string_view target;
  uint32_t processors;
  /// The clock at which the tensor cores' peak is quoted.
  double gigahertz;
  double dramTerabytes, l2Megabytes;
  /// Dense, in the order of `Arithmetic`.
  std::array<double, 5> teraflops;

  double getTeraflops(Arithmetic arithmetic) const {
    return teraflops[static_cast<size_t>(arithmetic)];
  }
};

inline constexpr std::array<Machine, 5> kMachines{{
    {"h100", "sm_90a", 132, 1.83, 3.35, 50, {1979, 989, 495, 67, 34}},
    {"h200", "sm_90a", 132, 1.83, 4.8, 50, {1979, 989, 495, 67, 34}},
    {"a100", "sm_80", 108, 1.41, 2.04, 40, {624, 312, 156, 19.5, 9.7}},
    {"rtx4090", "sm_89", 128, 2.52, 1.01, 72, {330, 165, 83, 83, 1.3}},
    {"b200", "sm_89", 148, 1.86, 8, 126, {4500, 2250, 1100, 75, 37}},
}};

/// The machine whose name is part of `gpu`, such as `NVIDIA H200`. Failing
/// that, one that is typical of `target`.
const Machine &findMachine(std::string_view gpu, std::string_view target);

} // namespace tilec::tuning

#endif // TILEC_COMPILER_TUNING_MACHINE_H
