#include "simulator/Launch.h"

#include "simulator/Node.h"
#include "simulator/Text.h"

#include <algorithm>
#include <cstdio>
#include <limits>
#include <unistd.h>
#include <utility>

namespace tilec::sim {

using namespace std::chrono_literals;

/// How many clusters run together even if none waits for another.
static constexpr uint32_t kOverlappingClusters = 2;
/// The most instructions in a warp's turn, and turns in an operation's delay.
static constexpr unsigned kTurnLength = 2048;
static constexpr unsigned kLongestDelay = 128;

uint64_t draw(uint64_t &state, uint64_t bound) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (state >> 33) % bound;
}

Launch::Launch(LaunchInputs inputs, Node &node, Gpu &gpu, size_t position,
               uint32_t firstCluster)
    : LaunchInputs(std::move(inputs)), node(node), gpu(gpu), position(position),
      firstCluster(firstCluster), counters(program.code.size()),
      random(options.seed + gpu.rank),
      nextProgress(std::chrono::steady_clock::now() + 1s) {}

Launch::~Launch() {
  if (hasShownProgress)
    std::fputs("\r\033[K", stderr);
}

void Launch::schedule(Warp &warp) {
  if (!std::exchange(warp.isScheduled, true))
    ready.push_back(&warp);
}

void Launch::defer(Cluster &cluster, std::function<void()> complete,
                   bool isSlow) {
  if (options.completion == Completion::Early)
    return complete();
  ++cluster.pendingOperations;
  operations.emplace(options.completion == Completion::Late
                         ? std::numeric_limits<uint64_t>::max() - !isSlow
                         : turn + draw(1 + draw(kLongestDelay)),
                     Operation{&cluster, std::move(complete)});
}

void Launch::noteProgress() { node.idleRounds = 0; }

bool Launch::startCluster(uint32_t limit) {
  if (started == clusters || started - finished >= limit)
    return false;
  if (vacant.empty())
    vacant.push_back(&storage.emplace_back(*this));
  Cluster &cluster = *vacant.back();
  vacant.pop_back();
  cluster.reset(firstCluster + started++);
  for (Cta &cta : cluster.ctas)
    cta.wake();
  return true;
}

std::optional<uint32_t> Launch::cancelCluster() {
  if (started == clusters)
    return std::nullopt;
  ++finished;
  return started++;
}

void Launch::retireIfDone(Cluster &cluster) {
  if (cluster.liveWarps || cluster.pendingOperations)
    return;
  if (node.isShared())
    for (const Cta &cta : cluster.ctas)
      acquired.joinForeign(cta.beforeExit.seen);
  vacant.push_back(&cluster);
  ++finished;
}

void Launch::runWarp() {
  unsigned budget = kTurnLength;
  if (options.completion == Completion::Seeded) {
    std::swap(ready.front(), ready[draw(ready.size())]);
    budget = 1 + draw(kTurnLength);
  } else if (options.completion == Completion::Late) {
    // The warp woken last runs first, so that some get far ahead of others.
    ready.push_front(ready.back());
    ready.pop_back();
  }
  Warp &warp = *ready.front();
  ready.pop_front();
  if (warp.run(budget))
    return ready.push_back(&warp);
  warp.isScheduled = false;
  retireIfDone(warp.cta.cluster);
}

void Launch::completeOperation() {
  Operation operation =
      std::move(operations.extract(operations.begin()).mapped());
  operation.complete();
  --operation.cluster->pendingOperations;
  retireIfDone(*operation.cluster);
}

void Launch::wakeParkedWarps() {
  hasParked = false;
  for (Cluster &cluster : storage)
    for (Cta &cta : cluster.ctas)
      cta.wake();
}

Launch::State Launch::run(uint64_t turns) {
  uint32_t overlap = std::min(kOverlappingClusters, residentClusters);
  static const bool isTerminal = isatty(STDERR_FILENO);
  bool showsProgress = options.showProgress && isTerminal;
  for (uint64_t end = turn + turns; finished < clusters; ++turn) {
    if (turn == end)
      return State::Busy;
    startCluster(overlap);
    if (!operations.empty() &&
        (ready.empty() || operations.begin()->first <= turn))
      completeOperation();
    else if (!ready.empty())
      runWarp();
    else if (!startCluster(residentClusters))
      return turn + turns != end ? State::Busy
             : hasParked         ? State::Polling
                                 : State::Stuck;
    if (showsProgress)
      showProgress();
  }
  return State::Finished;
}

void Launch::showProgress() {
  auto now = std::chrono::steady_clock::now();
  if (now < nextProgress)
    return;
  nextProgress = now + 200ms;
  hasShownProgress = true;
  std::fputs(
      formatText("\r\033[Ksimulating: {} of {} CTAs done, {} instructions",
                 uint64_t{finished} * shape.clusterSize,
                 uint64_t{clusters} * shape.clusterSize, time)
          .c_str(),
      stderr);
}

std::string Launch::describe(uint32_t pc, std::string_view severity,
                             std::string_view message) const {
  return program.module.describe(program.places[pc], severity, message);
}

std::string Launch::describeRank() const {
  return node.isShared() ? formatText(" on rank {}", gpu.rank) : "";
}

std::string Launch::describe(const Access &access,
                             std::optional<unsigned> lane) const {
  if (!hasMade(access))
    return node.findLaunch(access).describe(access);
  uint32_t cluster = access.cluster - firstCluster;
  const char *action = access.isMBarrier ? "mbarrier operation"
                       : access.isWrite  ? "write"
                                         : "read";
  unsigned warp = getWarpOf(access.agent), warps = getWarpsPerCta();
  if (warp >= warps * shape.clusterSize)
    return formatText("{} by a {} in cluster {}{}", action,
                      access.isTensorCore ? "tcgen05 instruction" : "bulk copy",
                      cluster, describeRank());
  std::string actor =
      formatText("warp {} of CTA {}{}", warp % warps,
                 cluster * shape.clusterSize + warp / warps, describeRank());
  auto role = static_cast<size_t>(getRoleOf(access.agent));
  if (std::string_view agent = program.architecture.agents[role];
      !agent.empty())
    return formatText("{} by {} of {}", action, agent, actor);
  if (std::has_single_bit(access.lanes))
    lane = getFirstLane(access.lanes);
  if (lane)
    actor = formatText("lane {} of {}", *lane, actor);
  return formatText("{} by {}", action, actor);
}

std::string Launch::describeWaiters() const {
  struct Waiters {
    uint32_t pc;
    std::string first, reason;
    unsigned others = 0;
  };
  std::vector<Waiters> groups;
  for (const Cluster &cluster : storage)
    for (const Cta &cta : cluster.ctas)
      for (const Warp &warp : cta.warps)
        for (const Warp::Path &path : warp.getPaths()) {
          if (!path.reason)
            continue;
          auto group = std::ranges::find(groups, path.waitPc, &Waiters::pc);
          if (group == groups.end())
            groups.push_back({path.waitPc, warp.getName(), path.reason()});
          else
            ++group->others;
        }

  std::string report;
  if (started < clusters && !node.isShared())
    report += formatText(", and {} CTAs have no room to start",
                         uint64_t{clusters - started} * shape.clusterSize);
  for (const Waiters &group : groups) {
    std::string message =
        formatText("{}{} waits {}", group.first, describeRank(), group.reason);
    if (group.others)
      message += formatText("; {} more wait here", group.others);
    report += "\n" + describe(group.pc, "note", message);
  }
  return report;
}

} // namespace tilec::sim
