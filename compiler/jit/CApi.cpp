#include "tilec/tilec.h"

#include "compiler/jit/JitKernel.h"

#include <cstring>

using namespace tilec;

struct TilecKernel : jit::JitKernel {
  using JitKernel::JitKernel;
};

namespace {

thread_local std::string lastError;

/// No exception may cross the C interface.
template <typename Action>
TilecStatus guard(const Action &action) {
  try {
    action();
    return TILEC_OK;
  } catch (const Error &error) {
    lastError = error.what();
  } catch (const std::bad_alloc &) {
    lastError = "error: out of memory";
  } catch (const std::exception &error) {
    lastError = std::string("internal error in tilec: ") + error.what();
    return TILEC_INTERNAL_ERROR;
  }
  return TILEC_ERROR;
}

void require(const void *pointer, const char *name) {
  if (!pointer)
    throw Error(std::string("error: '") + name + "' is null");
}

/// Members that the caller's version lacks are zero.
TilecOptions readOptions(const TilecOptions *given) {
  TilecOptions options{};
  if (given && given->size < sizeof given->size)
    throw Error("error: the options' 'size' must be sizeof(TilecOptions)");
  if (given)
    std::memcpy(&options, given, std::min(given->size, sizeof options));
  return options;
}

template <typename Load>
TilecStatus create(const TilecOptions *given, TilecKernel **kernel,
                   const Load &load) {
  return guard([&] {
    require(static_cast<void *>(kernel), "kernel");
    *kernel = nullptr;
    TilecOptions options = readOptions(given);
    llvm::StringRef target = options.target, schedule = options.schedule;
    if (llvm::Error error = parseScheduleOverrides(schedule).takeError())
      throw Error("error: " + toString(std::move(error)));

    driver::CompileOptions compile;
    if (!target.empty())
      compile.backend.target = &driver::getTarget(target);
    compile.backend.schedule = schedule;
    compile.backend.debug = options.debug;
    compile.verbose = options.verbose;
    compile.remarks = options.verbose ? &llvm::errs() : nullptr;

    std::vector<std::string> folders;
    for (llvm::StringRef folder : llvm::split(options.includePath, ':'))
      if (!folder.empty())
        folders.push_back(folder.str());
    *kernel = new TilecKernel(load(std::move(folders)), options.kernel, compile,
                              !target.empty());
  });
}

std::optional<ElementType> findElementType(DLDataType type) {
  // DLPack's codes for these are newer than some of its headers.
  constexpr uint8_t kBool = 6, kF8E4M3 = 10, kF8E5M2 = 12;
  using enum ElementType;
  auto pick = [&](std::array<std::optional<ElementType>, 4> byWidth) {
    return type.lanes == 1 && type.bits >= 8 && type.bits <= 64 &&
                   std::has_single_bit(type.bits)
               ? byWidth[std::countr_zero(type.bits) - 3]
               : std::nullopt;
  };
  switch (type.code) {
  case kDLInt:
    return pick({I8, I16, I32, I64});
  case kDLUInt:
    return pick({U8, U16, U32, U64});
  case kDLFloat:
    return pick({std::nullopt, F16, F32, F64});
  case kDLBfloat:
    return pick({std::nullopt, BF16});
  case kBool:
    return pick({Bool});
  case kF8E4M3:
    return pick({F8E4M3});
  case kF8E5M2:
    return pick({F8E5M2});
  default:
    return std::nullopt;
  }
}

/// Turns one call's arguments into the runtime's, and finds their device.
class ArgumentReader {
public:
  ArgumentReader(const Signature &signature,
                 std::span<const TilecArgument> arguments)
      : signature(signature), arguments(arguments) {}

  void read(std::vector<NamedValue> &values) {
    values.resize(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      values[i].name = arguments[i].name ? arguments[i].name : "";
      read(i, values[i].value);
    }
  }

  int getDevice() const { return device; }

private:
  void read(size_t index, ArgumentValue &result) {
    const auto &value = arguments[index].value;
    switch (arguments[index].kind) {
    case TILEC_NONE:
      result = None{};
      break;
    case TILEC_TENSOR:
      if (!value.tensor)
        fail(index, "is a null pointer");
      readTensor(index, *value.tensor, result.emplace<TensorView>());
      break;
    case TILEC_BOOL:
      result = value.integer != 0;
      break;
    case TILEC_INTEGER:
      result = value.integer;
      break;
    case TILEC_UNSIGNED:
      result = value.unsignedInteger;
      break;
    case TILEC_REAL:
      result = value.real;
      break;
    case TILEC_STRING:
      if (!value.string)
        fail(index, "is a null pointer");
      result = std::string_view(value.string);
      break;
    case TILEC_TYPE:
      result = readType(index, value.type);
      break;
    default:
      fail(index, "has a 'kind' that is no TilecArgumentKind");
    }
  }

  ElementType readType(size_t index, DLDataType type) const {
    if (std::optional<ElementType> found = findElementType(type))
      return *found;
    fail(index, llvm::formatv("has a type that tilec lacks: DLPack's code {0}, "
                              "with {1} bits and {2} lanes",
                              +type.code, +type.bits, type.lanes));
  }

  void readTensor(size_t index, const DLTensor &tensor, TensorView &view) {
    if (tensor.ndim < 0 || tensor.ndim > TensorView::kMaxRank)
      fail(index, llvm::formatv("has rank {0}, and the limit is {1}",
                                tensor.ndim, TensorView::kMaxRank));
    if (tensor.ndim > 0 && !tensor.shape)
      fail(index, "has a null shape");
    view.address = std::bit_cast<uint64_t>(tensor.data) + tensor.byte_offset;
    view.type = readType(index, tensor.dtype);
    view.rank = tensor.ndim;
    std::copy_n(tensor.shape, view.rank, view.shape.begin());
    if (tensor.strides)
      std::copy_n(tensor.strides, view.rank, view.strides.begin());
    else if (!view.makeRowMajor())
      fail(index, "has over 2^63 bytes");

    int found = readDevice(index, tensor.device);
    if (firstTensor && found != device)
      fail(index, "is on " + formatDevice(found) + ", but " +
                      getName(*firstTensor) + " is on " + formatDevice(device));
    firstTensor = firstTensor.value_or(index);
    device = found;
  }

  int readDevice(size_t index, DLDevice place) const {
    if (place.device_type == kDLCPU || place.device_type == kDLCUDAHost)
      return jit::kCpu;
    if ((place.device_type != kDLCUDA && place.device_type != kDLCUDAManaged) ||
        place.device_id < 0)
      fail(index, "is neither on the CPU nor on a CUDA GPU");
    return place.device_id;
  }

  static std::string formatDevice(int device) {
    return device == jit::kCpu ? "the CPU" : "GPU " + std::to_string(device);
  }

  int findParameter(size_t index) const {
    if (const char *name = arguments[index].name)
      return signature.find(name);
    return index < signature.parameters.size() ? static_cast<int>(index) : -1;
  }

  std::string getName(size_t index) const {
    int parameter = findParameter(index);
    return parameter < 0 ? "argument " + std::to_string(index + 1)
                         : "'" + signature.parameters[parameter].name + "'";
  }

  [[noreturn]] void fail(size_t index, const std::string &why) const {
    throw ArgumentError(getName(index) + " " + why, findParameter(index));
  }

  const Signature &signature;
  std::span<const TilecArgument> arguments;
  std::optional<size_t> firstTensor;
  int device = jit::kCpu;
};

} // namespace

const char *tilecGetError() { return lastError.c_str(); }

TilecStatus tilecCreateKernel(const char *name, const char *text,
                              size_t textBytes, const TilecOptions *options,
                              TilecKernel **kernel) {
  return create(options, kernel, [&](std::vector<std::string> folders) {
    require(name, "name");
    if (textBytes > 0)
      require(text, "text");
    return driver::Source::fromText(name, {text, textBytes},
                                    std::move(folders));
  });
}

TilecStatus tilecLoadKernel(const char *path, const TilecOptions *options,
                            TilecKernel **kernel) {
  return create(options, kernel, [&](std::vector<std::string> folders) {
    require(path, "path");
    return driver::Source::fromFile(path, std::move(folders));
  });
}

void tilecDestroyKernel(TilecKernel *kernel) { delete kernel; }

TilecStatus tilecCallKernel(TilecKernel *kernel, const TilecArgument *arguments,
                            size_t count, void *stream) {
  return guard([&] {
    require(kernel, "kernel");
    if (count > 0)
      require(arguments, "arguments");
    try {
      thread_local std::vector<NamedValue> values;
      ArgumentReader reader(kernel->getSignature(), {arguments, count});
      reader.read(values);
      kernel->call(values, reader.getDevice(), stream);
    } catch (const ArgumentError &error) {
      throw kernel->locate(error);
    }
  });
}

size_t tilecCountVariants(const TilecKernel *kernel) {
  return kernel ? kernel->countVariants() : 0;
}
