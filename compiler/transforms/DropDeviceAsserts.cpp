#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileOps.h"

namespace tilec {
#define GEN_PASS_DEF_DROPDEVICEASSERTS
#include "compiler/transforms/Passes.h.inc"

namespace {
struct DropDeviceAsserts : impl::DropDeviceAssertsBase<DropDeviceAsserts> {
  void runOnOperation() override {
    getOperation()->walk([](tile::AssertOp op) {
      if (op->getParentOfType<tile::GridOp>())
        op.erase();
    });
  }
};
} // namespace
} // namespace tilec
