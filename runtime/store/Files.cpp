#include "runtime/store/Files.h"

#include "runtime/store/Artifact.h"

#include <algorithm>
#include <fcntl.h>
#include <unistd.h>

namespace tilec {

/// Stops early once `isEnough` says so of the bytes that it has.
static std::string readUntil(const std::string &path, std::error_code &error,
                             const auto &isEnough) {
  constexpr size_t kFirstBytes = 16 << 10;
  std::string bytes;
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  ssize_t count = file < 0 ? -1 : 1;
  while (count > 0 && !isEnough(bytes)) {
    size_t size = bytes.size();
    bytes.resize(size + std::clamp(size, kFirstBytes, 4 * kFirstBytes));
    do
      count = read(file, &bytes[size], bytes.size() - size);
    while (count < 0 && errno == EINTR);
    bytes.resize(size + std::max<ssize_t>(count, 0));
  }
  error.assign(count < 0 ? errno : 0, std::generic_category());
  if (file >= 0)
    close(file);
  return bytes;
}

std::string readFile(const std::string &path, uint64_t mostBytes,
                     std::error_code &error) {
  auto isTooLong = [&](const std::string &bytes) {
    return bytes.size() > mostBytes;
  };
  std::string bytes = readUntil(path, error, isTooLong);
  if (isTooLong(bytes))
    error = std::make_error_code(std::errc::file_too_large);
  return bytes;
}

std::string readProgram(const std::string &path) {
  // A pipe may never end. Both limits are past what the readers accept.
  constexpr size_t kMostSourceBytes = 64 << 20, kMostArtifactBytes = 1 << 30;
  std::error_code error;
  std::string bytes = readUntil(path, error, [](const std::string &start) {
    return start.size() >
           (isArtifact("", start) ? kMostArtifactBytes : kMostSourceBytes);
  });
  if (error)
    throw Error("error: cannot read '" + path + "': " + error.message() +
                "; give the path of a .tile file");
  return bytes;
}

} // namespace tilec
