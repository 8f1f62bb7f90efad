#include "compiler/targets/nvidia/ptx/EmitPtx.h"

#include "compiler/target/Optimize.h"
#include "compiler/targets/nvidia/ptx/Toolkit.h"
#include "dialects/tile/UserError.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace tilec::ptx {
namespace {

const llvm::Target &getNvptx(const Triple &triple) {
  static const llvm::Target *nvptx = [&] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    auto setOption = [](StringRef name, StringRef value) {
      cl::getRegisteredOptions().lookup(name)->addOccurrence(0, "", value);
    };
    // Shared pointers take 32 bits only if this is set before a machine is
    // made.
    setOption("nvptx-short-ptr", "true");
    // Unless a function counts as huge, CodeGenPrepare goes over all of it
    // again for each block that it changes.
    setOption("cgpp-huge-func", "0");
    std::string error;
    return TargetRegistry::lookupTarget(triple, error);
  }();
  return *nvptx;
}

std::unique_ptr<TargetMachine> createMachine(const tilec::ptx::Isa &isa) {
  Triple triple("nvptx64-nvidia-cuda");
  return std::unique_ptr<TargetMachine>(getNvptx(triple).createTargetMachine(
      triple, isa.chip, "+ptx" + std::to_string(isa.version), {}, std::nullopt,
      std::nullopt, CodeGenOptLevel::Aggressive));
}

/// MLIR cannot say that inline assembly is convergent, and LLVM would clone a
/// barrier into both arms of a branch.
void markConvergent(Module &module) {
  for (Function &function : module) {
    if (!function.isDeclaration())
      function.setConvergent();
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&instruction))
        if (auto *text = dyn_cast<InlineAsm>(call->getCalledOperand()))
          if (text->hasSideEffects())
            call->setConvergent();
  }
}

/// ptxas ends a `.file` name at any quote, even an escaped one. The octal
/// escapes of UTF-8 are the only ones that stay.
void sanitizeFileNames(Module &module) {
  DebugInfoFinder finder;
  finder.processModule(module);
  SmallPtrSet<DIFile *, 4> files;
  auto collect = [&](auto scopes) {
    for (DIScope *scope : scopes)
      if (DIFile *file = scope->getFile())
        files.insert(file);
  };
  collect(finder.compile_units());
  collect(finder.subprograms());
  collect(finder.scopes());
  for (DIFile *file : files) {
    for (auto [operand, text] : {std::pair(0, file->getFilename()),
                                 std::pair(1, file->getDirectory())}) {
      std::string plain = text.str();
      std::ranges::replace_if(
          plain,
          [](char c) {
            return (isASCII(c) && !isPrint(c)) || c == '"' || c == '\\';
          },
          '?');
      if (plain != text)
        file->replaceOperandWith(operand,
                                 MDString::get(module.getContext(), plain));
    }
  }
}

/// Becomes `.pragma "nounroll"`. An unrolled WGMMA loop is no faster, and takes
/// ptxas five times as long.
void forbidUnrolling(Function &function) {
  LLVMContext &context = function.getContext();
  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> backEdges;
  FindFunctionBackedges(function, backEdges);
  MDNode *disable =
      MDNode::get(context, MDString::get(context, "llvm.loop.unroll.disable"));
  for (auto [latch, header] : backEdges) {
    auto *branch = const_cast<Instruction *>(latch->getTerminator());
    if (MDNode *own = branch->getMetadata(LLVMContext::MD_loop);
        own && any_of(drop_begin(own->operands()), [](const MDOperand &entry) {
          auto *property = dyn_cast<MDTuple>(entry);
          auto *name = property && property->getNumOperands()
                           ? dyn_cast<MDString>(property->getOperand(0))
                           : nullptr;
          return name && name->getString().starts_with("llvm.loop.unroll.");
        }))
      continue;
    MDNode *loop = MDNode::getDistinct(context, {nullptr, disable});
    loop->replaceOperandWith(0, loop);
    branch->setMetadata(LLVMContext::MD_loop, loop);
  }
}

/// Strength reduction compares each address with all before it, so a module
/// with a function of more instructions than this goes without.
constexpr unsigned kLongFunction = 10000;

class NoStrengthReduction : public OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef name, StringRef) const override {
    return name != "slsr";
  }
};

/// One module on its way through LLVM.
class Backend {
public:
  Backend(mlir::ModuleOp device, const tilec::ptx::Isa &isa)
      : device(device), machine(createMachine(isa)) {
    context.setDiscardValueNames(true);
    // Left to itself, LLVM would print its errors and end the process.
    context.setDiagnosticHandlerCallBack(
        [](const DiagnosticInfo *diagnostic, void *self) {
          if (diagnostic->getSeverity() != DS_Error)
            return;
          raw_string_ostream stream(static_cast<Backend *>(self)->errors);
          DiagnosticPrinterRawOStream printer(stream);
          diagnostic->print(printer);
        },
        this);
  }

  LogicalResult prepare() {
    // Translation folds addresses, so it needs the layout already.
    mlir::Builder builder(device);
    device->setAttr(mlir::LLVM::LLVMDialect::getDataLayoutAttrName(),
                    builder.getStringAttr(
                        machine->createDataLayout().getStringRepresentation()));
    device->setAttr(mlir::LLVM::LLVMDialect::getTargetTripleAttrName(),
                    builder.getStringAttr(machine->getTargetTriple().str()));
    module = mlir::translateModuleToLLVMIR(device, context, "tilec");
    if (!module)
      return device.emitOpError("cannot be translated to LLVM IR");
    markConvergent(*module);
    sanitizeFileNames(*module);
    if (failed(linkLibdevice()))
      return failure();
    optimize(*module, *machine);
    for (Function &function : *module)
      if (!function.isDeclaration())
        forbidUnrolling(function);
    return checkErrors();
  }

  std::string print() const {
    std::string text;
    raw_string_ostream(text) << *module;
    return text;
  }

  FailureOr<std::string> generate() {
    SmallString<0> text;
    raw_svector_ostream stream(text);
    if (any_of(*module, [](const Function &function) {
          return function.getInstructionCount() > kLongFunction;
        }))
      context.setOptPassGate(noStrengthReduction);
    legacy::PassManager passes;
    machine->addPassesToEmitFile(passes, stream, nullptr,
                                 CodeGenFileType::AssemblyFile);
    passes.run(*module);
    if (failed(checkErrors()))
      return failure();
    return text.str().str();
  }

private:
  LogicalResult checkErrors() {
    if (errors.empty())
      return success();
    return device.emitOpError("fails in LLVM: ") << errors;
  }

  LogicalResult linkLibdevice() {
    if (none_of(*module, [](const Function &function) {
          return function.getName().starts_with("__nv_") &&
                 !function.use_empty();
        }))
      return success();
    std::optional<std::string> path = findLibdevice();
    SMDiagnostic problem;
    std::unique_ptr<Module> library =
        path ? getLazyIRFileModule(*path, problem, context) : nullptr;
    if (!library)
      return tile::emitUserError(mlir::UnknownLoc::get(device.getContext()))
             << "cannot read libdevice, which has this kernel's precise or f64 "
                "functions; "
             << adviseOnLibdevice();

    // Any call in a kernel would make ptxas serialise its WGMMAs.
    for (Function &function : *library) {
      function.removeFnAttr(Attribute::NoInline);
      function.addFnAttr(Attribute::AlwaysInline);
    }
    linkLibrary(*module, std::move(library));
    return checkErrors();
  }

  mlir::ModuleOp device;
  std::unique_ptr<TargetMachine> machine;
  std::string errors;
  NoStrengthReduction noStrengthReduction;
  LLVMContext context;
  std::unique_ptr<Module> module;
};

} // namespace

void registerTranslations(mlir::DialectRegistry &registry) {
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
  mlir::registerNVVMDialectTranslation(registry);
}

FailureOr<std::string> emitLlvm(mlir::ModuleOp device,
                                const tilec::ptx::Isa &isa) {
  Backend backend(device, isa);
  if (failed(backend.prepare()))
    return failure();
  return backend.print();
}

FailureOr<std::string> emitPtx(mlir::ModuleOp device,
                               const tilec::ptx::Isa &isa) {
  Backend backend(device, isa);
  if (failed(backend.prepare()))
    return failure();
  return backend.generate();
}

} // namespace tilec::ptx
