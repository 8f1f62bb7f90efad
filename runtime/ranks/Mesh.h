#ifndef TILEC_RUNTIME_RANKS_MESH_H
#define TILEC_RUNTIME_RANKS_MESH_H

#include "runtime/ranks/Posix.h"
#include "tilec/Error.h"

#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace tilec::ranks {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// A rank has ended or has not come, so the others are out of step for good.
class Absence : public Error {
public:
  using Error::Error;
};

/// A Unix socket from this rank to each of the others. Nothing else can carry
/// the file descriptors that share memory, and one closes when its rank dies.
class Mesh {
public:
  /// A random name in the abstract namespace, where it leaves no file behind.
  using Address = std::array<char, 16>;
  struct Member {
    Address address;
    std::string name;
  };

  /// Starts to listen.
  Mesh(int rank, Seconds timeout);
  const Address &getAddress() const { return address; }
  void connect(std::vector<Member> everyone);

  int getRank() const { return rank; }
  int getWorld() const { return static_cast<int>(members.size()); }
  Seconds getTimeout() const { return timeout; }
  const std::string &getName(int member) const { return members[member].name; }
  /// Such as `rank 1 and rank 3`.
  std::string listNames(std::span<const int> some) const;
  /// Any thread may ask.
  bool hasEnded(int member) const;

  /// Has every rank call `make`, and gives each one's file, which may be none.
  /// If one throws an `Error`, all do.
  std::vector<File> share(const std::function<File()> &make);
  /// As `share`, for a step that makes no file.
  void doTogether(const std::function<void()> &step);

private:
  void acceptOne(Clock::time_point deadline);
  [[noreturn]] void failWithout(std::span<const int> absent) const;

  int rank;
  Seconds timeout;
  Address address{};
  File listener;
  std::vector<Member> members;
  /// By rank, with none for this one.
  std::vector<File> sockets;
};

/// Has every rank map the same `bytes` of zeros.
std::unique_ptr<Mapping> mapTogether(Mesh &mesh, size_t bytes);

} // namespace tilec::ranks

#endif // TILEC_RUNTIME_RANKS_MESH_H
