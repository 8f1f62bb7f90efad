#ifndef TILEC_ERROR_H
#define TILEC_ERROR_H

#include <stdexcept>

namespace tilec {

/// A fault in the user's program, arguments or machine. The message is
/// complete, and is meant to be shown as it is.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace tilec

#endif // TILEC_ERROR_H
