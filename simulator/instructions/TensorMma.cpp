#include "simulator/Text.h"
#include "simulator/instructions/Descriptor.h"
#include "simulator/instructions/Lanewise.h"
#include "simulator/instructions/MBarrier.h"
#include "simulator/instructions/TensorPort.h"

#include <algorithm>
#include <cstring>

/// The `tcgen05` instructions that one thread issues: MMAs, copies and their
/// commit. They move their data at once: only a race could tell, and clocks
/// find those.
namespace tilec::sim {
namespace {

using Kind = TensorQueues::Kind;

/// Returns the one lane among `lanes`.
unsigned beginIssuing(Warp &warp, LaneMask lanes,
                      std::initializer_list<Kind> kinds) {
  if (!std::has_single_bit(lanes))
    warp.fail(formatText(
        "one thread issues this instruction, but in {} the lanes {:#010x} do",
        warp.getName(), lanes));
  TensorQueues &queues = getTensorQueues(warp);
  if (queues.issuer != getFirstLane(lanes) &&
      (queues.issued[Kind::Copies] || queues.issued[Kind::MmaWrites]))
    warp.fail(formatText("lane {} of {} issued its earlier MMAs and copies, so "
                         "this lane's are not in order with those",
                         queues.issuer, warp.getName()));
  for (Kind kind : kinds)
    ++queues.issued[kind];
  return queues.issuer = getFirstLane(lanes);
}

MemoryPort makeSharedPort(Warp &warp, LaneMask lanes, Kind kind) {
  const TensorQueues &queues = warp.state.tensorQueues;
  MemoryPort port(warp, false, warp.getPc(), queues.getAgent(kind),
                  queues.issued[kind], warp.clock.get(lanes));
  port.accessor.access.isTensorCore = true;
  return port;
}

Descriptor getDescriptor(const Warp &warp, uint64_t bits, bool isKMajor,
                         const Cta &cta) {
  if (getLowBits(bits >> 46, 3) != 1 || (bits >> 52 & 1) || (bits >> 61 & 1))
    warp.fail(formatText("the simulator does not know the descriptor {:#018x}: "
                         "bit 46 must be set, and bits 47, 48, 52 and 61 clear",
                         bits));
  return {warp, bits, isKMajor, cta.rank};
}

enum class Inputs : uint8_t {
  F16,
  TF32,
  F8,
  I8,
  ScaledF8,
  ScaledF4,
  AnyScaledF4
};

/// An instruction descriptor, which ptxas does not check.
struct Form {
  Form(const Warp &warp, uint32_t bits, Inputs inputs, bool isPaired);

  unsigned rows, columns;
  Type result;
  Product::Input a, b;
  bool isAKMajor, isBKMajor;
  float sign;
  /// With scales: their type, and their first bytes in a cell.
  bool hasPowerScales;
  unsigned aByte, bByte;
};

std::optional<Type> findInputType(Inputs inputs, unsigned code) {
  using enum Type::Kind;
  if (inputs >= Inputs::ScaledF4)
    return code == 1 ? std::optional(Type{Float, 4, 1, kE2M1}) : std::nullopt;
  if (inputs == Inputs::TF32)
    return code == 2 ? std::optional(Type{Float, 32, 1, kTF32}) : std::nullopt;
  if (code > 1)
    return std::nullopt;
  if (inputs == Inputs::F16)
    return Type{Float, 16, 1, code ? kBF16 : kF16};
  return inputs == Inputs::I8 ? Type{code ? Signed : Unsigned, 8}
                              : Type{Float, 8, 1, code ? kE5M2 : kE4M3};
}

Form::Form(const Warp &warp, uint32_t bits, Inputs inputs, bool isPaired) {
  auto get = [&](unsigned first, unsigned count) -> unsigned {
    return getLowBits(bits >> first, count);
  };
  auto require = [&](bool holds, const char *rule) {
    if (!holds)
      warp.fail(formatText("illegal instruction descriptor {:#010x}: {}", bits,
                           rule));
  };
  bool isScaled = inputs >= Inputs::ScaledF8;
  require(!get(0, 4) && !get(6, 1) && !get(31, 1) &&
              (isScaled || (!get(23, 1) && !get(29, 2))),
          "it has bits that are reserved, or for a form that the simulator "
          "does not know");
  std::optional<Type> aType = findInputType(inputs, get(7, 3)),
                      bType = findInputType(inputs, get(10, 3));
  require(aType && bType &&
              (inputs != Inputs::F16 || aType->format == bType->format),
          "the simulator knows no such operands of this kind");
  a = Product::Input(*aType);
  b = Product::Input(*bType);
  unsigned resultCode = isScaled ? 1 : get(4, 2);
  require(inputs == Inputs::I8
              ? resultCode == 2
              : resultCode == 1 || (resultCode == 0 && aType->format != kBF16 &&
                                    inputs != Inputs::TF32),
          "this kind has no such result");
  result = resultCode == 2
               ? Type{Type::Kind::Signed, 32}
               : Type{Type::Kind::Float, 32, 1, resultCode ? kF32 : kF16};
  sign = get(13, 1) == get(14, 1) ? 1 : -1;
  isAKMajor = !get(15, 1);
  isBKMajor = !get(16, 1);
  require((isAKMajor && isBKMajor) || aType->bits == 8 || aType->bits == 16,
          "operands of this width must be K-major");
  columns = 8 * get(17, 6);
  rows = 16 * get(24, 5);
  unsigned ctas = isPaired ? 2 : 1,
           step = 8 * ctas * (aType->bits == 8 && !isBKMajor ? 2 : 1);
  require(rows == 128 * ctas || (rows == 64 * ctas && !isScaled),
          "there is no such M");
  require(columns && columns <= Product::kMaxColumns && columns % step == 0,
          "there is no such N");
  hasPowerScales = get(23, 1);
  require(!isScaled || hasPowerScales || inputs == Inputs::AnyScaledF4,
          "this kind's scales must be ue8m0");
  aByte = get(29, 2);
  bByte = get(4, 2);
}

class TensorMma {
public:
  explicit TensorMma(Decoder &decoder)
      : isPaired(takeCtaGroup(decoder)),
        inputs(static_cast<Inputs>(decoder.takeOne(
            {"kind::f16", "kind::tf32", "kind::f8f6f4", "kind::i8",
             "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"}))),
        d(decoder.getAddress(0)), bDescriptor(decoder.getSource(2)),
        descriptor(decoder.getSource(3)) {
    if (decoder.getOperand(1).kind == Operand::Kind::Address)
      aAddress = decoder.getAddress(1);
    else
      aDescriptor = decoder.getSource(1);
    size_t next = 4;
    if (inputs >= Inputs::ScaledF8) {
      decoder.require(decoder.take("block_scale") && !isPaired);
      size_t size = decoder
                        .takeAny({"block32", "scale_vec::1X", "scale_vec::2X",
                                  "block16", "scale_vec::4X"})
                        .value_or(0);
      blocks = (inputs == Inputs::ScaledF8 ? 1 : 2) * (size >= 3 ? 2 : 1);
      aScales = decoder.getAddress(next++);
      bScales = decoder.getAddress(next++);
    }
    keepsD = decoder.getPredicate(next++);
    decoder.require(next == decoder.getOperandCount());
  }

  void operator()(Warp &warp, LaneMask lanes) const {
    unsigned thread =
        beginIssuing(warp, lanes, {Kind::MmaReads, Kind::MmaWrites});
    if (isPaired && warp.cta.rank % 2)
      warp.fail(formatText("the even CTA issues a pair's MMAs, but {} does",
                           warp.getName()));
    Form form(warp, warp[descriptor][thread], inputs, isPaired);
    std::vector<Cta *> ctas{&warp.cta};
    if (isPaired)
      ctas.push_back(&getPartner(warp));
    unsigned rows = form.rows / ctas.size(), share = form.columns / ctas.size();
    if (aAddress && (!form.isAKMajor || (isPaired && rows == 64)))
      warp.fail("the simulator knows an A in tensor memory only if it is "
                "K-major, and not for a pair with M = 128");

    MemoryPort shared = makeSharedPort(warp, lanes, Kind::MmaReads);
    TensorPort reader(warp, Kind::MmaReads, {Kind::Copies}),
        writer(warp, Kind::MmaWrites, {Kind::Copies, Kind::MmaWrites});
    writer.setAlsoReads(warp.read(keepsD) & lanes);
    Product product(form.columns, form.a.countIn(Descriptor::kDepthBytes));
    for (Cta *cta : ctas)
      getDescriptor(warp, warp[bDescriptor][thread], form.isBKMajor, *cta)
          .read(shared, form.b, 0, share,
                product.getB(0, cta == ctas[0] ? 0 : share), 1, form.columns);
    Product::Scales scales{.blocks = blocks, .a = {}, .b = {}};
    product.scales = blocks ? &scales : nullptr;
    for (unsigned n = 0; blocks && n < form.columns; ++n)
      scales.b[n] = readScales(warp, reader, bScales.get(warp, thread), n,
                               form.bByte, form);

    for (Cta *cta : ctas)
      for (unsigned top = 0; top < rows; top += Product::kRows) {
        // 64 rows lie 16 to a quarter of the lanes, unless a pair folds them.
        unsigned lane = rows == 64 && !isPaired ? 2 * top : top;
        if (aAddress)
          readA(reader, *cta,
                TensorAddress(aAddress->get(warp, thread) + (lane << 16)), form,
                product);
        else
          getDescriptor(warp, warp[aDescriptor][thread], form.isAKMajor, *cta)
              .read(shared, form.a, top, Product::kRows, product.getA(0, 0),
                    Product::kMaxDepth, 1);
        for (unsigned i = 0; blocks && i < Product::kRows; ++i)
          scales.a[i] = readScales(warp, reader, aScales.get(warp, thread),
                                   top + i, form.aByte, form);
        accumulate(writer, *cta,
                   TensorAddress(d.get(warp, thread) + (lane << 16)), form,
                   product, warp.read(keepsD) & lanes);
      }
    ++warp.launch.counters[warp.getPc()].tensorCoreInstructions;
  }

private:
  static void readA(TensorPort &port, Cta &cta, TensorAddress corner,
                    const Form &form, Product &product) {
    for (unsigned i = 0; i < Product::kRows; ++i)
      form.a.read(std::as_bytes(port.access(cta, corner.lane + i, corner.column,
                                            Descriptor::kDepthBytes / 4))
                      .data(),
                  Descriptor::kDepthBytes, product.getA(i, 0), 1);
  }

  /// Row or column `line` has its scales in one cell, of which each quarter of
  /// the lanes holds a copy.
  std::array<float, Product::Scales::kMostBlocks>
  readScales(Warp &warp, TensorPort &port, uint32_t address, unsigned line,
             unsigned first, const Form &form) const {
    if (first % blocks)
      warp.fail(formatText("{} scales cannot start at byte {}", blocks, first));
    TensorAddress corner(address);
    auto readCopy = [&](unsigned quarter) {
      uint32_t cell =
          port.access(warp.cta, corner.lane + (32 * quarter) + (line % 32),
                      corner.column + (line / 32), 1)
              .front();
      return getLowBits(cell >> (8 * first), 8 * blocks);
    };
    uint64_t bytes = readCopy(0);
    if (readCopy(1) != bytes || readCopy(2) != bytes || readCopy(3) != bytes)
      warp.fail(
          formatText("the four copies of the scales of line {} differ", line));
    std::array<float, Product::Scales::kMostBlocks> values{};
    for (unsigned i = 0; i < blocks; ++i)
      values[i] = decodeScale(bytes >> (8 * i), form.hasPowerScales);
    return values;
  }

  void accumulate(TensorPort &port, Cta &cta, TensorAddress corner,
                  const Form &form, const Product &product, bool keeps) const {
    // A pair with 64 rows each keeps the right half of its columns 64 lanes up.
    unsigned folds = isPaired && form.rows == 128 ? 2 : 1,
             width = form.columns / folds;
    for (unsigned fold = 0; fold < folds; ++fold) {
      std::array<uint32_t *, Product::kRows> cells{};
      for (unsigned i = 0; i < Product::kRows; ++i)
        cells[i] = port.access(cta, corner.lane + (64 * fold) + i,
                               corner.column, width)
                       .data();
      for (unsigned first = 0; first < width; first += Product::kStrip) {
        Product::Strip strip;
        product.multiply(strip, (fold * width) + first);
        auto update = [&](auto add) {
          for (unsigned i = 0; i < Product::kRows; ++i)
            for (unsigned j = 0; j < Product::kStrip; ++j)
              cells[i][first + j] =
                  add(keeps ? cells[i][first + j] : 0, form.sign * strip[i][j]);
        };
        if (form.result.format == kF32)
          update([](uint32_t old, float sum) {
            return toBits(fromBits<float>(old) + sum);
          });
        else if (form.result.isFloat())
          update([](uint32_t old, float sum) {
            return kF16.encode(kF16.decode(old) + sum);
          });
        else
          update([](uint32_t old, float sum) {
            return old + static_cast<int32_t>(sum);
          });
      }
    }
  }

  bool isPaired;
  Inputs inputs;
  Address d, aScales, bScales;
  std::optional<Address> aAddress;
  Slot aDescriptor = 0, bDescriptor, descriptor;
  Predicate keepsD;
  /// Of K, each with a scale; or 0.
  unsigned blocks = 0;
};

/// Only the form that copies 32 rows of 16 bytes to each quarter of the lanes.
Action decodeCopy(Decoder &decoder) {
  decoder.require(!takeCtaGroup(decoder) && decoder.take("32x128b") &&
                  decoder.take("warpx4"));
  Address target = decoder.getAddress(0);
  Slot source = decoder.getSource(1);
  return [=](Warp &warp, LaneMask lanes) {
    unsigned thread = beginIssuing(warp, lanes, {Kind::Copies});
    MemoryPort shared = makeSharedPort(warp, lanes, Kind::Copies);
    TensorPort port(warp, Kind::Copies);
    Descriptor rows =
        getDescriptor(warp, warp[source][thread], /*isKMajor=*/true, warp.cta);
    TensorAddress corner(target.get(warp, thread));
    for (uint32_t lane = 0; lane < TensorMemory::kLanes; ++lane)
      std::memcpy(port.access(warp.cta, corner.lane + lane, corner.column,
                              Descriptor::kChunkBytes / 4)
                      .data(),
                  rows.accessChunk(shared, lane % kWarpSize, 0),
                  Descriptor::kChunkBytes);
  };
}

/// Arrives on the mbarrier at `place` once the work that `clock` covers is
/// done.
void deferArrival(Warp &warp, const Location &place, const Clock &clock) {
  warp.launch.defer(warp.cta.cluster, [&warp, place, clock, pc = warp.getPc()] {
    MemoryPort port(warp, false, pc, 0, 0, clock);
    MBarrier &barrier = findMBarrier(port, place);
    barrier.gathered.join(clock);
    MBarrierUse(port, place, barrier).arrive(1);
  });
}

Action decodeCommit(Decoder &decoder) {
  takeCtaGroup(decoder);
  decoder.require(decoder.take("mbarrier::arrive::one") && decoder.take("b64"));
  Space space = decoder.takeSpace();
  Address barrier = decoder.getAddress(0);
  std::optional<Slot> receivers;
  if (decoder.take("multicast::cluster"))
    receivers = decoder.getSource(1);
  return [=](Warp &warp, LaneMask lanes) {
    unsigned thread = beginIssuing(warp, lanes, {});
    MemoryPort port(warp, false);
    port.setLanes(lanes);
    Location named = port.locate(space, barrier.get(warp, thread),
                                 kMBarrierBytes, kMBarrierBytes);
    if (!named.cta)
      warp.fail(formatText("an mbarrier must be in shared memory, not at {}",
                           describe(named)));
    std::vector<Location> places;
    for (unsigned rank :
         EachLane(receivers ? checkReceivers(warp, warp[*receivers][thread])
                            : 1U << named.cta->rank))
      places.push_back(prepareToComplete(port, rank, named.offset));
    Clock clock;
    warp.clock.release(warp.widen(lanes), clock);
    const TensorQueues &queues = warp.state.tensorQueues;
    for (Kind kind : {Kind::Copies, Kind::MmaReads, Kind::MmaWrites})
      clock.seen.raise(queues.getAgent(kind), queues.issued[kind]);
    for (const Location &place : places)
      deferArrival(warp, place, clock);
  };
}

} // namespace

void addTensorMmaInstructions(InstructionTable &table) {
  table["tcgen05.mma"] = [](Decoder &decoder) -> Action {
    return TensorMma(decoder);
  };
  table["tcgen05.cp"] = decodeCopy;
  table["tcgen05.commit"] = decodeCommit;
}

} // namespace tilec::sim
