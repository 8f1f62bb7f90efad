#ifndef TILEC_SIMULATOR_INSTRUCTIONS_GROUPS_H
#define TILEC_SIMULATOR_INSTRUCTIONS_GROUPS_H

#include "simulator/Launch.h"

/// `commit_group` and `wait_group`.
namespace tilec::sim {

/// For WGMMA and `cp.async`, which move their data when they are issued: only
/// a race could tell, and clocks find those. The group stays in flight until
/// the launch completes it.
inline void commitAndDefer(Warp &warp, AsyncQueue &queue, LaneMask lanes) {
  queue.commit(lanes);
  Time time = queue.getLatest();
  queue.start(time);
  warp.launch.defer(warp.cta.cluster, [&warp, &queue, time] {
    queue.finish(time);
    warp.wake();
  });
}

/// Blocks until all but the newest `keep` groups are complete, and then orders
/// `lanes` after their accesses. Returns the time that they have reached.
inline Time awaitGroups(Warp &warp, AsyncQueue &queue, LaneMask lanes,
                        unsigned keep, std::initializer_list<Role> roles) {
  std::optional<AsyncQueue::Span> done = queue.await(lanes, keep);
  if (!done)
    warp.block([] { return "for asynchronous work"; });
  if (!done || !done->lanes)
    return 0;
  for (Role role : roles)
    warp.clock.acquire(warp.widen(done->lanes), warp.getAgent(role),
                       done->time);
  return done->time;
}

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_INSTRUCTIONS_GROUPS_H
