// From LLVM IR to a code object. `tilec-amdgpu` compiles and assembles, and
// comes with tilec. The linker and the device library are LLVM's and ROCm's.

#include "compiler/target/Workspace.h"
#include "compiler/targets/amd/Gpu.h"
#include "dialects/tile/UserError.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace llvm;

namespace tilec::amd {

constexpr StringLiteral kLinkerCure =
                            "install ROCm or LLVM's lld, or set ROCM_PATH",
                        kLibraryCure =
                            "install ROCm's rocm-device-libs, or set ROCM_PATH";
/// ROCm 5.3 and later load it.
constexpr unsigned kCodeObjectVersion = 500;

/// The folder above the one that has this library or program.
static std::string findHome() {
  SmallString<128> own;
  std::ignore = sys::fs::real_path(getOwnPath(), own);
  return sys::path::parent_path(sys::path::parent_path(own)).str();
}

static std::string findCodeGenerator() {
  return findHome() + "/lib/tilec-amdgpu";
}

static std::vector<std::string> listRoots() {
  if (std::optional<std::string> chosen = sys::Process::GetEnv("ROCM_PATH");
      chosen && !chosen->empty())
    return {*chosen};
  // A checkout has its tools beside its build.
  return {"/opt/rocm", findHome() + "/../.deps/rocm",
          findHome() + "/../.deps/conda"};
}

static std::optional<std::string> findProgram(StringRef name) {
  for (const std::string &root : listRoots())
    for (const char *folder : {"/llvm/bin/", "/bin/"})
      if (std::string path = root + folder + name.str();
          sys::fs::can_execute(path))
        return path;
  // A system's unnumbered one may be too old to know these code objects.
  for (const char *suffix : {"-22", ""})
    if (ErrorOr<std::string> path =
            sys::findProgramByName((name + suffix).str()))
      return *path;
  return std::nullopt;
}

static std::optional<std::string> findLibraryFolder(const Gpu &gpu) {
  for (const std::string &root : listRoots())
    for (const char *folder : {"/amdgcn/bitcode/", "/lib/amdgcn/bitcode/"})
      if (sys::fs::exists(root + folder + "oclc_isa_version_" +
                          gpu.getName().drop_front(3) + ".bc"))
        return root + folder;
  return std::nullopt;
}

/// The functions, and then the options that they read. Releases differ in which
/// of those they have.
static std::vector<std::string> listLibraries(const Gpu &gpu) {
  std::vector<std::string> paths;
  std::optional<std::string> folder = findLibraryFolder(gpu);
  for (const std::string &name : std::vector<std::string>{
           "ocml", "ockl",
           "oclc_isa_version_" + gpu.getName().drop_front(3).str(),
           "oclc_abi_version_" + std::to_string(kCodeObjectVersion),
           "oclc_correctly_rounded_sqrt_on", "oclc_daz_opt_off",
           "oclc_finite_only_off", "oclc_unsafe_math_off",
           "oclc_wavefrontsize64_on"})
    if (folder && sys::fs::exists(*folder + name + ".bc"))
      paths.push_back(*folder + name + ".bc");
  return paths;
}

static FailureOr<std::string> generate(const Gpu &gpu, mlir::ModuleOp device,
                                       StringRef action) {
  Triple triple("amdgcn-amd-amdhsa");
  mlir::Builder builder(device);
  device->setAttr(mlir::LLVM::LLVMDialect::getDataLayoutAttrName(),
                  builder.getStringAttr(triple.computeDataLayout()));
  device->setAttr(mlir::LLVM::LLVMDialect::getTargetTripleAttrName(),
                  builder.getStringAttr(triple.str()));
  LLVMContext context;
  std::unique_ptr<Module> module =
      mlir::translateModuleToLLVMIR(device, context, "tilec");
  if (!module)
    return device.emitOpError("cannot be translated to LLVM IR");
  module->addModuleFlag(Module::Error, "amdhsa_code_object_version",
                        kCodeObjectVersion);
  std::string bitcode;
  raw_string_ostream stream(bitcode);
  WriteBitcodeToFile(*module, stream);

  Workspace workspace;
  std::vector<std::string> words{
      findCodeGenerator(), action.str(), gpu.getName().str(),
      workspace.getPath("kernel.s"), workspace.write("kernel.bc", bitcode)};
  if (any_of(*module, [](const Function &function) {
        return function.isDeclaration() && !function.isIntrinsic();
      })) {
    if (!gpu.hasMathLibrary())
      return tile::emitUserError(mlir::UnknownLoc::get(device.getContext()))
             << "cannot find ROCm's device library for " << gpu.getName()
             << ", which has this kernel's precise or f64 functions, or its "
                "'print' or 'assert'; "
             << kLibraryCure;
    append_range(words, listLibraries(gpu));
  }
  auto [succeeded, log] = workspace.run(to_vector_of<StringRef>(words));
  if (!succeeded)
    return device.emitOpError("fails in LLVM: ") << log;
  return workspace.read("kernel.s");
}

FailureOr<std::string> Gpu::emitLlvm(mlir::ModuleOp device) const {
  return generate(*this, device, "optimize");
}

FailureOr<std::string> Gpu::emitAssembly(mlir::ModuleOp device) const {
  return generate(*this, device, "compile");
}

StringRef Gpu::getAssemblerName() const { return "LLVM"; }

/// From the metadata, which lists each kernel's fields in the order of the
/// alphabet.
static std::vector<FunctionReport> readReports(StringRef assembly) {
  std::vector<FunctionReport> reports;
  for (StringRef line :
       split(assembly.split(".amdgpu_metadata").second, '\n')) {
    auto [key, value] = line.split(':');
    int number = 0;
    value.trim().getAsInteger(10, number);
    if (key == "    .name")
      reports.push_back({value.trim(" '").str()});
    else if (key == "    .vgpr_count")
      reports.back().registers = number;
    // Spills to accumulator registers cost next to nothing.
    else if (key == "    .private_segment_fixed_size")
      reports.back().stack = reports.back().spillStores =
          reports.back().spillLoads = number;
  }
  return reports;
}

Binary Gpu::assemble(StringRef assembly, DriverVersion, bool) const {
  std::optional<std::string> linker = findProgram("ld.lld");
  if (!linker)
    throw NoAssembler("error: cannot find ld.lld, which makes code objects; " +
                      kLinkerCure.str());
  Workspace workspace;
  std::string object = workspace.getPath("kernel.o");
  if (auto [succeeded, log] =
          workspace.run({findCodeGenerator(), "assemble", getName(), object,
                         workspace.write("kernel.s", assembly)});
      !succeeded)
    throw RefusedAssembly("error: LLVM refused the assembly:\n" + log);
  if (auto [succeeded, log] =
          workspace.run({*linker, "-shared", "--no-undefined", object, "-o",
                         workspace.getPath("kernel.hsaco")});
      !succeeded)
    throw Error("error: " + *linker + " failed: " + log);
  return {workspace.read("kernel.hsaco"), readReports(assembly), {}};
}

std::string Gpu::disassemble(StringRef binary) const {
  std::optional<std::string> program = findProgram("llvm-objdump");
  if (!program)
    throw Error("error: cannot find llvm-objdump, which prints a code object; "
                "'--emit ptx' gives the assembly that it was made from");
  Workspace workspace;
  auto [succeeded, output] =
      workspace.run({*program, "--disassemble", "--mcpu=" + getName().str(),
                     workspace.write("kernel.hsaco", binary)});
  if (!succeeded)
    throw Error("error: " + *program + " failed: " + output);
  return output.substr(std::min(output.find("Disassembly"), output.size()));
}

std::vector<std::string> Gpu::listTools() const {
  std::vector<std::string> paths = listLibraries(*this);
  paths.insert(paths.end(),
               {findCodeGenerator(), findProgram("ld.lld").value_or("")});
  return paths;
}

bool Gpu::hasMathLibrary() const {
  return findLibraryFolder(*this).has_value();
}

std::vector<Finding> Gpu::examineTools(DriverVersion) const {
  std::optional<std::string> linker = findProgram("ld.lld"),
                             folder = findLibraryFolder(*this);
  return {{getAssemblerName().str(),
           linker.value_or("no ld.lld is found, and every kernel needs it"),
           linker ? "" : kLinkerCure.str()},
          {"library",
           folder.value_or("none is found, and precise and f64 functions, "
                           "'print' and 'assert' need it"),
           folder ? "" : kLibraryCure.str()}};
}

} // namespace tilec::amd
