/// Compiling through the cache.

#ifndef TILEC_COMPILER_DRIVER_VARIANTS_H
#define TILEC_COMPILER_DRIVER_VARIANTS_H

#include "compiler/driver/Compilation.h"

namespace tilec::driver {

/// 32 hexadecimal digits that stand for all that shapes a variant's code: each
/// file of the program, the kernel, `specialization`, the back end's options,
/// this build of tilec, its environment variables, and ptxas and libdevice.
/// `purpose` tells apart the things that are kept about one variant.
std::string getFingerprint(const Source &source, const Signature &kernel,
                           const Specialization &specialization,
                           const CompileOptions &options,
                           llvm::StringRef purpose = "");

/// The same for what holds of all code for `target`, on the GPU and with the
/// driver that `where` names.
std::string getFingerprint(const Backend &target, llvm::StringRef where);

/// The name of a cache entry about `kernel`. `extension` is like `.tilebin`.
std::string nameEntry(const Signature &kernel, llvm::StringRef fingerprint,
                      llvm::StringRef extension);

/// The variant that `Compilation::finish` gives, from the cache if it is there.
/// Any thread may call this.
Variant getVariant(const Source &source, const Signature &kernel,
                   const Specialization &specialization,
                   const CompileOptions &options, Cubin cubin);

} // namespace tilec::driver

#endif // TILEC_COMPILER_DRIVER_VARIANTS_H
