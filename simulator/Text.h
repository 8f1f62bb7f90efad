#ifndef TILEC_SIMULATOR_TEXT_H
#define TILEC_SIMULATOR_TEXT_H

#include <fmt/core.h>

#include <string>

namespace tilec::sim {

std::string formatArguments(fmt::string_view pattern, fmt::format_args values);

/// `fmt::format`, with fmt's implementation compiled in one file. Header-only,
/// it would add four seconds to each of the simulator's files.
template <typename... Values>
std::string formatText(fmt::format_string<Values...> pattern,
                       Values &&...values) {
#if FMT_VERSION >= 110000
  return formatArguments(pattern.get(), fmt::make_format_args(values...));
#else
  return formatArguments(pattern, fmt::make_format_args(values...));
#endif
}

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_TEXT_H
