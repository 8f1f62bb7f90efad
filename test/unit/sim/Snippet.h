#ifndef TILEC_TEST_UNIT_SIM_SNIPPET_H
#define TILEC_TEST_UNIT_SIM_SNIPPET_H

#include "runtime/plan/Device.h"
#include "simulator/Text.h"

#include <optional>
#include <string>
#include <vector>

namespace tilec::sim {

using Bytes = std::vector<std::byte>;

/// A few lines of PTX, and what it takes to run them as a kernel on any device.
///
/// The body finds `%in` and `%out` (global addresses), `%map` (a tensor map),
/// `%t` (the thread), `%cta`, `%smem` (1024-aligned shared memory), `%first`
/// (true in thread 0) and `%second` (true in the second warp). It may use `%p`,
/// `%h`, `%r` and `%rd` with a number, of 1, 16, 32 and 64 bits.
struct Snippet {
  std::string body;
  LaunchShape shape{32, 1, 4096};
  uint32_t clusters = 1;
  Bytes input = Bytes(4096);
  /// As it is before the launch.
  Bytes output = Bytes(4096);
  /// Its address is an offset in the input, or the output if `mapsOutput`.
  std::optional<TensorMap> map;
  bool mapsOutput = false;
  /// What stands before the kernel, and between its parameters and its body.
  std::string declarations;
  std::string directives;

  std::string getPtx() const;
  /// Returns the output.
  Bytes run(Device &device) const;
};

} // namespace tilec::sim

#endif // TILEC_TEST_UNIT_SIM_SNIPPET_H
