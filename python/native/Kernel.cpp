#include "python/native/Kernel.h"

#include "python/native/Framework.h"
#include "tilec/inspect.h"
#include "tilec/ranks.h"

#include <algorithm>
#include <array>
#include <list>
#include <memory_resource>
#include <string>
#include <sys/syscall.h>
#include <unistd.h>
#include <utility>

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

static nb::str decode(std::string_view message) {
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

bool isWritten(const TilecParameter &parameter) {
  return parameter.kind == TILEC_PARAMETER_OUT ||
         parameter.kind == TILEC_PARAMETER_IN_OUT;
}

std::string_view readText(nb::handle string) {
  Py_ssize_t size = 0;
  const char *text = PyUnicode_AsUTF8AndSize(string.ptr(), &size);
  if (!text)
    throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

/// Thrown on meeting an array without memory, such as torch.compile makes.
struct AbstractArray {};
/// Thrown on finding that PyTorch wants to know of the call.
struct Watched {};

/// While it lives, PyTorch's profiler puts what is launched under the kernel's
/// name and place.
class ProfiledRange {
public:
  ProfiledRange(const Autograd *autograd, const TilecKernel *kernel) {
    if (!autograd || !autograd->isProfiling())
      return;
    range =
        autograd->makeRange(nb::str("tilec::{} ({})")
                                .format(tilecGetKernelName(kernel),
                                        decode(tilecGetKernelPlace(kernel))));
    range.attr("__enter__")();
  }
  ProfiledRange(const ProfiledRange &) = delete;
  ProfiledRange &operator=(const ProfiledRange &) = delete;
  ~ProfiledRange() {
    if (!range)
      return;
    nb::error_scope keepsError;
    Py_XDECREF(PyObject_CallMethod(range.ptr(), "__exit__", "OOO", Py_None,
                                   Py_None, Py_None));
  }

private:
  nb::object range;
};

/// One call from Python. It allocates nothing unless it has many arguments.
class Call {
public:
  Call(nb::handle self, Handle &handle, bool tune, PyObject *positional,
       PyObject *named)
      : self(self), handle(handle), tune(tune),
        invocation{tilecGetKernelName(handle.kernel), positional, named} {}

  /// With `handsOver` it may throw `Watched`.
  void read(bool handsOver = false);
  /// Tells PyTorch what is about to be written.
  void announce();
  /// Returns the outputs that it had to allocate.
  nb::object run(TilecRanks *ranks);
  TilecTiming time();
  nb::list inspect(int32_t what, const char *gpu);

private:
  void add(const TilecParameter *parameter, const char *name, nb::handle value);
  bool readPlain(const TilecParameter &parameter, nb::handle value,
                 TilecArgument &argument) const;
  const DLTensor &readArray(const TilecParameter &parameter, nb::handle value,
                            const Framework &framework);
  const TilecTensorList *readList(const TilecParameter &parameter,
                                  nb::handle value);
  const DLTensor *allocate(size_t parameter, const DLTensor &wanted);
  void *allocateScratch(size_t bytes);
  void releaseScratch(void *memory);
  /// Runs `action` for the library, with the GIL. Null if it throws.
  template <typename Action>
  static auto callBack(void *context, Action action);
  TilecCallOptions makeOptions(TilecRanks *ranks);
  /// Runs a function of the library without the GIL, and throws if it fails.
  template <typename Function>
  void enterLibrary(Function function);
  void addEmptyLists(size_t end);
  nb::object packOutputs();

  [[noreturn]] void refuse(TilecStatus status, const TilecParameter &parameter,
                           const char *why) const {
    fail(status, nb::str("error: '{}' {}").format(parameter.name, why));
  }
  [[noreturn]] void fail(TilecStatus status, nb::handle message) const {
    nb::object error =
        self.attr("_make_error")(static_cast<int>(status), message);
    PyErr_SetObject(error.type().ptr(), error.ptr());
    throw nb::python_error();
  }

  nb::handle self;
  Handle &handle;
  bool tune, handsOver = false;
  Invocation invocation;

  std::array<std::byte, 4096> buffer;
  std::pmr::monotonic_buffer_resource memory{buffer.data(), buffer.size()};
  std::pmr::vector<TilecArgument> arguments{&memory};
  /// They never move, since `arguments` point into them.
  std::pmr::list<Array> arrays{&memory};
  /// The lists that were passed, and those that stand in `outputs`.
  std::pmr::vector<const TilecParameter *> lists{&memory};
  std::pmr::vector<nb::object> outputs{&memory}, temporaries{&memory};

  /// The first array decides the stream, and where outputs are allocated.
  nb::handle first;
  const Framework *framework = nullptr;
  void *stream = nullptr;

  /// This thread, while it is in the library.
  PyThreadState *thread = nullptr;
  std::exception_ptr allocationError;
  /// Each address, with what owns it.
  std::vector<std::pair<void *, nb::object>> scratch;
  std::vector<std::string> warnings;

  /// Set if any array is PyTorch's.
  const Autograd *autograd = nullptr;
  std::pmr::vector<nb::handle> writtenTensors{&memory};
  nb::object recordHistory;
};

void Call::read(bool handsOver) {
  this->handsOver = handsOver;
  PyObject *positional = invocation.positional.ptr();
  PyObject *named = invocation.named.ptr();
  size_t count = PyTuple_Size(positional);
  if (count > handle.positionalCount)
    fail(TILEC_TYPE_ERROR,
         nb::str("error: too many arguments: '{}' takes at most {} by position")
             .format(invocation.name, handle.positionalCount));
  size_t total = count + (named ? PyDict_Size(named) : 0);
  arguments.reserve(total);

  for (size_t i = 0; i < count; ++i) {
    // After one that was None, and so left out, the rest go by name.
    const TilecParameter *parameter = handle.parameters[i];
    add(parameter, arguments.size() == i ? nullptr : parameter->name,
        PyTuple_GetItem(positional, i));
  }
  PyObject *key = nullptr, *value = nullptr;
  for (Py_ssize_t at = 0; named && PyDict_Next(named, &at, &key, &value);) {
    std::string_view name = readText(key);
    const TilecParameter *parameter = handle.findParameter(name);
    if (!parameter && name == "tune")
      tune = static_cast<bool>(nb::bool_(value));
    else
      add(parameter, name.data(), value); // NOLINT: Python ends it with a null.
  }
}

void Call::announce() {
  if (autograd)
    recordHistory = autograd->begin(invocation, writtenTensors, handle.hasLists,
                                    !handsOver);
}

void Call::add(const TilecParameter *parameter, const char *name,
               nb::handle value) {
  TilecArgument argument{name, TILEC_NONE, {}};
  if (!parameter) {
    // The library says which names there are.
    arguments.push_back(argument);
    return;
  }
  if (value.is_none())
    return;
  if (parameter->isList) {
    argument.kind = TILEC_TENSOR_LIST;
    argument.value.list = readList(*parameter, value);
  } else if (!readPlain(*parameter, value, argument)) {
    if (const Framework *owner = Framework::find(value)) {
      argument.kind = TILEC_TENSOR;
      argument.value.tensor = &readArray(*parameter, value, *owner);
    } else {
      nb::handle converted = temporaries.emplace_back(
          self.attr("_convert")(parameter->name, value));
      if (!readPlain(*parameter, converted, argument)) {
        argument.kind = TILEC_TYPE;
        argument.value.type = unpackType(nb::cast<int>(converted.attr("code")));
      }
    }
  }
  arguments.push_back(argument);
}

/// Takes a bool, an int, a float or a string.
bool Call::readPlain(const TilecParameter &parameter, nb::handle value,
                     TilecArgument &argument) const {
  PyObject *object = value.ptr();
  if (PyBool_Check(object)) {
    argument.kind = TILEC_BOOL;
    argument.value.integer = object == Py_True;
  } else if (PyLong_CheckExact(object)) {
    int overflow = 0;
    argument.kind = TILEC_INTEGER;
    argument.value.integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow) {
      argument.kind = TILEC_UNSIGNED;
      if (!nb::try_cast(value, argument.value.unsignedInteger))
        refuse(TILEC_VALUE_ERROR, parameter, "does not fit in 64 bits");
    }
  } else if (PyFloat_CheckExact(object)) {
    argument.kind = TILEC_REAL;
    argument.value.real = PyFloat_AsDouble(object);
  } else if (PyUnicode_CheckExact(object)) {
    std::string_view text = readText(value);
    if (text.find('\0') != std::string_view::npos)
      refuse(TILEC_VALUE_ERROR, parameter, "has a null character");
    argument.kind = TILEC_STRING;
    argument.value.string = text.data();
  } else {
    return false;
  }
  return true;
}

const DLTensor &Call::readArray(const TilecParameter &parameter,
                                nb::handle value, const Framework &owner) {
  if (const Autograd *tracker = owner.getAutograd()) {
    bool isFirst = !std::exchange(autograd, tracker);
    if (isFirst && !handsOver)
      autograd->checkModes(invocation);
    else if (isFirst && autograd->isWatching(invocation))
      throw Watched{};
    if (isWritten(parameter))
      writtenTensors.push_back(value);
  }
  if (owner.isAbstract())
    throw AbstractArray{};
  bool isForeign =
      framework && !framework->isSameAs(owner) && arrays.front().isOnGpu();
  auto blame = [&](const char *why) {
    fail(TILEC_VALUE_ERROR,
         nb::str("error: '{}' cannot be passed: {}")
             .format(parameter.name, nb::str(why).attr("split")("\n")[0]));
  };
  try {
    arrays.push_back(
        owner.view(value, isForeign ? std::optional(stream) : std::nullopt));
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    if (nb::getattr(value, "is_meta", nb::none()).is(Py_True))
      throw AbstractArray{};
    blame(nb::str(error.value()).c_str());
  } catch (const nb::builtin_exception &error) {
    blame(error.what());
  }
  const Array &array = arrays.back();
  if (array.isReadOnly && isWritten(parameter))
    refuse(TILEC_VALUE_ERROR, parameter,
           "is written, but the array is read-only");
  if (!framework) {
    first = value;
    framework = &owner;
    if (array.isOnGpu())
      stream = owner.getStream(array.tensor.device);
  }
  return array.tensor;
}

const TilecTensorList *Call::readList(const TilecParameter &parameter,
                                      nb::handle value) {
  auto refuseType = [&](const char *name, const char *wanted,
                        nb::handle found) {
    fail(TILEC_TYPE_ERROR,
         nb::str("error: '{}' must be {}, but is of type {}")
             .format(name, wanted, found.type().attr("__name__")));
  };
  if (!PyList_Check(value.ptr()) && !PyTuple_Check(value.ptr()))
    refuseType(parameter.name, "a list of arrays", value);
  // Another thread may change a list while the call runs.
  nb::tuple members(value);
  temporaries.push_back(members);
  lists.push_back(&parameter);
  std::pmr::polymorphic_allocator<> allocator(&memory);
  auto *tensors = allocator.allocate_object<DLTensor>(members.size());
  TilecParameter named = parameter;
  std::string name;
  for (size_t i = 0; nb::handle member : members) {
    name.assign(parameter.name).append("[" + std::to_string(i) + "]");
    named.name = name.c_str();
    const Framework *owner = Framework::find(member);
    if (!owner)
      refuseType(named.name, "an array", member);
    tensors[i++] = readArray(named, member, *owner);
  }
  return allocator.new_object<TilecTensorList>(tensors, members.size());
}

/// Puts an empty list among the outputs for each that was left out, of the
/// parameters before `end`, unless it has one.
void Call::addEmptyLists(size_t end) {
  for (size_t i = 0; handle.hasLists && i < end; ++i) {
    const TilecParameter *parameter = handle.parameters[i];
    if (parameter->isList && parameter->kind == TILEC_PARAMETER_OUT &&
        !parameter->optional && std::ranges::count(lists, parameter) == 0) {
      lists.push_back(parameter);
      outputs.push_back(nb::list());
    }
  }
}

const DLTensor *Call::allocate(size_t parameter, const DLTensor &wanted) {
  if (!framework) {
    first = temporaries.emplace_back(
        nb::module_::import_("numpy").attr("empty")(0));
    framework = Framework::find(first);
  }
  addEmptyLists(parameter + 1);
  nb::object output = framework->allocate(first, wanted);
  if (handle.parameters[parameter]->isList)
    nb::borrow<nb::list>(outputs.back()).append(output);
  else
    outputs.push_back(output);
  return &arrays.emplace_back(framework->view(output)).tensor;
}

void *Call::allocateScratch(size_t bytes) {
  return scratch
      .emplace_back(framework->allocateScratch(first, bytes,
                                               arrays.front().tensor.device))
      .first;
}

void Call::releaseScratch(void *memory) {
  std::erase_if(scratch,
                [&](const auto &each) { return each.first == memory; });
}

template <typename Action>
auto Call::callBack(void *context, Action action) {
  Call &call = *static_cast<Call *>(context);
  PyEval_RestoreThread(call.thread);
  decltype(action(call)) result = nullptr;
  try {
    result = action(call);
  } catch (...) {
    call.allocationError = std::current_exception();
  }
  call.thread = PyEval_SaveThread();
  return result;
}

TilecCallOptions Call::makeOptions(TilecRanks *ranks) {
  TilecCallOptions options{};
  options.size = sizeof options;
  options.stream = stream;
  options.tune = tune;
  options.ranks = ranks;
  options.context = this;
  options.isInterrupted = runSignalHandlers;
  options.warn = [](void *context, const char *message) {
    static_cast<Call *>(context)->warnings.emplace_back(message);
  };
  options.allocate = [](void *context, size_t parameter,
                        const DLTensor *wanted) {
    return callBack(
        context, [&](Call &call) { return call.allocate(parameter, *wanted); });
  };
  options.mayStandIn = [](void *context) -> int32_t {
    return callBack(context, [](Call &call) {
             return call.self.attr("_may_stand_in")().ptr();
           }) == Py_True;
  };
  if (!framework || !framework->hasStreams())
    return options;
  options.allocateScratch = [](void *context, size_t bytes, int32_t, void *) {
    return callBack(context,
                    [&](Call &call) { return call.allocateScratch(bytes); });
  };
  options.releaseScratch = [](void *context, void *memory) {
    callBack(context, [&](Call &call) {
      call.releaseScratch(memory);
      return memory;
    });
  };
  return options;
}

template <typename Function>
void Call::enterLibrary(Function function) {
  // Other threads run while this one compiles, interprets or waits to launch.
  thread = PyEval_SaveThread();
  TilecStatus status =
      function(handle.kernel, arguments.data(), arguments.size());
  PyEval_RestoreThread(thread);

  if (PyErr_Occurred())
    throw nb::python_error();
  // Tuning gets by without the memory that it asks for.
  if (status != TILEC_OK && allocationError)
    std::rethrow_exception(allocationError);
  if (status != TILEC_OK)
    fail(status, getErrorMessage());
}

TilecTiming Call::time() {
  TilecCallOptions options = makeOptions(nullptr);
  TilecTiming timing{};
  enterLibrary(
      [&](auto... call) { return tilecTimeCall(call..., &options, &timing); });
  for (const std::string &warning : warnings)
    self.attr("_warn")(decode(warning));
  return timing;
}

nb::list Call::inspect(int32_t what, const char *gpu) {
  std::vector<std::string> texts;
  auto take = [](void *list, const char *bytes, size_t count) {
    static_cast<std::vector<std::string> *>(list)->emplace_back(bytes, count);
  };
  enterLibrary([&](auto... call) {
    return tilecInspectCall(call..., what, gpu, +take, &texts);
  });
  nb::list result;
  for (const std::string &text : texts)
    result.append(what == TILEC_TILEBIN
                      ? nb::object(nb::bytes(text.data(), text.size()))
                      : decode(text));
  return result;
}

nb::object Call::run(TilecRanks *ranks) {
  TilecCallOptions options = makeOptions(ranks);
  ProfiledRange range(autograd, handle.kernel);
  enterLibrary(
      [&](auto... call) { return tilecCallKernelWith(call..., &options); });
  if (!arrays.empty() && arrays.front().isOnGpu()) {
    handle.hasRunOnGpu = true;
    // Tuning may have been refused memory, which is no cause of a later fault.
    allocationError = nullptr;
    if (!framework->hasStreams())
      enterLibrary([&](auto...) {
        return tilecSynchronize(arrays.front().tensor.device, stream);
      });
  }

  nb::object result = packOutputs();
  if (recordHistory)
    autograd->callUntraced(recordHistory, result);
  for (const std::string &warning : warnings)
    self.attr("_warn")(decode(warning));
  return result;
}

nb::object Call::packOutputs() {
  addEmptyLists(handle.positionalCount);
  if (outputs.size() <= 1)
    return outputs.empty() ? nb::none() : outputs.front();
  nb::list all;
  for (nb::handle output : outputs)
    all.append(output);
  return nb::tuple(all);
}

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
