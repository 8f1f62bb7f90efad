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
  StringRef chip = assembly.split("\n.target ").second.take_while([](char c) {
    return isAlnum(c) || c == '_';
  });
  return ptx::assemble(assembly, chip, {getRelease(driver), isForDebugger});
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

/// What goes wrong in `trial`, without its `error: `. Empty if nothing does.
static std::string findFault(function_ref<void()> trial) {
  try {
    trial();
  } catch (const Error &error) {
    return StringRef(error.what()).split("error: ").second.trim(":\n").str();
  }
  return "";
}

static std::vector<Finding> examinePtxas(CudaRelease needed,
                                         std::optional<CudaRelease> driver) {
  if (std::string obstacle = ptx::findObstacle(); !obstacle.empty()) {
    auto [fault, cure] = StringRef(obstacle).rsplit("; ");
    return {{"ptxas", fault.str(), cure.str()}};
  }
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
          (path ? *path + " is not one" : "none is found") +
              ", and precise and f64 functions need it",
          ptx::adviseOnLibdevice()};
}

std::vector<Finding> Gpu::examineTools(DriverVersion driver) const {
  CudaRelease needed = CudaRelease::fromPtx(leastPtxVersion);
  std::vector<Finding> findings = examinePtxas(needed, getRelease(driver));
  // A program that gives its version may still fail at its work.
  std::string cubin;
  if (findings.front().cure.empty() &&
      ptx::choosePtxas(needed, getRelease(driver))) {
    std::string empty =
        formatv(".version {0}.{1}\n.target {2}\n.address_size 64\n"
                ".visible .entry trial() {{ ret; }\n",
                leastPtxVersion / 10, leastPtxVersion % 10, getName());
    if (std::string fault = findFault([&] {
          cubin = assemble(empty, driver, /*isForDebugger=*/false).bytes;
        });
        !fault.empty())
      findings.front() = {"ptxas",
                          findings.front().text +
                              ", fails on an empty kernel: " + fault,
                          "set TILEC_PTXAS to another"};
  }
  findings.push_back(examineLibdevice());
  std::optional<std::string> nvdisasm = ptx::findProgram("nvdisasm");
  std::string fault =
      nvdisasm && !cubin.empty() ? findFault([&] { disassemble(cubin); }) : "";
  findings.push_back(
      fault.empty()
          ? Finding{"nvdisasm",
                    nvdisasm.value_or("none; only '--emit sass' needs it")}
          : Finding{"nvdisasm", fault,
                    "put one that is as new as ptxas first on PATH"});
  return findings;
}

} // namespace tilec::nvidia
