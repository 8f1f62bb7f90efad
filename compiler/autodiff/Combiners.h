/// The reverse of reductions and scans with any combiner. Each takes the op as
/// it has been replayed, and a cotangent for each active result, and gives one
/// for each active source. The others are null.

#ifndef TILEC_COMPILER_AUTODIFF_COMBINERS_H
#define TILEC_COMPILER_AUTODIFF_COMBINERS_H

#include "compiler/autodiff/Builder.h"

namespace tilec::autodiff {

using Cotangents = llvm::SmallVector<Value>;

/// The elements that are equal to a maximum or a minimum, and so share its
/// derivative, and how many they are.
struct Winners {
  Value wins, count;
};
Winners findWinners(Builder &b, tile::ReduceOp reduce);

Cotangents reverseReduce(Builder &b, tile::ReduceOp reduce,
                         const Cotangents &given);

Cotangents reverseScan(Builder &b, tile::ScanOp scan, const Cotangents &given);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_COMBINERS_H
