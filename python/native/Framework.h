#ifndef TILEC_PYTHON_NATIVE_FRAMEWORK_H
#define TILEC_PYTHON_NATIVE_FRAMEWORK_H

#include "python/native/Autograd.h"
#include "python/native/Exchange.h"

#include <nanobind/nanobind.h>

#include "tilec/tilec.h"
#include <optional>

namespace tilec::python {

namespace nb = nanobind;

/// A tensor that is borrowed from a Python array.
struct Array {
  DLTensor tensor{nullptr, {kDLCPU, 0}, 0, {}, nullptr, nullptr, 0};
  bool isReadOnly = false;
  /// Keeps the shape and strides alive, if the array itself does not.
  nb::object capsule;

  bool isOnGpu() const {
    return tilecGetDefaultStream(tensor.device.device_type) >= 0;
  }
};

/// Python writes an element type as one integer: DLPack's code, then its bits.
inline int packType(DLDataType type) { return type.code << 8 | type.bits; }
inline DLDataType unpackType(int packed) {
  return {static_cast<uint8_t>(packed >> 8), static_cast<uint8_t>(packed), 1};
}

/// How to handle the arrays of one Python type. This fronts a `Framework` of
/// tilec/_frameworks.py, and bypasses it where the type has C functions.
class Framework {
public:
  /// Null if `value` is no array. Only the first sight of a type runs Python.
  static const Framework *find(nb::handle value);

  Framework(nb::handle type, nb::object python);

  /// With a `stream` that is not the framework's own, makes it wait for
  /// `array`'s contents.
  Array view(nb::handle array, std::optional<void *> stream = {}) const;
  void *getStream(DLDevice device) const;
  /// A new array on the device of `like`.
  nb::object allocate(nb::handle like, const DLTensor &wanted) const;
  /// Memory for work in the current stream: its address, and what owns it.
  std::pair<void *, nb::object> allocateScratch(nb::handle like, size_t bytes,
                                                DLDevice device) const;
  /// Otherwise a call on a GPU must wait for its work, and cannot borrow
  /// scratch.
  bool hasStreams() const { return knowsStreams; }

  bool isSameAs(const Framework &other) const {
    return python.is(other.python);
  }
  /// Whether its arrays have a shape but no memory.
  bool isAbstract() const { return abstract; }
  /// Null but for PyTorch.
  const Autograd *getAutograd() const {
    return autograd ? &*autograd : nullptr;
  }

private:
  nb::object python;
  const ExchangeApi *api = nullptr;
  /// Its methods, of which the last two may be None.
  nb::object exportArray, getPythonStream, allocateArray, allocateMemory,
      isNegated;
  /// The parts of its `Shortcut`, if it has one.
  nb::object allocateQuickly, elementTypes, getCurrentGpu;
  bool abstract, knowsStreams;
  std::optional<Autograd> autograd;
};

} // namespace tilec::python

#endif // TILEC_PYTHON_NATIVE_FRAMEWORK_H
