#ifndef TILEC_PYTHON_NATIVE_LAUNCH_H
#define TILEC_PYTHON_NATIVE_LAUNCH_H

#include <nanobind/nanobind.h>

namespace tilec::python {

/// Adds `launch` and `inspect_launch`, which call a kernel on bare memory as
/// Triton does: no array's type counts, and no library hears of a write.
void defineLaunch(nanobind::module_ &module);

} // namespace tilec::python

#endif // TILEC_PYTHON_NATIVE_LAUNCH_H
