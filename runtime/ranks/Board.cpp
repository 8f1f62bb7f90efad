#include "runtime/ranks/Board.h"

#include "runtime/support/Interrupt.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <thread>

namespace tilec::ranks {

using namespace std::chrono_literals;

static constexpr size_t kCacheLine = 64;
using Text = std::array<char, 2000>;

static void copyText(Text &to, std::string_view from) {
  to[from.copy(to.data(), to.size() - 1)] = 0;
}

struct alignas(kCacheLine) Board::Entry {
  std::atomic<uint64_t> step;
  /// A rank is at most one step ahead of another, so two take turns.
  std::array<uint64_t, 2> digests;
  /// When its kernel was last seen to wait.
  alignas(kCacheLine) std::atomic<Clock::time_point> waitedAt;
  /// Written only when the ranks disagree.
  Text intent;
};

struct alignas(kCacheLine) Board::Verdict {
  std::atomic<bool> isClaimed, isWritten;
  Text message;
};

Board::Board(Mesh &mesh)
    : mesh(mesh),
      memory(mapTogether(mesh,
                         sizeof(Verdict) + mesh.getWorld() * sizeof(Entry))) {}

Board::Verdict &Board::getVerdict() const {
  return *static_cast<Verdict *>(memory->get());
}

Board::Entry &Board::getEntry(int rank) const {
  return reinterpret_cast<Entry *>(&getVerdict() + 1)[rank];
}

void Board::meet(std::string_view intent, uint64_t places) {
  check();
  uint64_t digest = std::hash<std::string_view>()(intent) + places;
  arrive(digest, intent);
  int other = 0;
  while (other < mesh.getWorld() && getEntry(other).digests[step % 2] == digest)
    ++other;
  if (other == mesh.getWorld())
    return;
  copyText(getEntry(mesh.getRank()).intent, intent);
  arrive(0, intent);
  std::string_view theirs = getEntry(other).intent.data();
  throw ValueError(fmt::format(
      "error: {} calls {}, but {} {}{}", mesh.getName(mesh.getRank()), intent,
      mesh.getName(other),
      theirs == intent
          ? "passes other buffers as its Peers, or other parts of them"
          : "calls ",
      theirs == intent ? "" : theirs));
}

void Board::arrive(uint64_t digest, std::string_view intent) {
  Entry &own = getEntry(mesh.getRank());
  own.digests[++step % 2] = digest;
  own.step.store(step, std::memory_order_release);
  // Ranks that keep pace are apart by less than a system call takes.
  constexpr int kSpins = 20000;
  int spins = 0;
  for (int rank = 0; rank < mesh.getWorld(); ++rank)
    while (!hasCome(rank))
      if (++spins == kSpins)
        return awaitAll(intent);
}

bool Board::hasCome(int rank) const {
  return getEntry(rank).step.load(std::memory_order_acquire) >= step;
}

void Board::awaitAll(std::string_view intent) {
  auto isAbsent = [&](int rank) { return !hasCome(rank); };
  for (Clock::time_point start = Clock::now(); !select(isAbsent).empty();) {
    Seconds waited = Clock::now() - start;
    if (waited < 1ms) {
      std::this_thread::yield();
      continue;
    }
    // In this order, since a rank may come and then end.
    if (std::vector<int> ended = select(
            [&](int rank) { return mesh.hasEnded(rank) && isAbsent(rank); });
        !ended.empty()) {
      fail(fmt::format("error: {} ended before {}", mesh.listNames(ended),
                       intent));
    } else if (waited > mesh.getTimeout()) {
      // One whose kernel waits is being held up by another.
      std::vector<int> absent =
          select([&](int rank) { return isAbsent(rank) && !isWaiting(rank); });
      if (absent.empty())
        absent = select(isAbsent);
      if (!absent.empty())
        fail(fmt::format("error: {} did not come to {} within {:g} s",
                         mesh.listNames(absent), intent,
                         mesh.getTimeout().count()));
    }
    check();
    try {
      checkInterrupt();
    } catch (const Interrupted &) {
      withdraw();
      throw;
    }
    std::this_thread::sleep_for(std::min<Seconds>(waited / 8, 10ms));
  }
}

std::vector<int> Board::select(const std::function<bool(int)> &holds) const {
  std::vector<int> found;
  for (int rank = 0; rank < mesh.getWorld(); ++rank)
    if (rank != mesh.getRank() && holds(rank))
      found.push_back(rank);
  return found;
}

void Board::markWaiting() { getEntry(mesh.getRank()).waitedAt = Clock::now(); }

bool Board::isWaiting(int rank) const {
  return Clock::now() - getEntry(rank).waitedAt.load() <
         std::min<Seconds>(mesh.getTimeout() / 2, 1s);
}

void Board::blameForWait() {
  std::vector<int> ended =
                       select([&](int rank) { return mesh.hasEnded(rank); }),
                   idle = select([&](int rank) { return !isWaiting(rank); });
  std::string why = !ended.empty()  ? mesh.listNames(ended) + " ended"
                    : !idle.empty() ? mesh.listNames(idle) + " did not come"
                                    : "the ranks are all waiting";
  fail(fmt::format("error: {}, and a kernel of {} has waited for {:g} s", why,
                   mesh.getName(mesh.getRank()), mesh.getTimeout().count()));
}

void Board::fail(std::string_view message) {
  Verdict &verdict = getVerdict();
  if (!verdict.isClaimed.exchange(true)) {
    copyText(verdict.message, message);
    verdict.isWritten = true;
  }
}

void Board::withdraw() {
  fail(fmt::format("error: {} was interrupted", mesh.getName(mesh.getRank())));
}

void Board::check() const {
  const Verdict &verdict = getVerdict();
  if (!verdict.isClaimed)
    return;
  // The writer needs a moment, but may itself die.
  for (Clock::time_point limit = Clock::now() + 1s; !verdict.isWritten;)
    if (Clock::now() > limit)
      throw Absence("error: a rank ended as it gave up on another");
  throw Absence(verdict.message.data());
}

} // namespace tilec::ranks
