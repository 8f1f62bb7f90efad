#include "simulator/MemoryPort.h"
#include "simulator/instructions/Product.h"

#include "simulator/Text.h"
#include <bit>
#include <cmath>
#include <cstring>

/// `mma.sync`, and the loads and stores of its fragments.
namespace tilec::sim {
namespace {

/// Lane 4g + q holds position q of K: for rows g and g + 8 of A, and for column
/// g of B. Each term is added by one fused multiply-add.
Action decodeDoubleMma(Decoder &decoder, MatrixShape shape) {
  decoder.require((shape.m == 8 || shape.m == 16) && shape.n == 8 &&
                  shape.k == 4 && decoder.takeOne({"row", "col"}) == 0 &&
                  decoder.take("col"));
  Type type;
  for (int operand = 0; operand < 3; ++operand) {
    type = decoder.takeType();
    decoder.require(type.isFloat() && type.bits == 64);
  }
  std::vector<Slot> d = decoder.getResults(0, shape.m / 4),
                    a = decoder.getSources(1, type, shape.m / 8),
                    b = decoder.getSources(2, type, 1),
                    c = decoder.getSources(3, type, shape.m / 4);
  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.convergeFully(lanes))
      return;
    auto get = [&](Slot slot, size_t lane) {
      return std::bit_cast<double>(warp[slot][lane]);
    };
    std::array<Lanes, 4> sums;
    for (size_t i = 0; i < d.size(); ++i) {
      for (size_t lane = 0; lane < kWarpSize; ++lane) {
        size_t column = (2 * (lane % 4)) + (i % 2);
        double sum = get(c[i], lane);
        for (size_t k = 0; k < 4; ++k)
          sum = std::fma(get(a[i / 2], (lane / 4 * 4) + k),
                         get(b[0], (4 * column) + k), sum);
        sums[i][lane] = std::bit_cast<uint64_t>(sum);
      }
    }
    for (size_t i = 0; i < d.size(); ++i)
      warp.getResult(d[i]) = sums[i];
    ++warp.launch.counters[warp.getPc()].tensorCoreInstructions;
  };
}

/// With g as in `Product`, row g + 8h has its scales in lane 4g + 2t + h, and
/// column g in lane 4g + t, where an operand gives t and the first byte.
class BlockScales {
public:
  explicit BlockScales(Decoder &decoder)
      : blocks(1 << decoder.takeOne(
                   {"scale_vec::1X", "scale_vec::2X", "scale_vec::4X"})),
        arePowers(decoder.takeOne({"ue8m0", "ue4m3"}) == 0),
        a{decoder.getSource(4), decoder.getSources(5, {}, 2)},
        b{decoder.getSource(6), decoder.getSources(7, {}, 2)} {}

  void read(const Warp &warp, Product::Scales &scales) const {
    scales.blocks = blocks;
    for (unsigned row = 0; row < Product::kRows; ++row)
      scales.a[row] = read(warp, a, (4 * (row % 8)) + (row / 8), 2);
    for (unsigned column = 0; column < 8; ++column)
      scales.b[column] = read(warp, b, 4 * column, 1);
  }

private:
  struct Source {
    Slot bytes;
    std::vector<Slot> selectors;
  };

  std::array<float, Product::Scales::kMostBlocks> read(const Warp &warp,
                                                       const Source &source,
                                                       unsigned lane,
                                                       unsigned step) const {
    uint16_t first = warp[source.selectors[0]][0],
             thread = warp[source.selectors[1]][0];
    if (first % blocks || first >= 4 || thread * step >= 4)
      warp.fail(formatText("{} scales cannot start at byte {} of thread {}",
                           blocks, first, thread));
    std::array<float, Product::Scales::kMostBlocks> values{};
    for (unsigned i = 0; i < blocks; ++i)
      values[i] = decodeScale(warp[source.bytes][lane + (thread * step)] >>
                                  (8 * (first + i)),
                              arePowers);
    return values;
  }

  unsigned blocks;
  bool arePowers;
  Source a, b;
};

Action decodeMma(Decoder &decoder) {
  MatrixShape shape = takeMatrixShape(decoder);
  if (decoder.take("f64"))
    return decodeDoubleMma(decoder, shape);
  decoder.require(shape.m == Product::kRows && shape.n == 8 &&
                  decoder.takeOne({"row", "col"}) == 0 && decoder.take("col"));
  bool saturates = decoder.take("satfinite");
  std::optional<size_t> kind = decoder.takeAny(
      {"kind::f8f6f4", "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"});
  std::optional<BlockScales> scaled;
  if (decoder.take("block_scale"))
    scaled.emplace(decoder);
  Type type = decoder.takeType();
  Product::Input aInput(decoder, decoder.takeType());
  Product::Input bInput(decoder, decoder.takeType());
  unsigned bytes = shape.k * aInput.getBits() / 8;
  // In the other kinds, 4-bit values are padded.
  decoder.require((aInput.getBits() == 4) == (kind >= 2U));
  decoder.require(decoder.takeType().bits == type.bits &&
                  (type.bits == 16 || type.bits == 32) &&
                  aInput.getBits() == bInput.getBits() &&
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
    Product::Scales scales;
    if (scaled) {
      scaled->read(warp, scales);
      product.scales = &scales;
    }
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
