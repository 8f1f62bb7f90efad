#include "python/native/Kernel.h"

#include "python/native/Call.h"
#include "tilec/ranks.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace tilec::python {

Handle::Handle(TilecKernel *kernel) : kernel(kernel) {
  while (const TilecParameter *parameter =
             tilecGetParameter(kernel, parameters.size())) {
    parameters.push_back(parameter);
    hasLists |= parameter->isList != 0;
    positionalCount += parameter->kind < TILEC_PARAMETER_TYPE &&
                       !std::string_view(parameter->name).ends_with(')');
  }
}

Handle::~Handle() {
  if (!hasRunOnGpu)
    tilecDestroyKernel(kernel);
}

const TilecParameter *Handle::findParameter(std::string_view name) const {
  for (const TilecParameter *parameter : parameters)
    if (parameter->name == name)
      return parameter;
  return nullptr;
}

nb::str decode(std::string_view message) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(
      message.data(), static_cast<Py_ssize_t>(message.size()), "replace"));
}

nb::str getErrorMessage() { return decode(tilecGetError()); }

int32_t runSignalHandlers(void *) {
  // Only the main thread has handlers, and another that asks for the GIL while
  // Python exits is ended on the spot.
  if (syscall(SYS_gettid) != getpid())
    return 0;
  nb::gil_scoped_acquire acquire;
  return PyErr_CheckSignals();
}

namespace {

/// Takes this rank's turn, so that the others hear `why` and all stay in step.
void excuse(TilecRanks *ranks, const std::string &why) {
  nb::gil_scoped_release release;
  tilecMeetRanks(ranks, ("nothing, and fails with: " + why).c_str());
}

/// Reads the arguments of a call that is not to run, for `action`.
template <typename Action>
auto withArguments(nb::handle self, const nb::tuple &positional,
                   const nb::dict &named, Action action) {
  nb::object handle = self.attr("_open")();
  Call call(self, nb::cast<Handle &>(handle), nb::cast<Callable &>(self).tune,
            positional.ptr(), named.ptr());
  try {
    call.read();
  } catch (const AbstractArray &) {
    throw nb::value_error("error: these tensors have no memory; leave them "
                          "out, and give their types and extents by name");
  }
  return action(call);
}

} // namespace

nb::list inspectKernel(nb::handle self, int32_t what, const char *gpu,
                       const nb::tuple &positional, const nb::dict &named) {
  return withArguments(self, positional, named,
                       [&](Call &call) { return call.inspect(what, gpu); });
}

nb::tuple timeKernel(nb::handle self, const nb::tuple &positional,
                     const nb::dict &named) {
  TilecTiming timing = withArguments(self, positional, named,
                                     [](Call &call) { return call.time(); });
  return nb::make_tuple(timing.measured, timing.predicted, timing.floor);
}

nb::object rehearseKernel(nb::handle self, const nb::tuple &positional,
                          const nb::dict &named) {
  return withArguments(self, positional, named,
                       [](Call &call) { return call.rehearse(); });
}

static PyObject *dispatch(TilecRanks *ranks, bool handsOver, PyObject *self,
                          PyObject *positional, PyObject *named) {
  nb::handle kernel = self;
  bool hasTakenTurn = false;
  auto leaveTo = [&](const char *method) {
    return kernel
        .attr(method)(nb::handle(positional),
                      named ? nb::borrow(named) : nb::object(nb::dict()))
        .release()
        .ptr();
  };
  try {
    if (!nb::inst_ready(kernel))
      throw nb::type_error("the kernel's __init__ has not run");
    const Callable &callable = *nb::inst_ptr<Callable>(kernel);
    nb::object handle =
        callable.handle.is_none() ? kernel.attr("_open")() : callable.handle;
    try {
      Call call(kernel, nb::cast<Handle &>(handle), callable.tune, positional,
                named);
      call.read(handsOver);
      call.announce();
      hasTakenTurn = true;
      return call.run(ranks).release().ptr();
    } catch (const AbstractArray &) {
      return leaveTo("_trace");
    } catch (const Watched &) {
      return leaveTo("_call_watched");
    }
  } catch (nb::python_error &error) {
    if (ranks && !hasTakenTurn)
      excuse(ranks, nb::str(error.value()).c_str());
    error.restore();
  } catch (const std::bad_alloc &) {
    PyErr_NoMemory();
  } catch (const std::exception &error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

PyObject *callKernel(PyObject *self, PyObject *positional, PyObject *named) {
  return dispatch(nullptr, /*handsOver=*/true, self, positional, named);
}

PyObject *callAmong(TilecRanks *ranks, PyObject *self, PyObject *positional,
                    PyObject *named) {
  return dispatch(ranks, /*handsOver=*/false, self, positional, named);
}

nb::object callPlainly(nb::handle self, const nb::tuple &positional,
                       const nb::dict &named) {
  if (PyObject *result =
          callAmong(nullptr, self.ptr(), positional.ptr(), named.ptr()))
    return nb::steal(result);
  throw nb::python_error();
}

} // namespace tilec::python
