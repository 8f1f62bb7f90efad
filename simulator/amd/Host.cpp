#include "simulator/amd/Host.h"

#include "simulator/Launch.h"
#include "simulator/Printing.h"
#include "simulator/Text.h"
#include "simulator/amd/Wave.h"
#include "tilec/Error.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

namespace tilec::sim::amd {
namespace {

/// The stacks hold a packet's index in the bits of `indexMask`, and above them
/// a tag that changes with each use. 0 ends a stack.
struct Buffer {
  uint64_t headers, payloads, doorbell, freeStack, readyStack, indexMask;
};

/// Ringing adds to `value`. If there is a mailbox, it also writes `event` there
/// and interrupts the host.
struct Signal {
  uint64_t kind, value, mailbox, event;
};

struct Header {
  uint64_t next;
  WaveMask lanes;
  uint32_t service, isPending;
};

/// A lane's first word describes the others, and takes the answer.
using Payload = std::array<std::array<uint64_t, 8>, kWaveSize>;

/// What comes before the packets' headers, which come before their payloads.
struct Preamble {
  Buffer buffer;
  Signal doorbell;
  uint64_t mailbox;
};

constexpr uint32_t kPrintfService = 2;
/// The fields of a lane's first word.
constexpr uint64_t kBegins = 1, kEnds = 2, kCountShift = 5, kNumberShift = 8;
constexpr uint64_t kToStderr = 1;

class MessageReader final : public PrintArguments {
public:
  MessageReader(const Warp &warp, std::string_view bytes)
      : warp(warp), rest(bytes) {}

  uint64_t takeNumber(size_t) override {
    uint64_t word = 0;
    std::memcpy(&word, take(sizeof word), sizeof word);
    return word;
  }

  std::string takeString() override {
    size_t length = std::min(rest.find('\0'), rest.size());
    return {take(alignUp(length + 1, sizeof(uint64_t))), length};
  }

private:
  const char *take(size_t bytes) {
    if (bytes > rest.size())
      warp.fail("a printf ends before its format or its arguments do");
    return std::exchange(rest, rest.substr(bytes)).data();
  }

  const Warp &warp;
  std::string_view rest;
};

uint64_t getPayloadsOffset(uint64_t packets) {
  return sizeof(Preamble) + packets * sizeof(Header);
}

} // namespace

Host::Host(GlobalMemory &memory, uint64_t waves)
    : memory(memory), packets(std::bit_ceil(waves)),
      address(memory.allocate(getPayloadsOffset(packets) +
                              packets * sizeof(Payload))),
      payloads(address + getPayloadsOffset(packets)), owners(packets) {
  uint64_t headers = address + sizeof(Preamble), top = 0;
  for (uint64_t index = 0; index < packets; ++index)
    get<Header>(headers + index * sizeof(Header)) = {
        std::exchange(top, packets + index), 0, 0, 0};
  get<Preamble>(address) = {{headers, payloads,
                             address + offsetof(Preamble, doorbell), top, 0,
                             packets - 1},
                            {0, 0, address + offsetof(Preamble, mailbox), 0},
                            0};
}

bool Host::noteAccess(const Warp &warp, uint64_t place) {
  uint64_t index = (place - payloads) / sizeof(Payload);
  if (index >= packets)
    return place >= address && place < payloads;
  owners[index] = {warp.cta.getId(), warp.index};
  return true;
}

void Host::serve(const Warp &ringer) {
  for (uint64_t top = std::exchange(get<Buffer>(address).readyStack, 0); top;) {
    uint64_t index = top % packets;
    auto &header =
        get<Header>(address + sizeof(Preamble) + index * sizeof(Header));
    if (!std::exchange(header.isPending, 0))
      ringer.fail("a packet for the host is on the ready stack, but not ready");
    if (header.service != kPrintfService)
      ringer.fail(formatText(
          "the simulator does not know the host's service {}", header.service));
    auto &payload = get<Payload>(payloads + index * sizeof(Payload));
    forEachLane(header.lanes, [&](unsigned lane) {
      receive(ringer, owners[index], lane, payload[lane]);
    });
    top = header.next;
  }
}

void Host::receive(const Warp &ringer, WaveId sender, unsigned lane,
                   std::span<uint64_t> words) {
  uint64_t descriptor = words[0];
  auto message = descriptor & kBegins
                     ? messages.try_emplace(nextMessage++).first
                     : messages.find(descriptor >> kNumberShift);
  if (message == messages.end())
    ringer.fail("a printf goes on that has not begun, or has ended");
  message->second.append(reinterpret_cast<const char *>(&words[1]),
                         (descriptor >> kCountShift & 7) * sizeof(uint64_t));
  words[0] = message->first << kNumberShift;
  if (!(descriptor & kEnds))
    return;

  MessageReader reader(ringer, message->second);
  uint64_t stream = reader.takeNumber(sizeof stream);
  std::string text = formatMessage(ringer, reader.takeString(), reader);
  messages.erase(message);
  words[0] = text.size();
  if (stream & kToStderr)
    complaints.push_back({sender, lane, std::move(text)});
  else
    std::fwrite(text.data(), 1, text.size(), stdout);
}

void Host::reportAssertion(const Warp &warp) const {
  constexpr std::string_view kMark = ": assertion failed: ";
  auto found = std::ranges::find_if(complaints, [&](const Complaint &each) {
    return each.wave == WaveId(warp.cta.getId(), warp.index) &&
           each.text.find(kMark) != each.text.npos;
  });
  if (found == complaints.end())
    return;
  // FILE:LINE: KERNEL: assertion failed: MESSAGE
  std::string_view text = found->text;
  text.remove_suffix(text.ends_with('\n'));
  size_t mark = text.find(kMark);
  std::string_view place = text.substr(0, text.substr(0, mark).rfind(": "));
  std::string report = describeFailedAssertion(
      warp, found->lane, text.substr(mark + kMark.size()));
  // LLVM may give several assertions one trap, which is then on no one's line.
  if (place.ends_with(
          formatText(":{}", warp.program.places[warp.getPc()].source.line)))
    warp.fail(report);
  throw Error(formatText("{}: error: {}", place, report));
}

void Host::flush() const {
  for (const Complaint &complaint : complaints)
    std::fwrite(complaint.text.data(), 1, complaint.text.size(), stderr);
}

} // namespace tilec::sim::amd
