#include "simulator/amd/Banks.h"
#include "simulator/amd/Port.h"

#include <utility>

/// Reads, writes and atomics on LDS.
namespace tilec::sim::amd {
namespace {

/// An access, or one of the two that `read2` and `write2` make.
struct Part {
  Payload payload;
  uint32_t offset = 0;
};

std::vector<Part> takeOffsets(Decoder &decoder) {
  decoder.footprint.queue = Queue::Lds;
  Payload payload(decoder);
  auto take = [&](std::string_view name, unsigned unit) {
    return Part{payload, static_cast<uint32_t>(
                             decoder.takeNumber(name).value_or(0) * unit)};
  };
  std::string_view operation = decoder.getWords()[1];
  if (operation.find('2') == operation.npos)
    return {take("offset", 1)};
  unsigned unit = payload.bytes * (operation.ends_with("st64") ? 64 : 1);
  return {take("offset0", unit), take("offset1", unit)};
}

/// Also counts the conflicts of an access to them.
Values getAddresses(Wave &wave, const Row &bases, uint32_t offset,
                    unsigned size, bool isWrite, Chip chip) {
  Values addresses;
  for (unsigned lane = 0; lane < kWaveSize; ++lane)
    addresses[lane] = bases[lane] + offset;
  wave.warp.launch.counters[wave.warp.getPc()].bankConflicts +=
      countBankConflicts(addresses, wave.getExec(), size, isWrite, chip);
  return addresses;
}

Operation decodeRead(Decoder &decoder) {
  std::vector<Part> parts = takeOffsets(decoder);
  uint16_t count = parts[0].payload.getRegisters();
  uint16_t next = decoder.writeVector(parts.size() * count).first;
  for (Part &part : parts)
    part.payload.registers = {std::exchange(next, next + count), count};
  return [parts, address = decoder.readVector(1),
          use = Port::getReadUse(decoder), chip = decoder.chip](Wave &wave) {
    Port port(wave, Space::Shared, kLdsRole, use);
    Row bases = wave.getRow(address);
    for (const Part &part : parts) {
      Values addresses = getAddresses(wave, bases, part.offset,
                                      part.payload.bytes, false, chip);
      forEachLane(wave.getExec(), [&](unsigned lane) {
        Words words{};
        port.load(lane, addresses[lane], words.data(), part.payload.bytes);
        part.payload.set(wave, lane, words);
      });
    }
    port.finish(true);
  };
}

/// Each lane of a group of 16 points at 8 bytes. Laid end to end they make rows
/// of 16 elements, and lane i of the group gets column i.
Operation decodeTransposingRead(Decoder &decoder) {
  constexpr unsigned kGroup = 16;
  unsigned bits = decoder.hasWord("b16") ? 16 : 8, count = 64 / bits;
  Operation read = decodeRead(decoder);
  return [=, result = decoder.footprint.writes[0]](Wave &wave) {
    if (wave.getExec() != ~WaveMask{0})
      wave.warp.fail(formatText(
          "a transposing read needs all 64 lanes, but {} has only {:#018x}",
          wave.warp.getName(), wave.getExec()));
    read(wave);
    Values rows = wave.read({result}), columns{};

    for (unsigned lane = 0; lane < kWaveSize; ++lane)
      for (unsigned row = 0; row < count; ++row) {
        unsigned place = row * kGroup + lane % kGroup;
        uint64_t source = rows[lane / kGroup * kGroup + place / count];
        columns[lane] |= getLowBits(source >> (place % count * bits), bits)
                         << (row * bits);
      }
    wave.write(result, columns, wave.getExec());
  };
}

Operation decodeWrite(Decoder &decoder) {
  std::vector<Part> parts = takeOffsets(decoder);
  Registers address = decoder.readVector(1);
  for (Part &part : parts)
    part.payload.registers = decoder.readVector(part.payload.getRegisters());
  return [parts, address, chip = decoder.chip](Wave &wave) {
    Port port(wave, Space::Shared, kLdsRole, Port::Use::Write);
    for (const Part &part : parts) {
      Values addresses = getAddresses(wave, wave.getRow(address), part.offset,
                                      part.payload.bytes, true, chip);
      forEachLane(wave.getExec(), [&](unsigned lane) {
        port.store(lane, addresses[lane], part.payload.get(wave, lane).data(),
                   part.payload.bytes);
      });
    }
    port.finish(false);
  };
}

Operation decodeAtomic(Decoder &decoder) {
  decoder.footprint.queue = Queue::Lds;
  Number type = decoder.getType();
  Update update(decoder, decoder.getWords()[1 + decoder.hasWord("pk")], type);
  unsigned count = type.getRegisters();
  Registers result =
      decoder.hasWord("rtn") ? decoder.writeVector(count) : Registers();
  Registers address = decoder.readVector(1);
  Source expected{update.compares ? decoder.readVector(count) : Registers()};
  Source data{decoder.readVector(count)};
  uint32_t offset = decoder.takeNumber("offset").value_or(0);
  return [=, chip = decoder.chip](Wave &wave) {
    Port port(wave, Space::Shared, kLdsRole, Port::Use::Update, Scope::Cta);
    Values addresses =
        getAddresses(wave, wave.getRow(address), offset, 4 * count, true, chip);
    Values values = wave.read(data), comparands = wave.read(expected);
    forEachLane(wave.getExec(), [&](unsigned lane) {
      values[lane] = port.update(lane, addresses[lane], update, values[lane],
                                 comparands[lane]);
    });
    wave.write(result, values, wave.getExec());
    port.finish(result.count);
  };
}

} // namespace

void addLdsInstructions(InstructionTable &table) {
  table.add("ds_read_{u8,i8,u16,i16,b32,b64,b96,b128}", decodeRead);
  table.add("ds_read2{,st64}_b{32,64}", decodeRead);
  table.addToGfx950("ds_read_b64_tr_b{8,16}", decodeTransposingRead);
  table.add("ds_write_b{8,16,32,64,96,128,8_d16_hi,16_d16_hi}", decodeWrite);
  table.add("ds_write2{,st64}_b{32,64}", decodeWrite);
  for (const char *pattern :
       {"ds_{add,sub,inc,dec}{,_rtn}_u{32,64}",
        "ds_{min,max}{,_rtn}_{i,u,f}{32,64}",
        "ds_{and,or,xor,cmpst}{,_rtn}_b{32,64}", "ds_wrxchg_rtn_b{32,64}",
        "ds_add{,_rtn}_f{32,64}", "ds_pk_add{,_rtn}_{f16,bf16}"})
    table.add(pattern, decodeAtomic);
}

} // namespace tilec::sim::amd
