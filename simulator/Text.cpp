#include "simulator/Text.h"

#include <fmt/format.h>

namespace tilec::sim {

std::string formatArguments(fmt::string_view pattern, fmt::format_args values) {
  return fmt::vformat(pattern, values);
}

} // namespace tilec::sim
