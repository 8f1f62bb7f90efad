#include "compiler/targets/amd/Gpu.h"

#include "compiler/target/FittedRates.h"
#include "compiler/targets/amd/Banks.h"
#include "compiler/targets/amd/RocdlEmitter.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::amd {

/// A CU's SIMDs, and the registers that each has for a lane. Arithmetic can
/// name only half of those.
constexpr int64_t kSimds = 4, kSimdRegisters = 512;

static Gpu describe(StringRef name, int64_t sharedBytes) {
  return {name,
          {.lanes = kWaveLanes,
           .warps = 16,
           .sharedBytes = sharedBytes,
           .reservedBytes = 0,
           .passBytes = 128,
           .residentRegisters = kSimds * kSimdRegisters * kWaveLanes,
           .registerStep = 8,
           .residentWarps = 32,
           .residentCtas = 32,
           .hasProducers = false,
           .reachesPeers = false,
           .scalesBlocks = name == "gfx950",
           .multipliesFnuz = name == "gfx942",
           .lacksOcpDots = name == "gfx942"}};
}

ArrayRef<Gpu> listGpus() {
  // Never destroyed, since other threads may compile while the process ends.
  static const auto &gpus = *new std::array{describe("gfx942", 64 << 10),
                                            describe("gfx950", 160 << 10)};
  return gpus;
}

const Gpu *findGpu(StringRef name) {
  const auto *found = llvm::find_if(
      listGpus(), [&](const Gpu &gpu) { return gpu.getName() == name; });
  return found == listGpus().end() ? nullptr : found;
}

/// No timing bears these out. A CU has half an SM's ALUs, and MFMAs wait for no
/// faster form.
static constexpr Rates adapt(double sharedRate) {
  Rates rates = kFittedRates;
  rates.warpWideShare = 1;
  rates.aluRate /= 2;
  rates.sharedRate = sharedRate;
  return rates;
}

/// The cache is the one that all dies share. In the order of `listGpus`.
// clang-format off
constexpr std::array<Machine, 2> kMachines{{
    {"mi300x", "gfx942", 304, 2.1, 5.3, 256, {2615, 1307, 654, 163, 163, 82}, 448, 50, adapt(128)},
    {"mi355x", "gfx950", 256, 2.4, 8,   256, {5000, 2500, 157, 79, 157, 79},  538, 50, adapt(256)},
}};
// clang-format on

ArrayRef<Machine> listMachines() { return kMachines; }

const Machine &Gpu::getTypicalMachine() const { return kMachines[isGfx950()]; }

void Gpu::addDialects(DialectRegistry &registry) const {
  registry.insert<AmdDialect>();
}

GpuAttr Gpu::getAttr(MLIRContext *context) const {
  return ChipAttr::get(context, getName());
}

/// A producer would take an equal share of the registers.
SmallVector<RolesAttr> Gpu::listRoles(MLIRContext *context, int64_t warps,
                                      int64_t itemCtas, int64_t resident,
                                      bool) const {
  // No count of tiles sees the factors of MFMAs on their way from LDS, nor on
  // gfx942 the many steps of a conversion.
  int64_t unseen = isGfx950() ? 32 : 64,
          perSimd = std::max<int64_t>(
              llvm::divideCeilSigned(warps, kSimds) * resident, 2);
  return {RolesAttr::get(context, warps, /*producer_warps=*/0,
                         /*only_bulk=*/false, itemCtas,
                         (kSimdRegisters / perSimd / 8 * 8) - unseen,
                         /*given_up=*/0,
                         /*gained=*/0, resident, /*issuer_warps=*/0)};
}

BufferTraffic Gpu::estimateTraffic(const Layout &layout,
                                   BufferType buffer) const {
  return countTraffic(*this, {layout, buffer, /*isWrite=*/false},
                      getUsualSwizzle(buffer));
}

std::unique_ptr<Emitter> Gpu::createEmitter(ThreadBuilder &b) const {
  return std::make_unique<RocdlEmitter>(b, *this);
}

void Gpu::addDeviceDialects(DialectRegistry &registry) const {
  registry.insert<ROCDL::ROCDLDialect>();
}

void Gpu::addTranslations(DialectRegistry &registry) const {
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerROCDLDialectTranslation(registry);
}

} // namespace tilec::amd
