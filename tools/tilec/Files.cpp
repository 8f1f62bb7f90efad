#include "tools/tilec/Files.h"

#include "tilec/Error.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

#include <cstdio>
#include <list>

namespace fs = llvm::sys::fs;

namespace tilec::cli {

std::unique_ptr<llvm::MemoryBuffer> readFile(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    throw Error("error: cannot read '" + path +
                "': " + file.getError().message() + "; check the path");
  return std::move(*file);
}

static void checkWrite(const OutputFile &file, std::error_code error) {
  if (error)
    throw Error("error: cannot write '" + file.path + "': " + error.message());
}

static void put(const OutputFile &file, llvm::raw_fd_ostream &stream) {
  stream << file.bytes;
  stream.flush();
  std::error_code error = stream.error();
  stream.clear_error();
  checkWrite(file, error);
}

/// For a device or a pipe, which must be written and not replaced.
static void writeInPlace(const OutputFile &file) {
  std::fflush(stdout);
  std::error_code error;
  llvm::raw_fd_ostream stream(file.path, error);
  checkWrite(file, error);
  put(file, stream);
}

namespace {

/// A whole file under a temporary name, which is removed unless it is
/// committed.
class StagedFile {
public:
  StagedFile(const OutputFile &file, llvm::StringRef place)
      : file(file), place(place) {
    llvm::SmallString<32> name;
    fs::createUniquePath(".tilec-%%%%%%%%%%%%", name, /*MakeAbsolute=*/false);
    path = llvm::sys::path::parent_path(place);
    llvm::sys::path::append(path, name);
    llvm::sys::RemoveFileOnSignal(path);
  }
  StagedFile(const StagedFile &) = delete;
  StagedFile &operator=(const StagedFile &) = delete;
  ~StagedFile() {
    std::ignore = fs::remove(path);
    llvm::sys::DontRemoveFileOnSignal(path);
  }

  void write(std::optional<fs::perms> permissions) const {
    std::error_code error;
    llvm::raw_fd_ostream stream(path, error, fs::CD_CreateNew);
    checkWrite(file, error);
    if (permissions)
      checkWrite(file, fs::setPermissions(path, *permissions));
    put(file, stream);
  }

  void commit() const { checkWrite(file, fs::rename(path, place)); }

private:
  const OutputFile &file;
  llvm::SmallString<128> place, path;
};

} // namespace

void writeFiles(llvm::ArrayRef<OutputFile> files) {
  std::list<StagedFile> staged;
  for (const OutputFile &file : files) {
    fs::file_status status;
    bool exists = !fs::status(file.path, status);
    if (file.path == "-" || (exists && !fs::is_regular_file(status))) {
      writeInPlace(file);
      continue;
    }
    // A link stays a link, and a file keeps its permissions.
    llvm::SmallString<128> place(file.path);
    if (exists) {
      checkWrite(file, fs::real_path(file.path, place));
      checkWrite(file, fs::access(place, fs::AccessMode::Write));
    }
    staged.emplace_back(file, place)
        .write(exists ? std::optional(status.permissions()) : std::nullopt);
  }
  for (const StagedFile &file : staged)
    file.commit();
}

} // namespace tilec::cli
