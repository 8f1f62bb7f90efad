#include "compiler/frontend/Habits.h"
#include "compiler/frontend/Builtins.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace tilec::frontend {

std::optional<ElementType> findForeignType(StringRef name) {
  using enum ElementType;
  if (auto type =
          llvm::StringSwitch<std::optional<ElementType>>(name)
              .Cases({"half", "fp16"}, F16)
              .Cases({"float", "fp32", "tf32"}, F32)
              .Cases({"double", "fp64"}, F64)
              .Case("bfloat16", BF16)
              .Cases({"float8_e4m3fn", "float8e4nv", "fp8", "f8", "e4m3"},
                     F8E4M3)
              .Cases({"float8_e5m2", "float8e5", "e5m2"}, F8E5M2)
              .Cases({"float8_e4m3fnuz", "float8e4b8", "e4m3fnuz"}, F8E4M3FNUZ)
              .Cases({"float8_e5m2fnuz", "float8e5b16", "e5m2fnuz"}, F8E5M2FNUZ)
              .Cases({"int1", "i1"}, Bool)
              .Case("long", I64)
              .Default(std::nullopt))
    return type;
  for (StringRef kind : {"float", "int", "uint"})
    if (name.consume_front(kind))
      return parseElementType((kind.take_front() + name).str());
  return std::nullopt;
}

bool isForeignModule(StringRef name) {
  return llvm::is_contained<StringRef>(
      {"tl", "triton", "torch", "np", "numpy", "jnp", "math", "ct", "tilec"},
      name);
}

std::string findAdvice(StringRef name) {
  if (std::optional<ElementType> type = findForeignType(name);
      type && name != "float")
    return llvm::formatv("the type is spelled {}", getName(*type));
  // Each entry lists its names, then a colon, then the advice.
  static constexpr auto kAdvice = std::to_array<StringRef>({
      "program_id num_programs blockIdx threadIdx bid:a loop names the work "
      "items, as in "
      "'for m in grid(tiles(M, 128))'",
      "load:index the tensor, as in 'x[m, n]'; its edges need no mask",
      "store:assign to an index, as in 'y[m, n] = value'; its edges need no "
      "mask",
      "make_block_ptr make_tensor_descriptor advance stride strides "
      "data_ptr:there are no pointers or "
      "strides; index the tensor with spans, as in 'x[m, n]'",
      "constexpr:annotate a compile-time parameter with 'const'",
      "autotune Config:give a parameter its candidates, as in 'BM: const = "
      "tune(128, 64)'",
      "multiple_of max_contiguous assume:the launcher checks alignment itself, "
      "so remove the hint",
      "debug_barrier syncthreads __syncthreads barrier:a work item's memory is "
      "always in program order, "
      "so remove the barrier",
      "static_assert device_assert:write 'assert condition, \"message\"'",
      "static_print device_print printf:write 'print(...)'",
      "trans transpose:write 'x.T' or 'permute(x, order)'",
      "expand_dims unsqueeze newaxis:add an axis with 'x[:, None]'",
      "broadcast_to expand:write 'broadcast(x, shape)'",
      "view ravel flatten squeeze:write 'reshape(x, shape)'",
      "concatenate concat:write 'cat([x, y], axis)'",
      "associative_scan:write 'scan(fn, xs, axis)'",
      "take_along_axis:write 'gather(x, index, axis)'",
      "zeros_like empty:write 'zeros(x.shape, x.dtype)', or 'scratch(shape, "
      "T)' for a tensor",
      "ones ones_like full_like:write 'full(shape, value, T)'",
      "astype cast:convert with 'x.to(T)'",
      "float:the type is spelled f32; convert with 'x.to(f32)', and write "
      "infinity as 'inf'",
      "matmul:write 'a @ b', or import it with 'from std.matmul import matmul'",
      "softmax:import it with 'from std.softmax import softmax'",
      "relu leaky_relu gelu gelu_tanh silu softplus:import it with 'from "
      "std.activations import {}'",
      "expm1 atan2 sign trunc isinf popcount logsumexp:import it with 'from "
      "std.math import {}'",
      "repeat roll tril triu eye:import it with 'from std.shapes import {}'",
      "topk argsort histogram:import it with 'from std.sorting import {}'",
      "dot_scaled:write 'dot(a, b, a_scale=..., b_scale=...)'",
      "inline_asm_elementwise:write 'ptx(text, meaning, x, y)'",
      "array asarray:write 'table([1, 2, 3], T)'",
      "float4_e2m1fn float4_e2m1fn_x2 float8_e8m0fnu:keep the bytes as u8, and "
      "write '.bitcast(f4e2m1)' or '.bitcast(f8e8m0)'",
      "pow power:write 'x ** y'",
      "tan:write 'sin(x) / cos(x)'",
      "next_power_of_2:a tile may have any capacity, so pass the size itself",
      "clip:write 'clamp(x, low, high)'",
      "umulhi:write 'mulhi(a, b)'",
      "div_rn fdiv:write 'div(a, b, precise=True)'",
      "mean:divide a 'sum' by the count",
      "size numel ndim length:take a size from 'x.shape', or from 'n.stop - "
      "n.start'",
      "true false:write 'True' or 'False'",
      "grid:a grid only heads a loop, as in 'for i in grid(N)'",
      "tune:'tune(...)' is only the default of a 'const' parameter",
      "Tensor Out InOut Peers const:it only annotates a kernel's parameter",
      "Optional:write 'Tensor[...] | None = None'",
  });
  for (StringRef entry : kAdvice)
    if (auto [names, advice] = entry.split(':');
        llvm::is_contained(llvm::split(names, ' '), name))
      return advice.consume_back("{}'") ? (advice + name + "'").str()
                                        : advice.str();
  return {};
}

/// Empty unless `name` differs from ours in nothing but its spelling.
static StringRef findRespelling(StringRef name) {
  if (std::optional<ElementType> type = findForeignType(name))
    return name == "float" ? "" : StringRef(getName(*type));
  return llvm::StringSwitch<StringRef>(name)
      .Case("true", "True")
      .Case("false", "False")
      .Case("constexpr", "const")
      .Case("clip", "clamp")
      .Case("umulhi", "mulhi")
      .Case("broadcast_to", "broadcast")
      .Cases({"concat", "concatenate"}, "cat")
      .Default("");
}

static Report advise(SourceRange range, StringRef name, StringRef advice) {
  Report report =
      Report::error(range, "'{}' has no meaning here: {}", range, advice);
  StringRef ours = findRespelling(name);
  return ours.empty() ? report : report.replace(range, ours);
}

Report diagnoseUnknownName(SourceRange range, std::vector<StringRef> known) {
  StringRef name = range.getText();
  if (std::string advice = findAdvice(name); !advice.empty())
    return advise(range, name, advice);
  llvm::append_range(known, getBuiltinNames());
  if (StringRef nearest = syntax::findNearest(name, known); !nearest.empty())
    return Report::error(range, "unknown name '{}'; did you mean '{}'?", name,
                         nearest)
        .replace(range, nearest);
  return Report::error(
      range, "unknown name '{}'; define it, import it or make it a parameter",
      name);
}

Report diagnoseForeignMember(const syntax::AttributeExpr &member,
                             StringRef module) {
  StringRef name = member.name.getText();
  if (std::string advice = findAdvice(name); !advice.empty())
    return advise(member.range, name, advice);
  if (findBuiltin(name))
    return Report::error(member.range,
                         "'{}' is built in; write it without '{}.'", name,
                         member.base->range)
        .replace(member.range, name);
  return Report::error(
      member.range,
      "a kernel cannot call on '{}'; write this with the built-in functions",
      module);
}

LogicalResult refusePointerArithmetic(Emitter &e, const Operand &a,
                                      const Operand &b) {
  const auto *view = a.as<View>();
  const auto *offsets = b.as<Tile>();
  if (!view || view->free.size() != view->dims.size() ||
      !(b.is<Span>() || (offsets && isInteger(offsets->type))) ||
      llvm::all_of(view->dims,
                   [](const View::Dim &dim) { return dim.isConstant; }))
    return success();
  return e.error(e.site,
                 "'{0}' is a tensor, not a pointer; index it, as in '{0}[{1}]'",
                 a.range, b.range);
}

} // namespace tilec::frontend
