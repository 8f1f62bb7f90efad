/// Owners of what the operating system hands out.

#ifndef TILEC_RUNTIME_RANKS_POSIX_H
#define TILEC_RUNTIME_RANKS_POSIX_H

#include <cstddef>
#include <string>
#include <utility>

namespace tilec::ranks {

/// Throws an `Error` that says that `action` failed, and what `errno` says.
[[noreturn]] void failWithErrno(const std::string &action);

/// A file descriptor, or none.
class File {
public:
  explicit File(int number = -1) : number(number) {}
  File(File &&other) noexcept : number(std::exchange(other.number, -1)) {}
  File &operator=(File &&other) noexcept {
    std::swap(number, other.number);
    return *this;
  }
  ~File();

  /// Zeros that no folder lists.
  static File createInMemory(size_t bytes);

  int get() const { return number; }
  explicit operator bool() const { return number >= 0; }

private:
  int number;
};

/// The start of a file, as memory that other processes see too.
class Mapping {
public:
  Mapping(const File &file, size_t bytes);
  Mapping(const Mapping &) = delete;
  Mapping &operator=(const Mapping &) = delete;
  ~Mapping();

  void *get() const { return data; }

private:
  void *data;
  size_t bytes;
};

} // namespace tilec::ranks

#endif // TILEC_RUNTIME_RANKS_POSIX_H
