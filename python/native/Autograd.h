#ifndef TILEC_PYTHON_NATIVE_AUTOGRAD_H
#define TILEC_PYTHON_NATIVE_AUTOGRAD_H

#include <nanobind/nanobind.h>

#include <span>

namespace tilec::python {

namespace nb = nanobind;

/// A call of a kernel, as Python wrote it. `named` may be null.
struct Invocation {
  const char *name;
  nb::handle positional, named;
};

/// Keeps PyTorch's autograd and tracers from missing a kernel. It runs the
/// Python of tilec/_torch/refusals.py only in calls that they follow.
class Autograd {
public:
  Autograd();

  /// Whether autograd, a mode or a transform may want to know of the call.
  bool isWatching(const Invocation &call) const;
  /// Throws if a mode or a transform is on that would give a wrong result.
  void checkModes(const Invocation &call) const;
  /// Raises the versions of `written`. Returns null, or else a function to call
  /// with the outputs once the kernel has been launched.
  nb::object begin(const Invocation &call, std::span<const nb::handle> written,
                   bool hasLists, bool mayBeWatched) const;

  bool isProfiling() const {
    return nb::getattr(profiler, profilingName).is(Py_True);
  }
  /// A context manager that the profiler shows as an operator.
  nb::object makeRange(nb::handle label) const {
    return state.attr("record_function")(label);
  }

  /// Calls `function` out of the sight of torch.compile, which would take it
  /// for the user's code after a break in a graph.
  template <typename... Arguments>
  nb::object callUntraced(nb::handle function, Arguments &&...arguments) const {
    nb::object compiler = setFrameCompiler(nb::none());
    try {
      nb::object result = function(std::forward<Arguments>(arguments)...);
      setFrameCompiler(compiler);
      return result;
    } catch (...) {
      setFrameCompiler(compiler);
      throw;
    }
  }

private:
  bool isInMode() const;
  bool requiresGrad(const Invocation &call) const;

  nb::object state, refusals, forwardMode, levelName, profiler, profilingName;
  nb::object anyRequiresGrad, countDispatchModes, incrementVersions,
      isGradEnabled, isJitTracing, isTransforming, setFrameCompiler;
};

} // namespace tilec::python

#endif // TILEC_PYTHON_NATIVE_AUTOGRAD_H
