#ifndef TILEC_PYTHON_NATIVE_KERNEL_H
#define TILEC_PYTHON_NATIVE_KERNEL_H

#include "tilec/tilec.h"

#include <nanobind/nanobind.h>

#include <string_view>
#include <vector>

namespace tilec::python {

namespace nb = nanobind;

/// Owns a kernel of the C interface.
struct Handle {
  explicit Handle(TilecKernel *kernel);
  Handle(const Handle &) = delete;
  Handle &operator=(const Handle &) = delete;
  ~Handle();

  /// Null if there is none.
  const TilecParameter *findParameter(std::string_view name) const;

  TilecKernel *kernel;
  std::vector<const TilecParameter *> parameters;
  /// How many of them may be passed by position.
  size_t positionalCount = 0;
  bool hasLists = false;
  /// A CUDA graph may replay such a kernel at any time, so it stays loaded.
  bool hasRunOnGpu = false;
};

/// The base of `tilec.Kernel`, which has the methods that calls fall back on.
struct Callable {
  /// A `Handle`, once the source has been read.
  nb::object handle = nb::none();
  bool tune = false;
};

/// The `__call__` of `Callable`, as a type slot.
PyObject *callKernel(PyObject *self, PyObject *positional, PyObject *named);

/// The same, as one rank's part of a call, unless `ranks` is null.
PyObject *callAmong(TilecRanks *ranks, PyObject *self, PyObject *positional,
                    PyObject *named);

/// The same, but it never hands the call to PyTorch's autograd or its tracers.
nb::object callPlainly(nb::handle self, const nb::tuple &positional,
                       const nb::dict &named);

/// The texts of `tilecInspectCall`, for the arguments of a call of `self`.
nb::list inspectKernel(nb::handle self, int32_t what, const char *gpu,
                       const nb::tuple &positional, const nb::dict &named);

/// The members of a `TilecTiming`.
nb::tuple timeKernel(nb::handle self, const nb::tuple &positional,
                     const nb::dict &named);

/// Returns a call's outputs with nothing in them, and starts to compile it.
nb::object rehearseKernel(nb::handle self, const nb::tuple &positional,
                          const nb::dict &named);

/// A message of the library's may quote bytes that are not UTF-8.
nb::str decode(std::string_view message);

/// This thread's latest error.
nb::str getErrorMessage();

/// An `isInterrupted` that runs Python's signal handlers, without the GIL held.
/// What one of them raises is left as the thread's Python error.
int32_t runSignalHandlers(void *context);

} // namespace tilec::python

#endif // TILEC_PYTHON_NATIVE_KERNEL_H
