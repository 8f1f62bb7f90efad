#include "simulator/TensorMaps.h"
#include "simulator/Text.h"
#include "simulator/instructions/Groups.h"
#include "simulator/instructions/MBarrier.h"
#include "simulator/instructions/Reduction.h"

#include <algorithm>
#include <cstring>

/// TMA: `cp.async.bulk` and `cp.reduce.async.bulk`, with or without a tensor
/// map. The data moves when the launch completes the copy.
namespace tilec::sim {
namespace {

constexpr int64_t kChunkBytes = 16;

/// A box of a tensor and its place in shared memory. A copy without a map is
/// one row of bytes.
struct Transfer {
  struct Row {
    /// Of the row's first byte, which may lie outside the tensor.
    uint64_t address;
    /// The bytes that are inside.
    int64_t begin, end;
  };

  int64_t getRowBytes() const { return int64_t{map.box[0]} * map.elementBytes; }

  int64_t getRows() const {
    int64_t rows = 1;
    for (uint32_t i = 1; i < map.rank; ++i)
      rows *= map.box[i];
    return rows;
  }

  /// The tensor's rows count as a multiple of `unit` bytes long.
  Row getRow(int64_t index, uint64_t unit) const {
    int64_t start = int64_t{corner[0]} * map.elementBytes;
    auto length =
        static_cast<int64_t>(alignUp(map.extents[0] * map.elementBytes, unit));
    Row row{map.address + start, std::clamp<int64_t>(-start, 0, getRowBytes()),
            std::clamp<int64_t>(length - start, 0, getRowBytes())};
    for (uint32_t i = 1; i < map.rank; index /= map.box[i++]) {
      auto position = static_cast<uint64_t>(corner[i] + index % map.box[i]);
      row.address += position * map.strides[i];
      if (position >= map.extents[i])
        row.end = row.begin;
    }
    return row;
  }

  /// Records an access to the chunk at `offset` in the box, in CTA `rank`.
  std::byte *accessChunk(MemoryPort &port, uint32_t rank,
                         int64_t offset) const {
    uint32_t address = swizzle(shared + offset, map.swizzleBytes);
    return port.access(Space::SharedCluster,
                       rank << kSharedOffsetBits | address, kChunkBytes,
                       kChunkBytes);
  }

  /// Records an access to the part of `row` that is inside, which it returns.
  std::byte *accessRow(MemoryPort &port, const Row &row) const {
    uint64_t address = row.address + row.begin;
    if (space == Space::Global && isCounted)
      port.countSectors(address, row.end - row.begin);
    return port.access(space, address, row.end - row.begin, kChunkBytes);
  }

  TensorMap map;
  Space space = Space::Global;
  std::array<int32_t, TensorMap::kMaxRank> corner{};
  /// A multicast reads global memory once, for its first receiver.
  bool isCounted = true;
  /// Without the CTA's rank.
  uint32_t shared = 0;
  /// Who issued it, and what they knew.
  Warp *warp = nullptr;
  uint32_t pc = 0;
  Clock clock;
};

void completeLoad(const Transfer &transfer, unsigned receiver,
                  const Location &place) {
  Warp &warp = *transfer.warp;
  MemoryPort signaller(warp, false, transfer.pc, 0, 0, transfer.clock);
  MBarrier &barrier = findMBarrier(signaller, place);
  MemoryPort reader(warp, false, transfer.pc, barrier.agent, barrier.time,
                    transfer.clock);
  MemoryPort writer(warp, true, transfer.pc, barrier.agent, barrier.time,
                    transfer.clock);
  int64_t rowBytes = transfer.getRowBytes(), rows = transfer.getRows();
  std::vector<std::byte> bytes(rowBytes);
  for (int64_t index = 0; index < rows; ++index) {
    Transfer::Row row = transfer.getRow(index, 1);
    std::ranges::fill(bytes, std::byte{0});
    if (row.begin < row.end)
      std::memcpy(&bytes[row.begin], transfer.accessRow(reader, row),
                  row.end - row.begin);
    for (int64_t at = 0; at < rowBytes; at += kChunkBytes)
      std::memcpy(transfer.accessChunk(writer, receiver, index * rowBytes + at),
                  &bytes[at], kChunkBytes);
  }
  barrier.gathered.join(transfer.clock);
  MBarrierUse(signaller, place, barrier).addBytes(-rows * rowBytes);
}

void completeStore(const Transfer &transfer, Time time,
                   const std::optional<Reduction> &reduction) {
  Warp &warp = *transfer.warp;
  MemoryPort reader(warp, false, transfer.pc, warp.getAgent(Role::BulkReads),
                    time, transfer.clock);
  MemoryPort writer(warp, true, transfer.pc, warp.getAgent(Role::BulkWrites),
                    time, transfer.clock);
  // PTX makes each element's reduction atomic only within the GPU that asks.
  writer.accessor.access.isStrong = reduction.has_value();
  int64_t rowBytes = transfer.getRowBytes(), rows = transfer.getRows();
  for (int64_t index = 0; index < rows; ++index) {
    // Stores clip in whole chunks, so they may write past the end of a row.
    Transfer::Row row = transfer.getRow(index, kChunkBytes);
    if (row.begin >= row.end)
      continue;
    std::byte *target = transfer.accessRow(writer, row);
    for (int64_t at = 0; at < row.end; at += kChunkBytes) {
      const std::byte *source =
          transfer.accessChunk(reader, warp.cta.rank, index * rowBytes + at);
      if (!reduction) {
        std::memcpy(target + at, source, kChunkBytes);
        continue;
      }
      unsigned size = reduction->type.getBytes();
      for (int64_t i = 0; i < kChunkBytes; i += size) {
        uint64_t value = 0;
        std::memcpy(&value, source + i, size);
        reduction->update(target + at + i, value);
      }
    }
  }
  warp.launch.noteProgress();
  warp.state.bulkCopies.finish(time);
  warp.wake();
}

Type getElementType(const TensorMap &map) {
  auto bits = static_cast<uint8_t>(8 * map.elementBytes);
  if (map.kind == TensorMap::Kind::Unsigned)
    return {Type::Kind::Unsigned, bits};
  if (map.kind == TensorMap::Kind::Signed)
    return {Type::Kind::Signed, bits};
  return {Type::Kind::Float, bits, 1,
          map.kind == TensorMap::Kind::BFloat ? kBF16
          : bits == 16                        ? kF16
          : bits == 32                        ? kF32
                                              : kF64};
}

bool canReduce(const Reduction &reduction) {
  using Kind = Reduction::Kind;
  const Type &type = reduction.type;
  bool isExtremum = reduction.kind == Kind::Min || reduction.kind == Kind::Max;
  if (type.isFloat())
    return type.bits >= 16 &&
           (reduction.kind == Kind::Add || (isExtremum && type.bits == 16));
  return type.bits == 32 ||
         (type.bits == 64 && !(reduction.kind == Kind::Add && type.isSigned()));
}

class BulkCopy {
public:
  explicit BulkCopy(Decoder &decoder, bool reduces) {
    if (decoder.take("tensor"))
      rank = 1 + decoder.takeOne({"1d", "2d", "3d", "4d", "5d"});
    decoder.take("tile");
    isPaired = decoder.takeAny({"cta_group::1", "cta_group::2"}) == 1U;
    decoder.takeCacheHints();
    toSpace = decoder.takeSpace();
    fromSpace = decoder.takeSpace();
    isLoad = toSpace != Space::Global;
    decoder.require(
        decoder.take(isLoad ? "mbarrier::complete_tx::bytes" : "bulk_group") &&
        !(isLoad && reduces));
    if (reduces) {
      reduction = takeReduction(decoder);
      if (!rank)
        reduction->type = decoder.takeType();
    }

    size_t next = 2;
    shared = decoder.getAddress(isLoad ? 0 : 1);
    other = decoder.getAddress(isLoad ? 1 : 0);
    if (rank) {
      const std::vector<Operand> &items = decoder.getOperand(isLoad).items;
      decoder.require(items.size() == 2 && items[1].items.size() == rank);
      for (const Operand &coordinate : items[1].items)
        coordinates.push_back(decoder.toSource(coordinate));
    } else {
      size = decoder.getSource(next++);
    }
    if (isLoad)
      barrier = decoder.getAddress(next++);
    if (isLoad && decoder.take("multicast::cluster"))
      receivers = decoder.getSource(next);
  }

  void operator()(Warp &warp, LaneMask lanes) const {
    for (unsigned lane : EachLane(lanes)) {
      MemoryPort port(warp, false);
      port.setLanes(getLaneBit(lane));
      Transfer transfer;
      transfer.warp = &warp;
      transfer.pc = warp.getPc();
      transfer.space = isLoad ? fromSpace : toSpace;
      if (rank)
        readBox(port, lane, transfer);
      else
        readRun(warp, lane, transfer);
      port.accessor.access.isWrite = isLoad;
      Location box =
          port.locate(isLoad ? toSpace : fromSpace, shared.get(warp, lane),
                      transfer.getRows() * transfer.getRowBytes(),
                      rank ? 128 : kChunkBytes);
      port.accessor.access.isWrite = false;
      if (!box.cta || (!isLoad && box.cta != &warp.cta))
        warp.fail(formatText("a bulk copy cannot use {}", describe(box)));
      transfer.shared = box.offset + kSharedStart;
      if (isLoad)
        issueLoad(port, lane, box, transfer);
      else
        issueStore(warp, lane, transfer);
    }
  }

private:
  void readRun(Warp &warp, unsigned lane, Transfer &transfer) const {
    uint32_t bytes = warp[size][lane];
    uint64_t address = other.get(warp, lane);
    if (bytes % kChunkBytes || address % kChunkBytes)
      warp.fail(formatText("a bulk copy needs multiples of 16, but {} copies "
                           "{} bytes at {:#x}",
                           warp.getName(), bytes, address));
    transfer.map = {address, 1, {}, 1, {bytes}, {}, {bytes}, 0};
  }

  void readBox(MemoryPort &port, unsigned lane, Transfer &transfer) const {
    Warp &warp = port.warp;
    Location place = port.locate(Space::Generic, other.get(warp, lane),
                                 sizeof(EncodedTensorMap), 64);
    if (place.cta || place.space == Space::Local)
      warp.fail(formatText("a tensor map must be a grid constant or in global "
                           "memory, not at {}",
                           describe(place)));
    std::optional<TensorMap> map = decodeTensorMap(place.data);
    if (!map)
      warp.fail(formatText("there is no tensor map at {}", describe(place)));
    if (map->rank != rank)
      warp.fail(formatText("this copy has {} coordinates, but its tensor map "
                           "has rank {}",
                           rank, map->rank));
    transfer.map = *map;
    for (unsigned i = 0; i < rank; ++i) {
      transfer.corner[i] = static_cast<int32_t>(warp[coordinates[i]][lane]);
      if (!isLoad && transfer.corner[i] < 0)
        warp.fail(formatText("a tensor store cannot start at the negative "
                             "coordinate {}",
                             transfer.corner[i]));
    }
    if (int64_t start = int64_t{transfer.corner[0]} * map->elementBytes;
        start % kChunkBytes)
      warp.fail(formatText("a box must start at a multiple of 16 bytes in its "
                           "row, but this one starts at byte {}",
                           start));
  }

  void issueLoad(MemoryPort &port, unsigned lane, const Location &box,
                 Transfer &transfer) const {
    Warp &warp = port.warp;
    Location named = port.locate(toSpace, barrier.get(warp, lane),
                                 kMBarrierBytes, kMBarrierBytes);
    // A pair's copy may count its bytes in the other CTA of its receiver's
    // pair.
    auto findCounter = [&](unsigned receiver) {
      return isPaired ? (receiver & ~1U) | (named.cta->rank & 1) : receiver;
    };
    if (!named.cta ||
        (!receivers && named.cta->rank != findCounter(box.cta->rank)))
      warp.fail(formatText("a copy to {} cannot complete on an mbarrier at {}",
                           describe(box), describe(named)));
    std::vector<std::pair<unsigned, Location>> places;
    for (unsigned receiver :
         EachLane(receivers ? checkReceivers(warp, warp[*receivers][lane])
                            : 1U << box.cta->rank))
      places.emplace_back(
          receiver,
          prepareToComplete(port, findCounter(receiver), named.offset));
    warp.clock.release(warp.widen(getLaneBit(lane)), transfer.clock);
    for (const auto &[receiver, place] : places) {
      warp.launch.defer(warp.cta.cluster,
                        [=] { completeLoad(transfer, receiver, place); });
      transfer.isCounted = false;
    }
  }

  void issueStore(Warp &warp, unsigned lane, Transfer &transfer) const {
    std::optional<Reduction> typed = reduction;
    if (typed && rank)
      typed->type = getElementType(transfer.map);
    if (typed && !canReduce(*typed))
      warp.fail("TMA has no such reduction for the elements of this tensor");
    Time time = warp.state.bulkCopies.issue(getLaneBit(lane));
    warp.state.bulkCopies.start(time);
    warp.clock.release(warp.widen(getLaneBit(lane)), transfer.clock);
    warp.launch.defer(warp.cta.cluster,
                      [=] { completeStore(transfer, time, typed); });
  }

  /// 0 without a tensor map.
  unsigned rank = 0;
  bool isLoad = false, isPaired = false;
  Space toSpace, fromSpace;
  std::optional<Reduction> reduction;
  /// `other` is the tensor map, or else the other end of the copy.
  Address shared, other, barrier;
  std::vector<Slot> coordinates;
  Slot size = 0;
  std::optional<Slot> receivers;
};

Action decodeWait(Decoder &decoder) {
  bool onlyReads = decoder.take("read");
  return [=, keep = decoder.getLiteral(0)](Warp &warp, LaneMask lanes) {
    if (onlyReads)
      awaitGroups(warp, warp.state.bulkCopies, lanes, keep, {Role::BulkReads});
    else
      awaitGroups(warp, warp.state.bulkCopies, lanes, keep,
                  {Role::BulkReads, Role::BulkWrites});
  };
}

Action decodePrefetch(Decoder &decoder) {
  decoder.take("tensor");
  decoder.takeAny({"1d", "2d", "3d", "4d", "5d"});
  decoder.take("tile");
  decoder.takeCacheHints();
  decoder.require(decoder.take("L2") && decoder.take("global"));
  return doNothing;
}

} // namespace

void addBulkCopyInstructions(InstructionTable &table) {
  table["cp.async.bulk"] = [](Decoder &decoder) -> Action {
    return BulkCopy(decoder, false);
  };
  table["cp.reduce.async.bulk"] = [](Decoder &decoder) -> Action {
    return BulkCopy(decoder, true);
  };
  table["cp.async.bulk.commit_group"] = [](Decoder &) -> Action {
    return
        [](Warp &warp, LaneMask lanes) { warp.state.bulkCopies.commit(lanes); };
  };
  table["cp.async.bulk.wait_group"] = decodeWait;
  table["cp.async.bulk.prefetch"] = decodePrefetch;
}

} // namespace tilec::sim
