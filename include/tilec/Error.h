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

/// An argument is missing, unknown, or of the wrong kind or element type.
class __attribute__((visibility("default"))) TypeError : public Error {
public:
  using Error::Error;
};

/// An argument or option has the wrong shape, strides, device or value.
class __attribute__((visibility("default"))) ValueError : public Error {
public:
  using Error::Error;
};

/// A fault in the kernel's source.
class __attribute__((visibility("default"))) CompileError : public Error {
public:
  using Error::Error;
};

/// The caller asked for a call to stop. This is no fault, and so no `Error`.
class __attribute__((visibility("default"))) Interrupted
    : public std::exception {
public:
  const char *what() const noexcept override { return "interrupted"; }
};

} // namespace tilec

#endif // TILEC_ERROR_H
