// LLVM's AMDGPU back end, as a program that libtilec runs. Inside the library,
// its tables and options would slow the start of every process, for any GPU.
//
//   tilec-amdgpu optimize|compile CHIP OUTPUT BITCODE [LIBRARY...]
//   tilec-amdgpu assemble CHIP OUTPUT ASSEMBLY

#include "compiler/target/Optimize.h"
#include "compiler/targets/amd/codegen/PadHazards.h"

#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/MC/MCAsmBackend.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCObjectWriter.h"
#include "llvm/MC/MCParser/MCAsmParser.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;

static std::unique_ptr<TargetMachine> createMachine(StringRef chip) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmParser();
  LLVMInitializeAMDGPUAsmPrinter();
  // Sums in accumulator registers would be copied out for all other arithmetic.
  // A branch that all lanes take alike needs no blocks to rejoin them.
  // The lowering has seen to it that only one lane updates each element.
  std::array words{"tilec-amdgpu", "-amdgpu-mfma-vgpr-form",
                   "-structurizecfg-skip-uniform-regions",
                   "-amdgpu-atomic-optimizer-strategy=None"};
  cl::ParseCommandLineOptions(words.size(), words.data());
  Triple triple("amdgcn-amd-amdhsa");
  std::string error;
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, chip, "", {}, Reloc::PIC_, std::nullopt,
                                CodeGenOptLevel::Aggressive));
}

/// Strength reduction would make a 128-bit division of a quotient that is
/// widened for a product, and nothing can lower that. It cannot see through
/// vectors.
static void hideWidenedValues(Function &function) {
  for (Instruction &each : make_early_inc_range(instructions(function))) {
    if (!isa<ZExtInst>(each) || !each.getType()->isIntegerTy(128) ||
        each.getOperand(0)->getType()->getIntegerBitWidth() > 64)
      continue;
    IRBuilder<> b(&each);
    Value *halves = b.CreateInsertElement(
        Constant::getNullValue(FixedVectorType::get(b.getInt64Ty(), 2)),
        b.CreateZExt(each.getOperand(0), b.getInt64Ty()), uint64_t{0});
    each.replaceAllUsesWith(b.CreateBitCast(halves, each.getType()));
    each.eraseFromParent();
  }
}

static void generate(TargetMachine &machine, Module &module,
                     raw_pwrite_stream &output) {
  for_each(module, hideWidenedValues);
  legacy::PassManager passes;
  TargetPassConfig *pipeline = machine.createPassConfig(passes);
  // LLVM 22's deletes the `s_and` before a branch although a select still reads
  // the flag that it sets: llvm-project issue 215745.
  pipeline->disablePass(PassRegistry::getPassRegistry()
                            ->getPassInfo(StringRef("si-pre-emit-peephole"))
                            ->getTypeInfo());
  pipeline->insertPass(&PostRAHazardRecognizerID,
                       tilec::amd::createPadHazardsPass());
  pipeline->setDisableVerify(true);
  auto *functions = new MachineModuleInfoWrapperPass(&machine);
  passes.add(pipeline);
  passes.add(functions);
  pipeline->addISelPasses();
  pipeline->addMachinePasses();
  pipeline->setInitialized();
  machine.addAsmPrinter(passes, output, nullptr, CodeGenFileType::AssemblyFile,
                        functions->getMMI().getContext());
  passes.run(module);
}

static bool compile(TargetMachine &machine, ArrayRef<char *> paths,
                    bool generates, raw_pwrite_stream &output) {
  LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<Module> module;
  for (const char *path : paths) {
    SMDiagnostic problem;
    std::unique_ptr<Module> next =
        module ? getLazyIRFileModule(path, problem, context)
               : parseIRFile(path, problem, context);
    if (!next) {
      problem.print(nullptr, errs());
      return false;
    }
    if (module)
      tilec::linkLibrary(*module, std::move(next));
    else
      module = std::move(next);
  }
  // A call would cost its kernel a stack, and most of its registers.
  for (Function &function : *module) {
    if (function.isDeclaration() || !function.hasLocalLinkage())
      continue;
    function.removeFnAttr(Attribute::NoInline);
    function.addFnAttr(Attribute::AlwaysInline);
  }
  tilec::optimize(*module, machine);
  if (!generates) {
    output << *module;
    return true;
  }
  generate(machine, *module, output);
  return !context.getDiagHandlerPtr()->HasErrors;
}

static bool assemble(TargetMachine &machine, const char *path,
                     raw_pwrite_stream &output) {
  SourceMgr sources;
  sources.AddNewSourceBuffer(
      ExitOnError()(errorOrToExpected(MemoryBuffer::getFile(path))), SMLoc());
  const Target &target = machine.getTarget();
  const MCSubtargetInfo &chip = *machine.getMCSubtargetInfo();
  const MCTargetOptions &options = machine.Options.MCOptions;
  MCContext context(machine.getTargetTriple(), machine.getMCAsmInfo(),
                    machine.getMCRegisterInfo(), &chip, &sources, &options);
  std::unique_ptr<MCObjectFileInfo> sections(
      target.createMCObjectFileInfo(context, /*PIC=*/true));
  context.setObjectFileInfo(sections.get());
  std::unique_ptr<MCStreamer> streamer = ExitOnError()(machine.createMCStreamer(
      output, nullptr, CodeGenFileType::ObjectFile, context));
  std::unique_ptr<MCAsmParser> parser(
      createMCAsmParser(sources, context, *streamer, *machine.getMCAsmInfo()));
  std::unique_ptr<MCTargetAsmParser> instructions(target.createMCAsmParser(
      chip, *parser, *machine.getMCInstrInfo(), options));
  parser->setTargetParser(*instructions);
  return !parser->Run(/*NoInitialTextSection=*/false);
}

int main(int argc, char **argv) {
  ArrayRef<char *> words(argv, argc);
  if (words.size() < 5) {
    errs() << "this program is only for tilec to run\n";
    return 2;
  }
  StringRef action = words[1];
  std::unique_ptr<TargetMachine> machine = createMachine(words[2]);
  std::error_code error;
  raw_fd_ostream output(words[3], error);
  ExitOnError()(errorCodeToError(error));
  return !(action == "assemble" ? assemble(*machine, words[4], output)
                                : compile(*machine, words.drop_front(4),
                                          action == "compile", output));
}
