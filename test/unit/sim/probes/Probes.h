#ifndef TILEC_TEST_UNIT_SIM_PROBES_PROBES_H
#define TILEC_TEST_UNIT_SIM_PROBES_PROBES_H

#include "simulator/FloatFormat.h"
#include "test/unit/sim/Snippet.h"

#include <functional>
#include <map>

/// Small kernels whose output on a GPU is on record, in `hopper.txt`. They hold
/// the simulator to the hardware and not to anyone's reading of the manual:
/// inputs are random, and nothing here says what an output should be.
namespace tilec::sim {

struct Trial {
  std::string name;
  Snippet snippet;
};

/// A probe is a family of trials, which one process runs.
using Probes = std::map<std::string, std::function<std::vector<Trial>()>>;

Probes getProbes();
void addArithmeticProbes(Probes &probes);
void addMatrixProbes(Probes &probes);
void addCopyProbes(Probes &probes);

/// A line of the record: the probe, a digest of the output, and the trial.
std::string formatRecord(const std::string &probe, const Trial &trial,
                         const Bytes &output);

/// The same bytes for the same `seed`, on any machine.
Bytes makeRandomBytes(size_t size, uint64_t seed = 1);
/// Whole numbers from -3 to 3, of `elementBytes` each.
Bytes makeSmallNumbers(size_t size, FloatFormat format, size_t elementBytes,
                       uint64_t seed = 1);

/// PTX in which all `threads` copy `size` bytes from the input to `%smem`, or
/// from there to this CTA's part of the output. Each ends in a barrier.
std::string fillShared(size_t size, unsigned threads);
std::string dumpShared(size_t size, unsigned threads);

} // namespace tilec::sim

#endif // TILEC_TEST_UNIT_SIM_PROBES_PROBES_H
