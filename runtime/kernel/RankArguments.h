/// The implied parameters of a kernel with `Peers`, besides `kRank` and
/// `kWorld`. All have defaults.

#ifndef TILEC_RUNTIME_KERNEL_RANKARGUMENTS_H
#define TILEC_RUNTIME_KERNEL_RANKARGUMENTS_H

#include "runtime/kernel/Specialization.h"

namespace tilec {

/// A `Const` that says whether every `Peers` has a multicast address.
inline constexpr std::string_view kMulticast = "multicast()";

/// The `i64` that holds the multicast address of the copies in `peers`.
inline std::string getMulticastName(std::string_view peers) {
  return "multicast(" + std::string(peers) + ")";
}

inline bool hasMulticast(const Specialization &specialization) {
  auto found = specialization.constants.find(std::string(kMulticast));
  return found != specialization.constants.end() &&
         found->second == Constant(true);
}

/// The `i64` nanoseconds after which a wait fails the kernel.
inline constexpr std::string_view kTimeout = "timeout()";
inline constexpr int64_t kDefaultTimeout = 20'000'000'000;

/// An `i64` that is 0, or the address of a `u64`. A wait that has lasted over
/// `kQuietWait` nanoseconds keeps writing there how long it has lasted.
inline constexpr std::string_view kWatch = "watch()";
inline constexpr int64_t kQuietWait = 10'000'000;

/// Whether `parameter` is one of these, which the runtime fills in.
inline bool isPrivate(std::string_view parameter) {
  return parameter.ends_with(')') && parameter != kRank && parameter != kWorld;
}

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_RANKARGUMENTS_H
