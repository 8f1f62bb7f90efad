#include "runtime/cuda/GraphMemory.h"

#include <algorithm>
#include <bit>

namespace tilec::cuda {

/// Kernels that need more run for too long to notice the nodes.
constexpr size_t kLargestBlock = size_t{32} << 20;

GraphMemory::GraphMemory(const Driver &driver, Handle pool)
    : driver(driver), pool(pool) {
  driver.check(driver.createStream(&ownStream, kStreamNonBlocking),
               "make a stream");
}

std::optional<uint64_t> GraphMemory::take(size_t bytes, Handle stream) {
  releaseOrphans();
  int status = 0;
  uint64_t capture = 0;
  Handle graph = nullptr;
  if (bytes > kLargestBlock ||
      driver.getCaptureInfo(stream, &status, &capture, &graph, nullptr,
                            nullptr) != 0 ||
      status != kCaptureActive)
    return std::nullopt;

  Block block{this,    0,      std::bit_ceil(bytes),
              capture, stream, std::this_thread::get_id()};
  std::unique_lock lock(mutex);
  auto found = std::ranges::find_if(blocks, [&](const Block &other) {
    return other.state == Block::Free && other.capture == capture &&
           other.stream == stream && other.thread == block.thread &&
           other.bytes >= bytes;
  });
  if (found != blocks.end()) {
    found->state = Block::Taken;
    return found->address;
  }
  lock.unlock();

  driver.check(
      driver.allocateFromPool(&block.address, block.bytes, pool, ownStream),
      "allocate a graph's scratch");
  driver.check(driver.synchronize(ownStream), "allocate a graph's scratch");
  lock.lock();
  Block &kept = blocks.emplace_back(block);
  lock.unlock();
  attach(kept, graph);
  return block.address;
}

void GraphMemory::attach(Block &block, Handle graph) {
  // The driver calls this on a thread of its own, where it forbids its API.
  auto orphan = [](void *opaque) {
    auto &left = *static_cast<Block *>(opaque);
    std::scoped_lock lock(left.owner->mutex);
    left.state = Block::Orphaned;
  };
  Handle object = nullptr;
  Result result = driver.createUserObject(&object, &block, orphan, 1,
                                          kUserObjectNoDestructorSync);
  if (result == 0)
    result = driver.giveToGraph(graph, object, 1, kUserObjectMove);
  if (result != 0)
    orphan(&block);
  driver.check(result, "tie scratch to a graph");
}

bool GraphMemory::giveBack(uint64_t address) {
  std::scoped_lock lock(mutex);
  auto found = std::ranges::find(blocks, address, &Block::address);
  if (found != blocks.end() && found->state == Block::Taken)
    found->state = Block::Free;
  return found != blocks.end();
}

void GraphMemory::releaseOrphans() {
  std::list<Block> orphans;
  {
    std::scoped_lock lock(mutex);
    for (auto next = blocks.begin(); next != blocks.end();)
      if (auto block = next++; block->state == Block::Orphaned)
        orphans.splice(orphans.end(), blocks, block);
  }
  for (const Block &block : orphans)
    driver.check(driver.releaseToPool(block.address, ownStream),
                 "free a graph's scratch");
}

} // namespace tilec::cuda
