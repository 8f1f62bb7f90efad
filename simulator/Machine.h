#ifndef TILEC_SIMULATOR_MACHINE_H
#define TILEC_SIMULATOR_MACHINE_H

#include "simulator/Node.h"

namespace tilec::sim {

/// What a device shares with its modules and functions.
struct Machine {
  Options options;
  GlobalMemory memory;
  std::map<std::pair<std::string, uint32_t>, Counters> counters;

  /// While `runRanks` gathers launches: where they go, and whose they are.
  Node *node = nullptr;
  unsigned rank = 0;
  /// What must wait until they have run.
  std::vector<std::function<void()>> afterwards;
};

/// What the functions of all vendors do alike: launch, and keep counts.
class SimulatedFunction : public DeviceFunction {
protected:
  SimulatedFunction(Machine &machine, std::string name,
                    const LaunchShape &shape)
      : machine(machine), name(std::move(name)), shape(shape) {}

  /// Lays `arguments` out as the parameters of `kernel`.
  std::vector<std::byte> packArguments(const Kernel &kernel,
                                       std::span<void *const> arguments) const;
  /// Runs a grid, or adds it to the launches that `runRanks` is gathering.
  void run(const Program &program, uint32_t clusters,
           std::vector<std::byte> parameters, std::span<std::byte> constants);
  [[noreturn]] void fail(std::string_view cause) const;

  Machine &machine;
  const std::string name;
  const LaunchShape shape;

private:
  void addCounters(const Launch &launch);
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_MACHINE_H
