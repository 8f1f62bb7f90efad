#ifndef TILEC_RUNTIME_STORE_CACHE_H
#define TILEC_RUNTIME_STORE_CACHE_H

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tilec {

/// A folder of files that can be made again, shared by threads and processes
/// with no locks. An entry appears whole or not at all, but a disk may still
/// spoil it: readers check what they get. A folder that cannot be read or
/// written only costs time, and is no error.
///
/// An entry is named `LABEL-DIGEST.tileKIND`, with 32 hexadecimal digits, such
/// as `matmul-0123….tilebin`. No other file in the folder is ever touched.
class Cache {
public:
  /// The one that the environment names now. Throws an `Error` if
  /// `TILEC_CACHE_LIMIT` is no number.
  static Cache get();

  Cache(std::filesystem::path folder, uint64_t limitBytes)
      : folder(std::move(folder)), limitBytes(limitBytes) {}

  const std::filesystem::path &getFolder() const { return folder; }
  uint64_t getLimitBytes() const { return limitBytes; }
  bool isEnabled() const { return limitBytes > 0 && !folder.empty(); }

  std::optional<std::string> read(const std::string &name) const;
  /// Then drops the entries that were used longest ago, to keep the limit.
  void write(const std::string &name, std::string_view bytes) const;

  struct Entry {
    std::filesystem::path path;
    uint64_t bytes;
    std::filesystem::file_time_type used;
    /// Its writer is still at work, or was killed.
    bool isUnfinished;
  };
  /// The most recently used come first.
  std::vector<Entry> list() const;

private:
  void trim() const;

  std::filesystem::path folder;
  uint64_t limitBytes;
};

} // namespace tilec

#endif // TILEC_RUNTIME_STORE_CACHE_H
