#ifndef TILEC_SIMULATOR_ZEROEDBUFFER_H
#define TILEC_SIMULATOR_ZEROEDBUFFER_H

#include <cstddef>

namespace tilec::sim {

/// Zeroed host memory. A large one costs only the pages that are touched.
class ZeroedBuffer {
public:
  explicit ZeroedBuffer(size_t bytes);
  ~ZeroedBuffer();
  ZeroedBuffer(const ZeroedBuffer &) = delete;
  ZeroedBuffer &operator=(const ZeroedBuffer &) = delete;

  template <typename T = std::byte>
  T *getData() const {
    return static_cast<T *>(data);
  }
  size_t getSize() const { return size; }

private:
  void *data;
  size_t size;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_ZEROEDBUFFER_H
