#include "python/native/Launch.h"

#include "python/native/Framework.h"
#include "python/native/Kernel.h"
#include "tilec/inspect.h"

#include <bit>
#include <string>

namespace tilec::python {
namespace {

/// A value for each of a kernel's first parameters. That of a tensor is its
/// address, its count of elements and the code of their type.
class Arguments {
public:
  Arguments(const Handle &handle, const nb::list &values, DLDevice device) {
    if (values.size() > handle.parameters.size())
      throw nb::type_error("there are more values than parameters");
    arguments.reserve(values.size());
    rows.reserve(values.size());
    for (nb::handle value : values) {
      size_t number = arguments.size();
      arguments.push_back(read(value, device));
      if (number >= handle.positionalCount)
        arguments.back().name = handle.parameters[number]->name;
    }
  }

  /// Runs a function of the library without the GIL.
  template <typename Function>
  TilecStatus pass(const Handle &handle, Function function) const {
    TilecStatus status = TILEC_OK;
    {
      nb::gil_scoped_release release;
      status = function(handle.kernel, arguments.data(), arguments.size());
    }
    if (PyErr_Occurred())
      throw nb::python_error();
    return status;
  }

private:
  struct Row {
    DLTensor tensor;
    int64_t count;
  };

  TilecArgument read(nb::handle value, DLDevice device) {
    TilecArgument argument{nullptr, TILEC_NONE, {}};
    if (nb::isinstance<nb::tuple>(value)) {
      void *data = std::bit_cast<void *>(nb::cast<uintptr_t>(value[0]));
      DLDataType type = unpackType(nb::cast<int>(value[2]));
      Row &row = rows.emplace_back(
          DLTensor{data, device, 1, type, nullptr, nullptr, 0},
          nb::cast<int64_t>(value[1]));
      row.tensor.shape = &row.count;
      argument.kind = TILEC_TENSOR;
      argument.value.tensor = &row.tensor;
    } else if (nb::isinstance<nb::float_>(value)) {
      argument.kind = TILEC_REAL;
      argument.value.real = nb::cast<double>(value);
    } else if (nb::isinstance<nb::str>(value)) {
      argument.kind = TILEC_STRING;
      argument.value.string = nb::borrow<nb::str>(value).c_str();
    } else if (!value.is_none()) {
      argument.kind =
          nb::isinstance<nb::bool_>(value) ? TILEC_BOOL : TILEC_INTEGER;
      argument.value.integer = nb::cast<int64_t>(value);
    }
    return argument;
  }

  std::vector<TilecArgument> arguments;
  /// They never move, since `arguments` point into them.
  std::vector<Row> rows;
};

DLDevice getDevice(int32_t type, int32_t ordinal) {
  return {static_cast<DLDeviceType>(type), ordinal};
}

/// None if all went well. Otherwise a status and a message, which is a warning
/// if the status is 0.
nb::object launch(Handle &handle, const nb::list &values, int32_t deviceType,
                  int32_t ordinal, uintptr_t stream) {
  std::string warnings;
  TilecCallOptions options{};
  options.size = sizeof options;
  options.stream = std::bit_cast<void *>(stream);
  options.context = &warnings;
  options.isInterrupted = runSignalHandlers;
  options.warn = [](void *text, const char *message) {
    static_cast<std::string *>(text)->append(message);
  };
  handle.hasRunOnGpu |= deviceType != kDLCPU;
  TilecStatus status = Arguments(handle, values, getDevice(deviceType, ordinal))
                           .pass(handle, [&](auto... call) {
                             return tilecCallKernelWith(call..., &options);
                           });
  if (status != TILEC_OK)
    return nb::make_tuple(static_cast<int>(status), getErrorMessage());
  return warnings.empty() ? nb::none()
                          : nb::object(nb::make_tuple(0, warnings.c_str()));
}

/// A status, a message, and the texts of `tilecInspectCall`.
nb::tuple inspectLaunch(const Handle &handle, const nb::list &values,
                        int32_t deviceType, int32_t ordinal, int32_t what,
                        const char *gpu) {
  std::vector<std::string> texts;
  auto take = [](void *list, const char *bytes, size_t count) {
    static_cast<std::vector<std::string> *>(list)->emplace_back(bytes, count);
  };
  TilecStatus status =
      Arguments(handle, values, getDevice(deviceType, ordinal))
          .pass(handle, [&](auto... call) {
            return tilecInspectCall(call..., what, gpu, +take, &texts);
          });
  nb::list found;
  for (const std::string &text : texts)
    found.append(nb::bytes(text.data(), text.size()));
  return nb::make_tuple(static_cast<int>(status),
                        status == TILEC_OK ? nb::str("") : getErrorMessage(),
                        found);
}

} // namespace

void defineLaunch(nb::module_ &module) {
  module.def("launch", launch);
  module.def("inspect_launch", inspectLaunch);
}

} // namespace tilec::python
