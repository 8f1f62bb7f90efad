#include "simulator/instructions/Library.h"

#include "simulator/MemoryPort.h"
#include "simulator/Printing.h"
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

/// The values lie in memory, each aligned to its size.
class ArgumentList final : public PrintArguments {
public:
  ArgumentList(Reader &reader, uint64_t address)
      : reader(reader), address(address) {}

  uint64_t takeNumber(size_t bytes) override {
    address = alignUp(address, bytes) + bytes;
    return reader.read(Space::Generic, address - bytes, bytes);
  }
  std::string takeString() override { return reader.readString(takeNumber(8)); }

private:
  Reader &reader;
  uint64_t address;
};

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
        warp.fail(describeFailedAssertion(warp, lane, text));
      ArgumentList arguments(reader, get(1));
      text = formatMessage(warp, text, arguments);
      std::fwrite(text.data(), 1, text.size(), stdout);
    }
  };
}

} // namespace tilec::sim
