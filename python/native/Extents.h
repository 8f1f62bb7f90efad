#ifndef TILEC_PYTHON_NATIVE_EXTENTS_H
#define TILEC_PYTHON_NATIVE_EXTENTS_H

#include "python/native/Kernel.h"

namespace tilec::python {

/// The extent of a tensor parameter along `dim`, in Python's own numbers.
/// `lookUp` takes a name, and `operators` has a function for each operation.
nb::object evaluateExtent(const Handle &handle, size_t parameter, size_t dim,
                          nb::handle lookUp, nb::handle operators);

} // namespace tilec::python

#endif // TILEC_PYTHON_NATIVE_EXTENTS_H
