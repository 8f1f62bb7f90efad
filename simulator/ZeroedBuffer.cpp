#include "simulator/ZeroedBuffer.h"

#include "simulator/Text.h"
#include "tilec/Error.h"

#include <cstdlib>
#include <sys/mman.h>

namespace tilec::sim {

/// From here on a buffer is mapped without reserving memory for it.
static constexpr size_t kSparseBytes = size_t{16} << 20;

ZeroedBuffer::ZeroedBuffer(size_t bytes) : size(bytes) {
  data = bytes < kSparseBytes
             ? std::calloc(bytes + 1, 1)
             : mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (!data || data == MAP_FAILED)
    throw Error(formatText(
        "error: the simulator cannot get {} bytes of host memory", bytes));
}

ZeroedBuffer::~ZeroedBuffer() {
  if (size < kSparseBytes)
    std::free(data);
  else
    munmap(data, size);
}

} // namespace tilec::sim
