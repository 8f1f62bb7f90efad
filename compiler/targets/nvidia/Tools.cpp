// A GPU's tools are those of the CUDA Toolkit.

#include "compiler/targets/nvidia/Gpu.h"
#include "compiler/targets/nvidia/ptx/Assemble.h"
#include "compiler/targets/nvidia/ptx/Toolkit.h"

#include "llvm/BinaryFormat/Magic.h"

using namespace llvm;

namespace tilec::nvidia {

static std::optional<CudaRelease> getRelease(DriverVersion driver) {
  if (!driver)
    return std::nullopt;
  return CudaRelease{static_cast<int>(driver->getMajor()),
                     static_cast<int>(driver->getMinor().value_or(0))};
}

StringRef Gpu::getAssemblerName() const { return "ptxas"; }

Binary Gpu::assemble(StringRef assembly, DriverVersion driver,
                     bool isForDebugger) const {
  return ptx::assemble(assembly, getName(),
                       {getRelease(driver), isForDebugger});
}

std::string Gpu::disassemble(StringRef binary) const {
  return ptx::disassemble(binary);
}

std::vector<std::string> Gpu::listTools() const {
  std::vector<std::string> paths = ptx::listPtxas();
  if (std::optional<std::string> libdevice = ptx::findLibdevice())
    paths.push_back(*libdevice);
  return paths;
}

bool Gpu::hasMathLibrary() const { return ptx::findLibdevice().has_value(); }

static std::vector<Finding> examinePtxas(CudaRelease needed,
                                         std::optional<CudaRelease> driver) {
  std::vector<Finding> findings;
  if (std::optional<std::string> chosen = ptx::choosePtxas(needed, driver)) {
    std::optional<CudaRelease> release = ptx::getRelease(*chosen);
    findings = {
        {"ptxas",
         *chosen + (release ? ", from CUDA " + release->format() : "")}};
  } else if (ptx::isPtxasNamed()) {
    findings = {{"ptxas", "TILEC_PTXAS names none that can serve",
                 ptx::adviseOnPtxas(driver)}};
  } else {
    findings = {
        {"ptxas", "none, so the driver compiles kernels, and spills go unseen"},
        {"", "for '--emit cubin', 'sass', 'tilebin' and 'c', " +
                 ptx::adviseOnPtxas(driver)}};
  }
  for (const std::string &ptxas : ptx::listPtxas())
    if (std::optional<std::string> objection =
            ptx::findObjection(ptxas, needed, driver))
      findings.push_back({"", "not " + ptxas + ", which " + *objection});
  return findings;
}

static Finding examineLibdevice() {
  std::optional<std::string> path = ptx::findLibdevice();
  if (file_magic kind;
      path && !identify_magic(*path, kind) && kind == file_magic::bitcode)
    return {"libdevice", *path};
  return {"libdevice",
          (path ? *path + " is not one" : "there is none") +
              ", and precise and f64 functions need it",
          ptx::kLibdeviceAdvice.str()};
}

std::vector<Finding> Gpu::examineTools(DriverVersion driver) const {
  std::vector<Finding> findings =
      examinePtxas(CudaRelease::fromPtx(leastPtxVersion), getRelease(driver));
  findings.push_back(examineLibdevice());
  findings.push_back(
      {"nvdisasm", ptx::findProgram("nvdisasm")
                       .value_or("none; only '--emit sass' needs it")});
  return findings;
}

} // namespace tilec::nvidia
