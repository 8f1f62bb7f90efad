#include "simulator/amd/Addressing.h"
#include "simulator/amd/Port.h"

/// Accesses to global memory and scratch, and the fences between CTAs.
namespace tilec::sim::amd {
namespace {

Scope takeScope(Decoder &decoder) {
  decoder.footprint.queue = Queue::Vector;
  decoder.take("nt");
  bool low = decoder.take("sc0"), high = decoder.take("sc1");
  return static_cast<Scope>(low + 2 * high);
}

/// Calls `deliver` with each lane's words.
template <typename Deliver>
void load(Wave &wave, const Addressing &addressing, Port::Use use, Scope scope,
          unsigned size, Deliver deliver) {
  Port port(wave, addressing.getSpace(), Role::Lanes, use, scope);
  Targets targets = addressing.locate(wave, size);
  forEachLane(wave.getExec(), [&](unsigned lane) {
    Words words{};
    if (targets.sizes[lane])
      port.load(lane, targets.addresses[lane], words.data(),
                targets.sizes[lane]);
    deliver(lane, words);
  });
  port.finish(true);
}

/// Lane l writes at `m0` plus l times 4 or 16 bytes.
Operation decodeLoadToLds(Decoder &decoder) {
  Payload payload(decoder);
  decoder.require(payload.bytes != 8 && !payload.isSigned);
  if (payload.bytes > 4)
    decoder.requireChip(Chip::Gfx950);
  Scope scope = takeScope(decoder);
  Addressing addressing(decoder, [] {});
  return [=](Wave &wave) {
    Port writer(wave, Space::Shared, kCopyRole, Port::Use::Write);
    unsigned size = 4 * payload.getRegisters();
    uint32_t base = wave.readScalar(kM0) + addressing.getOffset();
    load(wave, addressing, Port::Use::Read, scope, payload.bytes,
         [&](unsigned lane, const Words &words) {
           writer.store(lane, base + lane * std::bit_ceil(size), words.data(),
                        size);
         });
    writer.finish(false);
  };
}

Operation decodeLoad(Decoder &decoder) {
  if (decoder.hasWord("buffer") && decoder.take("lds"))
    return decodeLoadToLds(decoder);
  Payload payload(decoder);
  Scope scope = takeScope(decoder);
  payload.registers = decoder.writeVector(payload.getRegisters());
  Addressing addressing(decoder, [] {});
  return [=, use = Port::getReadUse(decoder)](Wave &wave) {
    load(wave, addressing, use, scope, payload.bytes,
         [&](unsigned lane, const Words &words) {
           payload.set(wave, lane, words);
         });
  };
}

Operation decodeStore(Decoder &decoder) {
  Payload payload(decoder);
  Scope scope = takeScope(decoder);
  Addressing addressing(decoder, [&] {
    payload.registers = decoder.readVector(payload.getRegisters());
  });
  return [=](Wave &wave) {
    Port port(wave, addressing.getSpace(), Role::Lanes, Port::Use::Write,
              scope);
    Targets targets = addressing.locate(wave, payload.bytes);
    forEachLane(wave.getExec(), [&](unsigned lane) {
      if (targets.sizes[lane])
        port.store(lane, targets.addresses[lane],
                   payload.get(wave, lane).data(), targets.sizes[lane]);
    });
    port.finish(false);
  };
}

/// Here `sc0` asks for the old value. A buffer atomic puts it where its data
/// was.
struct Atomic {
  explicit Atomic(Decoder &decoder)
      : type(findNumber(decoder.getWords().back(), decoder.chip)
                 .value_or(decoder.hasWord("x2") ? kU64 : kU32)),
        update(decoder, decoder.getWords()[2 + decoder.hasWord("pk")], type),
        returns(decoder.take("sc0")),
        scope(takeScope(decoder) == Scope::None ? Scope::Gpu : Scope::System),
        result(returns && !decoder.hasWord("buffer")
                   ? decoder.writeVector(type.getRegisters())
                   : Registers()),
        addressing(decoder, [&] { takeData(decoder); }) {}

  void takeData(Decoder &decoder) {
    uint16_t count = type.getRegisters();
    data = {decoder.readVector(count * (1 + update.compares)).first, count};
    if (update.compares)
      expected = {static_cast<uint16_t>(data.getEnd()), count};
    if (returns && !result.count)
      result = decoder.footprint.writes.emplace_back(data);
  }

  void operator()(Wave &wave) const {
    Port port(wave, Space::Generic, Role::Lanes, Port::Use::Update, scope);
    unsigned size = 4 * type.getRegisters();
    Targets targets = addressing.locate(wave, size);
    Values values = wave.read({data}), comparands = wave.read({expected});
    forEachLane(wave.getExec(), [&](unsigned lane) {
      values[lane] = targets.sizes[lane] == size
                         ? port.update(lane, targets.addresses[lane], update,
                                       values[lane], comparands[lane])
                         : 0;
    });
    wave.write(result, values, wave.getExec());
    port.finish(returns);
  }

  Number type;
  Update update;
  bool returns;
  Scope scope;
  Registers result, data, expected;
  Addressing addressing;
};

/// Scalar loads have a cache of their own, which stores do not update.
Operation decodeScalarLoad(Decoder &decoder) {
  decoder.footprint.queue = Queue::Scalar;
  std::string_view size = decoder.getWords().back();
  Registers result = decoder.writeScalar(
      parseInteger(size.substr(size.find('x') + 1)).value_or(1));
  Registers base = decoder.readScalar(decoder.hasWord("buffer") ? 4 : 2);
  Source shift = decoder.takeScalarSource(kU32);
  int64_t offset = decoder.takeNumber("offset").value_or(0);
  Port::Use use = Port::getReadUse(decoder);
  bool isCoherent = decoder.take("glc") || use == Port::Use::Guess;
  return [=](Wave &wave) {
    Port port(wave, Space::Generic, Role::Lanes, use);
    port.memory.accessor.isNonCoherent = !isCoherent;
    uint64_t address = wave.readScalar(base),
             start = wave.readScalar(shift) + offset;
    uint64_t bytes = 4 * result.count;
    if (base.count == 4) {
      uint64_t range = wave.scalars[base.first + 2];
      bytes = std::min(bytes, (range - std::min(start, range)) / 4 * 4);
      address = getLowBits(address, 48);
    }
    uint32_t *words = &wave.scalars[result.first];
    std::fill_n(words, result.count, 0);
    // The hardware ignores the lowest two bits of the address.
    if (bytes)
      port.load(0, (address + start) / 4 * 4, words, bytes);
    port.finish(true);
  };
}

/// Once it is waited for, an atomic may release all that came before it.
Operation decodeWriteBack(Decoder &decoder) {
  return [scope = takeScope(decoder)](Wave &wave) {
    if (scope < Scope::Gpu)
      return;
    Clock written;
    wave.warp.clock.release(kAllLanes, written);
    wave.waits.whenCovered([&state = wave.warp.state, scope, written] {
      state.atFence.join(written);
      state.hasFenced = state.hasFencedGpu = true;
      state.hasFencedSystem |= scope == Scope::System;
    });
  };
}

Operation decodeInvalidate(Decoder &decoder) {
  Scope scope = takeScope(decoder);
  // LLVM's waits do not count it.
  decoder.footprint.queue.reset();
  return [scope](Wave &wave) {
    if (scope >= Scope::Gpu)
      wave.warp.clock.acquire(kAllLanes, wave.observed);
  };
}

} // namespace

void addGlobalInstructions(InstructionTable &table) {
  const std::string kinds = "{buffer,global,flat,scratch}";
  table.add(
      kinds + "_load_{ubyte,sbyte,ushort,sshort,dword,dwordx2,dwordx3,dwordx4}",
      decodeLoad);
  table.add(kinds + "_store_{byte,short}{,_d16_hi}", decodeStore);
  table.add(kinds + "_store_dword{,x2,x3,x4}", decodeStore);
  table.add("global_load_lds_{ubyte,ushort,dword,dwordx3,dwordx4}",
            decodeLoadToLds);
  for (const char *operations :
       {"{add,sub,smin,umin,smax,umax,and,or,xor,inc,dec,swap,cmpswap}{,_x2}",
        "{add_f32,add_f64,min_f64,max_f64,pk_add_f16,pk_add_bf16}"})
    table.add(std::string("{buffer,global,flat}_atomic_") + operations,
              [](Decoder &decoder) -> Operation { return Atomic(decoder); });
  table.add("s_{,buffer_}load_dword{,x2,x4,x8,x16}", decodeScalarLoad);
  table.add("buffer_wbl2", decodeWriteBack);
  table.add("buffer_inv", decodeInvalidate);
}

} // namespace tilec::sim::amd
