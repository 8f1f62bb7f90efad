/// The parts of DLPack 1's binary interface that older copies of dlpack.h lack.

#ifndef TILEC_PYTHON_NATIVE_EXCHANGE_H
#define TILEC_PYTHON_NATIVE_EXCHANGE_H

#include <dlpack/dlpack.h>

#include <cstdint>

namespace tilec::python {

struct DlpackVersion {
  uint32_t major, minor;
};

/// What a capsule named "dltensor_versioned" points to.
struct VersionedTensor {
  static constexpr uint64_t kReadOnly = 1, kCopied = 2;

  DlpackVersion version;
  void *context;
  void (*destroy)(VersionedTensor *);
  uint64_t flags;
  DLTensor tensor;
};

/// What a type's `__dlpack_c_exchange_api__` points to: C functions that spare
/// a call the making of capsules. Those that fail set a Python error.
struct ExchangeApi {
  DlpackVersion version;
  const ExchangeApi *older;
  void *allocate, *exportManaged, *importManaged;
  /// The result borrows from `array`. May be null.
  int (*view)(void *array, DLTensor *result);
  int (*getStream)(DLDeviceType type, int32_t device, void **result);
};

} // namespace tilec::python

#endif // TILEC_PYTHON_NATIVE_EXCHANGE_H
