// The stand-in's virtual memory and multicast. An allocation is a file in
// memory, so processes really share it.

#include "test/unit/cuda/StandIn.h"

#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

using namespace tilec::cuda;
using standin::kGrain, standin::kMulticastGrain;

namespace {

constexpr Result kInvalidValue = 1, kOutOfMemory = 2, kInvalidContext = 201,
                 kIllegalState = 401, kNotSupported = 801;

/// All of a multicast object's file.
struct Team {
  int devices;
  std::atomic<unsigned> added;
};

struct Object {
  explicit Object(int file) : file(file), bytes(lseek(file, 0, SEEK_END)) {
    if (bytes == sizeof(Team))
      team = static_cast<Team *>(
          mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  }
  /// NVIDIA's driver would block until it is.
  bool isWhole() const {
    return !team || std::popcount(team->added.load()) == team->devices;
  }

  int file;
  size_t bytes;
  Team *team = nullptr;
};

std::mutex mutex;
standin::Sharing sharing;

Object &getObject(Allocation handle) {
  return *std::bit_cast<Object *>(handle);
}

Result adopt(Allocation *handle, int file) {
  std::scoped_lock lock(mutex);
  *handle = std::bit_cast<Allocation>(new Object(file));
  ++sharing.handles;
  return 0;
}

Result create(Allocation *handle, size_t bytes) {
  int file = memfd_create("stand-in", MFD_CLOEXEC);
  return ftruncate(file, static_cast<off_t>(bytes)) ? kOutOfMemory
                                                    : adopt(handle, file);
}

void *place(uint64_t address, size_t bytes, int file = -1) {
  return mmap(std::bit_cast<void *>(address), bytes, PROT_NONE,
              (address ? MAP_FIXED : 0) |
                  (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED),
              file, 0);
}

} // namespace

standin::Sharing &standin::getSharing() { return sharing; }

extern "C" {

#define DECLARE(name, symbol, ...) Result symbol(__VA_ARGS__);
TILEC_CUDA_FUNCTIONS(DECLARE)
TILEC_CUDA_MULTICAST_FUNCTIONS(DECLARE)
Result cuCtxGetDevice(int *device); // NOLINT(readability-*)

Result cuDeviceGetUuid_v2(void *uuid, int device) {
  std::memset(uuid, 1 + device, 16);
  return 0;
}

Result cuCtxSynchronize() {
  std::unique_lock lock(mutex);
  ++sharing.contextWaits;
  std::shared_future<void> idle = sharing.idle;
  lock.unlock();
  if (idle.valid())
    idle.wait();
  int device = 0;
  return cuCtxGetDevice(&device);
}

Result cuMemHostAlloc(void **memory, size_t bytes, unsigned) {
  int device = 0;
  if (cuCtxGetDevice(&device))
    return kInvalidContext;
  *memory = std::memset(std::malloc(bytes), 0x55, bytes);
  std::scoped_lock lock(mutex);
  sharing.pinned.push_back(static_cast<uint64_t *>(*memory));
  return 0;
}

Result cuMemFreeHost(void *memory) {
  std::free(memory);
  return 0;
}

Result cuMemGetAllocationGranularity(size_t *grain,
                                     const AllocationProperties *, int) {
  *grain = kGrain;
  return 0;
}

Result cuMemCreate(Allocation *handle, size_t bytes,
                   const AllocationProperties *properties, uint64_t) {
  if (bytes == 0 || bytes % kGrain)
    return kInvalidValue;
  if (bytes > size_t{1} << 32 || properties->device == sharing.fullDevice)
    return kOutOfMemory;
  if (Result result = create(handle, bytes))
    return result;
  // New memory is not cleared.
  return pwrite(getObject(*handle).file, "old", 3, 0) == 3 ? 0 : kOutOfMemory;
}

Result cuMemRelease(Allocation handle) {
  std::scoped_lock lock(mutex);
  Object &object = getObject(handle);
  if (object.team)
    munmap(object.team, object.bytes);
  close(object.file);
  delete &object;
  --sharing.handles;
  return 0;
}

Result cuMemExportToShareableHandle(void *file, Allocation handle, int,
                                    uint64_t) {
  *static_cast<int *>(file) = dup(getObject(handle).file);
  return 0;
}

Result cuMemImportFromShareableHandle(Allocation *handle, void *file, int) {
  int copy = dup(static_cast<int>(std::bit_cast<intptr_t>(file)));
  return copy < 0 ? kInvalidValue : adopt(handle, copy);
}

Result cuMemAddressReserve(uint64_t *address, size_t bytes, size_t, uint64_t,
                           uint64_t) {
  std::scoped_lock lock(mutex);
  *address = std::bit_cast<uint64_t>(place(0, bytes));
  sharing.reserved[*address] = bytes;
  return 0;
}

Result cuMemAddressFree(uint64_t address, size_t bytes) {
  std::scoped_lock lock(mutex);
  auto mapped = sharing.mapped.lower_bound(address);
  if (sharing.reserved[address] != bytes ||
      (mapped != sharing.mapped.end() && mapped->first < address + bytes))
    return kInvalidValue;
  sharing.reserved.erase(address);
  return munmap(std::bit_cast<void *>(address), bytes);
}

Result cuMemMap(uint64_t address, size_t bytes, size_t, Allocation handle,
                uint64_t) {
  std::scoped_lock lock(mutex);
  const Object &object = getObject(handle);
  if (!object.isWhole())
    return kIllegalState;
  if (!object.team && bytes != object.bytes)
    return kInvalidValue;
  place(address, bytes, object.team ? -1 : object.file);
  sharing.mapped[address] = {bytes, object.team != nullptr};
  return 0;
}

Result cuMemUnmap(uint64_t address, size_t bytes) {
  std::scoped_lock lock(mutex);
  if (sharing.mapped[address].bytes != bytes)
    return kInvalidValue;
  sharing.mapped.erase(address);
  place(address, bytes);
  return 0;
}

Result cuMemSetAccess(uint64_t address, size_t bytes, const Access *, size_t) {
  return mprotect(std::bit_cast<void *>(address), bytes,
                  PROT_READ | PROT_WRITE);
}

Result cuMulticastGetGranularity(size_t *grain, const MulticastProperties *,
                                 int) {
  *grain = kMulticastGrain;
  return 0;
}

Result cuMulticastCreate(Allocation *handle,
                         const MulticastProperties *properties) {
  if (sharing.refusal == standin::Refusal::Create)
    return kNotSupported;
  if (properties->bytes % kMulticastGrain || create(handle, sizeof(Team)))
    return kInvalidValue;
  getObject(*handle).team->devices = static_cast<int>(properties->devices);
  return 0;
}

Result cuMulticastAddDevice(Allocation handle, int device) {
  if (sharing.refusal == standin::Refusal::AddSecond && device == 1)
    return kNotSupported;
  unsigned bit = 1U << device;
  return getObject(handle).team->added.fetch_or(bit) & bit ? kInvalidValue : 0;
}

Result cuMulticastBindMem(Allocation handle, size_t, Allocation, size_t,
                          size_t bytes, uint64_t) {
  std::scoped_lock lock(mutex);
  int device = 0;
  if (cuCtxGetDevice(&device) || bytes % kMulticastGrain)
    return kInvalidValue;
  if (!getObject(handle).isWhole())
    std::abort();
  if (sharing.refusal == standin::Refusal::BindSecond && device == 1)
    return kOutOfMemory;
  ++sharing.bindings;
  return 0;
}

Result cuMulticastUnbind(Allocation, int, size_t, size_t) {
  std::scoped_lock lock(mutex);
  --sharing.bindings;
  return 0;
}
}
