#include "compiler/interpreter/Ranks.h"

#include "compiler/interpreter/Interpreter.h"

#include <condition_variable>
#include <future>
#include <mutex>

using namespace mlir;

namespace tilec::interpreter {

/// Each rank has a thread, for the sake of its stack, and holds the mutex while
/// it runs.
struct Rota {
  explicit Rota(size_t ranks) : hasEnded(ranks) {}

  void await(size_t rank) {
    changed.wait(mutex, [&] { return current == rank; });
  }
  void advance() {
    for (size_t tried = 0; tried < hasEnded.size(); ++tried) {
      current = (current + 1) % hasEnded.size();
      if (!hasEnded[current])
        break;
    }
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable_any changed;
  std::vector<bool> hasEnded;
  size_t current = 0;
  /// Turns in a row in which no rank got anywhere.
  size_t idleTurns = 0;
  bool hasFailed = false;
};

Turn::Outcome Turn::pass(bool hasWorked) {
  rota.idleTurns = hasWorked ? 0 : rota.idleTurns + 1;
  if (rota.idleTurns >= rota.hasEnded.size())
    return Outcome::Deadlock;
  rota.advance();
  rota.await(rank);
  return rota.hasFailed ? Outcome::Abandoned : Outcome::LookAgain;
}

LogicalResult interpretRanks(func::FuncOp kernel,
                             ArrayRef<SmallVector<Argument>> ranks,
                             const Options &options) {
  if (ranks.size() == 1)
    return interpret(kernel, ranks.front(), options);
  Rota rota(ranks.size());
  auto runRank = [&](size_t rank) {
    std::scoped_lock lock(rota.mutex);
    rota.await(rank);
    Turn turn(rota, rank);
    std::exception_ptr fault;
    try {
      if (!rota.hasFailed &&
          failed(interpret(kernel, ranks[rank],
                           {options.processors, options.output,
                            options.blamesArguments, &turn})))
        rota.hasFailed = true;
    } catch (...) {
      fault = std::current_exception();
      rota.hasFailed = true;
    }
    rota.hasEnded[rank] = true;
    rota.idleTurns = 0;
    rota.advance();
    if (fault)
      std::rethrow_exception(fault);
  };
  std::vector<std::future<void>> threads;
  threads.reserve(ranks.size());
  for (size_t rank = 0; rank < ranks.size(); ++rank)
    threads.push_back(std::async(std::launch::async, runRank, rank));
  for (std::future<void> &thread : threads)
    thread.get();
  return failure(rota.hasFailed);
}

} // namespace tilec::interpreter
