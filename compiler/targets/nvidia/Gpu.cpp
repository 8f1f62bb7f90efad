#include "compiler/targets/nvidia/Gpu.h"

#include "compiler/targets/nvidia/Attrs.h"
#include "compiler/targets/nvidia/Fragments.h"
#include "compiler/targets/nvidia/PtxEmitter.h"
#include "compiler/targets/nvidia/ptx/EmitPtx.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

static Gpu describe(StringRef name, int capability, int leastPtxVersion,
                    int64_t sharedBytes) {
  bool hasClusters = capability == 90 || capability == 100,
       isLarge = hasClusters || capability == 80;
  int64_t issuerBytes = capability == 100 ? 640 : 0;
  return {name,
          capability,
          leastPtxVersion,
          {.lanes = kWarpLanes,
           .warps = 32,
           .sharedBytes = sharedBytes - issuerBytes,
           .reservedBytes = 1024 + issuerBytes,
           .passBytes = 128,
           .residentRegisters = 65536,
           .registerStep = 8,
           .residentWarps = isLarge ? 64 : 48,
           .residentCtas = isLarge ? 32 : 24,
           .clusterCtas = hasClusters ? 8 : 1,
           .pairsCtas = capability == 100,
           .stealsWork = capability == 100,
           .overlapsLaunches = hasClusters,
           .reachesAllRanks = capability >= 90,
           .callsSlowDots = capability == 90,
           .scalesBlocks = capability >= 100,
           .runsPtx = true}};
}

ArrayRef<Gpu> listGpus() {
  // Never destroyed, since other threads may compile while the process ends.
  static const auto &gpus =
      *new std::array{describe("sm_90a", 90, 80, 232448),
                      describe("sm_80", 80, 80, 166912),
                      describe("sm_86", 86, 80, 101376),
                      describe("sm_89", 89, 80, 101376),
                      describe("sm_100f", 100, 88, 232448),
                      describe("sm_120", 120, 87, 101376)};
  return gpus;
}

const Gpu *findGpu(StringRef name) {
  const auto *found = llvm::find_if(
      listGpus(), [&](const Gpu &gpu) { return gpu.getName() == name; });
  return found == listGpus().end() ? nullptr : found;
}

void Gpu::addDialects(DialectRegistry &registry) const {
  registry.insert<NvidiaDialect>();
}

GpuAttr Gpu::getAttr(MLIRContext *context) const {
  return ChipAttr::get(context, getName());
}

SmallVector<RolesAttr> Gpu::listRoles(MLIRContext *context, int64_t warps,
                                      int64_t itemCtas, int64_t resident,
                                      bool withIssuers) const {
  // Each quarter of an SM has 512 registers for each lane, dealt out in eights.
  auto share = [](int64_t registers, int64_t among) {
    return registers / among / 8 * 8;
  };
  auto offer = [&](int64_t producerWarps, bool onlyTma) {
    // Issuers fill up the group of a producer that needs only one warp.
    int64_t issuerWarps = withIssuers ? kGroupWarps - onlyTma : 0;
    producerWarps -= onlyTma ? issuerWarps : 0;
    int64_t helpers = llvm::divideCeilSigned(producerWarps + issuerWarps,
                                             kGroupWarps),
            groups = llvm::divideCeilSigned(warps + producerWarps + issuerWarps,
                                            kGroupWarps),
            entry = std::min<int64_t>(share(512, groups * resident), 255),
            gained = 0, givenUp = 0;
    if (hasSetmaxnreg() && helpers > 0 && warps % kGroupWarps == 0 &&
        warps <= 3 * kGroupWarps && entry < 255) {
      // A producer that only issues TMA copies needs fewer registers than one
      // whose threads compute addresses, and an issuer is in between.
      int64_t kept = onlyTma ? (withIssuers ? 40 : 24) : 56;
      gained = std::min<int64_t>(
                   share((entry * groups) - (kept * helpers), groups - helpers),
                   248) -
               entry;
      givenUp = llvm::alignTo(gained * (groups - helpers) / helpers, 8);
    }
    return RolesAttr::get(context, warps * itemCtas, producerWarps, onlyTma,
                          itemCtas, entry, givenUp, gained, resident,
                          issuerWarps);
  };
  if (itemCtas > 1 || warps + kGroupWarps > getLimits().warps)
    return {offer(0, false)};
  // One warp can issue all TMA copies, but only whole warpgroups trade
  // registers.
  return {offer(warps % kGroupWarps == 0 ? kGroupWarps : 1, true),
          offer(kGroupWarps, false), offer(0, false)};
}

BufferTraffic Gpu::estimateTraffic(const Layout &layout,
                                   BufferType buffer) const {
  if (getMatrixForm(layout, buffer) == MatrixForm::None)
    return Target::estimateTraffic(layout, buffer);
  int64_t bytes = layout.count(Unit::Register) * tile::getElementBytes(buffer);
  return {llvm::divideCeilSigned(bytes, 16), bytes / 4};
}

std::unique_ptr<Emitter> Gpu::createEmitter(ThreadBuilder &b) const {
  return std::make_unique<PtxEmitter>(b, *this);
}

void Gpu::addDeviceDialects(DialectRegistry &registry) const {
  registry.insert<NVVM::NVVMDialect>();
}

void Gpu::addTranslations(DialectRegistry &registry) const {
  ptx::registerTranslations(registry);
}

static ptx::Isa getIsa(const Gpu &gpu, ModuleOp device) {
  auto asked = device->getAttrOfType<IntegerAttr>(kPtxVersionAttr);
  return {gpu.getName().str() + (device->hasAttr(kFamilyAttr) ? "f" : ""),
          asked ? asked.getInt() : gpu.leastPtxVersion};
}

FailureOr<std::string> Gpu::emitLlvm(ModuleOp device) const {
  return ptx::emitLlvm(device, getIsa(*this, device));
}

FailureOr<std::string> Gpu::emitAssembly(ModuleOp device) const {
  return ptx::emitPtx(device, getIsa(*this, device));
}

} // namespace tilec::nvidia
