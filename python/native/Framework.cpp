#include "python/native/Framework.h"

#include <algorithm>
#include <bit>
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
      allocateMemory(python.attr("allocate_scratch")),
      isNegated(python.attr("is_negated")),
      abstract(nb::cast<bool>(python.attr("is_abstract"))),
      knowsStreams(nb::cast<bool>(python.attr("has_streams"))) {
  if (knowsStreams)
    api = findExchangeApi(type);
  if (nb::cast<bool>(python.attr("has_autograd")))
    autograd.emplace();
  if (nb::object shortcut = python.attr("find_shortcut")(type);
      !shortcut.is_none()) {
    allocateQuickly = shortcut[0];
    elementTypes = shortcut[1];
    getCurrentGpu = shortcut[2];
  }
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

/// Only that part of a conjugate is a negated view, and asking takes long.
static bool mayBeImaginaryPart(const DLTensor &tensor) {
  for (int dim = 0; tensor.strides && dim < tensor.ndim; ++dim)
    if (tensor.strides[dim] % 2 != 0 && tensor.shape[dim] > 1)
      return false;
  return tensor.dtype.code == kDLFloat;
}

/// CuPy divides a negative stride by the element's size as if it were unsigned.
static void restoreSigns(const DLTensor &tensor) {
  int64_t bytes = tensor.dtype.bits / 8;
  for (int dim = 0; bytes > 1 && tensor.strides && dim < tensor.ndim; ++dim)
    if (int64_t &stride = tensor.strides[dim]; stride > INT64_MAX / bytes)
      stride =
          static_cast<int64_t>(static_cast<uint64_t>(stride) * bytes) / bytes;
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
    restoreSigns(result.tensor);
    if (nb::object type = exported[1]; !type.is_none())
      result.tensor.dtype = unpackType(nb::cast<int>(type));
    result.isReadOnly |= nb::cast<bool>(exported[2]);
  }
  if (!isNegated.is_none() && mayBeImaginaryPart(result.tensor) &&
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

static nb::object makeTuple(const int64_t *values, int count) {
  nb::object tuple = nb::steal(PyTuple_New(count));
  if (!tuple)
    throw nb::python_error();
  for (int i = 0; i < count; ++i)
    PyTuple_SetItem(tuple.ptr(), i, nb::int_(values[i]).release().ptr());
  return tuple;
}

nb::object Framework::allocate(nb::handle like, const DLTensor &wanted) const {
  nb::object shape = makeTuple(wanted.shape, wanted.ndim),
             strides = makeTuple(wanted.strides, wanted.ndim);
  int code = packType(wanted.dtype),
      gpu = wanted.device.device_type == kDLCPU ? -1 : wanted.device.device_id;
  if (allocateQuickly && gpu >= 0 &&
      std::count(wanted.shape, wanted.shape + wanted.ndim, 0) == 0 &&
      (getCurrentGpu.is_none() || nb::cast<int>(getCurrentGpu()) == gpu))
    return allocateQuickly(shape, strides, elementTypes[nb::int_(code)]);
  return allocateArray(like, shape, strides, code, gpu);
}

std::pair<void *, nb::object>
Framework::allocateScratch(nb::handle like, size_t bytes,
                           DLDevice device) const {
  if (!allocateMemory.is_none()) {
    nb::object lent = allocateMemory(bytes, device.device_id);
    return {std::bit_cast<void *>(nb::cast<uintptr_t>(lent[1])), lent[0]};
  }
  int64_t extent = static_cast<int64_t>(bytes), stride = 1;
  nb::object array = allocate(
      like, {nullptr, device, 1, {kDLUInt, 8, 1}, &extent, &stride, 0});
  DLTensor tensor = view(array).tensor;
  return {static_cast<std::byte *>(tensor.data) + tensor.byte_offset, array};
}

} // namespace tilec::python
