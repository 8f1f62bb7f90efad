#include "runtime/ranks/Mesh.h"

#include "runtime/support/Interrupt.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <poll.h>
#include <random>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace tilec::ranks {
namespace {

struct Message {
  int32_t rank = 0;
  /// Why the sender could not do its part, or empty.
  std::array<char, 500> error{};
};

/// A message as `sendmsg` and `recvmsg` take it, with room for one file.
struct Packet {
  explicit Packet(Message &message) : part{&message, sizeof message} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

/// Fails silently, since the reply then fails to come.
void send(const File &socket, Message message, const File &file = File()) {
  Packet packet(message);
  if (int number = file.get(); file) {
    cmsghdr *control = CMSG_FIRSTHDR(&packet.header);
    control->cmsg_len = CMSG_LEN(sizeof number);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(control), &number, sizeof number);
  } else {
    packet.header.msg_controllen = 0;
  }
  TEMP_FAILURE_RETRY(sendmsg(socket.get(), &packet.header, MSG_NOSIGNAL));
}

bool awaitInput(const File &socket, Clock::time_point deadline) {
  constexpr int kSliceMilliseconds = 20;
  pollfd request{socket.get(), POLLIN, 0};
  while (poll(&request, 1, kSliceMilliseconds) < 1) {
    if (Clock::now() > deadline)
      return false;
    checkInterrupt();
  }
  return true;
}

std::optional<Message> receive(const File &socket, Clock::time_point deadline,
                               File &file) {
  Message message;
  Packet packet(message);
  if (!awaitInput(socket, deadline) ||
      TEMP_FAILURE_RETRY(recvmsg(socket.get(), &packet.header,
                                 MSG_CMSG_CLOEXEC)) != sizeof message)
    return std::nullopt;
  if (const cmsghdr *control = CMSG_FIRSTHDR(&packet.header)) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(control), sizeof number);
    file = File(number);
  }
  message.error.back() = 0;
  return message;
}

File openSocket() {
  File file(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (!file)
    failWithErrno("open a socket to the other ranks");
  return file;
}

/// Calls `bind` or `connect`.
bool attach(auto function, const File &socket, const Mesh::Address &address) {
  std::string path =
      '\0' + ("tilec-" + std::string(address.begin(), address.end()));
  sockaddr_un place{AF_UNIX, {}};
  std::ranges::copy(path, place.sun_path);
  return function(socket.get(), reinterpret_cast<const sockaddr *>(&place),
                  offsetof(sockaddr_un, sun_path) + path.size()) == 0;
}

/// Any user can reach an abstract name.
bool isOurUser(const File &socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

Clock::time_point findDeadline(Seconds timeout) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(timeout);
}

} // namespace

Mesh::Mesh(int rank, Seconds timeout)
    : rank(rank), timeout(timeout), listener(openSocket()) {
  std::random_device random;
  for (char &letter : address)
    letter = static_cast<char>('a' + random() % 26);
  if (!attach(bind, listener, address) ||
      listen(listener.get(), SOMAXCONN) != 0)
    failWithErrno("listen for the other ranks");
}

void Mesh::connect(std::vector<Member> everyone) {
  members = std::move(everyone);
  sockets.resize(members.size());
  for (int other = 0; other < rank; ++other) {
    sockets[other] = openSocket();
    if (!attach(::connect, sockets[other], members[other].address) ||
        !isOurUser(sockets[other]))
      throw Absence(fmt::format(
          "error: {} cannot reach {}, which has ended, or has another machine, "
          "network namespace or user",
          getName(rank), getName(other)));
    send(sockets[other], {rank});
  }
  for (Clock::time_point deadline = findDeadline(timeout);;) {
    std::vector<int> absent;
    for (int other = rank + 1; other < getWorld(); ++other)
      if (!sockets[other])
        absent.push_back(other);
    if (absent.empty())
      break;
    if (!awaitInput(listener, deadline))
      failWithout(absent);
    acceptOne(deadline);
  }
  listener = File();
}

void Mesh::acceptOne(Clock::time_point deadline) {
  File socket(TEMP_FAILURE_RETRY(
      accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC))),
      unused;
  if (!socket)
    failWithErrno("accept another rank");
  if (!isOurUser(socket))
    return;
  if (std::optional<Message> greeting = receive(socket, deadline, unused);
      greeting && greeting->rank > rank && greeting->rank < getWorld())
    sockets[greeting->rank] = std::move(socket);
}

std::string Mesh::listNames(std::span<const int> some) const {
  std::string text;
  for (size_t i = 0; i < some.size(); ++i)
    text += (i == 0                ? ""
             : i + 1 < some.size() ? ", "
                                   : " and ") +
            getName(some[i]);
  return text;
}

bool Mesh::hasEnded(int member) const {
  pollfd request{sockets[member].get(), POLLRDHUP, 0};
  return poll(&request, 1, 0) > 0;
}

void Mesh::failWithout(std::span<const int> absent) const {
  throw Absence(
      fmt::format("error: {} ended, or did not answer {} within {:g} s",
                  listNames(absent), getName(rank), timeout.count()));
}

std::vector<File> Mesh::share(const std::function<File()> &make) {
  std::vector<File> files(members.size());
  Message own{rank};
  try {
    files[rank] = make();
  } catch (const Error &error) {
    std::strncpy(own.error.data(), error.what(), own.error.size() - 1);
  }
  for (const File &socket : sockets)
    if (socket)
      send(socket, own, files[rank]);

  Clock::time_point deadline = findDeadline(timeout);
  std::string failure;
  for (int other = 0; other < getWorld(); ++other) {
    std::optional<Message> message =
        other == rank ? own : receive(sockets[other], deadline, files[other]);
    if (!message)
      failWithout({&other, 1});
    if (message->error[0] && failure.empty())
      failure = fmt::format("{}, on {}", message->error.data(), getName(other));
  }
  if (!failure.empty())
    throw Error(failure);
  return files;
}

void Mesh::doTogether(const std::function<void()> &step) {
  share([&] {
    step();
    return File();
  });
}

std::unique_ptr<Mapping> mapTogether(Mesh &mesh, size_t bytes) {
  std::vector<File> files = mesh.share([&] {
    return mesh.getRank() == 0 ? File::createInMemory(bytes) : File();
  });
  std::unique_ptr<Mapping> mapping;
  mesh.doTogether(
      [&] { mapping = std::make_unique<Mapping>(files[0], bytes); });
  return mapping;
}

} // namespace tilec::ranks
