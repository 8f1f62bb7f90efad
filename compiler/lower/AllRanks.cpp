#include "compiler/lower/AllRanks.h"

#include "runtime/kernel/RankArguments.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilec::lower {

Value findMulticastArgument(tile::AccessOpInterface access) {
  return tile::findArgument(
      access, getMulticastName(tile::getArgumentName(access.getMemory())));
}

/// The bytes from this rank's copy to that of `rank`.
static Value getDistance(ThreadBuilder &b, tile::AccessOpInterface access,
                         int64_t rank) {
  Value stride = b.mul(b.get(access.getMemory())[1],
                       tile::getElementBytes(access.getTile().getType()));
  return b.mul(b.sub(b.i64(rank), b.getScalar(access.getOffsets().front())),
               stride);
}

Address getMulticastAddress(ThreadBuilder &b, tile::AccessOpInterface access,
                            Address address) {
  Value shift = b.sub(b.getScalar(findMulticastArgument(access)),
                      b.getScalar(access.getMemory()));
  return {b.add(address.base, b.add(shift, getDistance(b, access, 0))),
          address.offset};
}

SmallVector<Address>
listCopies(ThreadBuilder &b, tile::AccessOpInterface access, Address address) {
  int64_t ranks = getConstantIntValue(access.getExtents().front()).value_or(0);
  return llvm::map_to_vector(llvm::seq(ranks), [&](int64_t rank) {
    return Address{b.add(address.base, getDistance(b, access, rank)),
                   address.offset};
  });
}

} // namespace tilec::lower
