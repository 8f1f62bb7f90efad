#ifndef TILEC_COMPILER_LOWER_PAIRS_H
#define TILEC_COMPILER_LOWER_PAIRS_H

#include "compiler/lower/ThreadBuilder.h"

namespace tilec::lower {

/// Does the elementwise op called `name` on floats, two in each instruction.
/// The operands have one even size.
Fragment computeInPairs(ThreadBuilder &b, llvm::StringRef name,
                        ArrayRef<Fragment> operands);

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_PAIRS_H
