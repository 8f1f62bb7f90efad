/* The C interface to kernels that span the GPUs of one node. Each rank is a
 * process or a thread, and has a TilecRanks. Distributed.h wraps it. */

#ifndef TILEC_RANKS_H
#define TILEC_RANKS_H

#include "tilec/tilec.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*): this is C. */

/* Zero all of it and set `size`, as for TilecOptions. */
typedef struct TilecRanksOptions {
  size_t size;
  /* This rank's GPU, or the CPU. Ranks that share a GPU divide its SMs. */
  DLDevice device;
  /* This rank, from 0, and how many there are. */
  int32_t rank, world;
  /* The seconds after which a rank that has not come is an error, or 0 for 300.
   */
  double timeout;
  /* What messages call this rank. By default, such as "rank 3". */
  const char *name;
  /* Use peer pointers even where the hardware has multicast. */
  int32_t noMulticast;
  /* As in TilecCallOptions, for every function here that waits, and for calls
   * that have none of their own. After an interrupt the ranks fail for good. */
  int32_t (*isInterrupted)(void *context);
  void *context;
} TilecRanksOptions;

/* How to reach a rank. It is plain bytes, to be sent by any means. */
typedef struct TilecRankHandle {
  char bytes[128];
} TilecRankHandle;

/* Gather every rank's `handle`, in order of rank, and connect with them all. */
TILEC_API TilecStatus tilecCreateRanks(const TilecRanksOptions *options,
                                       TilecRanks **ranks,
                                       TilecRankHandle *handle);

/* Every rank must call the next three, and kernels with `ranks` among their
 * TilecCallOptions, in the same order and from one thread at a time. Each waits
 * for all to come, and fails if they disagree. Once a rank has been missed,
 * they all fail for good. */

TILEC_API TilecStatus tilecConnectRanks(TilecRanks *ranks,
                                        const TilecRankHandle *handles,
                                        size_t count);

/* Gives each rank `bytes` of zeros. This rank sees the copy of rank r at
 * `*data + r * *pitch`. Not during a capture. */
TILEC_API TilecStatus tilecAllocatePeers(TilecRanks *ranks, size_t bytes,
                                         void **data, size_t *pitch);

/* Returns once all ranks have come with the same `intent`. */
TILEC_API TilecStatus tilecMeetRanks(TilecRanks *ranks, const char *intent);

/* Fails if a rank has been missed, and names it. Ask when CUDA reports that a
 * kernel or a graph has failed. */
TILEC_API TilecStatus tilecCheckRanks(const TilecRanks *ranks);

/* Each rank calls these two when it likes, but not during a capture. They wait
 * for its GPU. Memory goes back once every rank has let go of it, and
 * destroying lets go of all. No graph that uses it may be replayed later. */
TILEC_API TilecStatus tilecFreePeers(TilecRanks *ranks, void *data);
TILEC_API void tilecDestroyRanks(TilecRanks *ranks);

/* NOLINTEND(modernize-*) */

#ifdef __cplusplus
}
#endif

#endif /* TILEC_RANKS_H */
