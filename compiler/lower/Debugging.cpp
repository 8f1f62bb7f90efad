#include "compiler/lower/Conversions.h"
#include "compiler/lower/Lowering.h"
#include "dialects/tile/UserError.h"

using namespace mlir;

namespace tilec::lower {

/// One thread prints a tile, from its registers.
constexpr int64_t kMaxPrintedElements = 4096;

void Lowering::lower(tile::AssertOp op) {
  auto place = op.getLoc()->findInstanceOf<FileLineColLoc>();
  b.ifThen(b.bitAnd(b.bitXor(b.getScalar(op.getCondition()), 1),
                    b.isFirstHolder(Layout())),
           [&] {
             gpu.failAssertion(
                 op.getMessage(), place ? place.getFilename().strref() : "",
                 place ? place.getLine() : 0,
                 b.program->getParentOfType<func::FuncOp>().getName());
           });
}

namespace {

/// Collects text and values into as few calls of `print` as it can.
class Printer {
public:
  explicit Printer(Emitter &gpu) : b(gpu.b), gpu(gpu) {}

  void printText(StringRef text) {
    for (char c : text)
      format.append(c == '%' ? 2 : 1, c);
  }

  /// Prints a tile as nested lists, and a scalar as it is.
  void printTile(ValueRange elements, ArrayRef<int64_t> shape, Type type,
                 bool isUnsigned) {
    if (shape.empty())
      return printScalar(elements.front(), type, isUnsigned);
    size_t size = elements.size() / shape.front();
    for (int64_t i : llvm::seq(shape.front())) {
      format += i == 0 ? "[" : ", ";
      printTile(elements.slice(i * size, size), shape.drop_front(), type,
                isUnsigned);
    }
    format += ']';
  }

  void flush() {
    gpu.print(format, arguments);
    format.clear();
    arguments.clear();
  }

private:
  /// Every argument is widened to 8 bytes.
  void printScalar(Value value, Type type, bool isUnsigned) {
    if (arguments.size() == kMaxPrintArguments)
      flush();
    if (type.isInteger(1)) {
      format += "%s";
      value = b.select(value, b.createString("True"), b.createString("False"));
    } else if (type.isFloat()) {
      format += "%g";
      value = convert(gpu, value, type, b.getF64Type(), /*isUnsigned=*/false);
    } else {
      format += isUnsigned ? "%llu" : "%lld";
      value = isUnsigned || type.isInteger(64)
                  ? b.resize(value, 64)
                  : arith::ExtSIOp::create(b, b.getI64Type(), value);
    }
    arguments.push_back(value);
  }

  ThreadBuilder &b;
  Emitter &gpu;
  std::string format;
  Fragment arguments;
};

} // namespace

void Lowering::lower(tile::PrintOp op) {
  for (Value value : op.getValues()) {
    if (int64_t count = llvm::product_of(tile::getShape(value));
        count > kMaxPrintedElements) {
      tile::emitUserError(op.getLoc())
          << "a GPU prints tiles of at most " << kMaxPrintedElements
          << " elements, and this one has " << count
          << "; print a slice of it, or run with '--device cpu'";
      hasFailed = true;
      return;
    }
  }
  b.ifThen(b.isFirstHolder(Layout()), [&] {
    Printer printer(gpu);
    for (auto [index, text] :
         llvm::enumerate(op.getText().getAsValueRange<StringAttr>())) {
      printer.printText(text);
      if (index == op.getValues().size())
        break;
      Value value = op.getValues()[index];
      printer.printTile(b.get(value), tile::getShape(value),
                        getElementTypeOrSelf(value), op.getIsUnsigned()[index]);
    }
    printer.printText("\n");
    printer.flush();
  });
}

} // namespace tilec::lower
