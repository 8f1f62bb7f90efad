#ifndef TILEC_RUNTIME_SUPPORT_RECENT_H
#define TILEC_RUNTIME_SUPPORT_RECENT_H

#include <atomic>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

namespace tilec {

/// A number that no other caller gets, for a key that must never go stale.
inline uint64_t takeSerial() {
  static std::atomic<uint64_t> last;
  return ++last;
}

/// What one thread has lately worked out, by keys of words. It is
/// direct-mapped, so it takes no lock and stays small whatever passes by.
template <typename Value>
class Recent {
public:
  struct Slot {
    std::vector<uint64_t> key;
    /// Whoever makes `value` right for the key sets this.
    bool isKnown = false;
    Value value{};
  };

  /// The slot is good until the next call.
  Slot &find(std::span<const uint64_t> key) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    uint64_t hash = 0;
    for (uint64_t word : key)
      hash = (hash + word + (hash >> 32)) * kGoldenRatio;
    std::unique_ptr<Slot> &slot = slots[hash >> (64 - kBits)];
    if (!slot)
      slot = std::make_unique<Slot>();
    if (slot->key.size() != key.size() ||
        std::memcmp(slot->key.data(), key.data(), key.size_bytes()) != 0) {
      slot->isKnown = false;
      slot->key.assign(key.begin(), key.end());
    }
    return *slot;
  }

private:
  /// Enough for the kernels and shapes in a pass through a large model.
  static constexpr int kBits = 10;
  std::vector<std::unique_ptr<Slot>> slots{size_t{1} << kBits};
};

} // namespace tilec

#endif // TILEC_RUNTIME_SUPPORT_RECENT_H
