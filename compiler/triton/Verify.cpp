// Triton's own verifiers are not here to be asked, so this checks what the
// conversion relies on.

#include "compiler/triton/Ttir.h"
#include "dialects/tile/TileOps.h"
#include "dialects/tile/UserError.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace tilec::triton {

/// A letter for each operand and result that an op must have: `p` for pointers,
/// `t` for a tile, `n` for numbers and `*` for anything. A property follows.
static StringRef findOutline(StringRef name) {
  return StringSwitch<StringRef>(name)
      .Cases({"tt.get_program_id", "tt.get_num_programs"}, ">n")
      .Case("tt.make_range", ">t")
      .Cases({"tt.splat", "tt.broadcast", "tt.expand_dims"}, "*>t")
      .Cases({"tt.reshape", "tt.unsplat", "tt.reduce", "tt.scan"}, "t>*")
      .Case("tt.trans", "t>t order")
      .Cases({"tt.cat", "tt.gather"}, "tt>t")
      .Case("tt.join", "**>t")
      .Case("tt.split", "t>**")
      .Case("tt.histogram", "t>t")
      .Case("tt.bitcast", "*>*")
      .Case("tt.addptr", "pn>p")
      .Cases({"tt.load", "tt.ptr_to_int"}, "p>n")
      .Case("tt.store", "pn>")
      .Case("tt.atomic_rmw", "pn>n")
      .Case("tt.atomic_cas", "pnn>n")
      .Cases({"tt.fp_to_fp", "tt.precise_sqrt"}, "n>n")
      .Cases({"tt.precise_divf", "tt.mulhiui"}, "nn>n")
      .Case("tt.clampf", "nnn>n")
      .Case("tt.dot", "ttt>t")
      .Case("tt.dot_scaled", "ttt>t operandSegmentSizes")
      .Case("tt.assert", "n>")
      .Case("tt.print", "> isSigned")
      .Default(">");
}

static bool fits(ValueRange values, StringRef letters) {
  return values.size() >= letters.size() &&
         llvm::all_of(llvm::zip(values, letters), [](auto pair) {
           auto [value, letter] = pair;
           return (letter != 'p' || isPointer(value)) &&
                  (letter != 't' || !tile::getShape(value).empty()) &&
                  (letter != 'n' || getElementTypeOrSelf(value).isIntOrFloat());
         });
}

static bool isWellFormed(Operation *op) {
  auto [values, property] =
      findOutline(op->getName().getStringRef()).split(' ');
  auto [operands, results] = values.split('>');
  if (!fits(op->getOperands(), operands) || !fits(op->getResults(), results) ||
      (!property.empty() && !getProperty<DenseI32ArrayAttr>(op, property)))
    return false;
  if (isNamed(op, "tt.expand_dims") || isNamed(op, "tt.reduce"))
    if (static_cast<uint64_t>(getInteger(op, "axis")) >=
        tile::getShape(op->getOperand(0)).size() + !isNamed(op, "tt.reduce"))
      return false;
  if (!isNamed(op, "tt.reduce") && !isNamed(op, "tt.scan"))
    return true;
  if (op->getNumRegions() != 1 || !op->getRegion(0).hasOneBlock())
    return false;
  Block &combiner = op->getRegion(0).front();
  return !combiner.empty() &&
         llvm::all_equal({op->getNumOperands(), op->getNumResults(),
                          combiner.back().getNumOperands(),
                          combiner.getNumArguments() / 2});
}

LogicalResult blameText(MLIRContext &context,
                        function_ref<LogicalResult()> read) {
  std::optional<std::pair<Location, std::string>> fault;
  {
    ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
      if (!fault)
        fault.emplace(diagnostic.getLocation(), diagnostic.str());
    });
    if (succeeded(read()))
      return success();
  }
  return tile::emitUserError(fault ? fault->first : UnknownLoc::get(&context),
                             "this is not TTIR in MLIR's generic form: ")
         << (fault ? fault->second : "it is empty");
}

LogicalResult verifyTtir(Operation *root) {
  return blameText(*root->getContext(), [&] {
    WalkResult walked = root->walk([](Operation *op) -> WalkResult {
      if (isWellFormed(op))
        return success();
      return op->emitOpError("lacks an operand, a result or a property");
    });
    return walked.wasInterrupted() ? failure() : verify(root);
  });
}

} // namespace tilec::triton
