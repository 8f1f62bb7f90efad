#include "simulator/MemoryPort.h"
#include "simulator/instructions/Product.h"

#include <cstring>

/// `mma.sync`, and the loads and stores of its fragments.
namespace tilec::sim {
namespace {

Action decodeMma(Decoder &decoder) {
  MatrixShape shape = takeMatrixShape(decoder);
  decoder.require(shape.m == Product::kRows && shape.n == 8 &&
                  decoder.takeOne({"row", "col"}) == 0 && decoder.take("col"));
  bool saturates = decoder.take("satfinite");
  Type type = decoder.takeType();
  Product::Input aInput(decoder, decoder.takeType());
  Product::Input bInput(decoder, decoder.takeType());
  unsigned bytes = shape.k * aInput.getBytes();
  decoder.require(decoder.takeType().bits == type.bits &&
                  (type.bits == 16 || type.bits == 32) &&
                  aInput.getBytes() == bInput.getBytes() &&
                  (bytes == 16 || bytes == 32));
  std::vector<Slot> d = decoder.getResults(0, type.getBytes()),
                    a = decoder.getSources(1, {}, bytes / 8),
                    b = decoder.getSources(2, {}, bytes / 16),
                    c = decoder.getSources(3, type, type.getBytes());
  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.convergeFully(lanes))
      return;
    Product product(shape.n, shape.k);
    product.readAFragment(warp, aInput, a);
    product.readBFragment(warp, bInput, b);
    product.accumulate(warp, type, d, c, 1, saturates);
    ++warp.launch.counters[warp.getPc()].tensorCoreInstructions;
  };
}

/// Of a matrix of 8 by 8 halves, lane 4g + q holds columns 2q and 2q + 1 of
/// row g. Transposed, rows and columns trade places.
using Rows = std::array<std::byte *, 8>;

std::byte *findHalf(const Rows &rows, unsigned lane, unsigned half,
                    bool transposes) {
  size_t g = lane / 4, position = 2 * (lane % 4) + half;
  return transposes ? rows[position] + 2 * g : rows[g] + 2 * position;
}

void moveMatrix(const Rows &rows, Lanes &fragment, bool isStore,
                bool transposes) {
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    auto *halves = reinterpret_cast<std::byte *>(&fragment[lane]);
    for (size_t half = 0; half < 2; ++half) {
      std::byte *place = findHalf(rows, lane, half, transposes);
      if (isStore)
        std::memcpy(place, halves + 2 * half, 2);
      else
        std::memcpy(halves + 2 * half, place, 2);
    }
  }
}

/// `ldmatrix` and `stmatrix`. Lane 8j + i points at row i of matrix j.
Action decodeMatrixAccess(Decoder &decoder) {
  constexpr size_t kRowBytes = 16;
  bool isStore = decoder.getName() == "stmatrix";
  bool transposes = decoder.take("trans");
  unsigned count = 1 << decoder.takeOne({"x1", "x2", "x4"});
  decoder.require(decoder.take("m8n8") && decoder.take("b16"));
  Space space = decoder.takeSpace();
  Address address = decoder.getAddress(isStore ? 0 : 1);
  std::vector<Slot> registers =
      isStore ? decoder.getSources(1, {}, count) : decoder.getResults(0, count);
  return [=](Warp &warp, LaneMask lanes) {
    warp.requireAllLanes();
    if (!(isStore ? warp.align(lanes) : warp.converge(lanes)))
      return;
    MemoryPort port(warp, isStore);
    std::array<Location, kWarpSize> locations;
    for (unsigned lane = 0; lane < 8 * count; ++lane) {
      locations[lane] =
          port.locate(space, address.get(warp, lane), kRowBytes, kRowBytes);
      port.noteTraffic(locations[lane], lane);
    }
    port.countTraffic(kRowBytes);
    for (unsigned j = 0; j < count; ++j) {
      Rows rows;
      std::array<std::array<std::byte, kRowBytes>, 8> before;
      for (unsigned i = 0; i < 8; ++i) {
        rows[i] = locations[8 * j + i].data;
        std::memcpy(before[i].data(), rows[i], kRowBytes);
      }
      Lanes fragment = warp[registers[j]];
      moveMatrix(rows, fragment, isStore, transposes);
      if (!isStore)
        warp.getResult(registers[j]) = fragment;
      for (unsigned i = 0; i < 8; ++i) {
        port.accessor.isSameValue =
            std::memcmp(before[i].data(), rows[i], kRowBytes) == 0;
        port.setLanes(isStore ? getLaneBit(8 * j + i) : kAllLanes);
        port.record(locations[8 * j + i], kRowBytes);
      }
    }
    // No lane has its result before the whole warp's load is done.
    if (!isStore)
      warp.clock.synchronize(kAllLanes);
  };
}

Action decodeTranspose(Decoder &decoder) {
  decoder.require(decoder.take("m8n8") && decoder.take("trans") &&
                  decoder.take("b16"));
  Slot result = decoder.getResult(0), source = decoder.getSource(1);
  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.convergeFully(lanes))
      return;
    std::array<std::array<std::byte, 16>, 8> matrix;
    Rows rows;
    for (unsigned i = 0; i < 8; ++i)
      rows[i] = matrix[i].data();
    Lanes fragment = warp[source];
    moveMatrix(rows, fragment, true, false);
    moveMatrix(rows, fragment, false, true);
    warp.getResult(result) = fragment;
  };
}

} // namespace

void addMmaInstructions(InstructionTable &table) {
  table["mma.sync.aligned"] = decodeMma;
  table["ldmatrix.sync.aligned"] = decodeMatrixAccess;
  table["stmatrix.sync.aligned"] = decodeMatrixAccess;
  table["movmatrix.sync.aligned"] = decodeTranspose;
}

} // namespace tilec::sim
