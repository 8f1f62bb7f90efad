// Counting takes a few milliseconds a candidate, and reading the counts back
// takes less than one for all.

#include "compiler/driver/Variants.h"
#include "compiler/tuning/Candidates.h"
#include "runtime/store/Cache.h"
#include "runtime/store/Envelope.h"
#include "runtime/store/PlanRecords.h"

namespace tilec {

namespace records {
using namespace cost;
using namespace tuning;

// clang-format off
TILEC_RECORD(Cover, extent, capacity, isWalked, isInner)
TILEC_RECORD(Transfer, tensor, reads, writes, mover, bytes, run, vector, sharers, stages, stageBytes,
             isFetchedAhead, covers)
TILEC_RECORD(Product, arithmetic, isWarpWide, isLate, flops, issuedFlops, covers)
TILEC_RECORD(Stretch, iterations, alu, sfu, sharedBytes, overlap, unroll, pauses, drains, products, transfers)
TILEC_RECORD(GridCosts, launches, counts, shape, ragged, warps, producerWarps, cluster, itemCtas,
             registers, spilled, sharedBytes, knowledge, stretches)
TILEC_RECORD(TensorCosts, parameter, bytes, rowBytes, isRead)
TILEC_RECORD(Fill, parameter, times)
TILEC_RECORD(Costs, terms, requirements, tensors, grids, prints, fills)
TILEC_RECORD(Choice, constants, schedule)
TILEC_RECORD(Candidate, choice, costs, neighbours)
// clang-format on
} // namespace records

namespace tuning {

/// Only the build that wrote such a file looks for it, so the fields may
/// change.
static constexpr FileFormat kTilecost{"\x89TILECST", "cost model", 1};

std::vector<Candidate> getCandidates(const Subject &subject) {
  Cache cache = Cache::get();
  if (!cache.isEnabled())
    return countCandidates(subject);
  std::string name = driver::nameEntry(
      subject.kernel,
      driver::getFingerprint(subject.source, subject.kernel,
                             subject.specialization, subject.options, "costs"),
      ".tilecost");
  std::vector<Candidate> candidates;
  try {
    if (std::optional<std::string> bytes = cache.read(name)) {
      records::Reader reader(unseal(kTilecost, name, *bytes));
      reader(candidates);
      return candidates;
    }
  } catch (const std::runtime_error &) { // NOLINT(bugprone-empty-catch)
  }
  candidates = countCandidates(subject);
  records::Writer writer;
  writer(candidates);
  cache.write(name, seal(kTilecost, writer.getBytes()));
  return candidates;
}

} // namespace tuning
} // namespace tilec
