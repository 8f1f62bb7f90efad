#include "simulator/Printing.h"

#include "simulator/Text.h"
#include "simulator/Warp.h"

#include <cstdio>
#include <cstring>

namespace tilec::sim {

template <typename T>
static std::string formatAs(const std::string &format, T value) {
  std::string text(std::snprintf(nullptr, 0, format.c_str(), value) + 1, '\0');
  std::snprintf(text.data(), text.size(), format.c_str(), value);
  text.pop_back();
  return text;
}

std::string formatMessage(const Warp &warp, const std::string &format,
                          PrintArguments &arguments) {
  std::string text;
  for (size_t i = 0; i < format.size(); ++i) {
    if (format[i] != '%') {
      text += format[i];
      continue;
    }
    constexpr size_t kLongestField = 8;
    size_t length = std::min(format.find_first_not_of("-+ #0123456789.", i + 1),
                             format.size());
    size_t last =
        std::min(format.find_first_not_of("hlz", length), format.size());
    std::string field = format.substr(i, std::min(length - i, kLongestField));
    char kind = format[last];
    bool isLong = last > length && format[length] != 'h';
    if (kind == '%')
      text += '%';
    else if (kind == 's')
      text += formatAs(field + kind, arguments.takeString().c_str());
    else if (kind == 'p')
      text += formatText("{:#x}", arguments.takeNumber(8));
    else if (kind && std::strchr("aAeEfFgG", kind))
      text += formatAs(field + kind,
                       std::bit_cast<double>(arguments.takeNumber(8)));
    else if (kind && std::strchr("diouxX", kind) && isLong)
      text += formatAs(field + "ll" + kind,
                       static_cast<long long>(arguments.takeNumber(8)));
    else if (kind && std::strchr("cdiouxX", kind))
      text += formatAs(field + kind, static_cast<int>(arguments.takeNumber(4)));
    else
      warp.fail(formatText("the simulator cannot print '{}'",
                           format.substr(i, last + 1 - i)));
    i = last;
  }
  return text;
}

std::string describeFailedAssertion(const Warp &warp, unsigned lane,
                                    std::string_view message) {
  constexpr std::string_view kPrefix = "assertion failed: ";
  message.remove_prefix(message.starts_with(kPrefix) ? kPrefix.size() : 0);
  return formatText("assertion failed in lane {} of {}: {}", lane,
                    warp.getName(), message);
}

} // namespace tilec::sim
