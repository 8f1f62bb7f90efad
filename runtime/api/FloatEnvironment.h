/// IEEE arithmetic for a call, whatever its thread has been set to.

#ifndef TILEC_RUNTIME_API_FLOATENVIRONMENT_H
#define TILEC_RUNTIME_API_FLOATENVIRONMENT_H

#include <cfenv>
#include <limits>
#include <optional>

namespace tilec::api {

/// Loading any library that was linked with -ffast-math makes a thread flush
/// subnormals to zero, which would change what is folded and interpreted.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    // Saving the environment takes far longer than trying it.
    volatile float least = std::numeric_limits<float>::denorm_min();
    if (least + least != 0 && std::fegetround() == FE_TONEAREST)
      return;
    std::fegetenv(&callers.emplace());
    std::fesetenv(FE_DFL_ENV);
  }

  DefaultFloatEnvironment(const DefaultFloatEnvironment &) = delete;
  DefaultFloatEnvironment &operator=(const DefaultFloatEnvironment &) = delete;

  ~DefaultFloatEnvironment() {
    if (callers)
      std::fesetenv(&*callers);
  }

private:
  std::optional<std::fenv_t> callers;
};

} // namespace tilec::api

#endif // TILEC_RUNTIME_API_FLOATENVIRONMENT_H
