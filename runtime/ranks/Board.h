#ifndef TILEC_RUNTIME_RANKS_BOARD_H
#define TILEC_RUNTIME_RANKS_BOARD_H

#include "runtime/ranks/Mesh.h"

namespace tilec::ranks {

/// Host memory that all ranks share, where they meet before each step and say
/// who is missing. A meeting moves one cache line for each rank.
class Board {
public:
  /// Every rank makes one. `mesh` must outlive it.
  explicit Board(Mesh &mesh);

  /// Returns once all have come with the same `intent`, and the same digest of
  /// where their `Peers` lie. Else all throw a `ValueError`, and stay in step.
  void meet(std::string_view intent, uint64_t places = 0);

  // Any thread may call the rest.

  /// Says that a kernel of this rank is waiting for others.
  void markWaiting();
  /// Records who has kept this rank's kernel waiting.
  void blameForWait();
  /// Records why the ranks cannot go on. The first reason stands for all, so
  /// that none is blamed for having given up first.
  void fail(std::string_view message);
  /// Records that this rank was interrupted.
  void withdraw();
  /// Throws that reason as an `Absence`, if there is one.
  void check() const;

private:
  struct Entry;
  struct Verdict;

  Entry &getEntry(int rank) const;
  Verdict &getVerdict() const;
  /// Takes the next step, and returns once all have.
  void arrive(uint64_t digest, std::string_view intent);
  bool hasCome(int rank) const;
  void awaitAll(std::string_view intent);
  /// The other ranks for which `holds` does.
  std::vector<int> select(const std::function<bool(int)> &holds) const;
  bool isWaiting(int rank) const;

  const Mesh &mesh;
  std::unique_ptr<Mapping> memory;
  uint64_t step = 0;
};

} // namespace tilec::ranks

#endif // TILEC_RUNTIME_RANKS_BOARD_H
