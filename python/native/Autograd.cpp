#include "python/native/Autograd.h"

namespace tilec::python {

static nb::object own(PyObject *result) {
  if (!result)
    throw nb::python_error();
  return nb::steal(result);
}

static bool ask(nb::handle question) {
  return PyObject_IsTrue(own(PyObject_CallNoArgs(question.ptr())).ptr());
}

static nb::object getNamed(const Invocation &call) {
  return call.named ? nb::borrow(call.named) : nb::object(nb::dict());
}

Autograd::Autograd()
    : state(nb::module_::import_("tilec._torch.state")),
      refusals(nb::module_::import_("tilec._torch.refusals")),
      forwardMode(refusals.attr("forward_ad")),
      levelName(own(PyUnicode_InternFromString("_current_level"))),
      profiler(state.attr("profiler")),
      profilingName(own(PyUnicode_InternFromString("_is_profiler_enabled"))),
      anyRequiresGrad(state.attr("any_requires_grad")),
      countDispatchModes(state.attr("count_dispatch_modes")),
      incrementVersions(state.attr("increment_versions")),
      isGradEnabled(state.attr("is_grad_enabled")),
      isJitTracing(state.attr("is_jit_tracing")),
      isTransforming(state.attr("is_transforming")),
      setFrameCompiler(state.attr("set_frame_compiler")) {}

bool Autograd::isInMode() const {
  return nb::cast<int>(nb::getattr(forwardMode, levelName)) >= 0 ||
         ask(countDispatchModes) || ask(isTransforming) || ask(isJitTracing);
}

bool Autograd::requiresGrad(const Invocation &call) const {
  return own(PyObject_Call(anyRequiresGrad.ptr(), call.positional.ptr(),
                           call.named.ptr()))
      .is(Py_True);
}

bool Autograd::isWatching(const Invocation &call) const {
  return isInMode() || (requiresGrad(call) && ask(isGradEnabled));
}

void Autograd::checkModes(const Invocation &call) const {
  if (isInMode())
    callUntraced(refusals.attr("check_modes"), call.name, call.positional,
                 getNamed(call));
}

nb::object Autograd::begin(const Invocation &call,
                           std::span<const nb::handle> written, bool hasLists,
                           bool mayBeWatched) const {
  nb::object tensors = own(PyTuple_New(std::ssize(written)));
  for (Py_ssize_t i = 0; nb::handle tensor : written)
    PyTuple_SetItem(tensors.ptr(), i++, tensor.inc_ref().ptr());

  nb::object finish;
  // `requiresGrad` misses the tensors in lists, which `begin_call` finds.
  if ((hasLists || (mayBeWatched && requiresGrad(call))) && ask(isGradEnabled))
    finish = callUntraced(refusals.attr("begin_call"), call.name,
                          call.positional, getNamed(call), tensors);
  if (!written.empty())
    incrementVersions(tensors);
  return finish;
}

} // namespace tilec::python
