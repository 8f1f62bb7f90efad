/// The header of every file that tilec stores. Numbers are little-endian.
///
///   bytes  0-7   magic
///          8-11  version of the format
///         12-15  CRC-32 of all the file's other bytes
///         16-23  length of the payload, which follows

#ifndef TILEC_RUNTIME_STORE_ENVELOPE_H
#define TILEC_RUNTIME_STORE_ENVELOPE_H

#include <cstdint>
#include <string>
#include <string_view>

namespace tilec {

struct FileFormat {
  /// Eight bytes.
  std::string_view magic;
  /// What messages call such a file.
  std::string_view noun;
  /// The one that is written, and the newest that can be read.
  uint32_t version;
};

std::string seal(const FileFormat &format, std::string_view payload);

/// Returns the payload in `bytes`. Throws an `Error` about the file `name` if
/// they are of another format, too new, cut or changed.
std::string_view unseal(const FileFormat &format, std::string_view name,
                        std::string_view bytes);

/// The version of the format in `bytes`, which `unseal` has taken.
uint32_t getVersion(std::string_view bytes);

/// Throws the `Error` that says that the file `name` is damaged.
[[noreturn]] void refuseDamaged(std::string_view name, std::string_view why);

} // namespace tilec

#endif // TILEC_RUNTIME_STORE_ENVELOPE_H
