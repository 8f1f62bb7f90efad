#ifndef TILEC_RUNTIME_CUDA_GRAPHMEMORY_H
#define TILEC_RUNTIME_CUDA_GRAPHMEMORY_H

#include "runtime/cuda/Driver.h"

#include <list>
#include <mutex>
#include <optional>
#include <thread>

namespace tilec::cuda {

/// Small scratch for the calls that are captured in CUDA graphs. A pool would
/// put nodes between the kernels, which could then not overlap. So each graph
/// owns a few blocks while it lives, and its calls take turns with them.
///
/// It must outlive the graphs. A context of the pool's GPU must be current, in
/// a `SetUpScope`, and the one in which this is made must last.
class GraphMemory {
public:
  GraphMemory(const Driver &driver, Handle pool);

  /// None unless `stream` is being captured and `bytes` are few.
  std::optional<uint64_t> take(size_t bytes, Handle stream);
  /// False if `address` did not come from `take`.
  bool giveBack(uint64_t address);

private:
  struct Block {
    GraphMemory *owner;
    uint64_t address;
    size_t bytes;
    /// The calls that may share it, since they run one after the other. The
    /// thread tells apart the default streams of threads.
    uint64_t capture;
    Handle stream;
    std::thread::id thread;
    enum : uint8_t { Taken, Free, Orphaned } state = Taken;
  };

  void releaseOrphans();
  void attach(Block &block, Handle graph);

  const Driver &driver;
  Handle pool;
  /// Is never captured.
  Handle ownStream = nullptr;
  std::mutex mutex;
  std::list<Block> blocks;
};

} // namespace tilec::cuda

#endif // TILEC_RUNTIME_CUDA_GRAPHMEMORY_H
