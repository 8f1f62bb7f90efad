#include "compiler/targets/nvidia/ptx/Assemble.h"

#include "compiler/target/Workspace.h"
#include "compiler/targets/nvidia/ptx/Toolkit.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace tilec::ptx {

/// Reads the number that stands just before `label`, if `line` has both.
static void readBefore(StringRef line, StringRef label, int &number) {
  if (size_t at = line.find(label); at != StringRef::npos)
    line.take_front(at).rsplit(' ').second.getAsInteger(10, number);
}

/// Reads the output of `ptxas --verbose`.
static void readReports(StringRef log, Binary &binary) {
  std::vector<FunctionReport> &reports = binary.functions;
  for (StringRef line : split(log, '\n')) {
    if (size_t code = line.find("(C75"); code != StringRef::npos) {
      StringRef message = line.drop_front(code).rtrim();
      binary.slowdowns.push_back(
          {message.split("function '").second.split('\'').first.str(),
           message.str(), message.contains("serialized")});
    } else if (line.contains("Compiling entry function")) {
      reports.emplace_back().name = line.split('\'').second.split('\'').first;
    } else if (!reports.empty()) {
      FunctionReport &report = reports.back();
      readBefore(line, " registers", report.registers);
      // Each function that an entry calls has such a line too.
      for (auto [label, total] :
           {std::pair(" bytes stack frame", &report.stack),
            std::pair(" bytes spill stores", &report.spillStores),
            std::pair(" bytes spill loads", &report.spillLoads)}) {
        int bytes = 0;
        readBefore(line, label, bytes);
        *total += bytes;
      }
    }
  }
}

static std::string requirePtxas(CudaRelease needed,
                                std::optional<CudaRelease> driver) {
  if (std::optional<std::string> chosen = choosePtxas(needed, driver))
    return *chosen;
  if (std::string obstacle = findObstacle(); !obstacle.empty())
    throw NoAssembler("error: cannot run ptxas: " + obstacle);
  std::string message = "error: cannot find a ptxas from CUDA " +
                        needed.format() + " or later; " + adviseOnPtxas(driver);
  for (const std::string &ptxas : listPtxas())
    message += "\nnote: " + ptxas + " " +
               findObjection(ptxas, needed, driver).value_or("");
  throw NoAssembler(message);
}

Binary assemble(StringRef ptx, StringRef chip, const AssemblyOptions &options) {
  std::string ptxas = requirePtxas(CudaRelease::findFor(ptx), options.driver);
  Workspace workspace;
  std::string input = workspace.write("kernel.ptx", ptx),
              output = workspace.getPath("kernel.cubin");
  SmallVector<StringRef> words{
      ptxas,           "--gpu-name", chip, "--verbose", "--generate-line-info",
      "--output-file", output,       input};
  // Each line then has code of its own to stop at, the last one too.
  if (options.isForDebugger)
    words.append({"--dont-merge-basicblocks", "--return-at-end"});
  // Each function gets a thread, and the same code as without.
  std::string threads =
      "--split-compile=" + std::to_string(ptx.count(".entry "));
  if (ptx.count(".entry ") > 1 && getRelease(ptxas) >= CudaRelease{12, 8})
    words.push_back(threads);
  auto [succeeded, log] = workspace.run(words);
  if (!succeeded) {
    std::string folder = workspace.getPath("");
    for (size_t at = 0; (at = log.find(folder, at)) != std::string::npos;)
      log.erase(at, folder.size());
    throw RefusedAssembly("error: ptxas refused the PTX:\n" + log);
  }
  Binary binary;
  binary.bytes = workspace.read("kernel.cubin");
  readReports(log, binary);
  return binary;
}

std::string disassemble(StringRef cubin) {
  std::optional<std::string> nvdisasm = findProgram("nvdisasm");
  if (!nvdisasm)
    throw Error("error: cannot find nvdisasm, which prints SASS; install it "
                "from the CUDA Toolkit, and put it on PATH or beside ptxas");
  Workspace workspace;
  auto [succeeded, output] = workspace.run(
      {*nvdisasm, "--print-code", workspace.write("kernel.cubin", cubin)});
  if (!succeeded)
    throw Error("error: " + *nvdisasm + " failed: " + output);
  return output;
}

} // namespace tilec::ptx
