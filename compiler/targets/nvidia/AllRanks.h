#ifndef TILEC_COMPILER_TARGETS_NVIDIA_ALLRANKS_H
#define TILEC_COMPILER_TARGETS_NVIDIA_ALLRANKS_H

#include "compiler/targets/nvidia/Lowering.h"

/// The parts of an access that has `all_ranks`. Each takes an address
/// in this rank's copy.
namespace tilec::nvidia {

/// The argument that holds the multicast address of the tensor of `access`.
Value findMulticastArgument(tile::AccessOpInterface access);

Address getMulticastAddress(Lowering &b, tile::AccessOpInterface access,
                            Address address);

/// As `ThreadBuilder::load`, but combines every rank's elements.
Fragment loadFromAllRanks(Lowering &b, tile::AccessOpInterface load,
                          Address address, int64_t count, Value predicate);

void storeToAllRanks(Lowering &b, tile::AccessOpInterface store,
                     Address address, ValueRange elements, Value predicate);

/// The end of the name of an atomic or a reduction, such as `max.s32`, if an
/// instruction does it.
std::optional<std::string> getOperationName(tile::AtomicKind kind, Type type,
                                            const Gpu &target);

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_ALLRANKS_H
