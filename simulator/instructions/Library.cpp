#include "simulator/instructions/Library.h"

#include "simulator/MemoryPort.h"
#include "simulator/Text.h"

#include <cstdio>
#include <cstring>

namespace tilec::sim {
namespace {

/// Reads memory as one thread.
class Reader {
public:
  Reader(Warp &warp, unsigned lane) : port(warp, false) {
    port.setLanes(getLaneBit(lane));
  }

  uint64_t read(Space space, uint64_t address, size_t size) {
    uint64_t value = 0;
    std::memcpy(&value, port.locate(space, address, size, size).data, size);
    return value;
  }

  std::string readString(uint64_t address) {
    std::string text;
    while (auto c = static_cast<char>(read(Space::Generic, address++, 1)))
      text += c;
    return text;
  }

  MemoryPort port;
};

template <typename T>
std::string formatAs(const std::string &format, T value) {
  std::string text(std::snprintf(nullptr, 0, format.c_str(), value) + 1, '\0');
  std::snprintf(text.data(), text.size(), format.c_str(), value);
  text.pop_back();
  return text;
}

/// `arguments` points at the values, each aligned to its size.
std::string formatMessage(Reader &reader, const std::string &format,
                          uint64_t arguments) {
  auto next = [&](size_t size) {
    arguments = alignUp(arguments, size) + size;
    return reader.read(Space::Generic, arguments - size, size);
  };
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
      text += formatAs(field + kind, reader.readString(next(8)).c_str());
    else if (kind == 'p')
      text += formatText("{:#x}", next(8));
    else if (kind && std::strchr("aAeEfFgG", kind))
      text += formatAs(field + kind, std::bit_cast<double>(next(8)));
    else if (kind && std::strchr("diouxX", kind) && isLong)
      text += formatAs(field + "ll" + kind, static_cast<long long>(next(8)));
    else if (kind && std::strchr("cdiouxX", kind))
      text += formatAs(field + kind, static_cast<int>(next(4)));
    else
      reader.port.fail(formatText("the simulator cannot print '{}'",
                                  format.substr(i, last + 1 - i)));
    i = last;
  }
  return text;
}

} // namespace

Action decodeLibraryCall(Decoder &decoder) {
  decoder.take("uni");
  size_t callee = decoder.getOperand(0).kind == Operand::Kind::List;
  std::string_view name = decoder.getOperand(callee).name;
  if (name != "vprintf" && name != "__assertfail")
    decoder.fail(
        formatText("the simulator does not know the function '{}'", name));
  std::vector<Slot> parameters =
      decoder.getSources(callee + 1, {}, name == "vprintf" ? 2 : 5);
  return [=, prints = name == "vprintf"](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes)) {
      Reader reader(warp, lane);
      auto get = [&](size_t index) {
        return reader.read(Space::Param, warp[parameters[index]][lane], 8);
      };
      std::string text = reader.readString(get(0));
      if (!prints)
        warp.fail(formatText("assertion failed in lane {} of {}: {}", lane,
                             warp.getName(), text));
      text = formatMessage(reader, text, get(1));
      std::fwrite(text.data(), 1, text.size(), stdout);
    }
  };
}

} // namespace tilec::sim
