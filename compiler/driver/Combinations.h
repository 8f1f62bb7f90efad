#ifndef TILEC_COMPILER_DRIVER_COMBINATIONS_H
#define TILEC_COMPILER_DRIVER_COMBINATIONS_H

#include "runtime/kernel/Specialization.h"

namespace tilec::driver {

/// A value for each `tune` parameter that a call leaves open.
using Combination = std::map<std::string, Constant>;

/// The first 4096, with the last parameter's candidate moving fastest. If
/// nothing is open there is one, which is empty.
std::vector<Combination> listCombinations(const Signature &kernel,
                                          const Specialization &specialization);

} // namespace tilec::driver

#endif // TILEC_COMPILER_DRIVER_COMBINATIONS_H
