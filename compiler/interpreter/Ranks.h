#ifndef TILEC_COMPILER_INTERPRETER_RANKS_H
#define TILEC_COMPILER_INTERPRETER_RANKS_H

#include <cstddef>

namespace tilec::interpreter {

struct Rota;

/// One rank's right to run.
class Turn {
public:
  Turn(Rota &rota, size_t rank) : rank(rank), rota(rota) {}

  enum class Outcome : char {
    /// The other ranks have run, so a flag may have changed.
    LookAgain,
    /// Every rank has ended, or waits and has seen no change.
    Deadlock,
    /// Another rank has failed, and has said why.
    Abandoned
  };
  /// Lets the other ranks run. `hasWorked` says whether this one has got
  /// anywhere since it last did so.
  Outcome pass(bool hasWorked);

  const size_t rank;

private:
  Rota &rota;
};

} // namespace tilec::interpreter

#endif // TILEC_COMPILER_INTERPRETER_RANKS_H
