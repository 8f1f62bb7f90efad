#include "simulator/ptx/Syntax.h"

#include "simulator/Text.h"
#include "tilec/Error.h"

#include <filesystem>
#include <fstream>
#include <sstream>

namespace tilec::sim {
namespace {

std::optional<std::string> readLine(std::istream &&stream, uint32_t number) {
  std::string line;
  for (uint32_t i = 0; i < number; ++i)
    if (!std::getline(stream, line))
      return std::nullopt;
  return line;
}

std::string squeezeSpaces(const std::string &line) {
  std::istringstream words(line);
  std::string result;
  for (std::string word; words >> word;)
    result += (result.empty() ? "" : " ") + word;
  // A WGMMA lists over a hundred registers.
  constexpr size_t kHalf = 80;
  if (result.size() > 2 * kHalf)
    result.replace(kHalf, result.size() - 2 * kHalf, " ... ");
  return result;
}

} // namespace

std::string Module::describe(const Place &place, std::string_view severity,
                             std::string_view message) const {
  auto getFile = [&](const SourcePlace &source) {
    auto found = files.find(source.file);
    return found == files.end() ? std::string("?") : found->second;
  };
  auto spell = [&](const SourcePlace &source) {
    return formatText("{}:{}:{}", getFile(source), source.line, source.column);
  };

  std::string entry = formatText("{}: {}", severity, message);
  if (const SourcePlace &source = place.source; source.line) {
    entry = formatText("{}: {}", spell(source), entry);
    std::error_code ignored;
    if (std::filesystem::is_regular_file(getFile(source), ignored))
      if (auto line = readLine(std::ifstream(getFile(source)), source.line);
          line && source.column <= line->size())
        entry += formatText("\n{}\n{:>{}}", *line, '^', source.column);
  }
  if (place.inlinedAt.line)
    entry += "\n  called from " + spell(place.inlinedAt);
  auto line = readLine(std::istringstream(std::string(text)), place.ptxLine);
  return entry + formatText("\n  {} line {}: {}", language, place.ptxLine,
                            squeezeSpaces(line.value_or("")));
}

void Module::fail(const Place &place, std::string_view message) const {
  throw Error(describe(place, "error", message));
}

} // namespace tilec::sim
