#ifndef TILEC_DIALECTS_TILEGPU_BANKS_H
#define TILEC_DIALECTS_TILEGPU_BANKS_H

#include "dialects/tilegpu/TileGPUOps.h"

/// How a warp reaches a buffer, and what that costs.
namespace tilec::tilegpu {

/// Shared memory serves this many bytes in a pass, 4 from each bank.
inline constexpr int64_t kPassBytes = 128;

enum class MatrixForm : uint8_t { None, Plain, Transposed };

/// Which form of `ldmatrix` and `stmatrix` moves a tile held as `layout`.
MatrixForm getMatrixForm(const Layout &layout, BufferType buffer);

/// One warp's part in writing or reading a whole buffer.
struct Traffic {
  int64_t instructions = 0, passes = 0;
  /// The passes that are needed only because lanes meet in a bank.
  int64_t conflicts = 0;
};
Traffic estimateTraffic(const Layout &layout, BufferType buffer);

} // namespace tilec::tilegpu

#endif // TILEC_DIALECTS_TILEGPU_BANKS_H
