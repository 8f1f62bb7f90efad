#include "python/native/Framework.h"

#include <memory>
#include <unordered_map>

namespace tilec::python {

static void *openCapsule(nb::handle capsule, const char *name) {
  return PyCapsule_IsValid(capsule.ptr(), name)
             ? PyCapsule_GetPointer(capsule.ptr(), name)
             : nullptr;
}

static const ExchangeApi *findExchangeApi(nb::handle type) {
  const auto *api = static_cast<const ExchangeApi *>(
      openCapsule(nb::getattr(type, "__dlpack_c_exchange_api__", nb::none()),
                  "dlpack_exchange_api"));
  while (api && api->version.major != 1)
    api = api->older;
  return api && api->view ? api : nullptr;
}

const Framework *Framework::find(nb::handle value) {
  // Never destroyed, since Python is gone by the time that it would be.
  static auto &known =
      *new std::unordered_map<PyObject *, std::unique_ptr<Framework>>;
  nb::handle type = value.type();
  if (auto found = known.find(type.ptr()); found != known.end())
    return found->second.get();

  nb::object python =
      nb::module_::import_("tilec._frameworks").attr("find_framework")(type);
  auto framework =
      python.is_none() ? nullptr : std::make_unique<Framework>(type, python);
  // The reference keeps another type from taking this one's address.
  return known.try_emplace(type.inc_ref().ptr(), std::move(framework))
      .first->second.get();
}

Framework::Framework(nb::handle type, nb::object source)
    : python(std::move(source)), exportArray(python.attr("export")),
      getPythonStream(python.attr("get_stream")),
      allocateArray(python.attr("allocate")),
      isNegated(python.attr("is_negated")), wait(python.attr("wait")),
      abstract(nb::cast<bool>(python.attr("is_abstract"))) {
  if (nb::cast<bool>(python.attr("has_streams")))
    api = findExchangeApi(type);
}

static Array readCapsule(nb::object capsule) {
  if (const auto *versioned = static_cast<const VersionedTensor *>(
          openCapsule(capsule, "dltensor_versioned"));
      versioned && versioned->version.major == 1)
    return {versioned->tensor,
            (versioned->flags &
             (VersionedTensor::kReadOnly | VersionedTensor::kCopied)) != 0,
            std::move(capsule)};
  if (const auto *plain =
          static_cast<const DLTensor *>(openCapsule(capsule, "dltensor")))
    return {*plain, false, std::move(capsule)};
  throw nb::buffer_error("its __dlpack__ gave no DLPack capsule");
}

Array Framework::view(nb::handle array, std::optional<void *> stream) const {
  Array result;
  if (api && !stream) {
    if (api->view(array.ptr(), &result.tensor) != 0)
      throw nb::python_error();
  } else {
    nb::object number = stream ? nb::int_(reinterpret_cast<uintptr_t>(*stream))
                               : nb::object(nb::none());
    nb::object exported = exportArray(array, number);
    result = readCapsule(exported[0]);
    if (nb::object type = exported[1]; !type.is_none())
      result.tensor.dtype = unpackType(nb::cast<int>(type));
    result.isReadOnly |= nb::cast<bool>(exported[2]);
  }
  // Only the imaginary part of a conjugate is such a view.
  if (result.tensor.dtype.code == kDLFloat && !isNegated.is_none() &&
      isNegated(array).is(Py_True))
    throw nb::buffer_error("it is a negated view; pass its resolve_neg()");
  return result;
}

void *Framework::getStream(DLDevice device) const {
  if (!api)
    return reinterpret_cast<void *>(
        nb::cast<uintptr_t>(getPythonStream(device.device_id)));
  void *stream = nullptr;
  if (api->getStream(device.device_type, device.device_id, &stream) != 0)
    throw nb::python_error();
  return stream;
}

nb::object Framework::allocate(nb::handle like, const DLTensor &wanted) const {
  nb::object shape = nb::steal(PyTuple_New(wanted.ndim));
  if (!shape)
    throw nb::python_error();
  for (int dim = 0; dim < wanted.ndim; ++dim)
    PyTuple_SetItem(shape.ptr(), dim,
                    nb::int_(wanted.shape[dim]).release().ptr());
  return allocateArray(like, shape, packType(wanted.dtype));
}

void Framework::finish(DLDevice device) const {
  if (!wait.is_none())
    wait(device.device_id);
}

} // namespace tilec::python
