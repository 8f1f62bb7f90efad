#include "python/native/Ranks.h"

#include "python/native/Kernel.h"
#include "tilec/ranks.h"

#include <nanobind/ndarray.h>

#include <bit>

namespace tilec::python {
namespace {

/// Other threads run meanwhile, since they may be the ranks that it waits for.
void run(const auto &action) {
  PyThreadState *thread = PyEval_SaveThread();
  TilecStatus status = action();
  PyEval_RestoreThread(thread);
  if (PyErr_Occurred())
    throw nb::python_error();
  if (status == TILEC_OK)
    return;
  nb::object error =
      nb::module_::import_("tilec._errors")
          .attr("make_error")(static_cast<int>(status), getErrorMessage());
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

struct Ranks {
  Ranks(int deviceType, int ordinal, int rank, int world, double timeout,
        const char *name, bool multicast)
      : device{static_cast<DLDeviceType>(deviceType), ordinal}, world(world) {
    TilecRanksOptions options{
        sizeof options,    device, rank, world, timeout, name, !multicast,
        runSignalHandlers, nullptr};
    run([&] { return tilecCreateRanks(&options, &ranks, &handle); });
  }
  Ranks(const Ranks &) = delete;
  Ranks &operator=(const Ranks &) = delete;
  ~Ranks() {
    nb::error_scope noErrorEscapes;
    nb::gil_scoped_release release;
    tilecDestroyRanks(ranks);
  }

  nb::bytes getHandle() const { return nb::bytes(&handle, sizeof handle); }

  void connect(const nb::bytes &handles) const {
    const auto *first = static_cast<const TilecRankHandle *>(handles.data());
    size_t count = handles.size() / sizeof handle;
    run([&] { return tilecConnectRanks(ranks, first, count); });
  }

  nb::tuple allocate(size_t bytes) const {
    void *data = nullptr;
    size_t pitch = 0;
    run([&] { return tilecAllocatePeers(ranks, bytes, &data, &pitch); });
    return nb::make_tuple(std::bit_cast<uintptr_t>(data), pitch);
  }

  /// The tensor keeps `owner` alive.
  nb::ndarray<nb::pytorch, uint8_t> view(uintptr_t address, size_t pitch,
                                         nb::handle owner) const {
    return {
        std::bit_cast<void *>(address), {world, pitch},     owner,           {},
        nb::dtype<uint8_t>(),           device.device_type, device.device_id};
  }

  void free(uintptr_t address) const {
    run([&] { return tilecFreePeers(ranks, std::bit_cast<void *>(address)); });
  }

  void meet(const char *intent) const {
    run([&] { return tilecMeetRanks(ranks, intent); });
  }

  void check() const {
    run([&] { return tilecCheckRanks(ranks); });
  }

  nb::object call(nb::pointer_and_handle<Callable> kernel,
                  const nb::tuple &positional, const nb::dict &named) const {
    PyObject *result =
        callAmong(ranks, kernel.h.ptr(), positional.ptr(), named.ptr());
    if (!result)
      throw nb::python_error();
    return nb::steal(result);
  }

  DLDevice device;
  size_t world;
  TilecRanks *ranks = nullptr;
  TilecRankHandle handle{};
};

} // namespace

void defineRanks(nb::module_ &module) {
  nb::class_<Ranks>(module, "Ranks")
      .def(nb::init<int, int, int, int, double, const char *, bool>())
      .def_prop_ro("handle", &Ranks::getHandle)
      .def("connect", &Ranks::connect)
      .def("allocate", &Ranks::allocate)
      .def("view", &Ranks::view)
      .def("free", &Ranks::free)
      .def("meet", &Ranks::meet)
      .def("check", &Ranks::check)
      .def("call", &Ranks::call);
}

} // namespace tilec::python
