#include "runtime/api/Arguments.h"

#include "runtime/api/Compiler.h"
#include "runtime/api/LentMemory.h"
#include "runtime/api/RanksApi.h"
#include "runtime/kernel/RankArguments.h"
#include "runtime/platforms/Platforms.h"
#include "runtime/support/Interrupt.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace tilec::api {
namespace {

using Fault = ArgumentError::Fault;

// DLPack's codes for these are newer than some of its headers.
constexpr uint8_t kDLBoolCode = 6, kDLF8E4M3Code = 10, kDLF8E4M3FnuzCode = 11,
                  kDLF8E5M2Code = 12, kDLF8E5M2FnuzCode = 13;

constexpr DLDataType toDLPack(ElementType type) {
  const ElementInfo &info = getInfo(type);
  uint8_t code = info.kind == ElementKind::Bool       ? kDLBoolCode
                 : info.kind == ElementKind::Signed   ? uint8_t{kDLInt}
                 : info.kind == ElementKind::Unsigned ? uint8_t{kDLUInt}
                 : type == ElementType::F8E4M3        ? kDLF8E4M3Code
                 : type == ElementType::F8E5M2        ? kDLF8E5M2Code
                 : type == ElementType::F8E4M3FNUZ    ? kDLF8E4M3FnuzCode
                 : type == ElementType::F8E5M2FNUZ    ? kDLF8E5M2FnuzCode
                 : type == ElementType::BF16          ? uint8_t{kDLBfloat}
                                                      : uint8_t{kDLFloat};
  return {code, static_cast<uint8_t>(8 * info.bytes), 1};
}

std::optional<ElementType> fromDLPack(DLDataType type) {
  static constexpr auto kWords = [] {
    std::array<uint32_t, kElementInfo.size()> words{};
    for (size_t i = 0; i < words.size(); ++i)
      words[i] = std::bit_cast<uint32_t>(toDLPack(static_cast<ElementType>(i)));
    return words;
  }();
  // From the end, where the common ones are.
  for (size_t i = kWords.size(); i-- > 0;)
    if (kWords[i] == std::bit_cast<uint32_t>(type))
      return static_cast<ElementType>(i);
  return std::nullopt;
}

/// Says enough of `device` to tell it from `other`.
std::string formatBeside(Residence device, Residence other) {
  std::string text = ranks::formatDevice(device.ordinal);
  if (device.platform && other.platform && device.platform != other.platform)
    return fmt::format("{}'s {}", device.platform->maker, text);
  return text;
}

/// Reads one call's arguments, and finds their device.
class ArgumentReader {
public:
  explicit ArgumentReader(const Signature &signature) : signature(signature) {}

  void read(const TilecArgument &argument, size_t position, NamedValue &result,
            std::vector<TensorView> &members) {
    subject = {argument.name, position};
    result.name = argument.name ? argument.name : "";
    const auto &value = argument.value;
    switch (argument.kind) {
    case TILEC_NONE:
      result.value = None{};
      break;
    case TILEC_TENSOR:
      if (!value.tensor)
        fail("is a null pointer");
      // Clearing a view would take longer than filling it.
      if (!std::holds_alternative<TensorView>(result.value))
        result.value = TensorView{};
      readTensor(*value.tensor, std::get<TensorView>(result.value));
      break;
    case TILEC_TENSOR_LIST:
      if (!value.list || (!value.list->tensors && value.list->count > 0))
        fail("is a null pointer");
      members.resize(value.list->count);
      for (size_t i = 0; i < members.size(); ++i) {
        subject.member = i;
        readTensor(value.list->tensors[i], members[i]);
      }
      result.value = TensorList(members);
      break;
    case TILEC_BOOL:
      result.value = value.integer != 0;
      break;
    case TILEC_INTEGER:
      result.value = value.integer;
      break;
    case TILEC_UNSIGNED:
      result.value = value.unsignedInteger;
      break;
    case TILEC_REAL:
      result.value = value.real;
      break;
    case TILEC_STRING:
      if (!value.string)
        fail("is a null pointer");
      result.value = std::string_view(value.string);
      break;
    case TILEC_TYPE:
      result.value = readType(value.type);
      break;
    default:
      fail("has a 'kind' that is no TilecArgumentKind", Fault::Type);
    }
  }

  /// Has the caller make `output`.
  void allocate(const TilecCallOptions &options,
                const CallMemory::Output &output, NamedValue &result,
                std::vector<TensorView> &members) {
    const Parameter &parameter = signature.parameters[output.parameter];
    subject = {nullptr, static_cast<size_t>(output.parameter)};
    result.name = parameter.name;
    members = output.tensors;
    for (size_t i = 0; i < members.size(); ++i) {
      if (parameter.isList)
        subject.member = i;
      allocate(options, members[i]);
    }
    result.value =
        parameter.isList ? ArgumentValue(TensorList(members)) : members.front();
  }

  Residence getDevice() const { return device; }

private:
  /// An argument, by its name if it has one.
  struct Subject {
    const char *name;
    size_t position;
    std::optional<size_t> member = std::nullopt;
  };

  /// Replaces `view` by a tensor of its type and shape.
  void allocate(const TilecCallOptions &options, TensorView &view) {
    DLTensor wanted{.data = nullptr,
                    .device = device.toDLPack(),
                    .ndim = view.rank,
                    .dtype = toDLPack(view.type),
                    .shape = view.shape.data(),
                    .strides = view.strides.data(),
                    .byte_offset = 0};
    const DLTensor *made =
        options.allocate(options.context, subject.position, &wanted);
    if (!made)
      throw Error("error: could not allocate " + getName(subject) + ", a " +
                  formatType(view));
    // What was made may refer to `wanted`.
    TensorView fresh;
    readTensor(*made, fresh);
    fresh.isFresh = true;
    view = fresh;
  }

  ElementType readType(DLDataType type) const {
    if (std::optional<ElementType> found = fromDLPack(type))
      return *found;
    fail(fmt::format("has a type that tilec lacks: DLPack's code {}, with {} "
                     "bits and {} lanes",
                     type.code, type.bits, type.lanes),
         Fault::Type);
  }

  void readTensor(const DLTensor &tensor, TensorView &view) {
    if (tensor.ndim < 0 || tensor.ndim > TensorView::kMaxRank)
      fail(fmt::format("has rank {}, and the limit is {}", tensor.ndim,
                       TensorView::kMaxRank));
    if (tensor.ndim > 0 && !tensor.shape)
      fail("has a null shape");
    view.address = std::bit_cast<uint64_t>(tensor.data) + tensor.byte_offset;
    view.type = readType(tensor.dtype);
    view.rank = tensor.ndim;
    view.isFresh = false;
    for (int dim = 0; dim < tensor.ndim; ++dim) {
      view.shape[dim] = tensor.shape[dim];
      view.strides[dim] = tensor.strides ? tensor.strides[dim] : 0;
    }
    if (!tensor.strides && !view.makeRowMajor())
      fail("has over 2^63 bytes");

    if (!firstTensor || tensor.device.device_type != lastDevice.device_type ||
        tensor.device.device_id != lastDevice.device_id)
      readDevice(tensor.device);
  }

  void readDevice(DLDevice given) {
    std::optional<Residence> found = Residence::find(given);
    if (!found)
      fail("is neither on the CPU nor on a GPU that tilec supports");
    if (firstTensor && found != device)
      fail("is on " + formatBeside(*found, device) + ", but " +
           getName(*firstTensor) + " is on " + formatBeside(device, *found));
    firstTensor = firstTensor.value_or(subject);
    device = *found;
    lastDevice = given;
  }

  int findParameter(Subject argument) const {
    if (argument.name)
      return signature.find(argument.name);
    return argument.position < signature.parameters.size()
               ? static_cast<int>(argument.position)
               : -1;
  }

  std::string getName(Subject argument) const {
    int parameter = findParameter(argument);
    if (parameter < 0)
      return "argument " + std::to_string(argument.position + 1);
    const std::string &name = signature.parameters[parameter].name;
    return argument.member ? fmt::format("'{}[{}]'", name, *argument.member)
                           : "'" + name + "'";
  }

  [[noreturn]] void fail(const std::string &why,
                         Fault fault = Fault::Value) const {
    throw ArgumentError(getName(subject) + " " + why, findParameter(subject),
                        fault);
  }

  const Signature &signature;
  Subject subject{};
  std::optional<Subject> firstTensor;
  Residence device;
  /// The tensors of a call mostly say the same, which need not be read again.
  DLDevice lastDevice{kDLCPU, 0};
};

TilecArgument toArgument(const Constant &constant) {
  if (const auto *flag = std::get_if<bool>(&constant))
    return {nullptr, TILEC_BOOL, {.integer = *flag}};
  if (const auto *integer = std::get_if<int64_t>(&constant))
    return {nullptr, TILEC_INTEGER, {.integer = *integer}};
  if (const auto *real = std::get_if<double>(&constant))
    return {nullptr, TILEC_REAL, {.real = *real}};
  if (const auto *text = std::get_if<std::string>(&constant))
    return {nullptr, TILEC_STRING, {.string = text->c_str()}};
  return {
      nullptr, TILEC_TYPE, {.type = toDLPack(std::get<ElementType>(constant))}};
}

/// Reads the arguments into `workspace`, and adds those that are not the
/// caller's to give. Returns them all, and their device.
std::pair<std::span<const NamedValue>, Residence>
gather(Dispatcher &kernel, std::span<const TilecArgument> arguments,
       const TilecCallOptions &options, Workspace &workspace) {
  auto &[values, lists, memory] = workspace;
  const Signature &signature = kernel.getSignature();
  size_t count = arguments.size();
  if (values.size() < count + signature.parameters.size()) {
    values.resize(count + signature.parameters.size());
    lists.resize(values.size());
  }
  ArgumentReader reader(signature);
  for (size_t i = 0; i < count; ++i)
    reader.read(arguments[i], i, values[i], lists[i]);
  if (options.ranks)
    count = options.ranks->addArguments(signature, values, count);
  if (options.allocate && kernel.mayLackOutputs({values.data(), count})) {
    for (const CallMemory::Output &output :
         kernel.findOutputs({values.data(), count}, memory)) {
      reader.allocate(options, output, values[count], lists[count]);
      ++count;
    }
  }
  return {{values.data(), count}, reader.getDevice()};
}

void passOnWarnings(const Runner &runner, const TilecCallOptions &options) {
  if (!runner.warnings.empty() && options.warn &&
      !std::atomic_ref(runner.hasWarned).exchange(true))
    options.warn(options.context, runner.warnings.c_str());
}

} // namespace

void call(Dispatcher &kernel, std::span<const TilecArgument> arguments,
          const TilecCallOptions &options, const Stream &stream,
          Workspace &workspace, TilecTiming *timing) {
  ranks::Rank *rank = options.ranks;
  InterruptScope interrupts(
      rank && !options.isInterrupted
          ? rank->getInterruptPoll()
          : InterruptPoll{options.isInterrupted, options.context});
  Request request{.hearsWarnings = options.warn != nullptr,
                  .tune = options.tune != 0};
  // Ranks must choose alike.
  if (options.mayStandIn && !rank && !timing)
    request.mayStandIn = [&] {
      ForkScope forks(ForkScope::Allow);
      return options.mayStandIn(options.context) != 0;
    };
  std::optional<LentMemory> lent;
  Route *route = nullptr;
  try {
    if (!options.allocateScratch != !options.releaseScratch)
      throw ValueError("error: 'allocateScratch' and 'releaseScratch' must be "
                       "given together");
    if (options.rehearse && (rank || timing))
      throw ValueError("error: a call that is timed, or made among ranks, "
                       "cannot be rehearsed");
    auto [values, device] = gather(kernel, arguments, options, workspace);
    request.device = device.ordinal;
    request.stream = stream;
    if (timing && (rank || !device.platform))
      throw ValueError("error: only a call on one GPU can be timed; pass "
                       "tensors that are on it");
    if (rank && device.platform)
      device.platform->requireRanks();
    if (rank)
      rank->place(request);
    if (device.platform) {
      request.gpu = &device.platform->openFor(device.ordinal, request.stream);
      if (options.allocateScratch)
        request.allocator = &lent.emplace(options, device.ordinal);
    }
    if (options.rehearse)
      return compileAhead(kernel, kernel.complete(values), request);
    route = &kernel.prepare(values, request, workspace.memory);
  } catch (const Error &error) {
    if (rank)
      rank->excuse(kernel.getSignature(), error.what());
    throw;
  } catch (const Interrupted &) {
    if (rank)
      rank->withdraw();
    throw;
  }
  passOnWarnings(*route->runner, options);
  if (timing)
    *timing = time(kernel, route->call, request);
  else if (rank)
    rank->run(*route, request);
  else
    route->runner->run(route->call, request.stream, request.allocator);
}

std::vector<std::string> inspect(Dispatcher &kernel,
                                 std::span<const TilecArgument> arguments,
                                 TilecInspection what, std::string_view gpu) {
  Workspace workspace;
  auto [values, device] = gather(kernel, arguments, {}, workspace);
  Binder binder(kernel.getSignature());
  Call call;
  call.bind(binder, values);
  call.completeForCompiling();
  Request request{.device = device.ordinal,
                  .gpu = device.platform
                             ? &device.platform->open(device.ordinal)
                             : nullptr};
  return inspect(kernel, call, request, what, gpu);
}

Description::Description(const Signature &signature) {
  entries.reserve(signature.parameters.size());
  static_assert(static_cast<int>(Parameter::Kind::Extent) ==
                TILEC_PARAMETER_EXTENT);
  for (const Parameter &parameter : signature.parameters) {
    if (isPrivate(parameter.name))
      continue;
    Entry &entry = entries.emplace_back();
    entry.source = &parameter;
    for (const ExtentExpr &extent : parameter.shape)
      entry.extents.push_back(formatExtent(extent));
    for (const std::string &extent : entry.extents)
      entry.shape.push_back(extent.c_str());
    for (const Constant &value : parameter.defaults)
      entry.defaults.push_back(toArgument(value));
    const auto *fixed = std::get_if<ElementType>(&parameter.elementType);
    entry.parameter = {
        .name = parameter.name.c_str(),
        .kind = static_cast<int32_t>(parameter.kind),
        .optional = parameter.optional,
        .type = parameter.kind > Parameter::Kind::Scalar ? ""
                : fixed ? getInfo(*fixed).name.begin()
                        : std::get<std::string>(parameter.elementType).c_str(),
        .shape = entry.shape.data(),
        .rank = entry.shape.size(),
        .defaults = entry.defaults.data(),
        .defaultCount = entry.defaults.size(),
        .isList = parameter.isList};
  }
}

} // namespace tilec::api
