#ifndef TILEC_PYTHON_NATIVE_CALL_H
#define TILEC_PYTHON_NATIVE_CALL_H

#include "python/native/Framework.h"
#include "python/native/Kernel.h"
#include "tilec/inspect.h"

#include <array>
#include <list>
#include <memory_resource>
#include <string>

namespace tilec::python {

/// Thrown on meeting an array without memory, such as torch.compile makes.
struct AbstractArray {};
/// Thrown on finding that PyTorch wants to know of the call.
struct Watched {};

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
  /// The same, but it only starts to compile.
  nb::object rehearse();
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

} // namespace tilec::python

#endif // TILEC_PYTHON_NATIVE_CALL_H
