#include "compiler/explain/Links.h"

#include "compiler/explain/LinkBytes.h"
#include "compiler/syntax/Reporter.h"

#include "llvm/Support/FormatVariadic.h"

using llvm::formatv;

namespace tilec::explain {
namespace {

constexpr size_t kNodeRanks = 8;

/// The most that any rank sends, and the most that any receives.
struct Traffic {
  double sent = 0, received = 0;

  double getMicroseconds(double rate) const {
    return std::max(sent, received) / rate / 1e3;
  }
};

} // namespace

/// The traffic on the links that join nodes of `nodeRanks`. With nodes of 0
/// ranks, that on the links to one switch, through which even a rank's own
/// share of a multicast access travels.
static Traffic sumTraffic(const LinkBytes &bytes, size_t nodeRanks) {
  Traffic most;
  for (size_t rank : llvm::seq(bytes.direct.size())) {
    Traffic own;
    if (nodeRanks == 0)
      own = {bytes.multicast[rank], bytes.reduced[rank]};
    for (size_t other : llvm::seq(bytes.direct.size())) {
      if (nodeRanks > 0 && other / nodeRanks == rank / nodeRanks)
        continue;
      own.sent += bytes.direct[rank][other] + bytes.reduced[other];
      own.received += bytes.direct[other][rank] + bytes.multicast[other];
      // A network has no multicast, so each copy travels on its own.
      if (nodeRanks > 0) {
        own.sent += bytes.multicast[rank];
        own.received += bytes.reduced[rank];
      }
    }
    most = {std::max(most.sent, own.sent),
            std::max(most.received, own.received)};
  }
  return most;
}

std::vector<Fact> describeLinks(mlir::func::FuncOp kernel, const Call &call,
                                const Report &report, uint32_t processors) {
  int parameter = call.getSignature().find(kWorld);
  int64_t world =
      parameter < 0
          ? 1
          : std::get<int64_t>(call.getConstants().at(std::string(kWorld)));
  if (world == 1)
    return {};
  LinkBytes bytes = countLinkBytes(kernel, call, world, processors);
  const Machine &machine = *report.machine;
  Traffic inNode = sumTraffic(bytes, 0);
  double time = inNode.getMicroseconds(machine.inNode);
  size_t nodeRanks = std::cmp_greater(world, kNodeRanks) ? kNodeRanks : 1;
  return {{"links",
           formatv("a rank sends up to {0} MB and receives up to {1} MB{2}",
                   formatQuantity(inNode.sent / 1e6),
                   formatQuantity(inNode.received / 1e6),
                   bytes.dependsOnData ? ", by a guess at the data" : "")},
          {"in a node",
           formatv("{0} us at {1:f0} GB/s each way{2}", formatQuantity(time),
                   machine.inNode,
                   time > report.estimate.time ? ", so the links bound the call"
                                               : "")},
          {"across nodes",
           formatv("{0} us at {1:f0} GB/s each way, with {2} in each node",
                   formatQuantity(sumTraffic(bytes, nodeRanks)
                                      .getMicroseconds(machine.acrossNodes)),
                   machine.acrossNodes, syntax::countOf(nodeRanks, "rank"))}};
}

} // namespace tilec::explain
