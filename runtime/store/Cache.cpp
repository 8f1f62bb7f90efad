#include "runtime/store/Cache.h"

#include "runtime/store/Files.h"
#include "tilec/Error.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace tilec {

static constexpr double kMegabyte = 1e6, kDefaultMegabytes = 1000;

static std::string_view getVariable(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

static fs::path findFolder() {
  if (fs::path chosen = getVariable("TILEC_CACHE_DIR"); !chosen.empty())
    return chosen;
  // XDG's rule is that a relative path does not count.
  if (fs::path shared = getVariable("XDG_CACHE_HOME"); shared.is_absolute())
    return shared / "tilec";
  fs::path home = getVariable("HOME");
  return home.empty() ? home : home / ".cache" / "tilec";
}

Cache Cache::get() {
  double megabytes = kDefaultMegabytes;
  if (std::string_view text = getVariable("TILEC_CACHE_LIMIT"); !text.empty()) {
    auto [end, error] = std::from_chars(text.begin(), text.end(), megabytes);
    if (error != std::errc() || end != text.end() || !(megabytes >= 0))
      throw Error("error: TILEC_CACHE_LIMIT must be a number of megabytes, or "
                  "0 for no cache, but is '" +
                  std::string(text) + "'");
  }
  return {findFolder(),
          static_cast<uint64_t>(std::min(megabytes * kMegabyte, 1e18))};
}

/// What follows `LABEL-DIGEST.tile` in `name`, if it is an entry's.
static std::optional<std::string_view> findKind(std::string_view name) {
  constexpr size_t kDigits = 32;
  constexpr std::string_view kStem = ".tile";
  size_t dot = name.find(kStem);
  if (dot == name.npos || dot <= kDigits || name[dot - kDigits - 1] != '-' ||
      name.find_first_not_of("0123456789abcdef", dot - kDigits) != dot ||
      name.ends_with(kStem))
    return std::nullopt;
  return name.substr(dot + kStem.size());
}

std::optional<std::string> Cache::read(const std::string &name) const {
  std::error_code error;
  fs::path path = folder / name;
  if (!isEnabled() || !fs::is_regular_file(path, error))
    return std::nullopt;
  std::string bytes = readFile(path, limitBytes, error);
  if (error)
    return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return bytes;
}

static bool writeAll(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    ssize_t count = write(file, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR)
      return false;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

void Cache::write(const std::string &name, std::string_view bytes) const {
  if (!findKind(name))
    throw std::logic_error("'" + name + "' is no name for a cache entry");
  if (!isEnabled())
    return;
  // Entries are code that will run, so a new folder is its owner's alone.
  std::error_code error;
  if (fs::create_directories(folder, error))
    fs::permissions(folder, fs::perms::owner_all, error);
  std::string path = folder / name, unfinished = path + ".XXXXXX";
  int file =
      bytes.size() <= limitBytes ? mkostemp(unfinished.data(), O_CLOEXEC) : -1;
  if (file >= 0) {
    fchmod(file, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
    bool isWhole = writeAll(file, bytes);
    if (close(file) != 0 || !isWhole ||
        rename(unfinished.c_str(), path.c_str()) != 0)
      unlink(unfinished.c_str());
  }
  trim();
}

std::vector<Cache::Entry> Cache::list() const {
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end;
       it.increment(error)) {
    std::string name = it->path().filename();
    std::optional<std::string_view> kind = findKind(name);
    // Another process may remove it at any time.
    std::error_code gone;
    uint64_t bytes = kind ? it->file_size(gone) : 0;
    if (kind && !gone)
      entries.push_back({it->path(), bytes, it->last_write_time(gone),
                         kind->find('.') != kind->npos});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  return entries;
}

void Cache::trim() const {
  auto abandoned = fs::file_time_type::clock::now() - std::chrono::minutes(10);
  uint64_t total = 0;
  std::error_code error;
  for (const Entry &entry : list()) {
    total += entry.isUnfinished ? 0 : entry.bytes;
    if (entry.isUnfinished ? entry.used < abandoned : total > limitBytes)
      fs::remove(entry.path, error);
  }
}

} // namespace tilec
