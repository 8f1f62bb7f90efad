#include "simulator/Machine.h"

#include "simulator/Text.h"
#include "tilec/Error.h"

#include <cstdio>
#include <cstring>
#include <limits>

namespace tilec::sim {

std::vector<std::byte>
SimulatedFunction::packArguments(const Kernel &kernel,
                                 std::span<void *const> arguments) const {
  if (arguments.size() != kernel.parameters.size())
    fail(formatText("it has {} parameters, but is given {}",
                    kernel.parameters.size(), arguments.size()));
  std::vector<std::byte> parameters(kernel.parameterBytes);
  for (size_t i = 0; i < arguments.size(); ++i)
    std::memcpy(parameters.data() + kernel.parameters[i].offset, arguments[i],
                kernel.parameters[i].bytes);
  return parameters;
}

void SimulatedFunction::run(const Program &program, uint32_t clusters,
                            std::vector<std::byte> parameters,
                            std::span<std::byte> constants) {
  if (!clusters || uint64_t{clusters} * shape.clusterSize >
                       std::numeric_limits<int32_t>::max())
    fail(formatText("a grid cannot have {} clusters", clusters));
  LaunchInputs inputs{
      program,  machine.options,       machine.memory,        shape,
      clusters, getResidentClusters(), std::move(parameters), constants};
  if (machine.node) {
    const Launch &launch = machine.node->enqueue(machine.rank, inputs);
    machine.afterwards.emplace_back([this, &launch] { addCounters(launch); });
    return;
  }
  Node node(machine.memory, 1, machine.options.seed);
  const Launch &launch = node.enqueue(0, inputs);
  node.run();
  std::fflush(stdout);
  addCounters(launch);
}

void SimulatedFunction::fail(std::string_view cause) const {
  throw Error(formatText("error: cannot launch '{}': {}", name, cause));
}

void SimulatedFunction::addCounters(const Launch &launch) {
  const Program &program = launch.program;
  const std::vector<Counters> &counters = launch.counters;
  std::map<std::pair<uint32_t, uint32_t>, Counters> lines;
  for (size_t pc = 0; pc < counters.size(); ++pc)
    if (const SourcePlace &source = program.places[pc].source;
        counters[pc].instructions)
      lines[{source.file, source.line}] += counters[pc];
  for (const auto &[line, sum] : lines) {
    auto file = program.module.files.find(line.first);
    bool isKnown = line.second && file != program.module.files.end();
    machine.counters[isKnown ? std::pair(file->second, line.second)
                             : std::pair<std::string, uint32_t>()] += sum;
  }
}

} // namespace tilec::sim
