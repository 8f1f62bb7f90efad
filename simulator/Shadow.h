#ifndef TILEC_SIMULATOR_SHADOW_H
#define TILEC_SIMULATOR_SHADOW_H

#include "simulator/Clock.h"
#include "simulator/ZeroedBuffer.h"

#include <optional>

namespace tilec::sim {

struct Cluster;

/// A read or write, as shadow memory remembers it.
struct Access {
  uint32_t cluster = 0;
  Time time = 0;
  uint32_t pc = 0;
  LaneMask lanes = 0;
  uint16_t agent = 0;
  /// Which bytes of a 4-byte word.
  uint8_t bytes = 0;
  bool isWrite : 1 = false;
  /// Atomic, volatile or with a memory order. Two of these never race.
  bool isStrong : 1 = false;
  /// Strong at system scope, and so also against other GPUs.
  bool spansSystem : 1 = false;
  /// Made through the async proxy, by TMA or WGMMA.
  bool isAsyncProxy : 1 = false;
  /// Made through a multicast address.
  bool isMulticast : 1 = false;
  /// Made by `Role::Lanes`.
  bool isOrdinary : 1 = false;
  /// Part of an mbarrier's life.
  bool isMBarrier : 1 = false;
  /// Made by a `tcgen05` instruction.
  bool isTensorCore : 1 = false;
};

/// Why an access is wrong.
struct Conflict {
  enum class Kind : uint8_t {
    Race,
    /// Ordered, but with no proxy fence between.
    Unfenced,
    /// Ordered, but through another address, with no alias fence between.
    Aliased,
    Unwritten,
    /// The bytes hold an mbarrier.
    MBarrier,
    /// `ld.global.nc` of bytes that this launch has written.
    Stale
  };
  Kind kind;
  size_t offset;
  Access earlier;
};

/// The last writes to a word and the reads since, as lists in a `Shadow`.
struct Cell {
  uint32_t writes = 0;
  uint32_t reads = 0;

  bool operator==(const Cell &) const = default;
};

/// One who is accessing memory now. Call `forget` after changing it.
struct Accessor {
  Access access;
  const Clock *clock = nullptr;
  const Cluster *cluster = nullptr;
  /// Whose ordinary accesses in the same lane come earlier by program order.
  Agent issuer = kPreviousGrid;
  /// Its agent's accesses take effect in the order of their times.
  bool isInOrder = false;
  /// The write leaves the bytes as they are.
  bool isSameValue = false;
  /// It may repeat any other write in that way.
  bool mayRepeat = false;
  /// An atomic, which needs the bytes to have been written.
  bool alsoReads = false;
  bool isNonCoherent = false;
  /// `mbarrier.inval`, which may overwrite an mbarrier.
  bool endsMBarrier = false;

  /// Whether `earlier` is among the accesses that `times` vouches for.
  bool isAfter(const Access &earlier, const Times &times) const;

  /// Neighbouring words mostly have one history, so the last verdict is kept.
  struct Verdict {
    const void *shadow = nullptr;
    uint8_t bytes = 0;
    Cell before, after;
  } last;
  void forget() { last.shadow = nullptr; }
};

/// The history of each word in one block of memory, for finding races.
class Shadow {
public:
  Shadow(Memory memory, size_t bytes);

  Memory getMemory() const { return memory; }
  void clear();

  /// Checks an access to `size` bytes against their history, and adds it.
  std::optional<Conflict> record(size_t offset, size_t size,
                                 Accessor &accessor);

private:
  /// Lists share their tails, and words share lists. Node 0 ends a list.
  struct Node {
    Access access;
    uint32_t next = 0;
    uint32_t uses = 0;
    uint32_t length = 0;
  };

  std::optional<Conflict::Kind> check(const Access &earlier,
                                      const Accessor &accessor) const;
  std::optional<Conflict> check(Cell cell, const Accessor &accessor) const;
  Cell advance(Cell cell, const Accessor &accessor);
  uint32_t prepend(const Access &access, uint32_t list);
  uint32_t add(Access access, uint32_t list, const Accessor &accessor);
  uint32_t shorten(uint32_t list);
  uint32_t removeBytes(uint32_t list, uint8_t bytes);
  void replace(uint32_t before, uint32_t after, uint32_t uses);

  Memory memory;
  ZeroedBuffer cells;
  std::vector<Node> nodes{1};
  uint32_t firstFree = 0;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_SHADOW_H
