#include "compiler/host/c/EmitC.h"

#include "compiler/host/c/EmitVariant.h"
#include "runtime/kernel/Extents.h"
#include "runtime/kernel/Numbers.h"
#include "runtime/kernel/RankArguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace tilec::c {

/// The text of runtime/*/c/ and support/: what all need, and each driver's
/// part.
extern const std::string_view kSupport;

namespace {

using Kind = Parameter::Kind;

std::string toIdentifier(std::string_view name) {
  std::string text;
  for (unsigned char byte : name)
    text += byte >= 0x80         ? fmt::format("{:02x}", byte)
            : std::isalnum(byte) ? std::string(1, static_cast<char>(byte))
                                 : "_";
  return text;
}

std::string toComment(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return c == '/' || c == '\\' || c == '?'; }, '_');
  return text;
}

std::string getScalarType(ElementType type) {
  if (type == ElementType::Bool)
    return "bool";
  if (isFloat(type))
    return type == ElementType::F32 ? "float" : "double";
  return fmt::format("{}int{}_t", isSigned(type) ? "" : "u", getBitWidth(type));
}

/// A type that also has the values that `type` lacks, so that they reach the
/// check. C would convert them without a word.
std::string getWideType(ElementType type) {
  if (isFloat(type))
    return "double";
  return type == ElementType::Bool || type == ElementType::U64
             ? getScalarType(type)
             : "int64_t";
}

/// Several headers may define it.
std::string defineStruct(const std::string &name, const std::string &fields) {
  return fmt::format("#ifndef TILEC_HAS_{0}\n#define TILEC_HAS_{0}\n"
                     "typedef struct {0} {{\n{1}}} {0};\n#endif\n",
                     name, fields);
}

/// Writes one kernel's function. Parameter i is `p<i>`, and is bound in
/// `values[i]`.
class KernelWriter {
public:
  KernelWriter(const CompiledKernel &kernel, std::string name)
      : kernel(kernel), signature(kernel.signature), name(std::move(name)) {
    for (const Parameter &parameter : signature.parameters)
      if (parameter.isTensor()
              ? countUses(parameter) > 0
              : parameter.kind == Kind::Scalar && !isPrivate(parameter.name))
        passed.push_back(&parameter);
    for (const Parameter &parameter : signature.parameters)
      // One with a default, as the grid of a Triton kernel has, is in no shape.
      if (parameter.kind == Kind::Extent &&
          (!parameter.defaults.empty() || mustBeGiven(parameter.name)))
        passed.push_back(&parameter);
  }

  /// Of the tensors' types. That of a list sorts after that of its members.
  void addDefinitions(std::set<std::string> &definitions) const {
    for (const Parameter *parameter : passed) {
      if (!parameter->isTensor())
        continue;
      size_t rank = parameter->shape.size();
      std::string type = getTensorType(*parameter);
      definitions.insert(defineStruct(
          type, "  void *data;\n" +
                    (rank == 0 ? ""
                     : hasLeading(*parameter)
                         ? "  int rank;\n  const int64_t *shape, *strides;\n"
                         : fmt::format("  int64_t shape[{}];\n  const int64_t "
                                       "*strides;\n",
                                       rank))));
      if (parameter->isList)
        definitions.insert(defineStruct(
            type + "_list",
            fmt::format("  const {} *tensors;\n  int64_t count;\n", type)));
    }
  }

  /// Names stay in comments, where no keyword or macro can meet them.
  std::string declare() const {
    std::string text = "/* Compiled for " + kernel.variants.front().target;
    for (const Parameter &parameter : signature.parameters)
      if (parameter.kind != Kind::Scalar && parameter.kind != Kind::Extent &&
          parameter.defaults.size() == 1 && !isPrivate(parameter.name))
        text += toComment(fmt::format(", {}={}", parameter.name,
                                      formatConstant(parameter.defaults[0])));
    text += fmt::format(". */\nconst char *{}(\n", name);
    for (const Parameter *parameter : passed)
      text += fmt::format("    {} /* {} */,\n", getType(*parameter),
                          describe(*parameter));
    text += "    void * /* stream */);\n";
    if (!hasWideForm())
      return text;
    return text + fmt::format("const char *{1}({2}void *);\n#define {0}(...) "
                              "{1}(__VA_ARGS__)\n",
                              name, getWideName(),
                              listPassed("{0}, ", /*isWide=*/true));
  }

  std::string define(const std::string &planPrefix) const {
    std::string text, binding, checking, choosing;
    for (const Parameter *parameter : passed) {
      if (parameter->isList)
        continue;
      // Extents that are given come first, so that tensors must match them.
      binding.insert(parameter->isTensor() ? binding.size() : 0,
                     bind(*parameter));
      checking += checkExpressions(*parameter);
    }
    for (const Parameter *parameter : passed)
      checking += checkRange(*parameter);
    for (size_t i = 0; i < kernel.variants.size(); ++i) {
      std::string plan = planPrefix + std::to_string(i);
      const Variant &variant = kernel.variants[i];
      text += emitVariant(signature, variant, plan);
      // One with the same facts follows if some GPUs cannot hold this one.
      if (i + 1 < kernel.variants.size() &&
          kernel.variants[i + 1].specialization == variant.specialization) {
        text += emitVariant(signature, kernel.variants[++i], plan + "Smaller");
        text += fmt::format(R"(
static const char *{0}Either(TcCall *call, const TcValue *values) {{
  return (call->gpu->sharedBytes >= {1} ? {0} : {0}Smaller)(call, values);
}}
)",
                            plan, variant.plan.getSharedBytes());
        plan += "Either";
      }
      choosing += fmt::format(
          "  if ({})\n    return tcRun({}, values, count, stream);\n",
          getCondition(variant.specialization), plan);
    }
    if (hasWideForm())
      text +=
          fmt::format(R"(
const char *({})({}void *stream) {{
  return {}({}stream);
}}
)",
                      name, listPassed("{0} p{1}, ", /*isWide=*/false),
                      getWideName(), listPassed("p{1}, ", /*isWide=*/false));
    return text + fmt::format(
                      R"(
const char *{}({}void *stream) {{
{}{}{}{}{}  return {};
}}
)",
                      hasWideForm() ? getWideName() : name,
                      listPassed("{0} p{1}, ", /*isWide=*/true),
                      declareValues(), binding, bindLists(), checking, choosing,
                      quote("error: '" + signature.name +
                            "' was not compiled for this choice of optional "
                            "tensors"));
  }

private:
  size_t getIndex(const Parameter &parameter) const {
    return &parameter - signature.parameters.data();
  }

  size_t countUses(const Parameter &tensor) const {
    return std::ranges::count_if(kernel.variants, [&](const Variant &variant) {
      return variant.specialization.tensors.contains(tensor.name);
    });
  }
  bool mayBeNull(const Parameter &tensor) const {
    return countUses(tensor) < kernel.variants.size();
  }

  /// Whether a call can need `extent`, and have no tensor that implies it.
  bool mustBeGiven(const std::string &extent) const {
    auto implies = [&](const Parameter *tensor) {
      return std::ranges::count(tensor->shape, extent, &ExtentExpr::name) > 0;
    };
    bool isNeeded = false;
    for (const Parameter *tensor : passed) {
      if (implies(tensor) && !mayBeNull(*tensor))
        return false;
      isNeeded |= !implies(tensor) &&
                  std::ranges::any_of(tensor->shape, [&](const auto &dim) {
                    return mentions(dim, extent);
                  });
    }
    return isNeeded;
  }

  /// The value that every variant has for a type or constant.
  template <typename T>
  T getConstant(const std::string &constant) const {
    int index = signature.find(constant);
    const std::vector<Constant> &values = signature.parameters[index].defaults;
    if (values.size() != 1 || !std::holds_alternative<T>(values.front()))
      throw Error("error: the C function's parameters depend on '" + constant +
                  "'; give it a value");
    return std::get<T>(values.front());
  }

  ElementType getElementType(const Parameter &parameter) const {
    const auto *fixed = std::get_if<ElementType>(&parameter.elementType);
    return fixed ? *fixed
                 : getConstant<ElementType>(
                       std::get<std::string>(parameter.elementType));
  }

  std::string getTensorType(const Parameter &tensor) const {
    return fmt::format(
        "tilec_{}_{}d", getInfo(getElementType(tensor)).name,
        hasLeading(tensor) ? "n" : std::to_string(tensor.shape.size()));
  }

  std::string getType(const Parameter &parameter, bool isWide = false) const {
    if (!parameter.isTensor())
      return (isWide ? getWideType : getScalarType)(getElementType(parameter));
    std::string type =
        getTensorType(parameter) + (parameter.isList ? "_list" : "");
    return mayBeNull(parameter) ? "const " + type + " *" : type;
  }

  /// Puts each parameter's type and index into `pattern`.
  std::string listPassed(std::string_view pattern, bool isWide) const {
    std::string text;
    for (const Parameter *parameter : passed)
      text += fmt::format(fmt::runtime(pattern), getType(*parameter, isWide),
                          getIndex(*parameter));
    return text;
  }

  /// Whether calls go, through a macro, to a function with wider scalars.
  bool hasWideForm() const {
    return std::ranges::any_of(passed, [&](const Parameter *parameter) {
      return getType(*parameter) != getType(*parameter, /*isWide=*/true);
    });
  }
  std::string getWideName() const { return "wide_" + name; }

  std::string describe(const Parameter &parameter) const {
    std::string text = parameter.name;
    if (!parameter.isTensor())
      return parameter.defaults.empty()
                 ? text
                 : text + ", usually " + formatConstant(parameter.defaults[0]);
    text += parameter.isList ? ": list[" : ": ";
    text += parameter.kind == Kind::Out     ? "Out["
            : parameter.kind == Kind::InOut ? "InOut["
                                            : "Tensor[";
    text += getInfo(getElementType(parameter)).name;
    for (const ExtentExpr &extent : parameter.shape)
      text += ", " + formatExtent(extent);
    return text + (parameter.isList ? "]]" : "]") +
           (mayBeNull(parameter) ? ", or null" : "");
  }

  std::string listValues() const {
    std::string text;
    for (const Parameter &parameter : signature.parameters) {
      text += "      {.name = " + quote(parameter.name);
      if (parameter.isTensor() && countUses(parameter) > 0)
        text +=
            fmt::format(", .isWritable = {:d}, .rank = {}, .elementBytes = {}",
                        parameter.isWritable(), parameter.shape.size(),
                        getInfo(getElementType(parameter)).bytes);
      if (parameter.kind == Kind::Scalar && isPrivate(parameter.name))
        text += ", .isBound = 1, .bits = " +
                formatConstant(parameter.defaults.at(0));
      text += "},\n";
    }
    return text;
  }

  bool isNamedExtent(const ExtentExpr &extent) const {
    return extent.kind == ExtentExpr::Kind::Name &&
           signature.parameters[signature.find(extent.name)].kind ==
               Kind::Extent;
  }

  /// In the loop over the lists' positions, `m` is the one at hand.
  std::string getValue(const Parameter &tensor) const {
    return fmt::format("&values[{}]{}", getIndex(tensor),
                       tensor.isList ? ".members[m]" : "");
  }
  /// What comes before a field of the argument.
  std::string getOwner(const Parameter &tensor) const {
    return fmt::format("p{}{}", getIndex(tensor),
                       mayBeNull(tensor) ? "->" : ".");
  }

  std::string bind(const Parameter &parameter) const {
    size_t i = getIndex(parameter);
    if (parameter.kind == Kind::Extent)
      return fmt::format("  TC_TRY(tcBindExtent(&values[{0}], p{0}));\n", i);
    if (ElementType type = getElementType(parameter); !parameter.isTensor())
      return fmt::format("  values[{0}].isBound = 1;\n"
                         "  values[{0}].bits = {1}(tc_{2}, {3}p{0});\n",
                         i, isFloat(type) ? "tcFromReal" : "tcWrap",
                         getInfo(type).name, isFloat(type) ? "" : "(uint64_t)");
    std::string value = getValue(parameter),
                tensor = getOwner(parameter) +
                         (parameter.isList ? "tensors[m]." : "");
    std::string text =
        mayBeNull(parameter) ? fmt::format("  if (p{}) {{\n", i) : "  {\n";
    if (hasLeading(parameter))
      text += fmt::format("    TC_TRY(tcBindLeading({0}, &values[{1}], "
                          "{2}data, {2}rank, {2}shape, {2}strides));\n",
                          value, signature.find(kLeading), tensor);
    else
      text += fmt::format(
          "    TC_TRY(tcBindTensor({}, {}data, {}));\n", value, tensor,
          parameter.shape.empty() ? "NULL, NULL"
                                  : tensor + "shape, " + tensor + "strides");
    return text + "  }\n" + inferExtents(parameter);
  }

  std::string inferExtents(const Parameter &tensor) const {
    std::string text;
    for (size_t dim = 0; dim < tensor.shape.size(); ++dim)
      if (isNamedExtent(tensor.shape[dim]))
        text += fmt::format("  if (values[{}].isBound)\n"
                            "    TC_TRY(tcInferExtent(&values[{}], {}, {}));\n",
                            getIndex(tensor),
                            signature.find(tensor.shape[dim].name),
                            getValue(tensor), dim);
    return text;
  }

  /// Defines `values` and their `count`. The members of lists follow the
  /// parameters.
  std::string declareValues() const {
    size_t count = signature.parameters.size();
    int length = signature.find(kLength);
    std::string entries = listValues() + "      {.name = NULL}";
    if (length < 0)
      return fmt::format("  enum {{ count = {} }};\n"
                         "  TcValue values[count + 1] = {{\n{}}};\n",
                         count, entries);
    std::string text = fmt::format(
        "  int count = {};\n  TcValue parameters[] = {{\n{}}};\n"
        "  TcValue *values __attribute__((cleanup(tcFreeValues))) = NULL;\n",
        count, entries);
    for (const Parameter *list : passed)
      if (list->isList)
        text += fmt::format(
            "  {0}TC_TRY(tcBindList(&parameters[{1}], &parameters[{2}], "
            "{3}tensors, {3}count));\n",
            mayBeNull(*list) ? fmt::format("if (p{}) ", getIndex(*list)) : "",
            getIndex(*list), length, getOwner(*list));
    return text + "  TC_TRY(tcAddMembers(parameters, &values, &count));\n";
  }

  /// Runs `body` at each position of the lists, with its extents forgotten.
  std::string forEachPosition(const std::string &body) const {
    if (body.empty())
      return "";
    std::string text =
        fmt::format("  for (uint64_t m = 0; m < values[{}].bits; ++m) {{\n",
                    signature.find(kLength));
    for (const Parameter &extent : signature.parameters)
      if (isPerMember(signature, extent))
        text += fmt::format("  values[{0}].source = NULL;\n"
                            "  values[{0}].isBound = {1:d};\n",
                            getIndex(extent), mustBeGiven(extent.name));
    return text + body + "  }\n";
  }

  /// As the runtime does, it binds all the members before it checks
  /// expressions.
  std::string bindLists() const {
    std::string binding, inferring, checking;
    for (const Parameter *list : passed) {
      if (list->isList) {
        binding += bind(*list);
        inferring += inferExtents(*list);
        checking += checkExpressions(*list);
      }
    }
    return forEachPosition(binding) +
           forEachPosition(checking.empty() ? "" : inferring + checking);
  }

  std::string evaluate(const ExtentExpr &extent) const {
    // In the order of `ExtentExpr::Kind`.
    constexpr std::array kOpcodes{"",         "",           "Add",
                                  "Subtract", "Multiply",   "FloorDivide",
                                  "Modulo",   "CeilDivide", "Minimum",
                                  "Maximum"};
    if (isNamedExtent(extent))
      return fmt::format("values[{}].bits", signature.find(extent.name));
    if (int named = signature.find(extent.name);
        named >= 0 && signature.parameters[named].kind == Kind::Scalar)
      return fmt::format(
          "tcExtend(tc_{}, values[{}].bits)",
          getInfo(getElementType(signature.parameters[named])).name, named);
    if (extent.operands.empty())
      return fmt::format("{}u", static_cast<uint64_t>(
                                    extent.name.empty()
                                        ? extent.literal
                                        : getConstant<int64_t>(extent.name)));
    return fmt::format("tcInteger(tc{}, tc_i64, {}, {})",
                       kOpcodes.at(static_cast<size_t>(extent.kind)),
                       evaluate(extent.operands[0]),
                       evaluate(extent.operands[1]));
  }

  std::string checkExpressions(const Parameter &tensor) const {
    std::string text;
    for (size_t dim = 0; dim < tensor.shape.size(); ++dim)
      if (const ExtentExpr &extent = tensor.shape[dim]; !isNamedExtent(extent))
        text += fmt::format("  if (values[{0}].isBound)\n"
                            "    TC_TRY(tcExpectExtent({1}, {2}, {3}, {4}));\n",
                            getIndex(tensor), getValue(tensor), dim,
                            evaluate(extent),
                            quote(extent.kind == ExtentExpr::Kind::Literal
                                      ? ""
                                      : formatExtent(extent) + " = "));
    return text;
  }

  std::string checkRange(const Parameter &parameter) const {
    ElementType type = getElementType(parameter);
    if (parameter.isTensor() || type == ElementType::Bool ||
        getBitWidth(type) == 64)
      return "";
    return fmt::format(
        "  TC_TRY(tcCheck{2}(&values[{0}], tc_{1}, \"{1}\", p{0}));\n",
        getIndex(parameter), getInfo(type).name,
        isFloat(type) ? "Real" : "Integer");
  }

  std::string getCondition(const Specialization &needed) const {
    std::vector<std::string> terms;
    for (const Parameter *parameter : passed) {
      size_t i = getIndex(*parameter);
      if (auto found = needed.tensors.find(parameter->name);
          found != needed.tensors.end()) {
        auto [unitDim, alignment, wholeRows, mappable] = found->second;
        terms.push_back(fmt::format("{}(&values[{}], {}, {}, {:d}, {:d})",
                                    parameter->isList ? "tcAllFit" : "tcFits",
                                    i, unitDim, alignment, wholeRows,
                                    mappable));
      } else if (parameter->isTensor()) {
        terms.push_back(fmt::format("!p{}", i));
      }
    }
    if (!needed.mayOverlap)
      terms.emplace_back(signature.find(kLength) < 0
                             ? "!tcOverlap(values, count)"
                             : "!tcManyOverlap(values, count)");
    return terms.empty() ? "1"
                         : fmt::to_string(fmt::join(terms, " &&\n      "));
  }

  const CompiledKernel &kernel;
  const Signature &signature;
  std::string name;
  /// The function's parameters, but for the stream.
  std::vector<const Parameter *> passed;
};

constexpr std::string_view kHeader =
    R"(/* Made by tilec. Compile the source with any C99 compiler that takes GCC's
 * built-ins{libm}. It needs only {driver}, which the first call opens.
 *
 * A function checks its arguments, puts its work in `stream`, which is a
 * {stream} of the tensors' GPU, and does not wait. It returns null, or else
 * a message that lasts until this thread's next call. Any thread may call it.
 *
 * A tensor's `data` is in a GPU's memory. Its `strides` count elements, and are
 * null if it is dense and row-major.
 *
 * A function with narrow scalars is also a macro, which passes them as double
 * or int64_t, so that one that does not fit is refused. */

#ifndef TILEC_KERNELS_{stem}_H
#define TILEC_KERNELS_{stem}_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

{types}
{functions}
#ifdef __cplusplus
}}
#endif

#endif
)";

} // namespace

Files emitC(const std::vector<CompiledKernel> &kernels, const CDriver &driver,
            std::string_view stem, bool includesHeader) {
  std::set<std::string> types;
  std::vector<std::string> declarations;
  std::string definitions;
  bool usesLibm = false;
  for (const CompiledKernel &kernel : kernels) {
    std::string name = kernel.signature.name;
    KernelWriter writer(
        kernel,
        "tilec_" + toIdentifier(
                       name == stem ? name : fmt::format("{}_{}", stem, name)));
    writer.addDefinitions(types);
    declarations.push_back(writer.declare());
    definitions +=
        writer.define(fmt::format("tcKernel{}Plan", declarations.size()));
    usesLibm |= std::ranges::any_of(kernel.variants, needsLibm);
  }

  Files files;
  files.header = fmt::format(
      kHeader, fmt::arg("libm", usesLibm ? ", and link it with -lm" : ""),
      fmt::arg("driver", driver.name), fmt::arg("stream", driver.streamType),
      fmt::arg("stem", toIdentifier(stem)),
      fmt::arg("types", fmt::to_string(fmt::join(types, "\n"))),
      fmt::arg("functions", fmt::to_string(fmt::join(declarations, "\n"))));
  files.source = fmt::format(
      "{}\n{}{}{}{}",
      includesHeader
          ? fmt::format("/* Made by tilec. */\n\n#include \"{}.h\"\n", stem)
          : files.header,
      usesLibm ? "#include <math.h>\n\n" : "", kSupport, driver.support,
      definitions);
  return files;
}

} // namespace tilec::c
