/// The cost model's constants. They are fitted to timings on an H100, and
/// scaled by the data sheet for other machines. docs/tuning.md says how well
/// they fit.

#ifndef TILEC_COMPILER_TUNING_RATES_H
#define TILEC_COMPILER_TUNING_RATES_H

namespace tilec::tuning {

/// A request to L2 is for at most one line.
constexpr double kLineBytes = 128, kSectorBytes = 32;

// Launches.

/// Microseconds to start and end a grid, and more if it has clusters.
constexpr double kLaunch = 1.57, kClusterLaunch = 0.61;
/// Microseconds for each megabyte of the first stage, which nothing hides.
constexpr double kFirstStage = 4.93;
/// A grid of dots whose CTAs leave room beside them starts this much sooner,
/// while the one before it runs. But this often two then land on one SM.
constexpr double kEarlyStart = 0.2, kDoubling = 0.066;
/// Clusters of more than two leave some SMs over in each of their groups.
constexpr double kLargeClusterShare = 0.91;

// Arithmetic.

/// A lone SM runs at the boost clock, but all together meet the power limit.
/// Both are shares of the data sheet's rate, before waits are blended in.
constexpr double kBoost = 1.08, kSustained = 0.965;
/// The share of its peak that `mma.sync` reaches on Hopper.
constexpr double kWarpWideShare = 0.55;
/// What an SM does in a cycle: threads' instructions, and bytes of shared
/// memory.
constexpr double kAluRate = 92, kSfuRate = 17.8, kSharedRate = 157;
/// The share of the other arithmetic that a deferred dot hides, and how many
/// times longer that takes a warp whose scheduler has nothing else to issue.
constexpr double kHidden = 0.6, kLoneWarp = 2.9;
/// Microseconds for a reduction's shuffles and barriers.
constexpr double kPause = 0.06;

// DRAM and L2, which all SMs share.

/// The share of its peak that DRAM reaches.
constexpr double kDramShare = 0.926;
/// Nanoseconds of an SM's share of L2 for a request, and for a second line that
/// the request reaches into.
constexpr double kRequest = 1.01, kSecondLine = 1.28;
/// A row that starts inside a sector costs this many times more still, and so
/// does one that TMA stores.
constexpr double kSplitSector = 1.28, kBulkStore = 1.33;
/// Requests cost less when fewer SMs make them, by this power of their share.
constexpr double kCrowding = 0.67;
/// The share of that cost that is left when a pair of CTAs shares a load, of
/// whole lines and of others. Its limit is then mostly TMA's port.
constexpr double kMulticastShare = 0.44, kMisalignedShare = 0.19;
/// Microseconds until a load arrives: on an idle GPU, more on a busy one, more
/// for multicast, and more for each megabyte.
constexpr double kLatency = 0.66, kBusyLatency = 0.092, kClusterLatency = 0.027,
                 kLatencyPerMegabyte = 4.21;
/// The share of a turn for which one of several dots holds its stage.
constexpr double kHeldAmongDots = 0.6, kHeldIfDeferred = 0.3;

// TMA. Two neighbouring SMs share the port through which it sends its requests,
// and CTAs begin to share ports once half of the SMs are taken.

/// Nanoseconds of the port for a row, for a second line that the row reaches
/// into, and for a row that a pair of CTAs receives.
constexpr double kRow = 0.49, kRowsSecondLine = 0.44, kPairedRow = 0.46;
/// And for a row outside the tensor, which it fills with zeros: for one CTA,
/// and for a cluster.
constexpr double kZeroRow = 1.03, kMulticastZeroRow = 1.57;
/// The share of the SMs at which ports begin to be shared, and at which the
/// slowest is sure to be.
constexpr double kFirstShared = 0.5, kSurelyShared = 0.56;
/// How often an item at an edge shares its port with another such, and how
/// often its CTA meets an edge again in a later wave.
constexpr double kEdgePartner = 0.2, kEdgeRepeat = 0.15;
/// Nanoseconds for which a store holds up those who compute: for a row, for
/// each line's worth of it, and for a second line. And the share more if the
/// port is shared.
constexpr double kStoredRow = 0.25, kStoredLine = 1.98,
                 kStoredSecondLine = 1.19, kSharedStore = 0.4;

// Threads' own accesses.

/// Nanoseconds for one: by `cp.async`, by a producer's load and store, straight
/// from an accumulator, from one by way of shared memory, and in a coalesced
/// layout.
constexpr double kAsyncAccess = 0.12, kProducerAccess = 0.17,
                 kScatteredAccess = 0.2, kRelaidAccess = 0.16,
                 kCoalescedAccess = 0.025;

/// The doubt about time that is not spent in dots, and about guessed turns.
constexpr double kVectorDoubt = 0.17, kGuessDoubt = 0.25;

} // namespace tilec::tuning

#endif // TILEC_COMPILER_TUNING_RATES_H
