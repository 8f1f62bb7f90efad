/// What one candidate of a kernel does, counted as plain data that needs no
/// compiler to evaluate.
///
/// Whatever depends on the call is a `Term`, which a small program works out
/// from the extents and scalars. The matmul in tiles of 128x256x64 is one grid
/// of cdiv(M, 128) x cdiv(N, 256) items, and each item has two stretches:
///
///   iterations   work in each iteration
///   1            32768 conversions; 64 KB to `c`
///   cdiv(K, 64)  4.2 MFLOP on tensor cores; 16 KB from `a`, 32 KB from `b`

#ifndef TILEC_COMPILER_COST_COSTS_H
#define TILEC_COMPILER_COST_COSTS_H

#include "compiler/target/Machine.h"
#include "runtime/kernel/Call.h"
#include "runtime/plan/LaunchPlan.h"

namespace tilec::cost {

/// An integer that `Costs::terms` leaves in this register.
using Term = plan::Register;

/// Items may differ, as a causal mask's do, so iterations are counted in the
/// first item, the two in the middle and the last.
inline constexpr size_t kSamples = 4;
using Sampled = std::array<Term, kSamples>;

/// An axis of a tile that covers `extent` positions, `capacity` at a time. What
/// hangs over the edge takes arithmetic, but is neither useful nor fetched.
struct Cover {
  Term extent = 0;
  int64_t capacity = 1;
  /// A loop moves along it, so every item meets the edge, but only once.
  bool isWalked = false;
  /// Memory is contiguous along it.
  bool isInner = false;
};

/// What moves a tile between an SM and global memory.
enum class Mover : uint8_t { Bulk, Asynchronous, ProducerThreads, Threads };

struct Transfer {
  /// Its index in `Costs::tensors`.
  uint32_t tensor = 0;
  bool reads = false, writes = false;
  Mover mover = Mover::Threads;
  int64_t bytes = 0;
  /// The bytes of the tile that lie side by side, and those that are known to
  /// be aligned as well.
  int64_t runBytes = 0, vectorBytes = 0;
  /// The CTAs that one fetch serves.
  int64_t sharers = 1;
  /// Of its ring, if it has one.
  int64_t stages = 0, stageBytes = 0;
  /// It starts an iteration early.
  bool isFetchedAhead = false;
  std::vector<Cover> covers{};
};

struct Product {
  Arithmetic arithmetic = Arithmetic::Bits16;
  /// Its warps wait for each instruction of the matrix unit.
  bool isWarpWide = false;
  /// It runs an iteration late, beside the next iteration's other arithmetic.
  bool isLate = false;
  /// Of the whole tile, and as issued: layouts may round up or repeat.
  double flops = 0, issuedFlops = 0;
  std::vector<Cover> covers{};
};

/// The ops of one block, which all run equally often.
struct Stretch {
  Sampled iterations{};
  /// Instructions, once for each thread that runs them.
  double alu = 0, sfu = 0;
  double sharedBytes = 0;
  /// The cycles for which the schedule has dots run beside other arithmetic.
  double overlap = 0;
  /// The iterations whose loads are in flight together.
  int64_t unroll = 1;
  /// How often all warps stop for a reduction or an exchange.
  int64_t pauses = 0;
  /// Whether each group of warps sits out the whole latency of its dot.
  bool drains = false;
  std::vector<Product> products{};
  std::vector<Transfer> transfers{};
};

/// How well the iterations are known.
enum class Knowledge : uint8_t {
  Exact,
  /// Only the count of an inner grid's items is data, and they are taken to
  /// cover their tensor once.
  Ragged,
  /// A loop's bounds are data, and it is taken to cover its tensor once.
  Guessed,
  Unknown
};

struct GridCosts {
  Term launches = 0;
  /// Of a ragged nest, the outer grid's and then the inner one's.
  std::vector<Term> counts{};
  /// How many of a cluster's CTAs lie along each of those.
  std::vector<int64_t> clusterShape{};
  /// The axis whose count is only a guess at its mean, or -1.
  int64_t raggedAxis = -1;
  /// `warps` are those of each of an item's CTAs.
  int64_t warps = 1, helperWarps = 0, cluster = 1, itemCtas = 1;
  /// Estimates: a thread's registers, those that it would need beyond them, and
  /// the CTA's shared memory, which may exceed what an SM has.
  int64_t registers = 0, spilledRegisters = 0, sharedBytes = 0;
  Knowledge knowledge = Knowledge::Exact;
  std::vector<Stretch> stretches{};
};

struct TensorCosts {
  /// Its index in the signature, or -1 for scratch.
  int32_t parameter = -1;
  Term bytes = 0;
  /// Along its contiguous dimension, or 0 if that is its only one.
  Term rowBytes = 0;
  bool isRead = false;
};

/// A tensor that is zeroed first, if the call allocates it.
struct Fill {
  /// Its index in the signature, or -1 for scratch.
  int32_t parameter = -1;
  Term times = 0;
};

struct Costs {
  /// Computes with numbers, and does nothing else.
  plan::LaunchPlan terms;
  /// The conditions of the host's `assert`s.
  std::vector<Term> requirements;
  std::vector<TensorCosts> tensors;
  std::vector<GridCosts> grids;
  /// A run shows in more than its tensors.
  bool prints = false;
  std::vector<Fill> fills;

  /// Whether a grid needs more registers than it has, or more shared memory
  /// than `sharedBytes`.
  bool spills(int64_t sharedBytes) const {
    return std::ranges::any_of(grids, [&](const GridCosts &grid) {
      return grid.spilledRegisters > 0 || grid.sharedBytes > sharedBytes;
    });
  }
};

} // namespace tilec::cost

#endif // TILEC_COMPILER_COST_COSTS_H
