#include "runtime/store/Envelope.h"

#include "tilec/Error.h"

#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <bit>
#include <cstring>

namespace tilec {
namespace {

struct Header {
  std::array<char, 8> magic;
  uint32_t version, checksum;
  uint64_t payloadBytes;
};
static_assert(sizeof(Header) == 24 &&
              std::endian::native == std::endian::little);

uint32_t computeChecksum(std::string_view file) {
  uLong sum = 0;
  for (std::string_view part : {file.substr(0, offsetof(Header, checksum)),
                                file.substr(offsetof(Header, payloadBytes))})
    sum =
        crc32_z(sum, reinterpret_cast<const Bytef *>(part.data()), part.size());
  return sum;
}

} // namespace

std::string seal(const FileFormat &format, std::string_view payload) {
  Header header{{}, format.version, 0, payload.size()};
  format.magic.copy(header.magic.data(), header.magic.size());
  std::string file(reinterpret_cast<const char *>(&header), sizeof header);
  file += payload;
  header.checksum = computeChecksum(file);
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

std::string_view unseal(const FileFormat &format, std::string_view name,
                        std::string_view bytes) {
  if (!format.magic.starts_with(bytes.substr(0, format.magic.size())))
    throw Error(fmt::format("error: '{}' is damaged, or is not a {}", name,
                            format.noun));
  Header header{};
  if (bytes.size() < sizeof header)
    refuseDamaged(name, "it is cut short");
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.version > format.version)
    throw Error(fmt::format(
        "error: '{}' is too new: it has version {} of the {} format, and this "
        "tilec reads up to version {}; upgrade tilec",
        name, header.version, format.noun, format.version));
  std::string_view payload = bytes.substr(sizeof header);
  if (payload.size() < header.payloadBytes)
    refuseDamaged(name, "it is cut short");
  if (payload.size() > header.payloadBytes)
    refuseDamaged(name, "it has bytes past its end");
  if (header.checksum != computeChecksum(bytes))
    refuseDamaged(name, "its checksum does not match");
  return payload;
}

uint32_t getVersion(std::string_view bytes) {
  Header header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  return header.version;
}

void refuseDamaged(std::string_view name, std::string_view why) {
  throw Error(fmt::format("error: '{}' is damaged: {}; make or copy it again",
                          name, why));
}

} // namespace tilec
