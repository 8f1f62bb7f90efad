#include "runtime/plan/Executable.h"

#include "runtime/kernel/Numbers.h"
#include "runtime/kernel/c/TensorMaps.h"
#include "runtime/plan/Evaluator.h"
#include "runtime/plan/GpuDevice.h"
#include "runtime/plan/Lifetimes.h"
#include "runtime/support/Recent.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace tilec {

using namespace plan;

static constexpr int64_t kMostCtas = (int64_t{1} << 31) - 1;

/// One pass through the plan, which performs its effects.
class Executable::Run {
public:
  Run(const Executable &executable, const Call &call, Stream stream,
      Allocator &allocator)
      : executable(executable), call(call), device(executable.device),
        stream(stream), allocator(allocator) {}
  Run(const Run &) = delete;
  Run &operator=(const Run &) = delete;

  /// Only a run that failed has memory left, and its first error is the one to
  /// report.
  ~Run() {
    try {
      releaseMemory();
    } catch (const Error &) { // NOLINT(bugprone-empty-catch)
    }
    spare = std::move(borrowed);
  }

  void execute() {
    const LaunchPlan &plan = executable.plan;
    buffers.registers.assign(plan.registers.begin(), plan.registers.end());
    registers = buffers.registers.data();
    for (Input input : plan.inputs) {
      if (const TensorView *tensor = call.getTensor(input.parameter))
        setTensor(input.first, *tensor);
      else
        registers[input.first] = call.getBits(input.parameter);
    }
    evaluate(plan, registers, executable.processors,
             [this](const auto &effect, const Step &step) {
               current = &step;
               this->take(effect);
             });
    releaseMemory();
  }

private:
  void setTensor(Register first, const TensorView &tensor) {
    registers[first] = tensor.address;
    std::copy_n(tensor.strides.begin(), tensor.rank, &registers[first] + 1);
  }

  int64_t getInteger(Register from) const {
    return static_cast<int64_t>(registers[from]);
  }

  /// The number of the step that is being taken.
  size_t getPosition() const { return current - executable.plan.steps.data(); }

  uint64_t allocate(size_t bytes, bool zeroed,
                    const MakeTensorMap *map = nullptr) {
    uint64_t address = allocator.allocate(bytes, stream);
    allocations.push_back({address, map});
    if (zeroed)
      device.fillZero(address, bytes, stream);
    return address;
  }

  void release(size_t index) {
    uint64_t address = allocations[index].address;
    allocations.erase(allocations.begin() + static_cast<ptrdiff_t>(index));
    allocator.release(address, stream);
  }

  void releaseDeadScratch() {
    for (size_t i = allocations.size(); i-- > 0;) {
      auto holds = [&](Register holder) {
        return registers[holder] == allocations[i].address;
      };
      if (!allocations[i].map &&
          std::ranges::none_of(executable.keptScratch[getPosition()], holds))
        release(i);
    }
  }

  void releaseMemory() {
    while (!allocations.empty())
      release(allocations.size() - 1);
  }

  void take(const Assert &step) {
    if (registers[step.condition])
      return;
    if (step.blamesArguments)
      throw ValueError(step.message);
    throw Error(step.message);
  }

  void take(const Print &step) {
    std::string line = step.text.front();
    for (size_t i = 0; i < step.values.size(); ++i) {
      auto [from, type] = step.values[i];
      line += formatNumber(type, registers[from]) + step.text[i + 1];
    }
    line += '\n';
    std::fwrite(line.data(), 1, line.size(), stdout);
    std::fflush(stdout);
  }

  void take(const Scratch &step) {
    TensorView tensor{.type = step.type,
                      .rank = static_cast<int>(step.extents.size())};
    for (int dim = 0; dim < tensor.rank; ++dim)
      tensor.shape[dim] = getInteger(step.extents[dim]);
    auto refuse = [&](const std::string &why) {
      return Error(step.errorPrefix + "cannot make a scratch tensor of " +
                   formatType(tensor) + ": " + why + step.errorSuffix);
    };
    if (std::ranges::min(tensor.shape) < 0)
      throw refuse("an extent is negative");
    std::optional<int64_t> bytes = tensor.makeRowMajor(step.alignment);
    if (!bytes || (step.mappable && !deriveFacts(tensor).mappable))
      throw refuse("it is too large; keep each extent below 2^30");
    releaseDeadScratch();
    try {
      tensor.address = *bytes ? allocate(*bytes, step.zeroed) : 0;
    } catch (const Error &error) {
      std::string_view why = error.what(), label = "error: ";
      throw refuse(
          std::string(why.substr(why.starts_with(label) ? label.size() : 0)));
    }
    setTensor(step.result, tensor);
  }

  void take(const ZeroOutput &step) {
    for (const TensorView &tensor : call.getTensors(step.parameter))
      if (tensor.isFresh)
        forEachRun(tensor, [&](uint64_t address, size_t bytes) {
          device.fillZero(address, bytes, stream);
        });
  }

  void take(const GetMember &step) {
    TensorList members = call.getTensors(step.parameter);
    size_t rank = call.getSignature().parameters[step.parameter].shape.size();
    if (registers[step.index] >= members.size()) {
      std::fill_n(&registers[step.result], 1 + (2 * rank), 0);
      return;
    }
    const TensorView &member = members[registers[step.index]];
    setTensor(step.result, member);
    std::ranges::copy(member.getShape(), &registers[step.result] + 1 + rank);
  }

  void take(const ZeroScratch &step) {
    if (size_t bytes = registers[step.bytes])
      device.fillZero(registers[step.address], bytes, stream);
  }

  void take(const MakeTensorMap &step) {
    std::array<uint64_t, 3 + 2 * TensorMap::kMaxRank> words;
    uint64_t *end = words.data();
    *end++ = executable.serial;
    *end++ = step.result;
    *end++ = registers[step.address];
    for (uint32_t dim = 0; dim < step.map.rank; ++dim) {
      *end++ = registers[step.extents[dim]];
      *end++ = registers[step.strides[dim]];
    }
    auto &[key, isKnown, encoded] = buffers.maps.find({words.data(), end});
    if (!isKnown) {
      TensorMap map = makeMap(step);
      encoded = device.encode(map).bytes;
      isKnown = map.address == registers[step.address];
    }
    std::memcpy(&registers[step.result], encoded.data(), sizeof encoded);
  }

  TensorMap makeMap(const MakeTensorMap &step) {
    TensorMap map = step.map;
    map.address = registers[step.address];
    for (uint32_t dim = 0; dim < map.rank; ++dim) {
      map.extents[dim] = registers[step.extents[dim]];
      map.strides[dim] = registers[step.strides[dim]] * map.elementBytes;
    }
    if (tcReplaceEmptyMap(map.rank, map.elementBytes, map.extents.data(),
                          map.strides.data())) {
      auto row = std::ranges::find(allocations, &step, &Allocation::map);
      map.address = row != allocations.end()
                        ? row->address
                        : allocate(tcMapRowBytes, /*zeroed=*/true, &step);
    }
    validate(map);
    return map;
  }

  void take(const Launch &step) {
    const Function &function = executable.functions[getPosition()];
    int64_t clusters =
        std::min(getInteger(step.clusters), function.mostClusters);
    if (clusters < 1)
      return;
    // The host is little-endian, so a narrow value begins its register.
    std::vector<void *> &parameters = buffers.parameters;
    parameters.resize(step.parameters.size());
    for (size_t i = 0; i < parameters.size(); ++i)
      parameters[i] = &registers[step.parameters[i]];
    function.handle->launch(static_cast<uint32_t>(clusters), parameters,
                            stream);
  }

  /// Kept from run to run, so that a warm one allocates nothing.
  struct Buffers {
    std::vector<uint64_t> registers;
    std::vector<void *> parameters;
    Recent<decltype(EncodedTensorMap::bytes)> maps;
  };
  static std::unique_ptr<Buffers> &getSpareBuffers() {
    thread_local std::unique_ptr<Buffers> buffers;
    return buffers;
  }

  struct Allocation {
    uint64_t address;
    /// Null for a scratch tensor, or else the empty map that this stands
    /// behind.
    const MakeTensorMap *map;
  };

  const Executable &executable;
  const Call &call;
  Device &device;
  Stream stream;
  Allocator &allocator;
  /// A run from within a caller's function finds none, and makes its own.
  std::unique_ptr<Buffers> &spare = getSpareBuffers();
  std::unique_ptr<Buffers> borrowed =
      spare ? std::move(spare) : std::make_unique<Buffers>();
  Buffers &buffers = *borrowed;
  uint64_t *registers = nullptr;
  std::vector<Allocation> allocations;
  const Step *current = nullptr;
};

static std::unique_ptr<DeviceModule> load(Device &device,
                                          const Variant &variant) {
  if (const auto *gpu = dynamic_cast<const GpuDevice *>(&device);
      gpu && !gpu->mayLoad(variant.target))
    throw Error("error: the kernel was compiled for " + variant.target +
                ", which the " + gpu->getName() +
                " cannot run; compile it for " + gpu->getTarget());
  return device.load(variant.ptx, variant.target == device.getTarget()
                                      ? std::string_view(variant.cubin)
                                      : "");
}

Executable::Executable(Device &device, const Variant &variant,
                       uint32_t processors)
    : device(device), plan(variant.plan),
      processors(processors ? processors : device.getProcessors()),
      functions(plan.steps.size()), keptScratch(findKeptScratch(plan)),
      serial(takeSerial()) {
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const auto *launch = std::get_if<Launch>(&plan.steps[i]);
    if (!launch)
      continue;
    if (!module)
      module = load(device, variant);
    Function &function = functions[i];
    // A launch that starts early would sit on SMs beyond the call's share.
    LaunchShape shape = launch->shape;
    bool hasWholeDevice = this->processors >= device.getProcessors();
    shape.overlapsPrevious &= hasWholeDevice;
    function.handle = module->getFunction(launch->function, shape);
    function.mostClusters = kMostCtas / launch->shape.clusterSize;
    if (launch->persistent && !(launch->isStealing && hasWholeDevice)) {
      int64_t resident = function.handle->getResidentClusters();
      int64_t share = resident * this->processors / device.getProcessors();
      function.mostClusters = std::max<int64_t>(std::min(share, resident), 1);
    }
  }
}

void Executable::run(const Call &call, Stream stream,
                     Allocator *allocator) const {
  Run(*this, call, stream, allocator ? *allocator : device).execute();
}

} // namespace tilec
