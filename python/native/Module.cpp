/// The module `tilec._native`. tilec/_native.pyi declares what it has.

#include "python/native/Extents.h"
#include "python/native/Framework.h"
#include "python/native/Kernel.h"
#include "python/native/Launch.h"
#include "python/native/Ranks.h"
#include "python/native/Xla.h"
#include "tilec/inspect.h"

#include <array>
#include <span>

using namespace tilec::python;
using namespace nb::literals;

static nb::object convertDefault(const TilecArgument &argument) {
  switch (argument.kind) {
  case TILEC_BOOL:
    return nb::bool_(argument.value.integer != 0);
  case TILEC_INTEGER:
    return nb::int_(argument.value.integer);
  case TILEC_REAL:
    return nb::float_(argument.value.real);
  case TILEC_STRING:
    return nb::str(argument.value.string);
  case TILEC_TYPE:
    return nb::module_::import_("tilec._types")
        .attr("BY_CODE")[nb::int_(packType(argument.value.type))];
  default:
    return nb::none();
  }
}

static nb::list listParameters(const Handle &handle) {
  nb::list result;
  for (const TilecParameter *parameter : handle.parameters) {
    nb::list shape, defaults;
    for (const char *extent : std::span(parameter->shape, parameter->rank))
      shape.append(extent);
    for (const TilecArgument &value :
         std::span(parameter->defaults, parameter->defaultCount))
      defaults.append(convertDefault(value));
    result.append(nb::make_tuple(
        parameter->name, parameter->kind, parameter->optional != 0,
        parameter->type ? parameter->type : "", nb::tuple(shape),
        nb::tuple(defaults), parameter->isList != 0));
  }
  return result;
}

static nb::tuple createKernels(const nb::bytes &name, const nb::bytes &text,
                               const char *target, const char *schedule,
                               const nb::bytes &includePath, bool debug,
                               bool verbose, bool simulate) {
  TilecOptions options{};
  options.size = sizeof options;
  options.target = target;
  options.schedule = schedule;
  options.includePath = includePath.c_str();
  options.debug = debug;
  options.verbose = verbose;
  options.simulate = simulate;

  nb::list handles;
  TilecStatus status = tilecCreateKernels(
      name.c_str(), text.c_str(), text.size(), &options,
      [](void *list, TilecKernel *kernel) {
        static_cast<nb::list *>(list)->append(
            nb::cast(new Handle(kernel), nb::rv_policy::take_ownership));
      },
      &handles);
  return nb::make_tuple(static_cast<int>(status),
                        status == TILEC_OK ? nb::str("") : getErrorMessage(),
                        handles);
}

static nb::tuple deriveKernel(const Handle &handle, const char *how) {
  TilecKernel *derived = nullptr;
  if (TilecStatus status = tilecDeriveKernel(handle.kernel, how, &derived))
    return nb::make_tuple(static_cast<int>(status), getErrorMessage());
  return nb::make_tuple(
      0, nb::cast(new Handle(derived), nb::rv_policy::take_ownership));
}

static nb::list listBuiltins() {
  nb::list names;
  while (const char *name = tilecGetBuiltinName(names.size()))
    names.append(name);
  return names;
}

NB_MODULE(_native, module) { // NOLINT: the macro's own code.
  // Operators and caches rightly hold kernels until the process ends.
  nb::set_leak_warnings(false);
  module.attr("version") = TILEC_VERSION;
  module.def("create_kernels", createKernels, "name"_a, "text"_a, "target"_a,
             "schedule"_a, "include_path"_a, "debug"_a, "verbose"_a,
             "simulate"_a);

  module.def("list_builtins", listBuiltins);
  module.def("get_default_stream", [](int32_t type) {
    return tilecGetDefaultStream(static_cast<DLDeviceType>(type));
  });
  module.def("stop_background", tilecStopBackground,
             nb::call_guard<nb::gil_scoped_release>());
  module.def("call_plainly", callPlainly);
  module.def("inspect", inspectKernel);
  module.def("rehearse", rehearseKernel);
  module.def("time", timeKernel);

  nb::class_<Handle>(module, "Handle")
      .def_prop_ro(
          "name",
          [](const Handle &self) { return tilecGetKernelName(self.kernel); })
      .def("derive", deriveKernel)
      .def("list_parameters", listParameters)
      .def("evaluate_extent", evaluateExtent)
      .def(
          "count_variants",
          [](const Handle &self) { return tilecCountVariants(self.kernel); },
          nb::call_guard<nb::gil_scoped_release>());

  static std::array<PyType_Slot, 2> slots{
      {{Py_tp_call, reinterpret_cast<void *>(callKernel)}, {0, nullptr}}};
  nb::class_<Callable>(module, "Callable", nb::type_slots(slots.data()))
      .def(nb::init<>())
      .def_rw("_handle", &Callable::handle)
      .def_rw("_tune", &Callable::tune);

  defineLaunch(module);
  defineRanks(module);
  defineXla(module);
}
