#ifndef TILEC_RUNTIME_STORE_FILES_H
#define TILEC_RUNTIME_STORE_FILES_H

#include <cstdint>
#include <string>
#include <system_error>

namespace tilec {

/// Reads a file or a pipe to its end, or fails once it passes `mostBytes`.
std::string readFile(const std::string &path, uint64_t mostBytes,
                     std::error_code &error);

/// Reads a `.tile` or a `.tilebin`. Throws an `Error` that names it.
std::string readProgram(const std::string &path);

} // namespace tilec

#endif // TILEC_RUNTIME_STORE_FILES_H
