#ifndef TILEC_TEST_UNIT_HIP_STANDINMODULE_H
#define TILEC_TEST_UNIT_HIP_STANDINMODULE_H

#include "runtime/plan/Executable.h"

namespace standin::hip {

bool isCodeObjectFor(const void *image, std::string_view chip);

/// A code object that the stand-in has loaded.
class Module {
public:
  Module(tilec::Device &simulator, const void *image);

  /// Does nothing unless its assembly was found. Throws the simulator's faults.
  void run(const std::string &function, uint32_t ctas,
           const tilec::LaunchShape &shape, void *const *parameters) const;

private:
  std::optional<tilec::Variant> variant;
  std::unique_ptr<tilec::DeviceModule> simulated;
};

} // namespace standin::hip

#endif // TILEC_TEST_UNIT_HIP_STANDINMODULE_H
