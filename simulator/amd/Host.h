/// The host's side of `printf` in ROCm's device library.
///
/// A wave pops a packet from the buffer's free stack, fills 8 words for each
/// lane, pushes it on the ready stack, rings the doorbell and spins on the
/// packet's flag. A message is a run of such calls: a word for the stream, the
/// format and the arguments, with each string in place and padded to a word.
///
/// The doorbell ends in `s_sendmsg`, and the host answers within that
/// instruction, so no wave ever waits for it.

#ifndef TILEC_SIMULATOR_AMD_HOST_H
#define TILEC_SIMULATOR_AMD_HOST_H

#include "simulator/GlobalMemory.h"

#include <span>
#include <vector>

namespace tilec::sim {
class Warp;
} // namespace tilec::sim

namespace tilec::sim::amd {

/// Serves one launch.
class Host {
public:
  /// `waves` may be resident at once. The library never checks that a packet is
  /// free, so each gets one.
  Host(GlobalMemory &memory, uint64_t waves);
  Host(const Host &) = delete;
  Host &operator=(const Host &) = delete;
  ~Host() { memory.release(address); }

  /// For `hidden_hostcall_buffer`.
  uint64_t getAddress() const { return address; }
  /// Whether `place` is in the buffer. Notes whose packet it is in.
  bool noteAccess(const Warp &warp, uint64_t place);
  /// Answers all the packets that are ready. Faults are blamed on `ringer`.
  void serve(const Warp &ringer);
  /// Throws the failed assertion that `warp`, which traps, has told of, if any.
  void reportAssertion(const Warp &warp) const;
  /// Writes the text for stderr that no trap has followed.
  void flush() const;

private:
  /// A wave's CTA, and its number there.
  using WaveId = std::pair<uint64_t, unsigned>;
  struct Complaint {
    WaveId wave;
    unsigned lane;
    std::string text;
  };

  template <typename T>
  T &get(uint64_t place) {
    return *reinterpret_cast<T *>(memory.getBytes(place, sizeof(T)));
  }
  void receive(const Warp &ringer, WaveId sender, unsigned lane,
               std::span<uint64_t> words);

  GlobalMemory &memory;
  /// A power of two.
  const uint64_t packets;
  const uint64_t address, payloads;
  /// By packet.
  std::vector<WaveId> owners;
  /// Those that have begun and not ended, by their numbers.
  std::map<uint64_t, std::string> messages;
  uint64_t nextMessage = 0;
  /// The messages to stderr.
  std::vector<Complaint> complaints;
};

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_HOST_H
