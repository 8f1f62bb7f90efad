#ifndef TILEC_PYTHON_NATIVE_XLA_H
#define TILEC_PYTHON_NATIVE_XLA_H

#include <nanobind/nanobind.h>

namespace tilec::python {

/// Adds what tilec/_jax.py needs to run kernels within XLA's programs.
void defineXla(nanobind::module_ &module);

} // namespace tilec::python

#endif // TILEC_PYTHON_NATIVE_XLA_H
