#include "simulator/Text.h"
#include "simulator/instructions/TensorPort.h"

#include <algorithm>
#include <cstring>
#include <utility>

/// The `tcgen05` instructions that a whole warp executes: allocation, loads and
/// stores with their waits, and the fences.
namespace tilec::sim {
namespace {

using Kind = TensorQueues::Kind;

uint32_t getUniform(const Warp &warp, Slot slot) {
  uint32_t value = warp[slot][0];
  if (!std::ranges::all_of(warp[slot],
                           [&](uint32_t each) { return each == value; }))
    warp.fail(
        formatText("the lanes of {} give different operands", warp.getName()));
  return value;
}

TensorMemory &getMemory(Cta &cta) {
  if (!cta.tensorMemory)
    cta.tensorMemory = std::make_unique<TensorMemory>();
  return *cta.tensorMemory;
}

/// Returns whether a warp of the other CTA has come too. If not, it blocks.
bool meetPartner(Warp &warp) {
  Cta &partner = getPartner(warp);
  unsigned &steps = getMemory(warp.cta).pairedSteps;
  if (!std::exchange(warp.state.tensorQueues.awaitsPartner, true)) {
    ++steps;
    partner.wake();
  }
  if (getMemory(partner).pairedSteps < steps) {
    warp.block([] { return "for a warp of the other CTA of its pair"; });
    return false;
  }
  warp.state.tensorQueues.awaitsPartner = false;
  return true;
}

/// The highest free columns, so that code which takes its base for 0 fails.
std::optional<uint32_t> findRoom(const TensorMemory &memory, uint32_t columns) {
  for (uint32_t end = TensorMemory::kColumns; end >= columns; end -= columns)
    if (std::ranges::none_of(memory.allocations, [&](const auto &each) {
          return each.first < end &&
                 end - columns < each.first + each.second.columns;
        }))
      return end - columns;
  return std::nullopt;
}

Action decodeAllocate(Decoder &decoder) {
  bool isPaired = takeCtaGroup(decoder);
  decoder.require(decoder.take("sync") && decoder.take("aligned") &&
                  decoder.take("b32"));
  Space space = decoder.takeSpace();
  Address slot = decoder.getAddress(0);
  Slot count = decoder.getSource(1);
  uint32_t &most = decoder.program.tensorColumns;
  most = std::max<uint32_t>(
      most, count < 0 ? std::min<uint64_t>(decoder.getLiteral(1),
                                           TensorMemory::kColumns)
                      : TensorMemory::kColumns);
  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.convergeFully(lanes) || (isPaired && !meetPartner(warp)))
      return;
    constexpr uint32_t kFewest = 32;
    TensorMemory &memory = getMemory(warp.cta);
    uint32_t columns = getUniform(warp, count);
    if (columns < kFewest || !std::has_single_bit(columns) ||
        columns > memory.largestAllowed)
      warp.fail(formatText("{} cannot allocate {} columns: it may take a power "
                           "of two from {} to {}",
                           warp.getName(), columns, kFewest,
                           memory.largestAllowed));
    std::optional<uint32_t> first = findRoom(memory, columns);
    if (!first)
      return warp.block([=] {
        return formatText("for {} free columns of tensor memory", columns);
      });
    memory.allocations[*first] = {columns, warp.getPc()};
    memory.largestAllowed = columns;
    MemoryPort port(warp, true);
    std::memcpy(
        port.access(space, slot.get(warp, 0), sizeof *first, sizeof *first),
        &*first, sizeof *first);
  };
}

Action decodeDeallocate(Decoder &decoder) {
  bool isPaired = takeCtaGroup(decoder);
  decoder.require(decoder.take("sync") && decoder.take("aligned") &&
                  decoder.take("b32"));
  Slot base = decoder.getSource(0), count = decoder.getSource(1);
  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.convergeFully(lanes) || (isPaired && !meetPartner(warp)))
      return;
    TensorMemory &memory = getMemory(warp.cta);
    uint32_t first = getUniform(warp, base), columns = getUniform(warp, count);
    auto found = memory.allocations.find(first);
    if (found == memory.allocations.end() || found->second.columns != columns)
      warp.fail(
          formatText("{} frees {} columns at {:#x}, which are no allocation",
                     warp.getName(), columns, first));
    // Whoever gets the columns next may write them at once.
    TensorPort port(warp, Kind::Stores);
    port.follow(warp.clock.get(kAllLanes).seen);
    for (uint32_t lane = 0; lane < TensorMemory::kLanes; ++lane)
      port.access(warp.cta, lane, first, columns);
    memory.allocations.erase(found);
    warp.cta.wake();
  };
}

Action decodeRelinquish(Decoder &decoder) {
  takeCtaGroup(decoder);
  decoder.require(decoder.take("sync") && decoder.take("aligned"));
  return [](Warp &warp, LaneMask lanes) {
    if (warp.convergeFully(lanes))
      getMemory(warp.cta).largestAllowed = 0;
  };
}

/// `tcgen05.ld` and `tcgen05.st`.
class Transfer {
public:
  Transfer(Decoder &decoder, bool isStore)
      : isStore(isStore), shape(static_cast<Shape>(decoder.takeOne(
                              {"32x32b", "16x32bx2", "16x128b", "16x256b"}))),
        repeats(1 << decoder.takeOne(
                    {"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"})),
        address(decoder.getAddress(isStore ? 0 : 1)) {
    decoder.require(decoder.take("sync") && decoder.take("aligned") &&
                    decoder.take("b32"));
    if (shape == Halves)
      split = decoder.getLiteral(isStore ? 1 : 2);
    size_t count = size_t{repeats} * std::array{1, 1, 2, 4}[shape];
    registers =
        isStore ? decoder.getSources(decoder.getOperandCount() - 1, {}, count)
                : decoder.getResults(0, count);
  }

  void operator()(Warp &warp, LaneMask lanes) const {
    warp.requireAllLanes();
    if (!warp.align(lanes))
      return;
    TensorAddress corner(getUniform(warp, address.base) + address.offset);
    uint32_t height = shape == Rows ? kWarpSize : kWarpSize / 2,
             own = warp.index % 4 * kWarpSize;
    if (corner.lane < own || corner.lane + height > own + kWarpSize)
      warp.fail(formatText("{} reaches only lanes {} to {} of tensor memory, "
                           "but names {} from lane {}",
                           warp.getName(), own, own + kWarpSize - 1, height,
                           corner.lane));
    Kind kind = isStore ? Kind::Stores : Kind::Loads;
    ++getTensorQueues(warp).issued[kind];
    TensorPort port(warp, kind);
    // A run of cells for each lane, or with halves for each thread.
    std::array<uint32_t *, kWarpSize> runs{};
    uint32_t width = repeats * std::array{1, 1, 4, 8}[shape];
    for (uint32_t i = 0; i < (shape == Halves ? kWarpSize : height); ++i)
      runs[i] = port.access(warp.cta, corner.lane + (i % height),
                            corner.column + (i / height * split), width)
                    .data();
    for (size_t r = 0; r < registers.size(); ++r)
      for (size_t thread = 0; thread < kWarpSize; ++thread) {
        uint32_t &cell = findCell(runs, thread, r);
        if (isStore)
          cell = warp[registers[r]][thread];
        else
          warp.getResult(registers[r])[thread] = cell;
      }
  }

private:
  enum Shape : uint8_t { Rows, Halves, Singles, Pairs };

  uint32_t &findCell(const std::array<uint32_t *, kWarpSize> &runs,
                     size_t thread, size_t r) const {
    size_t g = thread / 4, q = thread % 4;
    if (shape == Singles)
      return runs[g + (8 * (r % 2))][(4 * (r / 2)) + q];
    if (shape == Pairs)
      return runs[g + (8 * (r / 2 % 2))][(8 * (r / 4)) + (2 * q) + (r % 2)];
    return runs[thread][r];
  }

  bool isStore;
  Shape shape;
  uint32_t repeats, split = 0;
  Address address;
  std::vector<Slot> registers;
};

void publish(Warp &warp, LaneMask lanes) {
  const TensorQueues &queues = getTensorQueues(warp);
  for (Kind kind : {Kind::Loads, Kind::Stores})
    warp.clock.acquire(warp.widen(lanes), queues.getAgent(kind),
                       queues.known.get(queues.getAgent(kind)));
}

template <Kind kind>
Action decodeWait(Decoder &) {
  return [](Warp &warp, LaneMask lanes) {
    if (!warp.convergeFully(lanes))
      return;
    TensorQueues &queues = getTensorQueues(warp);
    queues.known.raise(queues.getAgent(kind), queues.issued[kind]);
    if (warp.launch.options.isLenient)
      publish(warp, lanes);
  };
}

} // namespace

void addTensorMemoryInstructions(InstructionTable &table) {
  table["tcgen05.alloc"] = decodeAllocate;
  table["tcgen05.dealloc"] = decodeDeallocate;
  table["tcgen05.relinquish_alloc_permit"] = decodeRelinquish;
  table["tcgen05.ld"] = [](Decoder &decoder) -> Action {
    return Transfer(decoder, /*isStore=*/false);
  };
  table["tcgen05.st"] = [](Decoder &decoder) -> Action {
    return Transfer(decoder, /*isStore=*/true);
  };
  table["tcgen05.wait::ld.sync.aligned"] = decodeWait<Kind::Loads>;
  table["tcgen05.wait::st.sync.aligned"] = decodeWait<Kind::Stores>;
  table["tcgen05.fence::before_thread_sync"] = [](Decoder &) -> Action {
    return publish;
  };
  table["tcgen05.fence::after_thread_sync"] = [](Decoder &) -> Action {
    return [](Warp &warp, LaneMask lanes) {
      getTensorQueues(warp).known.join(warp.clock.get(lanes).seen);
    };
  };
}

} // namespace tilec::sim
