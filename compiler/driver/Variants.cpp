#include "compiler/driver/Variants.h"

#include "compiler/driver/Isolation.h"
#include "runtime/store/Artifact.h"
#include "runtime/store/Cache.h"

#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"

#include <elf.h>
#include <link.h>
#include <unistd.h>

using namespace llvm;

namespace tilec::driver {
namespace {

class Digest {
public:
  void add(const auto &...values) { (addOne(values), ...); }
  std::string finish() { return toHex(hasher.final<16>(), /*LowerCase=*/true); }

private:
  void addOne(StringRef text) {
    addOne(text.size());
    hasher.update(text);
  }
  template <typename T>
    requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void addOne(T number) {
    hasher.update(StringRef(reinterpret_cast<char *>(&number), sizeof number));
  }

  BLAKE3 hasher;
};

/// The notes of the program or library that holds this code. The linker puts a
/// hash of all its contents among them.
StringRef getBuildNotes() {
  StringRef notes;
  dl_iterate_phdr(
      [](dl_phdr_info *object, size_t, void *result) {
        ArrayRef segments(object->dlpi_phdr, object->dlpi_phnum);
        auto getBytes = [&](const ElfW(Phdr) & segment) {
          return StringRef(
              std::bit_cast<const char *>(object->dlpi_addr + segment.p_vaddr),
              segment.p_memsz);
        };
        const auto *own = reinterpret_cast<const char *>(&getBuildNotes);
        if (none_of(segments, [&](const auto &segment) {
              return segment.p_type == PT_LOAD &&
                     own >= getBytes(segment).begin() &&
                     own < getBytes(segment).end();
            }))
          return 0;
        for (const auto &segment : segments)
          if (segment.p_type == PT_NOTE &&
              getBytes(segment).contains(StringRef("\3\0\0\0GNU\0", 8)))
            *static_cast<StringRef *>(result) = getBytes(segment);
        return 1;
      },
      &notes);
  if (notes.empty())
    throw InternalError("tilec was linked without --build-id");
  return notes;
}

/// A file's size and time stand for its version, since asking it would take
/// longer than all the rest of a hit.
void addTool(Digest &digest, const std::string &path) {
  sys::fs::file_status status;
  if (!sys::fs::status(path, status))
    digest.add(path, status.getSize(),
               status.getLastModificationTime().time_since_epoch().count());
  else
    digest.add("");
}

void addEnvironment(Digest &digest) {
  SmallVector<StringRef> settings;
  for (char **entry = environ; entry && *entry; ++entry)
    if (StringRef setting = *entry; setting.starts_with("TILEC_") &&
                                    !setting.starts_with("TILEC_CACHE_") &&
                                    !setting.starts_with("TILEC_PYTHON="))
      settings.push_back(setting);
  sort(settings);
  digest.add(join(settings, StringRef("", 1)));
}

void addSpecialization(Digest &digest, const Specialization &specialization) {
  // Bindings name every member, so none can be added and forgotten here.
  const auto &[constants, tensors, mayOverlap] = specialization;
  digest.add(constants.size(), tensors.size(), mayOverlap);
  for (const auto &[name, value] : constants) {
    digest.add(name, value.index());
    std::visit([&](const auto &held) { digest.add(held); }, value);
  }
  for (const auto &[name, facts] : tensors) {
    const auto &[unitDim, alignment, wholeRows, mappable] = facts;
    digest.add(name, unitDim, alignment, wholeRows, mappable);
  }
}

/// Nothing if the entry is missing or bad, and so must be made again.
std::optional<Variant> readEntry(const Cache &cache, const std::string &name) {
  std::optional<std::string> bytes = cache.read(name);
  try {
    if (bytes)
      return std::move(readArtifact(name, *bytes).front().variants.front());
  } catch (const Error &) { // NOLINT(bugprone-empty-catch)
  }
  return std::nullopt;
}

/// The driver has a say in which ptxas makes it.
std::string describeCubin(Cubin cubin, const CompileOptions &options) {
  if (cubin == Cubin::Skip)
    return "ptx";
  return "cubin " +
         std::to_string(options.driver.value_or(CudaRelease()).major);
}

} // namespace

std::string getFingerprint(const Backend &target, StringRef where) {
  Digest digest;
  digest.add(getBuildNotes(), target.getName(), where);
  for (const std::string &tool : target.listTools())
    addTool(digest, tool);
  return digest.finish();
}

std::string getFingerprint(const Source &source, const Signature &kernel,
                           const Specialization &specialization,
                           const CompileOptions &options, StringRef purpose) {
  Digest digest;
  const auto &[target, schedule, debug] = options.backend;
  digest.add(getBuildNotes(), purpose, kernel.name, target->getName(), schedule,
             debug);
  addEnvironment(digest);
  for (const std::string &tool : target->listTools())
    addTool(digest, tool);
  addSpecialization(digest, specialization);
  for (const frontend::SourceText &file : source.getSources())
    digest.add(file.name, file.text);
  return digest.finish();
}

std::string nameEntry(const Signature &kernel, StringRef fingerprint,
                      StringRef extension) {
  constexpr size_t kLongestLabel = 64;
  std::string label = kernel.name.substr(0, kLongestLabel);
  std::ranges::replace_if(label, std::not_fn(isAlnum), '_');
  return (label + "-" + fingerprint + extension).str();
}

Variant getVariant(const Source &source, const Signature &kernel,
                   const Specialization &specialization,
                   const CompileOptions &options, Cubin cubin) {
  Cache cache = Cache::get();
  // A dump is of the passes as they run.
  bool isCached = cache.isEnabled() && !isVariableSet("TILEC_DUMP");
  std::string name;
  if (isCached) {
    name = nameEntry(kernel,
                     getFingerprint(source, kernel, specialization, options,
                                    describeCubin(cubin, options)),
                     ".tilebin");
    if (std::optional<Variant> found = readEntry(cache, name);
        found && (cubin != Cubin::Require || !found->cubin.empty())) {
      if (options.remarks && options.verbose)
        *options.remarks << "from the cache: "
                         << (cache.getFolder() / name).string() << '\n'
                         << found->figures;
      if (options.remarks)
        *options.remarks << found->remarks;
      return std::move(*found);
    }
  }
  std::vector<CompiledKernel> entry{{kernel, {{}}}};
  Variant &variant = entry.front().variants.front();
  runIsolated([&] {
    variant =
        Compilation(source, kernel, specialization, options).finish(cubin);
  });
  if (isCached)
    cache.write(name, writeArtifact(entry));
  return std::move(variant);
}

} // namespace tilec::driver
