#ifndef TILEC_COMPILER_LOWER_ALLRANKS_H
#define TILEC_COMPILER_LOWER_ALLRANKS_H

#include "compiler/lower/ThreadBuilder.h"

/// The addresses of an access that has `all_ranks`, from one in this rank's
/// copy.
namespace tilec::lower {

/// The argument that holds the multicast address of the tensor of `access`.
Value findMulticastArgument(tile::AccessOpInterface access);

/// The one that stands for every rank's copy.
Address getMulticastAddress(ThreadBuilder &b, tile::AccessOpInterface access,
                            Address address);

/// Those in each rank's own copy.
SmallVector<Address>
listCopies(ThreadBuilder &b, tile::AccessOpInterface access, Address address);

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_ALLRANKS_H
