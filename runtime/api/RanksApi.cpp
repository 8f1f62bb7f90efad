#include "tilec/ranks.h"

#include "runtime/api/Guard.h"
#include "runtime/api/RanksApi.h"
#include "runtime/platforms/Platforms.h"

#include <bit>

using namespace tilec;
using namespace tilec::api;
using ranks::Introduction;

static_assert(sizeof(Introduction) <= sizeof(TilecRankHandle));

static ranks::RankOptions convert(const TilecRanksOptions &given) {
  constexpr double kDefaultSeconds = 300;
  std::optional<Residence> device = Residence::find(given.device);
  if (!device)
    throw ValueError(
        "error: the rank's device is neither the CPU nor a CUDA GPU");
  if (device->platform)
    device->platform->requireRanks();
  return {device->ordinal,
          given.rank,
          given.world,
          ranks::Seconds(given.timeout == 0 ? kDefaultSeconds : given.timeout),
          isSet(given.name) ? given.name : "rank " + std::to_string(given.rank),
          !given.noMulticast,
          {given.isInterrupted, given.context}};
}

TilecStatus tilecCreateRanks(const TilecRanksOptions *options,
                             TilecRanks **ranks, TilecRankHandle *handle) {
  return guard([&] {
    require(ranks, "ranks");
    *ranks = nullptr;
    require(options, "options");
    require(handle, "handle");
    *ranks = new TilecRanks(convert(readOptions(options, "TilecRanksOptions")));
    *handle = {};
    std::memcpy(handle, &(*ranks)->getIntroduction(), sizeof(Introduction));
  });
}

TilecStatus tilecConnectRanks(TilecRanks *ranks, const TilecRankHandle *handles,
                              size_t count) {
  return guard([&] {
    require(ranks, "ranks");
    require(handles || count == 0, "handles");
    std::vector<Introduction> everyone(count);
    for (size_t i = 0; i < count; ++i)
      std::memcpy(&everyone[i], &handles[i], sizeof(Introduction));
    InterruptScope interrupts(ranks->getInterruptPoll());
    ranks->connect(everyone);
  });
}

TilecStatus tilecAllocatePeers(TilecRanks *ranks, size_t bytes, void **data,
                               size_t *pitch) {
  return guard([&] {
    require(data, "data");
    *data = nullptr;
    require(ranks, "ranks");
    require(pitch, "pitch");
    InterruptScope interrupts(ranks->getInterruptPoll());
    const ranks::PeerBuffer &buffer = ranks->allocate(bytes);
    *data = std::bit_cast<void *>(buffer.address);
    *pitch = buffer.pitch;
  });
}

TilecStatus tilecMeetRanks(TilecRanks *ranks, const char *intent) {
  return guard([&] {
    require(ranks, "ranks");
    require(intent, "intent");
    InterruptScope interrupts(ranks->getInterruptPoll());
    ranks->meet(intent);
  });
}

TilecStatus tilecCheckRanks(const TilecRanks *ranks) {
  return guard([&] {
    require(ranks, "ranks");
    ranks->check();
  });
}

TilecStatus tilecFreePeers(TilecRanks *ranks, void *data) {
  return guard([&] {
    require(ranks, "ranks");
    InterruptScope interrupts(ranks->getInterruptPoll());
    if (data)
      ranks->release(std::bit_cast<uint64_t>(data));
  });
}

void tilecDestroyRanks(TilecRanks *ranks) { delete ranks; }
