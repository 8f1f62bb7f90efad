#include "tools/tilec/Files.h"

#include "tilec/Error.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <cstdio>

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

void writeFiles(llvm::ArrayRef<OutputFile> files) {
  struct Staged {
    const OutputFile *file;
    llvm::SmallString<128> place;
    fs::TempFile temporary;
  };
  std::vector<Staged> staged;
  llvm::scope_exit cleanUp([&] {
    for (Staged &entry : staged)
      llvm::consumeError(entry.temporary.discard());
  });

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
    llvm::SmallString<128> model = llvm::sys::path::parent_path(place);
    llvm::sys::path::append(model, ".tilec-%%%%%%%%");
    llvm::Expected<fs::TempFile> temporary = fs::TempFile::create(model);
    checkWrite(file, llvm::errorToErrorCode(temporary.takeError()));
    staged.push_back({&file, place, std::move(*temporary)});
    int descriptor = staged.back().temporary.FD;
    if (exists)
      checkWrite(file, fs::setPermissions(descriptor, status.permissions()));
    llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/false);
    put(file, stream);
  }
  for (Staged &entry : staged)
    checkWrite(*entry.file,
               llvm::errorToErrorCode(entry.temporary.keep(entry.place)));
}

} // namespace tilec::cli
