#ifndef TILEC_RUNTIME_SUPPORT_CUDARELEASE_H
#define TILEC_RUNTIME_SUPPORT_CUDARELEASE_H

#include <string>
#include <string_view>

namespace tilec {

/// A release of CUDA, as a driver or a ptxas belongs to.
struct CudaRelease {
  int major = 0, minor = 0;

  auto operator<=>(const CudaRelease &) const = default;
  std::string format() const {
    return std::to_string(major) + "." + std::to_string(minor);
  }

  /// The first that reads a version of PTX, such as 82 for 8.2.
  static CudaRelease fromPtx(int version) {
    // PTX 8.5 served two releases.
    return {(version / 10) + 4,
            (version % 10) + (version > 85 && version < 90)};
  }
  /// The first that reads the `.version` of `ptx`.
  static CudaRelease findFor(std::string_view ptx);
};

/// The oldest driver and ptxas that tilec works with.
inline constexpr CudaRelease kOldestCuda{12, 0};

inline CudaRelease CudaRelease::findFor(std::string_view ptx) {
  size_t at = ptx.find(".version ");
  if (at == std::string_view::npos || ptx.size() < at + 12)
    return kOldestCuda;
  return fromPtx((10 * (ptx[at + 9] - '0')) + ptx[at + 11] - '0');
}

} // namespace tilec

#endif // TILEC_RUNTIME_SUPPORT_CUDARELEASE_H
