#ifndef TILEC_SIMULATOR_AMD_ASSEMBLY_H
#define TILEC_SIMULATOR_AMD_ASSEMBLY_H

#include "simulator/ptx/Syntax.h"

namespace tilec::sim::amd {

enum class Chip : uint8_t { Gfx942, Gfx950 };

constexpr std::string_view getName(Chip chip) {
  return chip == Chip::Gfx942 ? "gfx942" : "gfx950";
}

/// Such as `ds_read_b32 v1, v0 offset:16`, with two operands and a modifier.
struct Line {
  std::string_view opcode;
  std::vector<std::string_view> operands;
  std::vector<std::string_view> modifiers;
  Place place;
};

/// A kernel's argument, as the metadata lists it.
struct Argument {
  /// Starts with `hidden_` if the runtime supplies it.
  std::string_view kind;
  uint32_t offset = 0;
  uint32_t bytes = 0;
};

struct Entry {
  /// The value of `.amdhsa_NAME` in the kernel's descriptor.
  uint32_t get(std::string_view name, uint32_t otherwise = 0) const {
    auto found = descriptor.find(name);
    return found == descriptor.end() ? otherwise : found->second;
  }

  std::vector<Line> lines;
  /// Indices into `lines`.
  std::map<std::string_view, uint32_t> labels;
  std::map<std::string_view, uint32_t> descriptor;
  std::vector<Argument> arguments;
  /// 0 if the metadata does not list the kernel.
  uint32_t maxThreads = 0;
};

/// A variable in global memory, such as a table of constants.
struct Object {
  std::string bytes;
  /// Once it is loaded: where it is, and where that address is kept.
  uint64_t address = 0, pointer = 0;
};

/// A parsed `.amdgcn` file. It points into the text, which must outlive it.
struct Assembly {
  /// Only the text and the source files, for reports.
  Module listing;
  Chip chip = Chip::Gfx942;
  /// By name. Those with no descriptor are not kernels.
  std::map<std::string_view, Entry> entries;
  std::map<std::string_view, Object> objects;
};

Assembly parseAssembly(std::string_view text);

/// A decimal or hexadecimal integer, which may be negative.
std::optional<int64_t> parseInteger(std::string_view text);

/// Splits at commas and spaces, except for those in brackets or quotes.
std::vector<std::string_view> splitWords(std::string_view text);

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_ASSEMBLY_H
