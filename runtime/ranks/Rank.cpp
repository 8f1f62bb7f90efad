#include "runtime/ranks/Rank.h"

#include "runtime/kernel/RankArguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <unistd.h>

namespace tilec::ranks {

static constexpr std::array<char, 8> kProtocol{"tilec 1"};

std::string formatDevice(int device) {
  return device == kCpu ? "the CPU" : "GPU " + std::to_string(device);
}

static RankOptions validate(const RankOptions &options) {
  constexpr Seconds kShortest{0.1}, kLongest{1e9};
  constexpr int kMostRanks = 64;
  if (options.world > kMostRanks)
    throw ValueError(fmt::format("error: a node may have {} ranks, not {}",
                                 kMostRanks, options.world));
  if (options.rank < 0 || options.rank >= options.world)
    throw ValueError(fmt::format("error: there is no rank {} among {}",
                                 options.rank, options.world));
  if (!(options.timeout.count() >= kShortest.count() &&
        options.timeout <= kLongest))
    throw ValueError(fmt::format(
        "error: the timeout must be from {:g} to {:g} s, but is {:g}",
        kShortest.count(), kLongest.count(), options.timeout.count()));
  return options;
}

Rank::Rank(const RankOptions &options)
    : device(validate(options).device),
      gpu(device == kCpu ? nullptr : &cuda::CudaDevice::get(device)),
      interruptPoll(options.interruptPoll), mesh(options.rank, options.timeout),
      watchdog(std::make_unique<Watchdog>(options.timeout, gpu)) {
  own.protocol = kProtocol;
  own.address = mesh.getAddress();
  own.rank = options.rank;
  own.world = options.world;
  own.process = getpid();
  options.name.copy(own.name.data(), own.name.size() - 1);
  if (gpu) {
    own.gpu = gpu->getUuid();
    own.offersMulticast = options.allowsMulticast && gpu->offersMulticast();
  }
}

/// Keeps `thing` until the process ends.
static void abandon(std::shared_ptr<void> thing) {
  static std::mutex mutex;
  static auto &things = *new std::vector<std::shared_ptr<void>>;
  std::scoped_lock lock(mutex);
  things.push_back(std::move(thing));
}

Rank::~Rank() {
  if (getpid() != own.process) {
    // The thread did not come along into this child.
    abandon(std::move(watchdog));
    return;
  }
  try {
    InterruptScope interrupts(interruptPoll);
    if (!isGpuLost())
      awaitGpu();
  } catch (const std::exception &) {
    hasLeftGpu = true;
  }
  if (isGpuLost()) {
    abandon(watchdog->getMemory());
    for (auto &[address, buffer] : buffers)
      abandon(std::move(buffer.memory));
  }
}

void Rank::connect(std::span<const Introduction> everyone) {
  if (mesh.getWorld() > 0)
    throw ValueError("error: the ranks can be connected only once");
  if (std::cmp_not_equal(everyone.size(), own.world))
    throw ValueError(
        fmt::format("error: {} ranks need as many handles, but there are {}",
                    own.world, everyone.size()));
  std::vector<Mesh::Member> members;
  std::map<decltype(own.gpu), uint32_t> users;
  bool allOfferMulticast = true;
  for (const Introduction &other : everyone) {
    int index = static_cast<int>(members.size());
    auto refuse = [&](const std::string &why) {
      return ValueError(fmt::format("error: handle {} {}", index, why));
    };
    if (other.protocol != kProtocol || other.name.back() != 0)
      throw refuse("is not one that this version of tilec made");
    if (other.rank != index || other.world != own.world)
      throw refuse(
          fmt::format("must be of rank {} among {}, but is of rank {} among {}",
                      index, own.world, other.rank, other.world));
    if ((other.gpu == decltype(own.gpu){}) != (device == kCpu))
      throw refuse("is for another kind of device: the ranks must all have "
                   "GPUs, or none");
    members.push_back({other.address, other.name.data()});
    allOfferMulticast &= other.offersMulticast != 0;
    ++users[other.gpu];
    sharesContext |=
        gpu && std::ranges::count_if(everyone, [&](const Introduction &third) {
                 return third.gpu == other.gpu &&
                        third.process == other.process;
               }) > 1;
  }
  sharers = gpu ? users[own.gpu] : 1;
  triesMulticast =
      allOfferMulticast && own.world > 1 && users.size() == everyone.size();
  mesh.connect(std::move(members));
  board = std::make_unique<Board>(mesh);
  watchdog->start(*board);
}

Board &Rank::getBoard() const {
  if (!board)
    throw ValueError("error: the ranks are not connected");
  return *board;
}

void Rank::check() const { getBoard().check(); }

const PeerBuffer &Rank::allocate(size_t bytes) {
  constexpr size_t kMostBytes = size_t{1} << 48;
  meet(fmt::format("an allocation of {} bytes", bytes));
  if (bytes > kMostBytes)
    throw ValueError(
        fmt::format("error: cannot give each rank {} bytes", bytes));
  std::unique_ptr<PeerBuffer> memory;
  try {
    memory = gpu ? allocateOnGpu(mesh, bytes, *gpu, triesMulticast)
                 : allocateOnCpu(mesh, bytes);
  } catch (const Absence &absence) {
    board->fail(absence.what());
    throw;
  } catch (const Interrupted &) {
    withdraw();
    throw;
  }
  meet(fmt::format("an allocation that takes {} bytes", memory->pitch));
  std::scoped_lock lock(buffersMutex);
  Buffer &buffer = buffers[memory->address];
  buffer = {std::move(memory), ++allocationCount};
  return *buffer.memory;
}

void Rank::release(uint64_t address) {
  if (isGpuLost())
    return;
  std::unique_lock lock(buffersMutex);
  if (!buffers.contains(address))
    throw ValueError("error: that is not the start of a buffer of these ranks");
  lock.unlock();
  awaitGpu();
  lock.lock();
  auto buffer = buffers.extract(address);
  lock.unlock();
}

/// Unmapping does not wait for kernels.
void Rank::awaitGpu() {
  if (!gpu)
    return;
  // Nothing ends CUDA's own wait, so a thread that can be left behind does it.
  std::packaged_task<void()> wait(
      [gpu = gpu] { tidyUp(*gpu, cuda::getDriver().synchronizeContext); });
  std::future<void> isIdle = wait.get_future();
  std::thread waiter(std::move(wait));
  try {
    await(isIdle);
  } catch (const Interrupted &) {
    waiter.detach();
    hasLeftGpu = true;
    withdraw();
    throw;
  }
  waiter.join();
}

uint64_t Rank::locate(const Signature &signature, int parameter,
                      const TensorView &tensor) {
  std::optional<Footprint> reach = getFootprint(tensor);
  // The binder has better words for these faults.
  if (!reach || tensor.isEmpty() || tensor.rank == 0 ||
      tensor.shape[0] != own.world)
    return 0;
  std::scoped_lock lock(buffersMutex);
  if (auto next = buffers.upper_bound(tensor.address);
      next != buffers.begin()) {
    const auto &[memory, serial] = std::prev(next)->second;
    uint64_t offset = tensor.address - memory->address;
    if (offset + reach->begin < memory->pitch &&
        offset + reach->end <= own.world * memory->pitch &&
        (own.world == 1 ||
         std::cmp_equal(tensor.strides[0] * tensor.getElementBytes(),
                        memory->pitch))) {
      constexpr uint64_t kLargePrime = 0x100000001b3;
      auto mix = [&](uint64_t word) { places = (places ^ word) * kLargePrime; };
      mix(serial);
      mix(offset);
      for (int dim = 1; dim < tensor.rank; ++dim)
        mix(tensor.shape[dim] > 1 ? tensor.strides[dim] : 0);
      return memory->multicast ? memory->multicast + offset : 0;
    }
  }
  throw ArgumentError(
      fmt::format(
          "'{}' must lie in a buffer that these ranks allocated, with "
          "its first dimension leading from each rank's copy to the next",
          signature.parameters[parameter].name),
      parameter);
}

size_t Rank::addArguments(const Signature &signature,
                          std::span<NamedValue> arguments, size_t count) {
  getBoard();
  size_t given = count;
  auto add = [&](std::string_view name, auto value) {
    arguments[count].name = name;
    arguments[count++].value = value;
  };
  const std::vector<Parameter> &parameters = signature.parameters;
  bool hasMulticast = triesMulticast;
  places = 0;
  for (int i = 0; i < std::ssize(parameters); ++i) {
    if (!parameters[i].isPeers)
      continue;
    uint64_t multicast = 0;
    for (size_t at = 0; at < given; ++at) {
      const auto &[name, value] = arguments[at];
      const auto *tensor = std::get_if<TensorView>(&value);
      if (tensor &&
          (name.empty() ? std::cmp_equal(at, i) : name == parameters[i].name)) {
        multicast = locate(signature, i, *tensor);
        hasMulticast &= multicast || tensor->isEmpty();
      }
    }
    if (int scalar = multicast
                         ? signature.find(getMulticastName(parameters[i].name))
                         : -1;
        scalar >= 0)
      add(parameters[scalar].name, static_cast<int64_t>(multicast));
  }
  for (const Parameter &parameter : parameters) {
    if (std::string_view name = parameter.name; name == kRank)
      add(name, int64_t{own.rank});
    else if (name == kWorld)
      add(name, int64_t{own.world});
    else if (name == kMulticast)
      add(name, hasMulticast);
    else if (name == kTimeout)
      add(name, watchdog->getKernelTimeout());
    else if (name == kWatch)
      add(name, watchdog->getWatch());
  }
  return count;
}

void Rank::place(Request &request) const {
  if (request.device != device)
    throw ArgumentError(
        fmt::format("the tensors are on {}, but this rank has {}",
                    formatDevice(request.device), formatDevice(device)),
        -1);
  request.sharers = sharers;
  request.cpuRank = gpu ? 0 : own.rank;
}

/// Such as `copy(x: f32[4, 8], B=64)`. Scalars are each rank's own affair.
static std::string describe(const Call &call) {
  const Signature &signature = call.getSignature();
  Specialization known = call.getSpecialization();
  // The compiler chooses these by the tensors' layouts, which must then agree.
  bool hasOpenConstants = std::ranges::any_of(
      signature.parameters, [&](const Parameter &parameter) {
        return parameter.defaults.size() > 1 &&
               !known.constants.contains(parameter.name);
      });
  std::string text;
  for (int i = 0; i < std::ssize(signature.parameters); ++i) {
    const Parameter &parameter = signature.parameters[i];
    std::string word;
    if (TensorList tensors = call.getTensors(i); !tensors.empty()) {
      for (const TensorView &tensor : tensors)
        word += (word.empty() ? ": " : " ") + formatType(tensor);
      if (const TensorFacts &facts = known.tensors.at(parameter.name);
          hasOpenConstants)
        word += fmt::format(" aligned to {}, with stride 1 along {}",
                            facts.alignment, facts.unitDim);
    } else if (parameter.kind == Parameter::Kind::Const &&
               !parameter.isImplied() && call.isBound(i)) {
      word = "=" + formatConstant(known.constants.at(parameter.name));
    } else {
      continue;
    }
    text += (text.empty() ? "" : ", ") + parameter.name + word;
  }
  return fmt::format(
      "{}({}){}", signature.name, text,
      hasOpenConstants && known.mayOverlap ? " on tensors that overlap" : "");
}

void Rank::run(Route &route, const Request &request) {
  if (route.intent.empty())
    route.intent = describe(route.call);
  board->meet(route.intent, places);
  try {
    route.runner->run(route.call, request.stream, request.allocator);
  } catch (const Interrupted &) {
    withdraw();
    throw;
  } catch (const Error &) {
    check();
    if (sharesContext)
      board->meet(route.intent);
    throw;
  }
  // A rank that went on to load code would wait for the whole context, and
  // could keep the others from making the launches that its own waits for.
  if (sharesContext)
    board->meet(route.intent);
}

void Rank::withdraw() {
  if (board)
    board->withdraw();
}

void Rank::excuse(const Signature &signature, std::string_view why) {
  try {
    meet(fmt::format("{} and fails with: {}", signature.name, why));
    // NOLINTNEXTLINE(bugprone-empty-catch): the caller has a better error.
  } catch (const ValueError &) {
  }
}

} // namespace tilec::ranks
