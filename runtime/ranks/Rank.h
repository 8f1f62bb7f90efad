#ifndef TILEC_RUNTIME_RANKS_RANK_H
#define TILEC_RUNTIME_RANKS_RANK_H

#include "runtime/plan/Dispatcher.h"
#include "runtime/ranks/PeerBuffer.h"
#include "runtime/ranks/Watchdog.h"
#include "runtime/support/Interrupt.h"

namespace tilec::ranks {

struct RankOptions {
  int device = kCpu;
  int rank = 0, world = 1;
  Seconds timeout{};
  std::string name;
  bool allowsMulticast = true;
  InterruptPoll interruptPoll = {};
};

/// What the other ranks need to know of one.
struct Introduction {
  /// Ranks of different releases might lay out the board differently.
  std::array<char, 8> protocol;
  Mesh::Address address;
  /// Zeros for the CPU.
  std::array<char, 16> gpu;
  std::array<char, 48> name;
  int32_t rank, world, process, offersMulticast;
};

/// Such as `GPU 1`.
std::string formatDevice(int device);

/// One rank of a node: its buffers, and its part in what all do together.
/// tilec/ranks.h says who may call what, and when.
class Rank {
public:
  explicit Rank(const RankOptions &options);
  Rank(const Rank &) = delete;
  Rank &operator=(const Rank &) = delete;
  ~Rank();

  const Introduction &getIntroduction() const { return own; }
  InterruptPoll getInterruptPoll() const { return interruptPoll; }
  void connect(std::span<const Introduction> everyone);

  const PeerBuffer &allocate(size_t bytes);
  void release(uint64_t address);

  void meet(std::string_view intent) { getBoard().meet(intent); }
  void check() const;

  /// Puts the rank, the multicast addresses and the like after the first
  /// `count` of `arguments`, and returns the new count. There must be room for
  /// one for each parameter.
  size_t addArguments(const Signature &signature,
                      std::span<NamedValue> arguments, size_t count);
  /// Checks that the call is on this rank's device, and gives it its share.
  void place(Request &request) const;
  /// Runs `route` once all ranks have agreed on it.
  void run(Route &route, const Request &request);
  /// Takes this rank's turn in a call that it could not prepare, so that the
  /// others hear of it and all stay in step.
  void excuse(const Signature &signature, std::string_view why);
  /// Tells the others that this rank was interrupted, and so is out of step.
  void withdraw();

private:
  struct Buffer {
    std::unique_ptr<PeerBuffer> memory;
    /// The same on every rank.
    uint64_t serial;
  };

  Board &getBoard() const;
  /// Notes where a `Peers` lies, and gives its multicast address or 0.
  uint64_t locate(const Signature &signature, int parameter,
                  const TensorView &tensor);
  /// If that is interrupted, the GPU counts as lost.
  void awaitGpu();
  /// Nothing is then freed: CUDA may never return from waiting for the kernel.
  bool isGpuLost() const {
    return gpu && (hasLeftGpu || watchdog->hasGivenUp());
  }

  int device;
  cuda::CudaDevice *gpu;
  InterruptPoll interruptPoll;
  std::atomic<bool> hasLeftGpu = false;
  Mesh mesh;
  Introduction own{};
  uint8_t sharers = 1;
  bool triesMulticast = false, sharesContext = false;
  std::unique_ptr<Board> board;
  std::unique_ptr<Watchdog> watchdog;

  std::mutex buffersMutex;
  /// By address.
  std::map<uint64_t, Buffer> buffers;
  uint64_t allocationCount = 0;
  /// A digest of where the `Peers` of the call in progress lie.
  uint64_t places = 0;
};

} // namespace tilec::ranks

#endif // TILEC_RUNTIME_RANKS_RANK_H
