/// `printf` and failed assertions, as they are for every vendor's code.

#ifndef TILEC_SIMULATOR_PRINTING_H
#define TILEC_SIMULATOR_PRINTING_H

#include <cstdint>
#include <string>

namespace tilec::sim {

class Warp;

/// The values that follow a format, in order.
class PrintArguments {
public:
  virtual ~PrintArguments() = default;

  virtual uint64_t takeNumber(size_t bytes) = 0;
  virtual std::string takeString() = 0;
};

/// What `printf` would write. A format that it cannot follow fails `warp`.
std::string formatMessage(const Warp &warp, const std::string &format,
                          PrintArguments &arguments);

std::string describeFailedAssertion(const Warp &warp, unsigned lane,
                                    std::string_view message);

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_PRINTING_H
