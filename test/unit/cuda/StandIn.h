/// A libcuda.so.1 that runs nothing. It records what it is asked, and refuses
/// what NVIDIA's would. GPU 0 is like an H100 and GPU 1 like an A100; their
/// memory is the host's, and every launch takes 10 microseconds. The
/// variables STAND_IN_VERSION, _CAPABILITY, _SHARED_BYTES and _FAULT change the
/// driver's version, GPU 0, and the result of starting.

#ifndef TILEC_TEST_UNIT_CUDA_STANDIN_H
#define TILEC_TEST_UNIT_CUDA_STANDIN_H

#include "runtime/cuda/Driver.h"

#include <future>
#include <map>
#include <vector>

namespace standin {

using tilec::cuda::Handle;

/// GPU n has the addresses from n times this, as far as a query can tell.
inline constexpr uint64_t kGpuBytes = uint64_t{1} << 56;

struct Launch {
  int device;
  std::string function;
  bool fromCubin;
  unsigned ctas, threads, sharedBytes, clusterSize;
  bool overlapsPrevious, isCooperative;
  Handle context, stream;
  /// The bytes of each parameter that the PTX declares. Empty for a cubin.
  std::vector<std::string> parameters;
};

/// What `cuTensorMapEncodeTiled` writes: its arguments.
struct Map {
  uint64_t address;
  std::array<uint64_t, 5> extents;
  std::array<uint64_t, 4> strides;
  std::array<uint32_t, 5> box;
  int type, rank, swizzle;
};

struct Record {
  /// Off for a test that counts allocations.
  bool keepsLaunches = true;
  /// Off for a test that wants each launch's parameters.
  bool takesCubins = true;
  std::vector<Launch> launches;
  /// Such as `allocate 256`, each with its stream.
  std::vector<std::pair<std::string, Handle>> memoryCalls;
  std::map<uint64_t, size_t> allocations;
  /// The most that there have been at one time.
  size_t mostAllocations = 0;
  int starts = 0, modules = 0, encodings = 0;
  /// A call that a global capture forbids was made during one.
  bool spoiledCapture = false;
};

/// Read it while no other thread is calling the driver.
Record &getRecord();

/// A context with some of GPU 0's SMs, and a stream of it. As with NVIDIA's
/// driver, a later one may have the same handle.
class GreenContext {
public:
  explicit GreenContext(int processors);
  GreenContext(const GreenContext &) = delete;
  GreenContext &operator=(const GreenContext &) = delete;
  ~GreenContext();

  /// `popContext` undoes it.
  void push() const;
  static void popContext();

  Handle context, stream;
};

/// What the sizes of shared memory must be multiples of.
inline constexpr size_t kGrain = 1 << 16, kMulticastGrain = 1 << 17;

/// The step at which multicast fails, for every GPU or for the second.
enum class Refusal : uint8_t { None, Create, AddSecond, BindSecond };

/// As `Record`, for the memory that processes can share.
struct Sharing {
  struct Mapping {
    size_t bytes = 0;
    bool isMulticast = false;
  };

  bool offersMulticast = true;
  Refusal refusal = Refusal::None;
  /// A GPU that has no memory left.
  int fullDevice = -1;
  std::map<uint64_t, size_t> reserved;
  std::map<uint64_t, Mapping> mapped;
  /// Each piece of pinned host memory that there has been.
  std::vector<uint64_t *> pinned;
  /// A wait for a context lasts until this is ready.
  std::shared_future<void> idle = {};
  int handles = 0, bindings = 0, contextWaits = 0;
};

Sharing &getSharing();

} // namespace standin

#endif // TILEC_TEST_UNIT_CUDA_STANDIN_H
