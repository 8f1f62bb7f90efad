/// The C++ interface to kernels that span the GPUs of one node.
///
///   tilec::Ranks ranks({.device = {kDLCUDA, rank}, .rank = rank, .world = 8});
///   ranks.connect(allGather(ranks.getHandle())); // by MPI, say
///   tilec::PeerBuffer buffer = ranks.allocate(bytes);
///   ranks.call(allReduce, {x, flags}, stream);
///
/// It is all inline over ranks.h, which says who may call what, and when.

#ifndef TILEC_DISTRIBUTED_H
#define TILEC_DISTRIBUTED_H

#include "tilec/Kernel.h"
#include "tilec/ranks.h"

namespace tilec {

/// As `TilecRanksOptions`, where an empty name means the default.
struct RanksOptions {
  DLDevice device = {kDLCPU, 0};
  int rank = 0, world = 1;
  double timeout = 300;
  std::string name = {};
  bool multicast = true;
  int32_t (*isInterrupted)(void *context) = nullptr;
  void *context = nullptr;
};

/// The copy of rank r starts `r * pitch` bytes after `data`. This rank lets go
/// of them all when it drops `data`.
struct PeerBuffer {
  std::shared_ptr<void> data;
  size_t pitch = 0;
};

/// One rank's place among the others. Every fault is thrown as an `Error`.
class Ranks {
public:
  explicit Ranks(const RanksOptions &options) {
    TilecRanksOptions plain{
        sizeof plain,       options.device,        options.rank,
        options.world,      options.timeout,       options.name.c_str(),
        !options.multicast, options.isInterrupted, options.context};
    TilecRanks *made = nullptr;
    detail::check(tilecCreateRanks(&plain, &made, &handle));
    ranks.reset(made, tilecDestroyRanks);
  }

  const TilecRankHandle &getHandle() const { return handle; }
  /// Takes every rank's handle, in order.
  void connect(std::span<const TilecRankHandle> handles) {
    detail::check(tilecConnectRanks(get(), handles.data(), handles.size()));
  }

  PeerBuffer allocate(size_t bytes) {
    void *data = nullptr;
    size_t pitch = 0;
    detail::check(tilecAllocatePeers(get(), bytes, &data, &pitch));
    return {{data, [owner = ranks](
                       void *start) { tilecFreePeers(owner.get(), start); }},
            pitch};
  }

  void call(const Kernel &kernel, std::initializer_list<Argument> arguments,
            void *stream = nullptr) {
    TilecCallOptions options{};
    options.stream = stream;
    options.ranks = get();
    kernel.callWith(arguments, options);
  }

  void meet(const char *intent) {
    detail::check(tilecMeetRanks(get(), intent));
  }
  void check() const { detail::check(tilecCheckRanks(get())); }

  /// For the functions of ranks.h.
  TilecRanks *get() const { return ranks.get(); }

private:
  std::shared_ptr<TilecRanks> ranks;
  TilecRankHandle handle{};
};

} // namespace tilec

#endif // TILEC_DISTRIBUTED_H
