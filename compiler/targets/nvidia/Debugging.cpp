#include "compiler/targets/nvidia/Lowering.h"
#include "dialects/tile/UserError.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

/// The driver's `printf` takes at most 32 arguments.
constexpr size_t kMaxPrintArguments = 32;
/// One thread prints a tile, from its registers.
constexpr int64_t kMaxPrintedElements = 4096;

static Value createString(ThreadBuilder &b, StringRef text) {
  auto device =
      b.getInsertionBlock()->getParentOp()->getParentOfType<ModuleOp>();
  auto top = OpBuilder::atBlockBegin(device.getBody());
  std::string bytes = text.str() + '\0';
  auto global = LLVM::GlobalOp::create(
      top, b.getUnknownLoc(),
      LLVM::LLVMArrayType::get(b.getI8Type(), bytes.size()),
      /*isConstant=*/true, LLVM::Linkage::Internal,
      "text$" + std::to_string(device.getBody()->getOperations().size()),
      b.getStringAttr(bytes));
  return LLVM::AddressOfOp::create(b, global);
}

void Lowering::lower(tile::AssertOp op) {
  auto place = op.getLoc()->findInstanceOf<FileLineColLoc>();
  ifThen(
      bitAnd(bitXor(getScalar(op.getCondition()), 1), isFirstHolder(Layout())),
      [&] {
        callExternal(
            "__assertfail", getType<LLVM::LLVMVoidType>(),
            {createString(*this, op.getMessage()),
             createString(*this, place ? place.getFilename().strref() : ""),
             i32(place ? place.getLine() : 0),
             createString(*this,
                          program->getParentOfType<func::FuncOp>().getName()),
             i64(1)});
      });
}

namespace {

/// Collects text and values into as few calls of `vprintf` as it can.
class Printer {
public:
  explicit Printer(Lowering &b) : b(b) {}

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
    auto type = LLVM::LLVMArrayType::get(b.getI64Type(), kMaxPrintArguments);
    Value list = b.createVariable(type);
    for (auto [index, argument] : llvm::enumerate(arguments))
      LLVM::StoreOp::create(b, argument,
                            LLVM::GEPOp::create(b, list.getType(),
                                                b.getI64Type(), list,
                                                ValueRange{b.i32(index)}));
    b.callExternal("vprintf", b.getI32Type(), {createString(b, format), list});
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
      value =
          b.select(value, createString(b, "True"), createString(b, "False"));
    } else if (type.isFloat()) {
      format += "%g";
      value = b.convert(value, type, b.getF64Type(), /*isUnsigned=*/false);
    } else {
      format += isUnsigned ? "%llu" : "%lld";
      value = isUnsigned || type.isInteger(64)
                  ? b.resize(value, 64)
                  : arith::ExtSIOp::create(b, b.getI64Type(), value);
    }
    arguments.push_back(value);
  }

  Lowering &b;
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
  ifThen(isFirstHolder(Layout()), [&] {
    Printer printer(*this);
    for (auto [index, text] :
         llvm::enumerate(op.getText().getAsValueRange<StringAttr>())) {
      printer.printText(text);
      if (index == op.getValues().size())
        break;
      Value value = op.getValues()[index];
      printer.printTile(get(value), tile::getShape(value),
                        getElementTypeOrSelf(value), op.getIsUnsigned()[index]);
    }
    printer.printText("\n");
    printer.flush();
  });
}

} // namespace tilec::nvidia
