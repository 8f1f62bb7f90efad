#ifndef TILEC_COMPILER_TARGET_RATES_H
#define TILEC_COMPILER_TARGET_RATES_H

namespace tilec {

/// The cost model's constants, which a target fits to its timings.
struct Rates {
  /// A request to L2 is for at most one line.
  double lineBytes, sectorBytes;

  // Launches.

  /// Microseconds to start and end a grid, and more if it has clusters.
  double launch, clusterLaunch;
  /// Microseconds for each megabyte of a CTA's first stage, and of its last
  /// bulk stores. Nothing hides either.
  double firstStage, lastStore;
  /// A grid of dots whose CTAs leave room beside them starts this much sooner,
  /// while the one before it runs. But this often two then land on one SM.
  double earlyStart, doubling;
  /// Clusters of more than two leave some SMs over in each of their groups.
  double largeClusterShare;

  // Arithmetic.

  /// A lone SM runs at the boost clock, but all together meet the power limit.
  /// Both are shares of the data sheet's rate, before waits are blended in.
  double boost, sustained;
  /// The power that shared memory and L2 draw while they are busy, as shares of
  /// the matrix units'.
  double sharedPower, l2Power;
  /// The share of its peak that a matrix unit reaches if its warps wait for
  /// each instruction, where it also has a form for which they need not.
  double warpWideShare;
  /// What an SM does in a cycle: threads' instructions, and bytes of shared
  /// memory.
  double aluRate, sfuRate, sharedRate;
  /// How many times longer arithmetic takes a warp whose scheduler has nothing
  /// else to issue, without dots and beside them.
  double loneWarp, loneGroup;
  /// Cycles from a dot's last step until its warps can go on.
  double dotLatency;
  /// Cycles from a ring's barrier, through the matrix unit, to its release.
  double drain;
  /// Ping-pong pays once the arithmetic between a loop's dots takes this share
  /// of their time. Below that, groups of warps do better to mix their MMAs.
  double pingPongShare;
  /// Microseconds for a reduction's shuffles and barriers.
  double pause;
  /// For this many times as long other CTAs cannot use the SM, if several warps
  /// have to meet.
  double meeting;
  /// Each thread's instructions for those, and for the bounds and addresses of
  /// an access.
  double pauseInstructions, accessInstructions;

  // DRAM and L2, which all SMs share.

  /// The share of its peak that DRAM reaches.
  double dramShare;
  /// Nanoseconds of an SM's share of L2 for a request, and for a second line
  /// that the request reaches into.
  double request, secondLine;
  /// A row that starts inside a sector costs this many times more still, and so
  /// does one that a bulk copy stores.
  double splitSector, bulkStore;
  /// And these for the atomics of threads, and for what they spill.
  double atomic, spill;
  /// Requests cost less when fewer SMs make them, by this power of their share.
  double crowding;
  /// A pair of CTAs shares a loop's loads once those would keep L2 busy for
  /// this share of its dots' time. Below that, waiting for the neighbour's
  /// releases costs more than sharing saves.
  double sharingPays;
  /// The share of a request's cost that is left when a pair of CTAs shares a
  /// load, of whole lines and of others. Its limit is then mostly the port.
  double multicastShare, misalignedShare;
  /// Microseconds until a load arrives: on an idle GPU, more on a busy one,
  /// more for each other CTA of a cluster, and more for each megabyte.
  double latency, busyLatency, clusterLatency, latencyPerMegabyte;
  /// The share of an iteration for which one of several dots holds its stage.
  double heldAmongDots, heldIfDeferred;

  // Bulk copies. Two neighbouring SMs share the port for their requests,
  // and CTAs begin to share ports once half of the SMs are taken.

  /// Nanoseconds of the port for a row, for a second line that the row reaches
  /// into, and for a row that a pair of CTAs receives.
  double row, rowsSecondLine, pairedRow;
  /// And for a row outside the tensor, which it fills with zeros: for one CTA,
  /// and for a cluster.
  double zeroRow, multicastZeroRow;
  /// The share of the SMs at which ports begin to be shared, and at which the
  /// slowest is sure to be.
  double firstShared, surelyShared;
  /// How often an item at an edge shares its port with another such, and how
  /// often its CTA meets an edge again in a later wave.
  double edgePartner, edgeRepeat;
  /// Nanoseconds for which a store holds up those who compute: for a row, for
  /// each line's worth of it, and for a second line. And the share more if the
  /// port is shared.
  double storedRow, storedLine, storedSecondLine, sharedStore;

  // Threads' own accesses.

  /// Nanoseconds for one: by an asynchronous copy, by a producer's load and
  /// store, straight from an accumulator, from one by way of shared memory, and
  /// in a coalesced layout.
  double asyncAccess, producerAccess, scatteredAccess, relaidAccess,
      coalescedAccess;

  /// The doubt about time that is not spent in dots, and about guessed
  /// iterations.
  double vectorDoubt, guessDoubt;
};

} // namespace tilec

#endif // TILEC_COMPILER_TARGET_RATES_H
