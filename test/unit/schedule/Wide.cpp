#include "test/unit/schedule/Wide.h"

#include "test/unit/schedule/WideDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "test/unit/schedule/WideAttrs.h.inc"

using namespace mlir;
using namespace tilec::tilegpu;

#include "test/unit/schedule/WideDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "test/unit/schedule/WideAttrs.cpp.inc"

namespace tilec::wide {

void WideDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "test/unit/schedule/WideAttrs.cpp.inc"
      >();
}

namespace {

constexpr Rates kRates = [] {
  Rates rates{};
  rates.warpWideShare = 1;
  rates.aluRate = 128;
  rates.pause = 0.1;
  return rates;
}();
constexpr Machine kMachine{
    "wide", "wide", 256, 2, 4, 32, {2000, 1000, 500, 100, 50}, 64, 25, kRates};

struct WideTarget : Target {
  WideTarget()
      : Target("wide", {.lanes = 64,
                        .warps = 16,
                        .sharedBytes = 65536,
                        .reservedBytes = 0,
                        .passBytes = 256,
                        .residentRegisters = 131072,
                        .registerStep = 8,
                        .residentWarps = 32,
                        .residentCtas = 16}) {}

  const Machine &getTypicalMachine() const override { return kMachine; }
  void addDialects(DialectRegistry &registry) const override {
    registry.insert<WideDialect>();
  }
  GpuAttr getAttr(MLIRContext *context) const override {
    return ChipAttr::get(context);
  }
  int64_t suggestWarps(ArrayRef<tile::DotOp>) const override { return 4; }
  SmallVector<RolesAttr> listRoles(MLIRContext *context, int64_t warps,
                                   int64_t itemCtas, int64_t resident,
                                   bool) const override {
    return {RolesAttr::get(context, warps, 0, false, itemCtas, 256 / resident,
                           0, 0, resident, 0)};
  }
  Offers<CopyKind> listCopies(tile::AccessOpInterface access) const override {
    return {{ThreadsAttr::get(access.getContext())}};
  }

  /// A warp multiplies blocks of 16x16, with four rows in each lane.
  Offers<MmaOffer> listMmas(tile::DotOp dot, int64_t warps) const override {
    ArrayRef<int64_t> shape = dot.getType().getShape();
    if (shape.size() != 2 || shape[0] % 16 != 0 || shape[1] % 16 != 0)
      return {{offerFma(dot, warps)}, "block MMA", "it is not whole blocks"};
    int64_t rowWarps = std::gcd(shape[0] / 16, warps);
    Layout layout(
        {{Digit::warp(rowWarps, 1), Digit::reg(shape[0] / 16 / rowWarps),
          Digit::lane(4, 16), Digit::reg(4)},
         {Digit::reg(shape[1] / 16), Digit::lane(16, 1)}});
    return {
        {{BlockMmaAttr::get(dot.getContext()), layout}, offerFma(dot, warps)}};
  }
};

} // namespace

const Target &getTarget() {
  static const WideTarget target;
  return target;
}

} // namespace tilec::wide
