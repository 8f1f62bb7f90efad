#include "compiler/triton/Program.h"

#include "compiler/frontend/Render.h"
#include "compiler/triton/Converter.h"
#include "compiler/triton/raise/Raise.h"
#include "dialects/tile/DeadValues.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

namespace tilec::triton {

Program::Program(StringRef name, StringRef text)
    : name(name), text(text), definingFile(name) {
  files.emplace_back(name.str(), text);
}

void Program::readFiles(func::FuncOp kernel) {
  SetVector<StringAttr> paths;
  kernel.walk([&](Operation *op) {
    if (auto place = dyn_cast<FileLineColLoc>(op->getLoc()))
      paths.insert(place.getFilename());
  });
  for (StringRef path : paths)
    if (path != name && llvm::sys::fs::is_regular_file(path))
      if (auto buffer = llvm::MemoryBuffer::getFile(path))
        files.emplace_back(path.str(), (*buffer)->getBuffer());
}

/// One that stands for all in whether the kernel can be taken.
static Specialization makeSample(const Signature &signature) {
  Specialization sample;
  for (const Parameter &parameter : signature.parameters) {
    if (parameter.isTensor() && !parameter.optional)
      sample.tensors[parameter.name] = {.unitDim = 0, .alignment = 16};
    if (parameter.kind == Parameter::Kind::Const)
      sample.constants[parameter.name] =
          parameter.defaults.empty() ? int64_t{1} : parameter.defaults.front();
  }
  return sample;
}

LogicalResult Program::load(MLIRContext &context) {
  OwningOpRef<func::FuncOp> kernel = parseKernel(context, name, text);
  if (!kernel)
    return failure();
  readFiles(*kernel);
  if (auto place = dyn_cast<FileLineColLoc>(kernel->getLoc())) {
    definingFile = place.getFilename().str();
    definition = {place.getLine(), place.getColumn()};
  }
  FailureOr<Interface> derived = deriveInterface(*kernel);
  if (failed(derived))
    return failure();
  interface = std::move(*derived);
  OwningOpRef<ModuleOp> module = ModuleOp::create(kernel->getLoc());
  Specialization sample = makeSample(interface.signature);
  if (failed(Converter(*kernel, interface, sample).convertKernel(*module)))
    return failure();
  // What is left to go wrong is types and shapes that do not agree.
  return verifyTtir(*module);
}

Location Program::getLocation(MLIRContext &context) const {
  return FileLineColLoc::get(&context, definingFile, definition.line,
                             definition.column);
}

static void cleanUp(func::FuncOp kernel) {
  tile::removeDeadValues(kernel.front());
  IRRewriter rewriter(kernel.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, kernel);
}

OwningOpRef<ModuleOp>
Program::build(MLIRContext &context,
               const Specialization &specialization) const {
  OwningOpRef<func::FuncOp> source = parseKernel(context, name, text);
  OwningOpRef<ModuleOp> module = ModuleOp::create(source->getLoc());
  Converter converter(*source, interface, specialization);
  FailureOr<func::FuncOp> kernel = converter.convertKernel(*module);
  FailureOr<std::string> forms =
      converter.getConstant<std::string>(interface.forms);
  if (failed(kernel) || failed(forms))
    return nullptr;
  // With no patterns this only folds, which the constant arguments need.
  (void)applyPatternsGreedily(*kernel, FrozenRewritePatternSet());
  cleanUp(*kernel);
  // A kernel that does nothing has lost its grid.
  if (kernel->getOps<tile::GridOp>().empty())
    return module;
  if (specialization.tensors.contains(interface.survey))
    surveyAccesses(*kernel, interface.survey, interface.accesses);
  else if (failed(raiseAccesses(*kernel, *forms)))
    return nullptr;
  cleanUp(*kernel);
  return module;
}

std::string Program::render(const Diagnostic &diagnostic) const {
  return frontend::renderDiagnostic(
      diagnostic,
      llvm::map_to_vector(
          files, [](const syntax::SourceFile &file) { return &file; }));
}

} // namespace tilec::triton
