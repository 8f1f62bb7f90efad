#ifndef TILEC_SIMULATOR_INSTRUCTIONS_TENSORPORT_H
#define TILEC_SIMULATOR_INSTRUCTIONS_TENSORPORT_H

#include "simulator/MemoryPort.h"
#include "simulator/instructions/Decoder.h"

#include <span>

namespace tilec::sim {

/// Gives the warp its agents, if it has none yet.
TensorQueues &getTensorQueues(Warp &warp);

/// Takes `.cta_group::1` or `.cta_group::2`, and returns whether it is the
/// latter.
bool takeCtaGroup(Decoder &decoder);
/// The other CTA of the warp's pair.
Cta &getPartner(const Warp &warp);

struct TensorAddress {
  explicit TensorAddress(uint32_t bits)
      : lane(bits >> 16), column(getLowBits(bits, 16)) {}
  uint32_t lane, column;
};

/// The one way for an instruction to reach tensor memory. It checks that the
/// columns are allocated, and looks for races.
class TensorPort {
public:
  /// For the warp's latest operation of this `kind`, which comes after its
  /// earlier ones of the kinds in `follows` with no wait.
  TensorPort(Warp &warp, TensorQueues::Kind kind,
             std::initializer_list<TensorQueues::Kind> follows = {});
  TensorPort(const TensorPort &) = delete;
  TensorPort &operator=(const TensorPort &) = delete;

  /// Its accesses come after all that `times` vouches for, too.
  void follow(const Times &times) { clock.seen.join(times); }
  /// Its writes add to what is there.
  void setAlsoReads(bool alsoReads) { accessor.alsoReads = alsoReads; }

  std::span<uint32_t> access(Cta &cta, uint32_t lane, uint32_t column,
                             uint32_t count);

private:
  [[noreturn]] void report(const Conflict &conflict, const Cta &cta) const;

  Warp &warp;
  Clock clock;
  Accessor accessor;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_INSTRUCTIONS_TENSORPORT_H
