#ifndef TILEC_TOOLS_TILEC_FILES_H
#define TILEC_TOOLS_TILEC_FILES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tilec::cli {

std::unique_ptr<llvm::MemoryBuffer> readFile(const std::string &path);

struct OutputFile {
  /// `-` is standard output.
  std::string path;
  std::string bytes;
};

/// Replaces no file until all have been written whole beside their places.
void writeFiles(llvm::ArrayRef<OutputFile> files);

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_FILES_H
