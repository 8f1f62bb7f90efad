#ifndef TILEC_RUNTIME_API_LENTMEMORY_H
#define TILEC_RUNTIME_API_LENTMEMORY_H

#include "runtime/plan/Device.h"
#include "tilec/Error.h"
#include "tilec/tilec.h"

#include <bit>

namespace tilec::api {

/// The memory that a caller's `allocateScratch` gives on one GPU.
class LentMemory final : public Allocator {
public:
  LentMemory(const TilecCallOptions &options, int device)
      : options(options), device(device) {}

  uint64_t allocate(size_t bytes, Stream stream) override {
    auto address = std::bit_cast<uint64_t>(
        options.allocateScratch(options.context, bytes, device, stream));
    if (!address)
      throw Error("error: the caller's allocator did not give " +
                  std::to_string(bytes) + " bytes");
    if (address % kAlignment != 0) {
      release(address, stream);
      throw Error("error: the caller's allocator gave memory that is not "
                  "aligned to 256 bytes");
    }
    return address;
  }

  void release(uint64_t address, Stream) override {
    options.releaseScratch(options.context, std::bit_cast<void *>(address));
  }

private:
  const TilecCallOptions &options;
  int device;
};

} // namespace tilec::api

#endif // TILEC_RUNTIME_API_LENTMEMORY_H
