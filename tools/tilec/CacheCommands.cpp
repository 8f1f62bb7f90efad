/// `tilec cache`.

#include "compiler/syntax/Reporter.h"
#include "runtime/store/Artifact.h"
#include "runtime/store/Cache.h"
#include "runtime/store/Files.h"
#include "tools/tilec/Commands.h"

#include <cstdio>

namespace tilec::cli {

static double toMegabytes(uint64_t bytes) {
  return static_cast<double>(bytes) / 1e6;
}

/// The target and the constants of a compiled variant.
static std::string describe(const Cache::Entry &entry) {
  if (entry.isUnfinished)
    return "  unfinished";
  if (!isArtifact(entry.path.native(), ""))
    return "";
  std::error_code error;
  try {
    std::vector<CompiledKernel> kernels =
        readArtifact("", readFile(entry.path, entry.bytes, error));
    const Variant &variant = kernels.front().variants.front();
    std::string text = "  " + variant.target;
    for (const auto &[name, value] : variant.specialization.constants)
      text += " " + name + "=" + formatConstant(value);
    return text;
  } catch (const Error &) {
    return "  unreadable";
  }
}

void listCache() {
  Cache cache = Cache::get();
  std::vector<Cache::Entry> entries = cache.list();
  uint64_t total = 0;
  for (const Cache::Entry &entry : entries) {
    std::printf("%8.3f MB  %s%s\n", toMegabytes(entry.bytes),
                entry.path.filename().c_str(), describe(entry).c_str());
    total += entry.bytes;
  }
  std::printf("%s, %.3f of %g MB, in %s\n",
              syntax::countOf(entries.size(), "entry", "entries").c_str(),
              toMegabytes(total), toMegabytes(cache.getLimitBytes()),
              cache.getFolder().c_str());
}

void clearCache() {
  Cache cache = Cache::get();
  size_t count = 0;
  for (const Cache::Entry &entry : cache.list()) {
    std::error_code error;
    count += std::filesystem::remove(entry.path, error);
    if (error)
      throw Error("error: cannot remove '" + entry.path.string() +
                  "': " + error.message());
  }
  std::printf("removed %s from %s\n",
              syntax::countOf(count, "entry", "entries").c_str(),
              cache.getFolder().c_str());
}

} // namespace tilec::cli
