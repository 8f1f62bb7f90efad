#ifndef TILEC_RUNTIME_SUPPORT_CDRIVER_H
#define TILEC_RUNTIME_SUPPORT_CDRIVER_H

#include <string_view>

namespace tilec {

/// What emitted C says of a GPU's driver, and the C that calls it.
struct CDriver {
  std::string_view name, streamType, support;
};

} // namespace tilec

#endif // TILEC_RUNTIME_SUPPORT_CDRIVER_H
