/// From Python's objects to the arguments of the C interface.

#include "python/native/Call.h"

#include <utility>

namespace tilec::python {

static bool isWritten(const TilecParameter &parameter) {
  return parameter.kind == TILEC_PARAMETER_OUT ||
         parameter.kind == TILEC_PARAMETER_IN_OUT;
}

static std::string_view readText(nb::handle string) {
  Py_ssize_t size = 0;
  const char *text = PyUnicode_AsUTF8AndSize(string.ptr(), &size);
  if (!text)
    throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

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

} // namespace tilec::python
