#include "tilec/tilec.h"

#include "runtime/api/Arguments.h"
#include "runtime/api/Compiler.h"
#include "runtime/api/Guard.h"
#include "runtime/api/StoredKernel.h"
#include "runtime/kernel/Extents.h"
#include "runtime/platforms/Platforms.h"
#include "runtime/store/Files.h"

using namespace tilec;
using namespace tilec::api;

struct TilecKernel {
  explicit TilecKernel(std::unique_ptr<Dispatcher> owned)
      : dispatcher(std::move(owned)), description(dispatcher->getSignature()),
        place(dispatcher->getPlace()) {}

  std::unique_ptr<Dispatcher> dispatcher;
  Description description;
  std::string place;
};

namespace {

Dispatchers open(const std::string &name, std::string_view text,
                 const TilecOptions &options) {
  ForkScope forks(ForkScope::Delay);
  if (!isArtifact(name, text))
    return openSource(name, text, options);
  if (isSet(options.target) || isSet(options.schedule) || options.debug)
    throw ValueError("error: '" + name +
                     "' is compiled already, so it takes no target, schedule "
                     "or debug option");
  Dispatchers kernels;
  for (CompiledKernel &kernel : readArtifact(name, text))
    kernels.push_back(std::make_unique<StoredKernel>(name, std::move(kernel)));
  return kernels;
}

TilecKernel *openOne(const std::string &name, std::string_view text,
                     const TilecOptions &options) {
  Dispatchers kernels = open(name, text, options);
  std::vector<std::string> names;
  for (const std::unique_ptr<Dispatcher> &kernel : kernels)
    names.push_back(kernel->getSignature().name);
  std::string_view wanted = options.kernel ? options.kernel : "";
  size_t dot =
      isArtifact(name, text) ? std::string_view::npos : wanted.find('.');
  std::unique_ptr<Dispatcher> &kernel =
      kernels[findKernel(name, names, wanted.substr(0, dot))];
  return new TilecKernel(dot == std::string_view::npos
                             ? std::move(kernel)
                             : derive(*kernel, wanted.substr(dot + 1)));
}

[[noreturn]] void locate(const Dispatcher &kernel, const ArgumentError &error) {
  ForkScope forks(ForkScope::Delay);
  if (error.fault == ArgumentError::Fault::Type)
    throw TypeError(kernel.locate(error));
  throw ValueError(kernel.locate(error));
}

void callOnThisThread(Dispatcher &kernel,
                      std::span<const TilecArgument> arguments,
                      const TilecCallOptions &options, const Stream &stream,
                      TilecTiming *timing) {
  // A call from within `allocate` finds none, and makes its own.
  thread_local std::unique_ptr<Workspace> spare;
  std::unique_ptr<Workspace> &home = spare;
  std::unique_ptr<Workspace> own =
      home ? std::move(home) : std::make_unique<Workspace>();
  try {
    call(kernel, arguments, options, stream, *own, timing);
  } catch (const ArgumentError &error) {
    home = std::move(own);
    locate(kernel, error);
  }
  home = std::move(own);
}

/// The caller's numbers, as `evaluateExtentIn` takes them.
struct Symbols {
  using Result = std::optional<void *>;
  static Result check(void *symbol) {
    return symbol ? Result(symbol) : std::nullopt;
  }

  Result make(int64_t value) const {
    return check(given.make(given.context, value));
  }
  Result lookUp(const std::string &name) const {
    return check(given.lookUp(given.context, name.c_str()));
  }
  bool isZero(void *value) const { return given.isZero(given.context, value); }
  Result apply(ExtentExpr::Kind kind, void *a, void *b) const {
    return check(given.apply(given.context, getSpelling(kind), a, b));
  }

  TilecSymbols given;
};

} // namespace

const char *tilecGetError() { return lastError.c_str(); }

TilecStatus tilecCreateKernel(const char *name, const char *text,
                              size_t textBytes, const TilecOptions *options,
                              TilecKernel **kernel) {
  return guard([&] {
    require(kernel, "kernel");
    *kernel = nullptr;
    require(name, "name");
    require(text || textBytes == 0, "text");
    *kernel =
        openOne(name, {text, textBytes}, readOptions(options, "TilecOptions"));
  });
}

TilecStatus tilecLoadKernel(const char *path, const TilecOptions *given,
                            TilecKernel **kernel) {
  return guard([&] {
    require(kernel, "kernel");
    *kernel = nullptr;
    require(path, "path");
    TilecOptions options = readOptions(given, "TilecOptions");
    *kernel = openOne(path, readProgram(path), options);
  });
}

TilecStatus tilecCreateKernels(const char *name, const char *text,
                               size_t textBytes, const TilecOptions *options,
                               void (*take)(void *, TilecKernel *),
                               void *context) {
  return guard([&] {
    require(name, "name");
    require(text || textBytes == 0, "text");
    require(take, "take");
    std::vector<std::unique_ptr<TilecKernel>> kernels;
    for (std::unique_ptr<Dispatcher> &kernel :
         open(name, {text, textBytes}, readOptions(options, "TilecOptions")))
      kernels.push_back(std::make_unique<TilecKernel>(std::move(kernel)));
    for (std::unique_ptr<TilecKernel> &kernel : kernels)
      take(context, kernel.release());
  });
}

void tilecDestroyKernel(TilecKernel *kernel) { delete kernel; }

const char *tilecGetKernelName(const TilecKernel *kernel) {
  return kernel ? kernel->dispatcher->getSignature().name.c_str() : nullptr;
}

const TilecParameter *tilecGetParameter(const TilecKernel *kernel,
                                        size_t index) {
  return kernel ? kernel->description.find(index) : nullptr;
}

TilecStatus tilecEvaluateExtent(const TilecKernel *kernel, size_t parameter,
                                size_t dim, const TilecSymbols *symbols,
                                void **extent) {
  return guard([&] {
    require(extent, "extent");
    *extent = nullptr;
    require(kernel, "kernel");
    TilecSymbols given = readOptions(symbols, "TilecSymbols");
    if (!given.make || !given.lookUp || !given.isZero || !given.apply)
      throw ValueError("error: 'symbols' must have all four functions");
    const ExtentExpr *expression =
        kernel->description.findExtent(parameter, dim);
    if (!expression)
      throw ValueError("error: parameter " + std::to_string(parameter) +
                       " has no dimension " + std::to_string(dim));
    *extent = evaluateExtentIn(Symbols{given}, *expression).value_or(nullptr);
    if (!*extent)
      throw Error("error: the symbols give no value for " +
                  formatExtent(*expression));
  });
}

TilecStatus tilecCallKernel(TilecKernel *kernel, const TilecArgument *arguments,
                            size_t count, void *stream) {
  TilecCallOptions options{};
  options.size = sizeof options;
  options.stream = stream;
  return tilecCallKernelWith(kernel, arguments, count, &options);
}

static void callOrTime(TilecKernel *kernel, const TilecArgument *arguments,
                       size_t count, const TilecCallOptions *options,
                       TilecTiming *timing) {
  require(kernel, "kernel");
  require(arguments || count == 0, "arguments");
  // The caller's own stream is read in place, since `allocate` may set it.
  TilecCallOptions copy = readOptions(options, "TilecCallOptions");
  const TilecCallOptions &original = copy.allocate ? *options : copy;
  callOnThisThread(*kernel->dispatcher, {arguments, count}, copy,
                   original.stream, timing);
}

TilecStatus tilecCallKernelWith(TilecKernel *kernel,
                                const TilecArgument *arguments, size_t count,
                                const TilecCallOptions *options) {
  return guard([&] { callOrTime(kernel, arguments, count, options, nullptr); });
}

TilecStatus tilecTimeCall(TilecKernel *kernel, const TilecArgument *arguments,
                          size_t count, const TilecCallOptions *options,
                          TilecTiming *timing) {
  return guard([&] {
    require(timing, "timing");
    callOrTime(kernel, arguments, count, options, timing);
  });
}

TilecStatus tilecInspectCall(TilecKernel *kernel,
                             const TilecArgument *arguments, size_t count,
                             int32_t what, const char *gpu,
                             void (*take)(void *, const char *, size_t),
                             void *context) {
  return guard([&] {
    require(kernel, "kernel");
    require(arguments || count == 0, "arguments");
    require(take, "take");
    if (what < TILEC_EXPLANATION || what > TILEC_TILEBIN)
      throw ValueError("error: 'what' is no TilecInspection");
    try {
      for (const std::string &text :
           inspect(*kernel->dispatcher, {arguments, count},
                   static_cast<TilecInspection>(what), gpu ? gpu : ""))
        take(context, text.c_str(), text.size());
    } catch (const ArgumentError &error) {
      locate(*kernel->dispatcher, error);
    }
  });
}

const char *tilecGetKernelPlace(const TilecKernel *kernel) {
  return kernel ? kernel->place.c_str() : nullptr;
}

const char *tilecGetBuiltinName(size_t index) {
  std::span<const std::string> names = listBuiltinNames();
  return index < names.size() ? names[index].c_str() : nullptr;
}

int64_t tilecGetDefaultStream(DLDeviceType type) {
  std::optional<Residence> place = Residence::find({type, 0});
  return place && place->platform ? place->platform->defaultStream : -1;
}

TilecStatus tilecDeriveKernel(const TilecKernel *kernel, const char *how,
                              TilecKernel **derived) {
  return guard([&] {
    require(derived, "derived");
    *derived = nullptr;
    require(kernel, "kernel");
    require(how, "how");
    ForkScope forks(ForkScope::Delay);
    *derived = new TilecKernel(derive(*kernel->dispatcher, how));
  });
}

void tilecStopBackground() { api::stopBackground(); }

TilecStatus tilecSynchronize(DLDevice device, void *stream) {
  return guard([&] {
    std::optional<Residence> found = Residence::find(device);
    if (!found)
      throw ValueError(
          "error: the device is neither the CPU nor a GPU that tilec supports");
    if (found->platform)
      found->platform->openFor(found->ordinal, stream).synchronize(stream);
  });
}

size_t tilecCountVariants(const TilecKernel *kernel) {
  return kernel ? kernel->dispatcher->countVariants() : 0;
}
