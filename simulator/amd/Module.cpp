#include "simulator/amd/Module.h"

#include "simulator/Text.h"
#include "simulator/amd/Decoder.h"
#include "simulator/amd/Hazards.h"
#include "simulator/amd/Host.h"
#include "tilec/Error.h"

#include <algorithm>
#include <cstring>

namespace tilec::sim::amd {
namespace {

constexpr Architecture kAmd{
    kWaveSize, 0, {"", "", "", "a load to LDS", "", ""}};

/// What one CU holds. The registers are each lane's.
constexpr uint32_t kSimds = 4, kSimdWaves = 8, kSimdRegisters = 512;
constexpr uint32_t kMaxThreads = 1024, kMaxUserScalars = 16;

constexpr uint32_t getLdsBytes(Chip chip) {
  return (chip == Chip::Gfx942 ? 64 : 160) << 10;
}

InstructionTable buildTable() {
  InstructionTable table;
  for (auto add :
       {addScalarInstructions, addControlInstructions, addIntegerInstructions,
        addFloatInstructions, addDivisionInstructions, addCompareInstructions,
        addConversionInstructions, addExchangeInstructions, addLdsInstructions,
        addGlobalInstructions, addMfmaInstructions})
    add(table);
  return table;
}

Action makeAction(Operation operation, Footprint footprint) {
  return [operation = std::move(operation),
          footprint = std::move(footprint)](Warp &warp, LaneMask) {
    auto &wave = static_cast<Wave &>(*warp.extension);
    wave.waits.admit(footprint);
    operation(wave);
  };
}

void decodeKernel(const Assembly &assembly, const Entry &entry,
                  Program &program) {
  static const InstructionTable kTable = buildTable();
  std::vector<Footprint> footprints;
  for (const Line &line : entry.lines) {
    Decoder decoder(assembly, entry, line);
    const Decode *decode = kTable.find(decoder.getName());
    if (!decode)
      decoder.fail(formatText(
          "the simulator does not know the instruction '{}'", line.opcode));
    Operation operation = (*decode)(decoder);
    decoder.finish();
    program.code.push_back(
        {makeAction(std::move(operation), decoder.footprint), {}});
    program.places.push_back(line.place);
    footprints.push_back(std::move(decoder.footprint));
  }
  checkHazards(program, footprints, assembly.chip);
  program.code.push_back(
      {[](Warp &warp, LaneMask) {
         warp.fail(
             formatText("{} runs past the end of the kernel", warp.getName()));
       },
       {}});
  program.places.push_back(program.places.back());
  program.ranks.resize(program.code.size());
}

class AmdFunction final : public SimulatedFunction {
public:
  AmdFunction(Machine &machine, const Assembly &assembly,
              const std::string &name, const LaunchShape &shape)
      : SimulatedFunction(machine, name, shape),
        entry(assembly.entries.at(name)), chip(assembly.chip),
        program(assembly.listing, kAmd) {
    layOutMemory();
    checkShape();
    decodeKernel(assembly, entry, program);
    program.makeExtension = [this](Warp &warp) {
      auto wave = std::make_unique<Wave>(warp, entry);
      wave->host = host;
      return wave;
    };
  }

  uint32_t getResidentClusters() const override {
    uint64_t ctas = kSimds * getWavesPerSimd() / getWaves();
    if (getSharedBytes())
      ctas = std::min(ctas, getLdsBytes(chip) / getSharedBytes());
    return ctas * machine.options.processors;
  }

  void launch(uint32_t clusters, std::span<void *const> arguments,
              Stream) override {
    if (uint64_t{clusters} * shape.threads > UINT32_MAX)
      fail("a grid must have fewer than 2^32 threads");
    std::vector<std::byte> parameters =
        packArguments(program.kernel, arguments);
    std::unique_ptr<Host> served = createHost(clusters);
    host = served.get();
    addHiddenArguments(parameters, clusters);
    addDispatchPacket(std::span(parameters).last(kDispatchBytes), clusters);
    run(program, clusters, std::move(parameters), {});
    if (served)
      served->flush();
  }

private:
  /// None if the kernel never calls it.
  std::unique_ptr<Host> createHost(uint32_t ctas) const {
    if (std::ranges::find(entry.lines, "s_sendmsg", &Line::opcode) ==
        entry.lines.end())
      return nullptr;
    if (machine.node)
      fail("it calls the host, which serves one GPU at a time");
    return std::make_unique<Host>(
        machine.memory,
        uint64_t{std::min(ctas, getResidentClusters())} * getWaves());
  }

  uint32_t getWaves() const {
    return alignUp(shape.threads, kWaveSize) / kWaveSize;
  }
  uint32_t getWavesPerSimd() const {
    uint64_t registers = alignUp(std::max(entry.get("next_free_vgpr"), 1U), 8);
    return std::min<uint64_t>(kSimdWaves, kSimdRegisters / registers);
  }
  uint64_t getSharedBytes() const {
    return uint64_t{program.kernel.dynamicSharedStart} + shape.sharedBytes;
  }

  void layOutMemory() {
    Kernel &kernel = program.kernel;
    uint32_t end = entry.get("kernarg_size");
    for (const Argument &argument : entry.arguments) {
      end = std::max(end, argument.offset + argument.bytes);
      if (!argument.kind.starts_with("hidden_"))
        kernel.parameters.push_back({argument.offset, argument.bytes});
    }
    kernel.parameterBytes = alignUp(end, kDispatchBytes) + kDispatchBytes;
    kernel.localBytes = entry.get("private_segment_fixed_size");
    kernel.dynamicSharedStart = entry.get("group_segment_fixed_size");
  }

  void checkShape() const {
    if (!entry.maxThreads)
      fail("the metadata does not list it");
    if (!shape.threads ||
        shape.threads > std::min(entry.maxThreads, kMaxThreads))
      fail(formatText("its CTAs cannot have {} threads", shape.threads));
    if (shape.clusterSize != 1 || shape.overlapsPrevious)
      fail(formatText("{} has no clusters, and its launches do not overlap",
                      getName(chip)));
    if (getSharedBytes() > getLdsBytes(chip))
      fail(formatText("it needs {} bytes of shared memory, and a CTA has {}",
                      getSharedBytes(), getLdsBytes(chip)));
    if (getWaves() > kSimds * getWavesPerSimd() ||
        entry.get("user_sgpr_count") > kMaxUserScalars)
      fail(formatText("a CU has too few registers for {} of its threads",
                      shape.threads));
  }

  /// Those that are not listed here are 0.
  void addHiddenArguments(std::span<std::byte> parameters,
                          uint32_t ctas) const {
    const std::map<std::string_view, uint64_t> values{
        {"hidden_block_count_x", ctas},
        {"hidden_block_count_y", 1},
        {"hidden_block_count_z", 1},
        {"hidden_group_size_x", shape.threads},
        {"hidden_group_size_y", 1},
        {"hidden_group_size_z", 1},
        {"hidden_grid_dims", 1},
        {"hidden_hostcall_buffer", host ? host->getAddress() : 0},
        {"hidden_dynamic_lds_size", shape.sharedBytes}};
    for (const Argument &argument : entry.arguments)
      if (auto found = values.find(argument.kind); found != values.end())
        std::memcpy(&parameters[argument.offset], &found->second,
                    std::min<size_t>(argument.bytes, sizeof(uint64_t)));
  }

  void addDispatchPacket(std::span<std::byte> bytes, uint32_t ctas) const {
    struct {
      uint16_t header, dimensions, threads[4];
      uint32_t grid[3], privateBytes, sharedBytes;
    } packet{0,
             1,
             {static_cast<uint16_t>(shape.threads), 1, 1, 0},
             {ctas * shape.threads, 1, 1},
             program.kernel.localBytes,
             static_cast<uint32_t>(getSharedBytes())};
    std::memcpy(bytes.data(), &packet, sizeof packet);
  }

  const Entry &entry;
  Chip chip;
  Program program;
  /// That of the launch that is running.
  Host *host = nullptr;
};

class AmdModule final : public DeviceModule {
public:
  AmdModule(std::shared_ptr<Machine> machine, std::string_view code)
      : machine(std::move(machine)), text(code), assembly(parseAssembly(text)) {
    for (auto &[name, object] : assembly.objects) {
      object.address = place(object.bytes.data(), object.bytes.size());
      object.pointer = place(&object.address, sizeof object.address);
    }
  }

  ~AmdModule() override {
    for (const auto &[name, object] : assembly.objects)
      for (uint64_t address : {object.address, object.pointer})
        machine->memory.release(address);
  }

  std::unique_ptr<DeviceFunction>
  getFunction(const std::string &name, const LaunchShape &shape) override {
    auto found = assembly.entries.find(name);
    if (found == assembly.entries.end() || found->second.descriptor.empty() ||
        found->second.lines.empty())
      throw Error(formatText("error: the assembly has no kernel '{}'", name));
    return std::make_unique<AmdFunction>(*machine, assembly, name, shape);
  }

private:
  uint64_t place(const void *data, size_t size) {
    uint64_t address = machine->memory.allocate(size);
    if (size)
      std::memcpy(machine->memory.getBytes(address, size), data, size);
    return address;
  }

  std::shared_ptr<Machine> machine;
  std::string text;
  Assembly assembly;
};

} // namespace

bool isAssembly(std::string_view text) {
  // LLVM starts with it, and PTX may be long.
  constexpr size_t kHeadBytes = 4096;
  return text.substr(0, kHeadBytes).find(".amdgcn_target") != text.npos;
}

std::unique_ptr<DeviceModule> loadModule(std::shared_ptr<Machine> machine,
                                         std::string_view text) {
  return std::make_unique<AmdModule>(std::move(machine), text);
}

} // namespace tilec::sim::amd
