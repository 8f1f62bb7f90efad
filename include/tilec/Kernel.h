/// The C++ interface: load a kernel's source or .tilebin, and call it on DLPack
/// tensors.
///
///   tilec::Kernel matmul = tilec::Kernel::load("matmul.tile");
///   matmul({a, b, c, {"BM", 64}}, stream);
///
/// It is all inline over tilec.h, so it suits any compiler and standard
/// library.

#ifndef TILEC_KERNEL_H
#define TILEC_KERNEL_H

#include "tilec/Error.h"
#include "tilec/tilec.h"

#include <concepts>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace tilec {
namespace detail {

inline void check(TilecStatus status) {
  switch (status) {
  case TILEC_OK:
    return;
  case TILEC_TYPE_ERROR:
    throw TypeError(tilecGetError());
  case TILEC_VALUE_ERROR:
    throw ValueError(tilecGetError());
  case TILEC_COMPILE_ERROR:
    throw CompileError(tilecGetError());
  case TILEC_INTERRUPTED:
    throw Interrupted();
  default:
    throw Error(tilecGetError());
  }
}

} // namespace detail

/// A tensor, a list, a scalar or a constant, with or without a name. It refers
/// to the tensors, lists and strings that it is made from.
struct Argument : TilecArgument {
  /// `None`.
  Argument(std::nullptr_t) : TilecArgument{} {}
  Argument(const DLTensor &tensor)
      : TilecArgument{nullptr, TILEC_TENSOR, {.tensor = &tensor}} {}
  Argument(const TilecTensorList &list)
      : TilecArgument{nullptr, TILEC_TENSOR_LIST, {.list = &list}} {}
  Argument(std::same_as<bool> auto flag)
      : TilecArgument{nullptr, TILEC_BOOL, {.integer = flag}} {}
  Argument(std::signed_integral auto integer)
      : TilecArgument{nullptr, TILEC_INTEGER, {.integer = integer}} {}
  template <std::unsigned_integral T>
    requires(!std::same_as<T, bool>)
  Argument(T integer)
      : TilecArgument{nullptr, TILEC_UNSIGNED, {.unsignedInteger = integer}} {}
  Argument(double real) : TilecArgument{nullptr, TILEC_REAL, {.real = real}} {}
  Argument(const char *string)
      : TilecArgument{nullptr, TILEC_STRING, {.string = string}} {}
  Argument(DLDataType type)
      : TilecArgument{nullptr, TILEC_TYPE, {.type = type}} {}

  Argument(const char *parameter, Argument argument) : Argument(argument) {
    name = parameter;
  }
};

/// As `TilecOptions`, where an empty string means the default.
struct Options {
  std::string kernel = {}, target = {}, schedule = {}, includePath = {};
  bool debug = false, verbose = false, simulate = false;
};

/// Threads may share one. Every fault is thrown as an `Error`.
class Kernel {
public:
  /// `source` may also be the bytes of a .tilebin.
  static Kernel compile(std::string_view source, const Options &options = {}) {
    TilecOptions plain = convert(options);
    TilecKernel *kernel = nullptr;
    detail::check(tilecCreateKernel("<source>", source.data(), source.size(),
                                    &plain, &kernel));
    return Kernel(kernel);
  }

  static Kernel load(const std::string &path, const Options &options = {}) {
    TilecOptions plain = convert(options);
    TilecKernel *kernel = nullptr;
    detail::check(tilecLoadKernel(path.c_str(), &plain, &kernel));
    return Kernel(kernel);
  }

  /// As `tilecCallKernel`.
  void call(std::span<const Argument> arguments, void *stream = nullptr) const {
    static_assert(sizeof(Argument) == sizeof(TilecArgument));
    detail::check(tilecCallKernel(handle.get(), arguments.data(),
                                  arguments.size(), stream));
  }
  /// As `tilecCallKernelWith`. This sets the options' `size`.
  void callWith(std::initializer_list<Argument> arguments,
                TilecCallOptions options) const {
    options.size = sizeof options;
    detail::check(tilecCallKernelWith(get(), arguments.begin(),
                                      arguments.size(), &options));
  }
  void operator()(std::initializer_list<Argument> arguments,
                  void *stream = nullptr) const {
    call({arguments.begin(), arguments.size()}, stream);
  }

  /// As `call`, with the `tune` candidates measured unless they have been.
  void tune(std::initializer_list<Argument> arguments,
            void *stream = nullptr) const {
    TilecCallOptions options{};
    options.stream = stream;
    options.tune = 1;
    callWith(arguments, options);
  }

  /// For the functions of tilec.h.
  TilecKernel *get() const { return handle.get(); }
  size_t countVariants() const { return tilecCountVariants(handle.get()); }

private:
  explicit Kernel(TilecKernel *kernel) : handle(kernel, tilecDestroyKernel) {}

  static TilecOptions convert(const Options &options) {
    return {sizeof(TilecOptions),
            options.kernel.c_str(),
            options.target.c_str(),
            options.schedule.c_str(),
            options.includePath.c_str(),
            options.debug,
            options.verbose,
            options.simulate};
  }

  std::unique_ptr<TilecKernel, void (*)(TilecKernel *)> handle;
};

} // namespace tilec

#endif // TILEC_KERNEL_H
