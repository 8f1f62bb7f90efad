#include "simulator/Node.h"
#include "simulator/instructions/MemoryOrder.h"
#include "simulator/instructions/Reduction.h"

#include <cstring>

/// Accesses that a switch makes to every rank's copy.
namespace tilec::sim {
namespace {

/// What the three instructions have in common.
struct Form {
  Form(Decoder &decoder, size_t addressOperand)
      : order(decoder), length(decoder.takeVectorLength()),
        type(decoder.takeType()), address(decoder.getAddress(addressOperand)) {
    decoder.take("global");
    decoder.require(getBytes() >= 4 && getBytes() <= 16 && type.bits >= 16 &&
                    (type.isFloat() ? type.bits < 64 || length == 1
                                    : type.bits >= 32 && length == 1));
  }

  size_t getBytes() const { return size_t{length} * type.getBytes(); }

  /// Makes the access of each of `lanes`, and then calls `use` on its copies.
  template <typename Use>
  void access(Warp &warp, LaneMask lanes, bool isWrite, Use use) const {
    MemoryPort port(warp, isWrite);
    port.accessor.access.isStrong = order.isStrong;
    port.accessor.access.spansSystem = order.spansSystem;
    port.accessor.access.isMulticast = true;
    for (unsigned lane : EachLane(lanes)) {
      port.setLanes(getLaneBit(lane));
      std::vector<Location> copies =
          port.accessCopies(address.get(warp, lane), getBytes());
      port.noteTraffic(copies.front(), lane);
      use(lane, copies);
    }
    port.countTraffic(getBytes());
  }

  /// Writes `sources` to every copy, by way of `reduction`.
  Action write(Reduction reduction, std::vector<Slot> sources) const {
    return [*this, reduction, sources](Warp &warp, LaneMask lanes) {
      std::vector<Location> flags;
      access(warp, lanes, true, [&](unsigned lane, const auto &copies) {
        for (const Location &copy : copies)
          for (unsigned i = 0; i < length; ++i)
            reduction.update(copy.data + size_t{i} * type.getBytes(),
                             warp[sources[i]][lane]);
        if (order.isStrong)
          flags.insert(flags.end(), copies.begin(), copies.end());
      });
      warp.launch.noteProgress();
      warp.state.polls = {};
      order.releaseTo(warp, lanes, flags);
      for (const Location &flag : flags)
        warp.launch.node.notify(flag.data);
    };
  }

  MemoryOrder order;
  unsigned length;
  Type type;
  Address address;
};

/// Refuses the pairs of operation and type that the switch lacks.
void checkReduction(const Decoder &decoder, const Reduction &reduction,
                    bool ordersFloats) {
  using enum Reduction::Kind;
  const Type &type = reduction.type;
  bool isBits = type.kind == Type::Kind::Bits;
  if (reduction.kind == Add)
    decoder.require(!isBits && !(type.isSigned() && type.bits == 64));
  else if (reduction.kind == Min || reduction.kind == Max)
    decoder.require(type.isFloat() ? ordersFloats && type.bits == 16 : !isBits);
  else
    decoder.require(isBits && reduction.kind <= Xor);
}

uint64_t readWord(const Location &copy, size_t offset, size_t size) {
  uint64_t word = 0;
  std::memcpy(&word, copy.data + offset, size);
  return word;
}

/// The sum in `f32` of the 16-bit floats at `offset`, rounded to `format`.
uint64_t sumInSingles(std::span<const Location> copies, size_t offset,
                      const FloatFormat &format) {
  auto read = [&](const Location &copy) {
    return static_cast<float>(format.decode(readWord(copy, offset, 2)));
  };
  float sum = read(copies.front());
  for (const Location &copy : copies.subspan(1))
    sum += read(copy);
  return format.encode(sum);
}

Action decodeLoadReduce(Decoder &decoder) {
  Reduction reduction = takeReduction(decoder);
  bool widens = decoder.take("acc::f32");
  Form form(decoder, 1);
  reduction.type = form.type;
  checkReduction(decoder, reduction, /*ordersFloats=*/true);
  decoder.require(!form.order.releases &&
                  (!widens || (form.type.bits == 16 &&
                               reduction.kind == Reduction::Kind::Add)));
  std::vector<Slot> results = decoder.getResults(0, form.length);
  size_t size = form.type.getBytes();
  auto combine = [=](std::span<const Location> copies, size_t offset) {
    uint64_t total = 0;
    if (widens) {
      for (size_t byte = 0; byte < size; byte += 2)
        total |= sumInSingles(copies, offset + byte, form.type.format)
                 << 8 * byte;
      return total;
    }
    total = readWord(copies.front(), offset, size);
    for (const Location &copy : copies.subspan(1))
      total = reduction.apply(total, readWord(copy, offset, size));
    return form.type.extend(total);
  };
  return [=](Warp &warp, LaneMask lanes) {
    form.access(warp, lanes, false, [&](unsigned lane, const auto &copies) {
      for (unsigned i = 0; i < form.length; ++i)
        warp.getResult(results[i])[lane] = combine(copies, i * size);
      if (form.order.isStrong)
        for (const Location &copy : copies)
          form.order.acquireFrom(warp, getLaneBit(lane), copy);
    });
  };
}

Action decodeStore(Decoder &decoder) {
  Form form(decoder, 0);
  decoder.require(!form.order.acquires);
  return form.write({Reduction::Kind::Exchange, form.type},
                    decoder.getSources(1, form.type, form.length));
}

Action decodeUpdate(Decoder &decoder) {
  Reduction reduction = takeReduction(decoder);
  bool hasScope = decoder.statement.opcode.find(".gpu") != std::string::npos;
  Form form(decoder, 0);
  // Without an order and a scope, it is `relaxed.sys`.
  form.order.spansSystem |= form.order.spansGpu && !hasScope;
  form.order.isStrong = true;
  reduction.type = form.type;
  reduction.flushes = form.type.format == kF32;
  checkReduction(decoder, reduction, /*ordersFloats=*/false);
  decoder.require(!form.order.acquires);
  return form.write(reduction, decoder.getSources(1, form.type, form.length));
}

} // namespace

void addMultimemInstructions(InstructionTable &table) {
  table["multimem.ld_reduce"] = decodeLoadReduce;
  table["multimem.st"] = decodeStore;
  table["multimem.red"] = decodeUpdate;
}

} // namespace tilec::sim
