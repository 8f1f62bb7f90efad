#ifndef TILEC_SIMULATOR_WARP_H
#define TILEC_SIMULATOR_WARP_H

#include "simulator/AsyncQueue.h"
#include "simulator/Program.h"

#include "simulator/TensorMemory.h"
#include <string>

namespace tilec::sim {

struct Cta;
class Launch;

/// What is known of a register that WGMMAs use.
struct MatrixRegister {
  /// The WGMMA that used it last. It is in flight until a wait covers `time`.
  Time time = 0;
  uint32_t wgmmaPc = 0;
  /// That WGMMA's N if this is its accumulator, and 0 if its A operand.
  uint32_t columns = 0;
  /// Got its value by `mov` from a register in flight, which ptxas coalesces.
  bool isCopy = false;
  /// The ordinary instruction that wrote it last, after this many fences.
  uint32_t writerPc = 0;
  uint32_t fences = 0;
};

/// For `bar.red`: how many threads took part, and how many said true.
struct Votes {
  unsigned threads = 0, ayes = 0;
};

/// What instructions remember between one another, for one warp.
struct WarpState {
  LaneMask carry = 0;
  AsyncQueue wgmmas, copies, bulkCopies;
  std::vector<MatrixRegister> matrixRegisters;
  uint32_t wgmmaFences = 0;
  Time wgmmasAwaited = 0;
  /// A fence lends its order to the relaxed operations around it: the first is
  /// what later writes release, the second what earlier reads would acquire.
  Clock atFence, observed;
  bool hasFenced = false;
  bool hasFencedGpu = false;
  bool hasFencedSystem = false;
  /// The warp has arrived at a named barrier; the votes come when it may pass.
  bool isAtBarrier = false;
  std::optional<Votes> barrierVotes;
  /// The use of the cluster's barrier that it has arrived at and not waited
  /// for.
  std::optional<uint64_t> clusterBarrierUse;
  TensorQueues tensorQueues;
  /// Set by `setmaxnreg`.
  uint32_t registerBudget = 0;
  /// Hashes of the latest reads that might be part of a spin loop.
  std::array<uint64_t, 4> polls{};
};

/// 32 threads. Lanes that branch apart form paths, which run one at a time and
/// merge when they reach the same instruction.
///
/// A wave is a warp with one path. Its 64 lanes run in step, so only its
/// `extension` tells them apart.
class Warp {
public:
  /// Completes the sentence "warp 3 of CTA 0 waits ...".
  using Reason = std::function<std::string()>;

  struct Path {
    uint32_t pc = 0;
    LaneMask lanes = 0;
    /// Set while the path waits, with the instruction that made it.
    Reason reason;
    uint32_t waitPc = 0;
  };

  Warp(Cta &cta, unsigned index);

  /// Makes ready to run the kernel from its start.
  void reset();
  /// Runs at most `budget` instructions, and returns whether it could go on.
  bool run(unsigned budget);
  /// Lets all waiting paths try again.
  void wake();

  const Lanes &operator[](Slot slot) const {
    return slot < 0 ? program.constants[~slot] : registers[slot];
  }
  Lanes &getResult(Slot slot) { return registers[slot]; }
  void write(Slot slot, const Lanes &values, LaneMask lanes);
  LaneMask read(Predicate predicate) const {
    LaneMask value = predicate.slot >= 0          ? predicates[predicate.slot]
                     : (*this)[predicate.slot][0] ? kAllLanes
                                                  : 0;
    return predicate.isNegated ? ~value : value;
  }
  void writePredicate(Slot slot, LaneMask value, LaneMask lanes) {
    predicates[slot] = (predicates[slot] & ~lanes) | (value & lanes);
  }
  std::byte *getLocalMemory(unsigned lane) {
    return locals.data() + size_t{lane} * program.kernel.localBytes;
  }

  uint32_t getPc() const { return pc; }
  LaneMask getLiveLanes() const { return live; }
  const std::vector<Path> &getPaths() const { return paths; }
  /// `lanes` as `WarpClock` wants them.
  LaneMask widen(LaneMask lanes) const {
    return contains(lanes, live) ? kAllLanes : lanes;
  }
  Agent getAgent(Role role) const {
    return sim::getAgent(indexInCluster, role);
  }

  void jump(LaneMask lanes, uint32_t target);
  void exit(LaneMask lanes);
  /// Stops the current path, to repeat this instruction when it is woken.
  void block(Reason reason);
  /// Stops the current path after this instruction, until it is woken or
  /// nothing else can run: it seems to be in a spin loop.
  void park(Reason reason);
  /// Returns whether all `members` are here. If not, it blocks.
  bool gather(LaneMask members);
  /// The same for an `.aligned` instruction, which is for the whole warp.
  bool align(LaneMask lanes);
  /// `align`, and then orders the lanes' accesses.
  bool converge(LaneMask lanes);
  /// A matrix instruction cannot do without lanes that have exited.
  void requireAllLanes() const;
  bool convergeFully(LaneMask lanes) {
    requireAllLanes();
    return converge(lanes);
  }

  /// Such as "warp 3 of CTA 0".
  std::string getName() const;
  /// Throws a report on the current instruction, and on `otherPc`.
  [[noreturn]] void fail(std::string_view message) const;
  [[noreturn]] void fail(std::string_view message, uint32_t otherPc,
                         std::string_view note) const;

  Cta &cta;
  Launch &launch;
  const Program &program;
  const unsigned index;
  const unsigned indexInCluster;
  WarpClock clock;
  WarpState state;
  std::unique_ptr<WarpExtension> extension;
  /// Running, or in the launch's queue.
  bool isScheduled = false;

private:
  uint64_t getPreset(const Preset &preset, unsigned lane) const;
  void setAside(Path path);
  bool choosePath();

  std::vector<Lanes> registers;
  std::vector<LaneMask> predicates;
  std::vector<std::byte> locals;
  LaneMask live = 0;
  /// The current path; `paths` holds the others.
  LaneMask active = 0;
  uint32_t pc = 0;
  uint32_t nextPc = 0;
  std::vector<Path> paths;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_WARP_H
