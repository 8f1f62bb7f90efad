#include "simulator/Warp.h"

#include "simulator/Node.h"
#include "simulator/Text.h"
#include "tilec/Error.h"

#include <algorithm>
#include <utility>

namespace tilec::sim {

Warp::Warp(Cta &cta, unsigned index)
    : cta(cta), launch(cta.cluster.launch), program(launch.program),
      index(index), indexInCluster(cta.rank * launch.getWarpsPerCta() + index),
      predicates(program.kernel.registers),
      locals(size_t{program.architecture.warpSize} *
             program.kernel.localBytes) {
  Lanes garbage;
  garbage.fill(0xdeadbeef'7fdbad7f);
  registers.assign(program.kernel.registers, garbage);
  if (program.makeExtension)
    extension = program.makeExtension(*this);
}

uint64_t Warp::getPreset(const Preset &preset, unsigned lane) const {
  const LaunchShape &shape = launch.shape;
  uint32_t sharedBase = cta.rank << kSharedOffsetBits;
  LaneMask below = getLaneBit(lane) - 1;
  switch (preset.kind) {
    using Kind = Preset::Kind;
  case Kind::Constant:
    break;
  case Kind::Thread:
    return index * kWarpSize + lane;
  case Kind::Threads:
    return shape.threads;
  case Kind::Lane:
    return lane;
  case Kind::Warp:
    return index;
  case Kind::Cta:
    return cta.getId();
  case Kind::Ctas:
    return uint64_t{launch.clusters} * shape.clusterSize;
  case Kind::Cluster:
    return cta.cluster.getIndex();
  case Kind::Clusters:
    return launch.clusters;
  case Kind::Rank:
    return cta.rank;
  case Kind::ClusterSize:
    return shape.clusterSize;
  case Kind::Processor:
    return cta.getId() % launch.options.processors;
  case Kind::Processors:
    return launch.options.processors;
  case Kind::LanesEqual:
    return getLaneBit(lane);
  case Kind::LanesBelow:
    return below;
  case Kind::LanesUpTo:
    return below | getLaneBit(lane);
  case Kind::LanesAbove:
    return ~(below | getLaneBit(lane));
  case Kind::LanesFrom:
    return ~below;
  case Kind::DynamicSharedBytes:
    return shape.sharedBytes;
  case Kind::StaticShared:
    return sharedBase + preset.value;
  case Kind::DynamicShared:
    return sharedBase + program.kernel.dynamicSharedStart;
  }
  return preset.value;
}

void Warp::reset() {
  live = getLowBits(kAllLanes, launch.shape.threads -
                                   index * program.architecture.warpSize);
  active = live;
  pc = 0;
  paths.clear();
  clock.reset(indexInCluster);
  clock.acquire(kAllLanes, launch.gpu.inherited);
  state = {};
  state.matrixRegisters.resize(program.kernel.lastMatrixRegister + 1);
  for (const Preset &preset : program.kernel.presets)
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      registers[preset.slot][lane] = getPreset(preset, lane);
  if (extension)
    extension->reset();
}

void Warp::write(Slot slot, const Lanes &values, LaneMask lanes) {
  if (lanes == kAllLanes)
    registers[slot] = values;
  else
    for (unsigned lane : EachLane(lanes))
      registers[slot][lane] = values[lane];
}

bool Warp::run(unsigned budget) {
  const Instruction *code = program.code.data();
  Counters *counters = launch.counters.data();
  while (active || choosePath()) {
    if (budget-- == 0)
      return true;
    const Instruction &instruction = code[pc];
    ++counters[pc].instructions;
    ++launch.time;
    nextPc = pc + 1;
    if (LaneMask lanes =
            instruction.guard ? active & read(*instruction.guard) : active)
      instruction.action(*this, lanes);
    pc = nextPc;
    bool mayYield = std::ranges::any_of(paths, [&](const Path &path) {
      return path.pc == pc ||
             (!path.reason && program.ranks[path.pc] < program.ranks[pc]);
    });
    if (mayYield)
      setAside({pc, std::exchange(active, 0), nullptr});
  }
  return false;
}

void Warp::setAside(Path path) {
  if (!path.lanes)
    return;
  auto same = std::ranges::find(paths, path.pc, &Path::pc);
  if (same == paths.end())
    paths.push_back(std::move(path));
  else
    *same = {path.pc, same->lanes | path.lanes, nullptr};
}

bool Warp::choosePath() {
  auto best = paths.end();
  for (auto path = paths.begin(); path != paths.end(); ++path)
    if (!path->reason && (best == paths.end() ||
                          program.ranks[path->pc] < program.ranks[best->pc]))
      best = path;
  if (best == paths.end())
    return false;
  pc = best->pc;
  active = best->lanes;
  paths.erase(best);
  return true;
}

void Warp::wake() {
  for (Path &path : paths)
    path.reason = nullptr;
  if (live)
    launch.schedule(*this);
}

void Warp::jump(LaneMask lanes, uint32_t target) {
  if (lanes == active) {
    nextPc = target;
    return;
  }
  active &= ~lanes;
  setAside({target, lanes, nullptr});
}

void Warp::exit(LaneMask lanes) {
  active &= ~lanes;
  live &= ~lanes;
  wake();
  if (!live)
    cta.endWarp(*this);
}

void Warp::block(Reason reason) {
  --launch.counters[pc].instructions;
  setAside({pc, std::exchange(active, 0), std::move(reason), pc});
}

void Warp::park(Reason reason) {
  launch.noteParked();
  setAside({nextPc, std::exchange(active, 0), std::move(reason), pc});
}

bool Warp::gather(LaneMask members) {
  LaneMask missing = members & live & ~active;
  if (missing)
    block([missing] {
      return formatText("for its lanes {:#010x} to get here", missing);
    });
  return !missing;
}

bool Warp::align(LaneMask lanes) {
  if (!gather(kAllLanes))
    return false;
  if (lanes != active)
    fail(formatText("all lanes must execute this instruction together, but in "
                    "{} only {:#010x} do",
                    getName(), lanes));
  return true;
}

bool Warp::converge(LaneMask lanes) {
  if (!align(lanes))
    return false;
  clock.synchronize(kAllLanes);
  return true;
}

void Warp::requireAllLanes() const {
  if (live != kAllLanes)
    fail(formatText("this instruction needs 32 lanes, but {} has only {}",
                    getName(), std::popcount(live)));
}

std::string Warp::getName() const {
  return formatText("warp {} of CTA {}", index, cta.getId());
}

void Warp::fail(std::string_view message) const {
  throw Error(launch.describe(pc, "error", message));
}

void Warp::fail(std::string_view message, uint32_t otherPc,
                std::string_view note) const {
  throw Error(launch.describe(pc, "error", message) + "\n" +
              launch.describe(otherPc, "note", note));
}

} // namespace tilec::sim
