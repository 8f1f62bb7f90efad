#ifndef TILEC_SIMULATOR_AMD_PORT_H
#define TILEC_SIMULATOR_AMD_PORT_H

#include "simulator/Poll.h"
#include "simulator/amd/Decoder.h"
#include "simulator/instructions/Reduction.h"

/// What the instructions for LDS and for global memory have in common.
namespace tilec::sim::amd {

/// What one lane moves in one access.
using Words = std::array<uint32_t, 4>;

/// Which bytes of which registers an access moves.
struct Payload {
  /// From a word of the opcode, such as `dwordx2`, `sbyte`, `b96` or `u16`.
  explicit Payload(const Decoder &decoder);

  unsigned getRegisters() const { return alignUp(bytes, 4) / 4; }
  /// Between a lane's registers and the bytes in memory.
  Words get(Wave &wave, unsigned lane) const;
  void set(Wave &wave, unsigned lane, Words words) const;

  unsigned bytes = 0;
  bool isSigned = false;
  /// A store takes the upper half of its register.
  bool isHigh = false;
  Registers registers;
};

/// What an atomic does to one place.
struct Update {
  /// `operation` is a word of the opcode, such as `smax` or `cmpswap`.
  Update(const Decoder &decoder, std::string_view operation, Number type);

  uint64_t apply(uint64_t old, uint64_t value, uint64_t expected) const;

  Reduction reduction;
  bool subtracts = false;
  bool compares = false;
};

/// How far an access is coherent. Beyond `None`, it synchronises.
enum class Scope : uint8_t { None, Cta, Gpu, System };

/// One instruction's way to memory, through a `MemoryPort`.
class Port {
public:
  /// A `Guess` is a read that may race with atomics: see `isFirstGuess`.
  enum class Use : uint8_t { Read, Guess, Write, Update };

  static Use getReadUse(const Decoder &decoder) {
    return decoder.isFirstGuess() ? Use::Guess : Use::Read;
  }

  /// `role` is whose accesses they are. `space` is `Generic` for global memory,
  /// since pointers reach the kernel's arguments too.
  Port(Wave &wave, Space space, Role role, Use use, Scope scope = Scope::None);

  void load(unsigned lane, uint64_t address, void *data, size_t size);
  void store(unsigned lane, uint64_t address, const void *data, size_t size);
  /// Returns what the place held.
  uint64_t update(unsigned lane, uint64_t address, const Update &update,
                  uint64_t value, uint64_t expected);
  /// Ends the instruction. `returns` says that the wave gets what it has read.
  void finish(bool returns);

  MemoryPort memory;

private:
  std::pair<uint64_t, size_t> findPartInside(uint64_t address,
                                             size_t size) const;
  Location locate(unsigned lane, uint64_t address, size_t size,
                  size_t alignment);
  void acquire();
  void release();
  void countSectors();

  Wave &wave;
  Space space;
  Scope scope;
  /// The places of coherent accesses.
  std::vector<Location> places;
  std::vector<uint64_t> sectors;
  Poll poll;
  /// A place that it has stored to, or that its atomic has changed.
  std::optional<Location> changed;
};

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_PORT_H
