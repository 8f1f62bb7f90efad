// Text goes to the host as HIP's does, piece by piece through the device
// library.

#include "compiler/targets/amd/RocdlEmitter.h"

using namespace mlir;

namespace tilec::amd {

/// What one call takes.
constexpr size_t kAppendedNumbers = 7;

/// With its final zero.
static Value countBytes(ThreadBuilder &b, Value text) {
  auto loop =
      scf::WhileOp::create(b, b.getI64Type(), b.i64(0), nullptr, nullptr);
  b.setInsertionPointToStart(loop.getBeforeBody());
  Value index = loop.getBeforeArguments().front();
  Value byte =
      LLVM::LoadOp::create(b, b.getI8Type(),
                           LLVM::GEPOp::create(b, text.getType(), b.getI8Type(),
                                               text, ValueRange{index}));
  scf::ConditionOp::create(b, b.ne(byte, 0), b.add(index, 1));
  b.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(b, loop.getAfterArguments());
  b.setInsertionPointAfter(loop);
  return loop.getResult(0);
}

static Value appendText(ThreadBuilder &b, Value message, Value text,
                        Value bytes, bool isLast) {
  return b.callExternal("__ockl_printf_append_string_n", b.getI64Type(),
                        {message, text, bytes, b.i32(isLast)});
}

void RocdlEmitter::print(StringRef format, ValueRange arguments) {
  Value message =
      b.callExternal("__ockl_printf_begin", b.getI64Type(), b.i64(0));
  message = appendText(b, message, b.createString(format),
                       b.i64(std::ssize(format) + 1), arguments.empty());
  auto isText = [](Value value) {
    return isa<LLVM::LLVMPointerType>(value.getType());
  };
  while (!arguments.empty()) {
    if (Value text = arguments.front(); isText(text)) {
      arguments = arguments.drop_front();
      message =
          appendText(b, message, text, countBytes(b, text), arguments.empty());
      continue;
    }
    Fragment numbers;
    for (; numbers.size() < kAppendedNumbers && !arguments.empty() &&
           !isText(arguments.front());
         arguments = arguments.drop_front())
      numbers.push_back(b.bitcast(arguments.front(), b.getI64Type()));
    Fragment operands{message, b.i32(std::ssize(numbers))};
    numbers.resize(kAppendedNumbers, b.i64(0));
    operands.append(numbers);
    operands.push_back(b.i32(arguments.empty()));
    message =
        b.callExternal("__ockl_printf_append_args", b.getI64Type(), operands);
  }
}

void RocdlEmitter::failAssertion(StringRef message, StringRef file,
                                 unsigned line, StringRef kernel) {
  message.consume_front("assertion failed: ");
  std::string format;
  for (char c : llvm::formatv("{0}:{1}: {2}: assertion failed: {3}\n", file,
                              line, kernel, message)
                    .str())
    format.append(c == '%' ? 2 : 1, c);
  appendText(
      b, b.callExternal("__ockl_fprintf_stderr_begin", b.getI64Type(), {}),
      b.createString(format), b.i64(std::ssize(format) + 1), /*isLast=*/true);
  // LLVM would put its own trap off until the end, and run on without this
  // lane.
  LLVM::InlineAsmOp::create(
      b, Type(), ValueRange(), "s_trap 2", "", /*has_side_effects=*/true,
      /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
}

} // namespace tilec::amd
