/// What every function of the C interface does with its arguments and errors.

#ifndef TILEC_RUNTIME_API_GUARD_H
#define TILEC_RUNTIME_API_GUARD_H

#include "runtime/api/FloatEnvironment.h"
#include "tilec/Error.h"
#include "tilec/tilec.h"

#include <algorithm>
#include <cstring>
#include <string>

namespace tilec::api {

inline thread_local std::string lastError;

inline TilecStatus report(TilecStatus status, std::string message) {
  lastError = std::move(message);
  return status;
}

/// No exception may cross the C interface.
template <typename Action>
TilecStatus guard(const Action &action) {
  DefaultFloatEnvironment environment;
  try {
    action();
    return TILEC_OK;
  } catch (const TypeError &error) {
    return report(TILEC_TYPE_ERROR, error.what());
  } catch (const ValueError &error) {
    return report(TILEC_VALUE_ERROR, error.what());
  } catch (const CompileError &error) {
    return report(TILEC_COMPILE_ERROR, error.what());
  } catch (const Error &error) {
    return report(TILEC_ERROR, error.what());
  } catch (const Interrupted &interrupt) {
    return report(TILEC_INTERRUPTED, interrupt.what());
  } catch (const std::bad_alloc &) {
    return report(TILEC_ERROR, "error: out of memory");
  } catch (const std::exception &error) {
    return report(TILEC_INTERNAL_ERROR,
                  std::string("internal error in tilec: ") + error.what());
  }
}

inline void require(bool isGiven, const char *name) {
  if (!isGiven)
    throw ValueError(std::string("error: '") + name + "' is null");
}

/// Members that the caller's version lacks are zero, and those that this
/// version lacks must be. So a new one must begin past the old size, and not in
/// its padding.
template <typename Options>
Options readOptions(const Options *given, const char *type) {
  Options options{}; // NOLINT(bugprone-invalid-enum-*): checked later.
  if (given && given->size < sizeof given->size)
    throw ValueError(std::string("error: the options' 'size' must be sizeof(") +
                     type + ")");
  const auto *bytes = reinterpret_cast<const char *>(given);
  for (size_t i = sizeof options; given && i < given->size; ++i)
    if (bytes[i])
      throw ValueError(std::string("error: this ") + type +
                       " sets a member that needs a later version of tilec");
  if (given)
    std::memcpy(&options, given, std::min(given->size, sizeof options));
  return options;
}

inline bool isSet(const char *text) { return text && *text; }

} // namespace tilec::api

#endif // TILEC_RUNTIME_API_GUARD_H
