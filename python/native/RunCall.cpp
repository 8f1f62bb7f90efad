/// Takes a call into the library, and answers what that asks meanwhile.

#include "python/native/Call.h"

#include <algorithm>

namespace tilec::python {
namespace {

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

} // namespace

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

nb::object Call::rehearse() {
  TilecCallOptions options = makeOptions(nullptr);
  options.rehearse = 1;
  enterLibrary(
      [&](auto... call) { return tilecCallKernelWith(call..., &options); });
  return packOutputs();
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

} // namespace tilec::python
