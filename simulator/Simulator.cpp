#include "simulator/Simulator.h"

#include "simulator/Machine.h"
#include "simulator/Targets.h"
#include "simulator/TensorMaps.h"
#include "simulator/Text.h"
#include "tilec/Error.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace tilec::sim {
namespace {

/// What one of Hopper's processors holds.
constexpr uint32_t kProcessorThreads = 2048, kProcessorCtas = 32,
                   kProcessorSharedBytes = 228 << 10;
constexpr uint32_t kMaxThreads = 1024, kMaxClusterSize = 16;

class PtxFunction final : public SimulatedFunction {
public:
  PtxFunction(Machine &machine, const Module &module,
              const SymbolTable &symbols, std::span<std::byte> constants,
              std::string name, const LaunchShape &shape)
      : SimulatedFunction(machine, std::move(name), shape),
        program(module, module.functions.at(this->name), symbols),
        constants(constants) {
    checkShape();
  }

  uint32_t getResidentClusters() const override {
    auto ctas = std::min<uint64_t>(
        {kProcessorCtas, kProcessorThreads / alignUp(shape.threads, kWarpSize),
         kProcessorSharedBytes / getSharedEnd()});
    // `setmaxnreg` shares out all the registers that the CTA was built for.
    if (program.largestRegisterBudget)
      ctas =
          std::min<uint64_t>(ctas, getDirective(".minnctapersm").value_or(1));
    if (program.tensorColumns)
      ctas = std::min<uint64_t>(ctas,
                                TensorMemory::kColumns / program.tensorColumns);
    return std::max<uint64_t>(1, ctas * machine.options.processors /
                                     shape.clusterSize);
  }

  void launch(uint32_t clusters, std::span<void *const> arguments,
              Stream) override {
    run(program, clusters, packArguments(program.kernel, arguments), constants);
  }

private:
  uint64_t getSharedEnd() const {
    return uint64_t{program.kernel.dynamicSharedStart} + shape.sharedBytes;
  }

  std::optional<uint32_t> getDirective(std::string_view directive) const {
    auto found = program.directives.find(directive);
    if (found == program.directives.end())
      return std::nullopt;
    return found->second;
  }

  void checkShape() const {
    if (!shape.threads ||
        shape.threads > getDirective(".maxntid").value_or(kMaxThreads) ||
        shape.threads > kMaxThreads ||
        shape.threads != getDirective(".reqntid").value_or(shape.threads))
      fail(formatText("its CTAs cannot have {} threads", shape.threads));
    if (!shape.clusterSize || shape.clusterSize > kMaxClusterSize ||
        shape.clusterSize !=
            getDirective(".reqnctapercluster").value_or(shape.clusterSize))
      fail(formatText("its clusters cannot have {} CTAs", shape.clusterSize));
    if (getSharedEnd() - kSharedStart > kMaxSharedBytes)
      fail(formatText("it needs {} bytes of shared memory, and a CTA has {}",
                      getSharedEnd() - kSharedStart, kMaxSharedBytes));
  }

  Program program;
  std::span<std::byte> constants;
};

class PtxModule final : public DeviceModule {
public:
  PtxModule(std::shared_ptr<Machine> machine, std::string_view ptx)
      : machine(std::move(machine)), text(ptx), module(parseModule(text)) {
    for (const Variable &variable : module.variables) {
      if (variable.space == Space::Global) {
        symbols[variable.name] = globals.emplace_back(
            this->machine->memory.allocate(variable.bytes));
      } else if (variable.space == Space::Const) {
        symbols[variable.name] = alignUp(constants.size(), variable.alignment);
        constants.resize(symbols[variable.name] + variable.bytes);
      }
    }
    for (const Variable &variable : module.variables)
      if (symbols.contains(variable.name) && variable.bytes)
        initialize(variable);
  }

  ~PtxModule() override {
    for (uint64_t address : globals)
      machine->memory.release(address);
  }

  std::unique_ptr<DeviceFunction>
  getFunction(const std::string &name, const LaunchShape &shape) override {
    auto found = module.functions.find(name);
    if (found == module.functions.end() || !found->second.isEntry)
      throw Error(formatText("error: the PTX has no kernel '{}'", name));
    return std::make_unique<PtxFunction>(*machine, module, symbols, constants,
                                         name, shape);
  }

private:
  uint64_t evaluate(const Variable &variable, const Operand &operand) const {
    if (operand.kind == Operand::Kind::Double && variable.elementBytes == 4)
      return std::bit_cast<uint32_t>(
          static_cast<float>(std::bit_cast<double>(operand.value)));
    if (operand.kind == Operand::Kind::Bits ||
        operand.kind == Operand::Kind::Double)
      return operand.value;
    auto found = symbols.find(operand.name);
    if (found == symbols.end())
      throw Error(formatText("error: the simulator cannot initialise '{}'",
                             variable.name));
    bool isConstant = found->second < kGlobalStart;
    return found->second + operand.value +
           (operand.isGeneric && isConstant ? getWindow(Space::Const) : 0);
  }

  void initialize(const Variable &variable) {
    uint64_t address = symbols.at(variable.name);
    std::byte *data = address < kGlobalStart
                          ? &constants[address]
                          : machine->memory.getBytes(address, variable.bytes);
    std::memset(data, 0, variable.bytes);
    for (const Operand &operand : variable.initializer) {
      uint64_t value = evaluate(variable, operand);
      std::memcpy(data, &value, variable.elementBytes);
      data += variable.elementBytes;
    }
  }

  std::shared_ptr<Machine> machine;
  std::string text;
  Module module;
  SymbolTable symbols;
  std::vector<uint64_t> globals;
  std::vector<std::byte> constants;
};

class SimulatedDevice final : public Simulator {
public:
  explicit SimulatedDevice(const Options &options) {
    if (!options.processors)
      throw Error("error: the simulator needs at least one processor");
    machine->options = options;
  }

  std::string getTarget() const override { return "sm_90a"; }
  uint32_t getProcessors() const override {
    return machine->options.processors;
  }

  uint64_t allocate(size_t bytes, Stream) override {
    return machine->memory.allocate(bytes);
  }
  void release(uint64_t address, Stream) override {
    if (machine->node)
      machine->afterwards.emplace_back(
          [this, address] { machine->memory.release(address); });
    else
      machine->memory.release(address);
  }
  void fillZero(uint64_t address, size_t bytes, Stream) override {
    if (bytes)
      std::memset(machine->memory.getBytes(address, bytes), 0, bytes);
  }
  void write(uint64_t address, std::span<const std::byte> data) override {
    if (!data.empty())
      std::ranges::copy(data, machine->memory.getBytes(address, data.size()));
  }
  void read(uint64_t address, std::span<std::byte> data) override {
    if (!data.empty())
      std::memcpy(data.data(), machine->memory.getBytes(address, data.size()),
                  data.size());
  }
  void synchronize(Stream) override {}

  EncodedTensorMap encode(const TensorMap &map) override {
    return encodeTensorMap(map);
  }

  std::unique_ptr<DeviceModule> load(std::string_view code,
                                     std::string_view) override {
    if (std::unique_ptr<DeviceModule> module = loadAssembly(machine, code))
      return module;
    return std::make_unique<PtxModule>(machine, code);
  }

  void setGuards(uint64_t address, size_t bytes) override {
    if (Allocation *allocation = machine->memory.find(address, 2 * bytes))
      allocation->guardBytes = bytes;
  }

  void setPeers(uint64_t address, unsigned ranks, size_t rankBytes) override {
    if (Allocation *allocation = machine->memory.find(address, 0)) {
      allocation->ranks = ranks;
      allocation->rankBytes = rankBytes;
    }
  }

  std::vector<LinkBytes>
  runRanks(unsigned ranks,
           const std::function<void(unsigned)> &enqueue) override {
    Node node(machine->memory, ranks, machine->options.seed);
    std::unique_ptr<Machine, void (*)(Machine *)> gathering(
        machine.get(), [](Machine *busy) {
          busy->node = nullptr;
          busy->afterwards.clear();
        });
    machine->node = &node;
    for (machine->rank = 0; machine->rank < ranks; ++machine->rank)
      enqueue(machine->rank);
    node.run();
    std::fflush(stdout);
    for (const std::function<void()> &action : machine->afterwards)
      action();
    std::vector<LinkBytes> links;
    for (const Gpu &gpu : node.getGpus())
      links.push_back(gpu.link);
    return links;
  }

  std::vector<LineCounters> getCounters() const override {
    std::vector<LineCounters> lines;
    for (const auto &[line, sum] : machine->counters)
      lines.push_back({line.first, line.second, sum.instructions,
                       sum.tensorCoreInstructions, sum.bankConflicts,
                       sum.globalSectors});
    return lines;
  }

private:
  std::shared_ptr<Machine> machine = std::make_shared<Machine>();
};

} // namespace

std::unique_ptr<Simulator> createSimulator(const Options &options) {
  return std::make_unique<SimulatedDevice>(options);
}

std::string formatCounters(const std::vector<LineCounters> &counters) {
  constexpr const char *kRow = "{:>14} {:>12} {:>14} {:>14}  {}\n";
  std::string table = formatText(kRow, "instructions", "tensor core",
                                 "bank conflicts", "global sectors", "line");
  for (const LineCounters &row : counters)
    table += formatText(kRow, row.instructions, row.tensorCoreInstructions,
                        row.bankConflicts, row.globalSectors,
                        row.line ? formatText("{}:{}", row.file, row.line)
                                 : "(none)");
  return table;
}

} // namespace tilec::sim
