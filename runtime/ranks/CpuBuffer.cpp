#include "runtime/ranks/PeerBuffer.h"

#include <unistd.h>

namespace tilec::ranks {
namespace {

struct CpuBuffer final : PeerBuffer {
  std::unique_ptr<Mapping> mapping;
};

} // namespace

std::unique_ptr<PeerBuffer> allocateOnCpu(Mesh &mesh, size_t bytes) {
  // Linux would grant far more than it has, and then kill the process.
  size_t page = getpagesize(), available = sysconf(_SC_PHYS_PAGES) * page;
  if (bytes > available / mesh.getWorld())
    throw Error("error: cannot give each rank " + std::to_string(bytes) +
                " bytes: this machine has " + std::to_string(available));
  auto buffer = std::make_unique<CpuBuffer>();
  buffer->pitch = roundUp(bytes, page);
  buffer->mapping = mapTogether(mesh, mesh.getWorld() * buffer->pitch);
  buffer->address = reinterpret_cast<uint64_t>(buffer->mapping->get());
  return buffer;
}

} // namespace tilec::ranks
