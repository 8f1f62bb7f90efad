#include "compiler/triton/Ttir.h"

#include "dialects/tile/TileBuilder.h"
#include "dialects/tile/UserError.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec::triton {

/// Triton has no recursion, so only damaged text goes deeper.
constexpr int kDeepestCall = 64;

InFlightDiagnostic refuse(Location location, const Twine &what) {
  return tile::emitUserError(location, "tilec cannot take " + what);
}

Type getPointee(Type type) {
  auto opaque = dyn_cast<OpaqueType>(getElementTypeOrSelf(type));
  StringRef text = opaque ? opaque.getTypeData() : "";
  if (!text.consume_front("ptr<"))
    return nullptr;
  size_t read = 0;
  return parseType(text, type.getContext(), &read);
}

/// The innermost place of a chain of calls that is not in a library of
/// Triton's or Inductor's.
static FileLineColLoc findOwnPlace(Location location) {
  FileLineColLoc found;
  location->walk([&](Location part) {
    auto place = dyn_cast<FileLineColLoc>(part);
    if (!place)
      return WalkResult::advance();
    StringRef file = place.getFilename();
    found = FileLineColLoc::get(place.getFilename(), place.getLine(),
                                std::max(place.getColumn(), 1U));
    return WalkResult(success(file.contains("/triton/language/") ||
                              file.contains("/_inductor/runtime/")));
  });
  return found;
}

/// An early `return` is a branch between blocks.
static LogicalResult liftBranches(Region &body) {
  IRRewriter rewriter(body.getContext());
  for (Block &block : body) {
    if (block.empty() || (block.back().getNumSuccessors() > 0 &&
                          !isa<BranchOpInterface>(block.back())))
      return refuse(body.getLoc(), "this function's control flow");
    if (Operation *last = &block.back(); last->getNumSuccessors() == 0) {
      rewriter.setInsertionPoint(last);
      rewriter.replaceOpWithNewOp<func::ReturnOp>(last, last->getOperands());
    }
  }
  (void)eraseUnreachableBlocks(rewriter, body);
  DominanceInfo dominance;
  ControlFlowToSCFTransformation transformation;
  return transformCFGToSCF(body, transformation, dominance);
}

/// Lifting leaves a switch where several paths meet, and `tile` has only `if`.
static void expandSwitch(scf::IndexSwitchOp op) {
  TileBuilder b(op);
  IRRewriter rewriter(b);
  auto cast = op.getArg().getDefiningOp<arith::IndexCastUIOp>();
  if (!cast)
    return;
  Value flag = cast.getIn();
  Region rest;
  rest.takeBody(op.getDefaultRegion());
  for (auto [value, region] : llvm::zip(op.getCases(), op.getCaseRegions())) {
    Region chain;
    b.setInsertionPointToEnd(&chain.emplaceBlock());
    OperationState state(op.getLoc(), scf::IfOp::getOperationName());
    state.addOperands(b.eq(flag, value));
    state.addTypes(op.getResultTypes());
    state.addRegion()->takeBody(region);
    state.addRegion()->takeBody(rest);
    scf::YieldOp::create(b, b.OpBuilder::create(state)->getResults());
    rest.takeBody(chain);
  }
  Operation *yield = rest.front().getTerminator();
  rewriter.inlineBlockBefore(&rest.front(), op);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
  if (cast->use_empty())
    rewriter.eraseOp(cast);
}

static LogicalResult inlineCalls(Operation *scope,
                                 const llvm::StringMap<Operation *> &functions,
                                 int depth = 0) {
  SmallVector<Operation *> calls;
  scope->walk([&](Operation *op) {
    if (isNamed(op, "tt.call"))
      calls.push_back(op);
  });
  for (Operation *call : calls) {
    auto name = getProperty<FlatSymbolRefAttr>(call, "callee");
    Operation *callee = name ? functions.lookup(name.getValue()) : nullptr;
    if (!callee || depth == kDeepestCall ||
        callee->getRegion(0).getArgumentTypes() != call->getOperandTypes())
      return refuse(call->getLoc(), "this call");
    if (failed(inlineCalls(callee, functions, depth + 1)))
      return failure();
    Block &body = callee->getRegion(0).front();
    IRMapping mapping;
    mapping.map(body.getArguments(), call->getOperands());
    OpBuilder b(call);
    for (Operation &op : body.without_terminator())
      b.clone(op, mapping);
    for (auto [result, returned] :
         llvm::zip(call->getResults(), body.back().getOperands()))
      result.replaceAllUsesWith(mapping.lookup(returned));
    call->erase();
  }
  return success();
}

static OwningOpRef<ModuleOp> parseModule(MLIRContext &context, StringRef name,
                                         StringRef text) {
  context
      .loadDialect<tile::TileDialect, cf::ControlFlowDialect, ub::UBDialect>();
  context.allowUnregisteredDialects();
  OwningOpRef<ModuleOp> module;
  (void)blameText(context, [&] {
    // The module as a whole is meant to fail verification: that is what makes
    // Triton print the generic form.
    module = parseSourceString<ModuleOp>(
        text, ParserConfig(&context, /*verifyAfterParse=*/false), name);
    return success(static_cast<bool>(module));
  });
  return module;
}

OwningOpRef<func::FuncOp> parseKernel(MLIRContext &context, StringRef name,
                                      StringRef text) {
  OwningOpRef<ModuleOp> module = parseModule(context, name, text);
  if (!module)
    return nullptr;
  module->walk<WalkOrder::PreOrder>([](Operation *op) {
    FileLineColLoc place = findOwnPlace(op->getLoc());
    if (place || op->getParentOp())
      op->setLoc(place ? Location(place) : op->getParentOp()->getLoc());
  });

  llvm::StringMap<Operation *> functions;
  Operation *entry = nullptr;
  for (Operation &op : *module->getBody()) {
    if (!isNamed(&op, "tt.func") || op.getNumRegions() != 1 ||
        op.getRegion(0).empty())
      continue;
    functions[getString(&op, "sym_name")] = &op;
    if (getString(&op, "sym_visibility") != "private")
      entry = &op;
    if (failed(verifyTtir(&op)) || failed(liftBranches(op.getRegion(0))))
      return nullptr;
  }
  if (!entry) {
    tile::emitUserError(FileLineColLoc::get(&context, name, 1, 1),
                        "there is no public 'tt.func' here");
    return nullptr;
  }
  if (failed(inlineCalls(entry, functions)))
    return nullptr;
  Region &body = entry->getRegion(0);
  OwningOpRef<func::FuncOp> kernel = func::FuncOp::create(
      entry->getLoc(), getString(entry, "sym_name"),
      FunctionType::get(&context, body.getArgumentTypes(), {}));
  kernel->getBody().takeBody(body);
  if (auto attrs = getProperty<ArrayAttr>(entry, "arg_attrs");
      attrs && attrs.size() == kernel->getNumArguments())
    kernel->setArgAttrsAttr(attrs);
  if (failed(verifyTtir(*kernel)))
    return nullptr;
  kernel->walk(expandSwitch);
  return kernel;
}

} // namespace tilec::triton
