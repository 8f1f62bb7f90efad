#ifndef TILEC_PYTHON_NATIVE_RANKS_H
#define TILEC_PYTHON_NATIVE_RANKS_H

#include <nanobind/nanobind.h>

namespace tilec::python {

/// Adds what tilec/distributed.py needs of tilec/ranks.h.
void defineRanks(nanobind::module_ &module);

} // namespace tilec::python

#endif // TILEC_PYTHON_NATIVE_RANKS_H
